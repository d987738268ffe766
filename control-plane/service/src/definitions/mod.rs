//! A project's applied definitions, and their history.

mod catalog;
mod mistakes;
mod shelf;

use baton_sop::{Project, Skill, names};
use baton_store::Reader;
use baton_store::blobs::digest_of;

pub use self::catalog::CatalogEntry;
pub use self::mistakes::Mistake;
pub(crate) use self::shelf::{APPLIED_FOLDER, Setting};
pub use self::shelf::{DefinitionFile, Shelf};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::playbooks::RevokedFiles;
use crate::words::check_name;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, DefinitionKind, Error, Page, PageRequest, Remote, Result, Version};

/// Every run reads them all.
const MAX_DEFINITIONS: usize = 1000;
pub(crate) const PROJECT_FILE: &str = "project";
/// No user's name has a colon.
const FOLLOWED: &str = "repository:";

pub struct NewDefinition {
    pub kind: DefinitionKind,
    pub name: String,
    pub file: DefinitionFile,
    /// The version that has to be in force, or 0 if none may be.
    pub replaces_version: Option<u32>,
}

impl ControlPlane {
    /// Returns the new versions. With `validate_only` none is stored.
    pub async fn apply_definitions(
        &self,
        caller: &Caller,
        project: &str,
        (definitions, reason): (Vec<NewDefinition>, &str),
        validate_only: bool,
    ) -> Result<Vec<Version>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ApplyDefinitions))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        work.ensure_project(caller, project).await?;
        work.check_not_followed(project, &definitions).await?;
        let in_force = work.db.latest_versions(project).await?;
        definitions.iter().try_for_each(|new| new.check_not_overtaken(&in_force))?;
        let revoked = RevokedFiles::in_project(&mut work.db, project).await?;
        if let Some(NewDefinition { kind, name, .. }) = definitions.iter().find(|new| revoked.has(&new.file)) {
            return Err(Error::Refused(format!(
                "the {kind} `{name}` is as in a revoked playbook: mend it, or have `baton playbook export ROLE` write the one in force"
            )));
        }
        work.check_definitions(project, &definitions, &[]).await?;
        let added = work.add_versions(project, definitions, caller.name()).await?;
        for new in &added {
            let (subject, detail) = (format!("{} {}", new.kind, new.name), format!("version {}", new.version));
            work.record(caller, project, Act::DefinitionApplied, &subject, &detail).await?;
        }
        work.follow_definitions(project, &added, (caller.name(), reason), caller.name()).await?;
        if !validate_only {
            work.commit().await?;
        }
        Ok(added)
    }

    pub async fn definitions(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Version>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let token = |latest: &Version| format!("{}/{}", latest.kind, latest.name);
        let mut versions = self.store.read().await?.latest_versions(project).await?;
        versions.sort_by_key(token);
        versions.retain(|latest| token(latest) > page.token);
        Ok(page.cut(versions, token))
    }

    pub async fn definition_versions(
        &self,
        caller: &Caller,
        project: &str,
        (kind, name): (DefinitionKind, &str),
        page: PageRequest,
    ) -> Result<Page<Version>> {
        let newest = if page.token.is_empty() { u32::MAX } else { page.token.parse().map_err(|_| page.bad_token())? };
        let versions = self.versions(caller, project, (kind, name), newest, page.limit() + 1).await?;
        Ok(page.cut(versions, |last| (last.version - 1).to_string()))
    }

    /// Without a number, the latest.
    pub async fn definition(
        &self,
        caller: &Caller,
        project: &str,
        (kind, name): (DefinitionKind, &str),
        number: Option<u32>,
    ) -> Result<(Version, Vec<u8>)> {
        let found = self.versions(caller, project, (kind, name), number.unwrap_or(u32::MAX), 1).await?.remove(0);
        if number.is_some_and(|number| number != found.version) {
            return Err(Error::NotFound(format!("the versions of `{name}` go from 1 to {}", found.version)));
        }
        let content = self.store.read().await?.definition(project_or_default(project), &found.digest).await?;
        Ok((found, content))
    }

    /// At least one.
    async fn versions(
        &self,
        caller: &Caller,
        project: &str,
        (kind, name): (DefinitionKind, &str),
        newest: u32,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let mut db = self.store.read().await?;
        let versions = db.versions(project, kind, name, newest, limit).await?;
        if !versions.is_empty() {
            return Ok(versions);
        }
        let applied = db.latest_versions(project).await?;
        let suggestion =
            names::suggest(name, applied.iter().filter(|other| other.kind == kind).map(|other| &*other.name));
        Err(Error::NotFound(format!("the project `{project}` has no applied {kind} `{name}`: {suggestion}")))
    }
}

