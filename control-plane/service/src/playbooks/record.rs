//! Making versions: of what was applied, and of what is put in force. Hold the turn at the project's settings.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::Skill;
use baton_store::Reader;
use baton_store::playbooks::{PlaybookContent, PlaybookVersion};

use crate::definitions::is_followed;
use crate::memory::is_in_playbook;
use crate::runs::LockedRun;
use crate::work::{Turn, Work};
use crate::{DefinitionKind, Error, LessonState, Result, Version};

/// The author of what evolution adopts and rolls back. No user's name has a colon.
pub(crate) const EVOLUTION: &str = "baton:evolution";
const MAX_FOREBEARS: usize = 100;
const MAX_REASON_CHARS: usize = 2000;

/// A project's applied roles and skills, as digests by name.
#[derive(Default)]
pub(crate) struct Shelved {
    pub roles: BTreeMap<String, String>,
    pub shared_skills: BTreeMap<String, String>,
    /// By role.
    own_skills: BTreeMap<String, BTreeMap<String, String>>,
}

/// Why a version is made.
pub(crate) struct Step<'a> {
    pub author: &'a str,
    pub reason: &'a str,
    pub experiment: Option<&'a str>,
}

impl Shelved {
    pub async fn in_project(db: &mut Reader, project: &str) -> Result<Self> {
        let mut shelved = Self::default();
        for Version { kind, name, digest, .. } in db.latest_versions(project).await? {
            let named = match kind {
                DefinitionKind::Role => &mut shelved.roles,
                DefinitionKind::Skill => {
                    match Skill::load(&name, &db.definition(project, &digest).await?)?.value.for_role {
                        Some(role) => shelved.own_skills.entry(role).or_default(),
                        None => &mut shelved.shared_skills,
                    }
                }
                DefinitionKind::Sop | DefinitionKind::Project => continue,
            };
            named.insert(name, digest);
        }
        Ok(shelved)
    }

    /// The project's, and other roles'.
    pub fn foreign_skills(&self, role: &str) -> BTreeMap<String, String> {
        let of_others = self.own_skills.iter().filter(|(owner, _)| *owner != role).map(|(_, skills)| skills);
        of_others.chain([&self.shared_skills]).flat_map(BTreeMap::clone).collect()
    }
}