impl Work<'_> {
    /// Neither a new text nor one that is `gone` may break the SOPs that call it, or that use its defaults.
    pub(crate) async fn check_definitions(
        &mut self,
        project: &str,
        definitions: &[NewDefinition],
        gone: &[Version],
    ) -> Result<()> {
        let mut shelf = Shelf::default();
        for new in definitions {
            new.check()?;
            shelf.add_applied(new.kind, &new.name, new.file.content.clone());
        }
        let mut staying = self.db.latest_versions(project).await?;
        staying.retain(|version| !gone.contains(version) && !definitions.iter().any(|new| new.replaces(version)));
        if staying.len() + definitions.len() > MAX_DEFINITIONS {
            return Err(Error::Refused(format!(
                "a project may have {MAX_DEFINITIONS} definitions: use several projects"
            )));
        }
        let shelf = shelf.complete_with(&mut self.db, project, staying).await?;
        let setting = shelf.setting()?;
        self.check_profile(project, setting.project.release.as_ref()).await?;
        shelf.check_applied(&setting)
    }

    /// For those that differ from the ones in force, and are not revoked.
    pub(crate) async fn add_versions(
        &mut self,
        project: &str,
        definitions: Vec<NewDefinition>,
        author: &str,
    ) -> Result<Vec<Version>> {
        let (in_force, mut added) = (self.db.latest_versions(project).await?, Vec::new());
        let revoked = RevokedFiles::in_project(&mut self.db, project).await?;
        for new in definitions.into_iter().filter(|new| !revoked.has(&new.file)) {
            let digest = digest_of(&new.file.content);
            // A followed repository takes over even a text that is the same, so that it can remove it later.
            let is_as_good = |old: &Version| old.digest == digest && (old.applied_by == author || !is_followed(author));
            // A file that has not been exported since must not undo an evolution, unless that is what is asked for.
            let is_outgrown = |old: &Version| new.replaces_version.is_none() && old.forebears.contains(&digest);
            if in_force.iter().any(|old| new.replaces(old) && (is_as_good(old) || is_outgrown(old))) {
                continue;
            }
            self.db.insert_definition(project, &digest, &new.file.content).await?;
            added.push(self.add_version(project, (new.kind, new.name), digest, author, Vec::new()).await?);
        }
        Ok(added)
    }

    /// Brings in line what rests on the definitions that were added or removed. A profile's triggers act as `user`.
    pub(crate) async fn follow_definitions(
        &mut self,
        project: &str,
        changed: &[Version],
        (author, reason): (&str, &str),
        user: &str,
    ) -> Result<()> {
        if !changed.is_empty() {
            self.record_playbooks(project, author, reason).await?;
        }
        if changed.iter().any(|version| version.kind == DefinitionKind::Project) {
            self.follow_profile(project, user).await?;
        }
        Ok(())
    }

    pub(crate) async fn add_version(
        &mut self,
        project: &str,
        (kind, name): (DefinitionKind, String),
        digest: String,
        author: &str,
        forebears: Vec<String>,
    ) -> Result<Version> {
        let last = self.db.versions(project, kind, &name, u32::MAX, 1).await?.pop().map_or(0, |last| last.version);
        let (applied_by, apply_time) = (author.to_owned(), self.now);
        let new = Version { kind, name, version: last + 1, digest, applied_by, apply_time, forebears };
        self.db.insert_version(project, &new).await?;
        if kind == DefinitionKind::Project {
            self.follow_hours(project).await?;
        }
        Ok(new)
    }

    /// The next look at the repository would undo the change.
    async fn check_not_followed(&mut self, project: &str, definitions: &[NewDefinition]) -> Result<()> {
        let Some(remote) = self.db.remotes(project).await?.into_iter().find(|remote| remote.follows) else {
            return Ok(());
        };
        let changes = |old: &Version| {
            definitions.iter().any(|new| new.replaces(old) && digest_of(&new.file.content) != old.digest)
        };
        let in_force = self.db.latest_versions(project).await?;
        match in_force.iter().find(|old| old.applied_by == author_for(&remote) && changes(old)) {
            Some(Version { kind, name, .. }) => Err(Error::Refused(format!(
                "the project follows the repository `{}`, which has the {kind} `{name}`: push the change to `{}` there",
                remote.name, remote.default_branch
            ))),
            None => Ok(()),
        }
    }
}

pub(crate) async fn applied_project(db: &mut Reader, project: &str) -> Result<Option<Project>> {
    let Some(applied) = db.version_in_force(project, DefinitionKind::Project, PROJECT_FILE).await? else {
        return Ok(None);
    };
    Ok(Some(Project::load(&shelf::applied_project_path(), &db.definition(project, &applied.digest).await?)?.value))
}

/// What stands for a user's name in the versions that come from a followed repository.
pub(crate) fn author_for(remote: &Remote) -> String {
    format!("{FOLLOWED}{}", remote.name)
}

pub(crate) fn is_followed(author: &str) -> bool {
    author.starts_with(FOLLOWED)
}

impl NewDefinition {
    pub(crate) fn replaces(&self, version: &Version) -> bool {
        self.kind == version.kind && self.name == version.name
    }

    fn check_not_overtaken(&self, in_force: &[Version]) -> Result<()> {
        let old = in_force.iter().find(|old| self.replaces(old));
        match old.filter(|old| self.replaces_version.is_some_and(|expected| expected != old.version)) {
            Some(Version { kind, name, version, applied_by, .. }) => Err(Error::Refused(format!(
                "the {kind} `{name}` is at version {version}, by {applied_by}, and your text did not start from that: \
                 copy your change into it"
            ))),
            None => Ok(()),
        }
    }

    /// What can be told without the others.
    fn check(&self) -> Result<()> {
        check_name("a definition", &self.name)?;
        match self.kind {
            DefinitionKind::Project if self.name != PROJECT_FILE => {
                Err(Error::Invalid(format!("the project file's name is `{PROJECT_FILE}`")))
            }
            DefinitionKind::Skill => Ok(Skill::load(&self.file.path, &self.file.content).map(drop)?),
            _ => Ok(()),
        }
    }
}