impl Work<'_> {
    /// After definitions were applied: a version for each role whose files have changed.
    pub(crate) async fn record_playbooks(&mut self, project: &str, author: &str, reason: &str) -> Result<()> {
        let shelved = Shelved::in_project(&mut self.db, project).await?;
        let earlier = self.db.latest_playbooks(project).await?;
        let applied = shelved.roles.keys().chain(shelved.own_skills.keys());
        for role in applied.chain(earlier.iter().map(|it| &it.role)).collect::<BTreeSet<_>>() {
            let Some(content) = self.playbook_in_force(project, role, &shelved).await? else { continue };
            if !earlier.iter().any(|last| last.role == *role && last.content == content) {
                self.add_playbook(project, role, content, Step { author, reason, experiment: None }).await?;
            }
        }
        Ok(())
    }

    /// `None` if no role has that name.
    pub(crate) async fn playbook_in_force(
        &mut self,
        project: &str,
        role: &str,
        shelved: &Shelved,
    ) -> Result<Option<PlaybookContent>> {
        let digest = match (shelved.roles.get(role), baton_catalog::roles().find(|built_in| built_in.name == role)) {
            (Some(digest), _) => digest.clone(),
            (None, Some(built_in)) => self.pin(project, built_in.content).await?,
            (None, None) => return Ok(None),
        };
        let lessons =
            self.db.latest_playbook(project, role).await?.map(|last| last.content.lessons).unwrap_or_default();
        Ok(Some(PlaybookContent {
            role: digest,
            skills: shelved.own_skills.get(role).cloned().unwrap_or_default(),
            lessons,
        }))
    }

    /// The version whose files a run has pinned, or 0.
    pub(crate) async fn playbook_in_use(&mut self, run: &LockedRun, role: &str) -> Result<u32> {
        let spec = &run.pinned.spec;
        let is_in_use = |PlaybookVersion { content, .. }: &PlaybookVersion| match &spec.trial {
            Some(trial) => trial.playbook == *content,
            None => {
                let has_skills = content.skills.iter().all(|(name, digest)| spec.skills.get(name) == Some(digest));
                has_skills && spec.roles.get(role) == Some(&content.role)
            }
        };
        let latest = self.db.playbooks(&run.row.project, role, u32::MAX, MAX_FOREBEARS).await?;
        Ok(latest.into_iter().find(is_in_use).map_or(0, |version| version.version))
    }

    /// Makes it the role's next version, and gives the project its files and its lessons.
    pub(crate) async fn put_in_force(
        &mut self,
        project: &str,
        role: &str,
        content: PlaybookContent,
        step: Step<'_>,
    ) -> Result<PlaybookVersion> {
        let shelved = Shelved::in_project(&mut self.db, project).await?;
        let foreign = shelved.foreign_skills(role);
        if let Some(name) = content.skills.keys().find(|name| foreign.contains_key(*name)) {
            return Err(Error::Refused(format!(
                "the skill `{name}` is no longer this role's own: rename one of the two"
            )));
        }
        let skills = content.skills.iter().map(|(name, digest)| (DefinitionKind::Skill, name.as_str(), digest));
        let files: Vec<_> = skills.chain([(DefinitionKind::Role, role, &content.role)]).collect();
        let in_force = self.db.latest_versions(project).await?;
        for (kind, name, digest) in files {
            let old = in_force.iter().find(|old| old.kind == kind && old.name == name);
            if old.is_none_or(|old| old.digest != *digest) {
                let forebears = old.map(|old| forebears_after(old, &step)).transpose()?.unwrap_or_default();
                self.add_version(project, (kind, name.to_owned()), digest.clone(), step.author, forebears).await?;
            }
        }
        for name in shelved.own_skills.get(role).into_iter().flat_map(BTreeMap::keys) {
            if !content.skills.contains_key(name) {
                self.db.retire_definition(project, DefinitionKind::Skill, name).await?;
            }
        }
        self.switch_lessons(project, role, &content).await?;
        self.add_playbook(project, role, content, step).await
    }

    async fn switch_lessons(&mut self, project: &str, role: &str, content: &PlaybookContent) -> Result<()> {
        self.take_turn(Turn::Memory(project)).await?;
        let before = self.db.latest_playbook(project, role).await?.map(|last| last.content.lessons).unwrap_or_default();
        for id in before.keys().chain(content.lessons.keys()).collect::<BTreeSet<_>>() {
            let Some(mut lesson) = self.db.lesson(id).await? else { continue };
            lesson.state = match (lesson.state, is_in_playbook(&lesson, content.lessons.get(id).copied())) {
                (LessonState::Retired, true) => LessonState::Active,
                (LessonState::Active, false) => LessonState::Retired,
                _ => continue,
            };
            lesson.touch_time = self.now;
            self.db.put_lesson(&lesson, None).await?;
        }
        Ok(())
    }

    async fn add_playbook(
        &mut self,
        project: &str,
        role: &str,
        content: PlaybookContent,
        step: Step<'_>,
    ) -> Result<PlaybookVersion> {
        let new = PlaybookVersion {
            project: project.to_owned(),
            role: role.to_owned(),
            version: self.db.latest_playbook(project, role).await?.map_or(0, |last| last.version) + 1,
            content,
            author: step.author.to_owned(),
            reason: format!("{:.MAX_REASON_CHARS$}", step.reason.trim()),
            experiment: step.experiment.map(str::to_owned),
            revocation: None,
            create_time: self.now,
        };
        self.db.put_playbook(&new).await?;
        Ok(new)
    }
}

/// Those of the version that replaces `old`. A file that never evolved has none, so a checkout's copy still wins.
fn forebears_after(old: &Version, step: &Step<'_>) -> Result<Vec<String>> {
    if step.author != EVOLUTION && old.forebears.is_empty() {
        return match is_followed(&old.applied_by) {
            true => Err(Error::Refused(format!(
                "the {} `{}` comes from a followed repository: `baton playbook export --pull-request` proposes it there",
                old.kind, old.name
            ))),
            false => Ok(Vec::new()),
        };
    }
    let mut forebears = [old.forebears.as_slice(), std::slice::from_ref(&old.digest)].concat();
    // The first is the one that a repository still has, if nothing was ever exported.
    if forebears.len() > MAX_FOREBEARS {
        forebears.remove(1);
    }
    Ok(forebears)
}
