//! A project whose definitions are those in `.baton/` on a repository's default branch.

use std::path::Path;

use baton_engine::{FetchedFile, Troubled, Wanted};
use baton_sop::{SOP_EXTENSIONS, has_extension, names};

use crate::audit::Act;
use crate::definitions::{APPLIED_FOLDER, PROJECT_FILE, author_for};
use crate::outbox::{Next, Trip};
use crate::work::Work;
use crate::{DefinitionFile, DefinitionKind, NewDefinition, Remote, Result};

/// Definitions change seldom, and each look is a fetch on a runner.
const POLLS_PER_LOOK: u32 = 5;

impl Trip<'_> {
    /// One that is not followed is looked at until it has been reached once.
    pub(crate) async fn follow(&mut self, name: &str) -> Result<Next> {
        let remote = self.db().await?.remote(self.project(), name).await?;
        let is_wanted =
            |remote: &Remote| remote.follows || remote.default_branch.is_empty() || !remote.problem.is_empty();
        let Some(remote) = remote.filter(is_wanted) else { return Ok(Next::Nothing) };
        let mut work = self.plane.begin().await?;
        work.fetch(&remote, &Wanted::Definitions, work.now).await?;
        work.commit().await?;
        Ok(Next::Again(self.plane.poll_interval * POLLS_PER_LOOK))
    }
}

impl Work<'_> {
    /// All or nothing. Hold the turn at the project's settings.
    pub(super) async fn apply_followed(
        &mut self,
        remote: &mut Remote,
        commit: &str,
        files: Vec<FetchedFile>,
    ) -> Result<()> {
        let (project, author) = (&remote.project, author_for(remote));
        let definitions: Vec<_> = files.into_iter().filter_map(definition_in).collect();
        let mut gone = self.db.latest_versions(project).await?;
        gone.retain(|version| version.applied_by == author && !definitions.iter().any(|new| new.replaces(version)));

        let problem = match self.check_definitions(project, &definitions, &gone).await {
            Err(error) if error.is_ours() => return Err(error),
            Err(error) => {
                let (branch, error) = (&remote.default_branch, error.to_string().replace(APPLIED_FOLDER, ".baton/"));
                format!(".baton/ on `{branch}` is invalid, so the last good definitions stay in force:\n{error}")
            }
            Ok(()) => String::new(),
        };
        if problem.is_empty() {
            let added = self.add_versions(project, definitions, &author).await?;
            for version in &added {
                let detail = format!("version {}, from {commit:.10}", version.version);
                self.record_own_in(
                    project,
                    Act::DefinitionApplied,
                    &format!("{} {}", version.kind, version.name),
                    &detail,
                )
                .await?;
            }
            for version in &gone {
                self.db.retire_definition(project, version.kind, &version.name).await?;
                let subject = format!("{} {}", version.kind, version.name);
                self.record_own_in(project, Act::DefinitionRemoved, &subject, &format!("by {commit:.10}")).await?;
            }
            let (changed, reason) = ([added, gone].concat(), format!("From the commit {commit:.10}."));
            self.follow_definitions(project, &changed, (&author, &reason), &remote.set_by).await?;
            commit.clone_into(&mut remote.followed_commit);
        } else if problem != remote.problem {
            self.record_own_in(project, Act::DefinitionsRefused, &remote.name, &problem).await?;
            self.announce_problem(project, Troubled::Repository(remote.name.clone()), &problem).await?;
        }
        remote.problem = problem.replace('\0', "");
        Ok(())
    }
}

/// `None` for a file that `baton apply` would pass over too.
fn definition_in(FetchedFile { path, content }: FetchedFile) -> Option<NewDefinition> {
    let stem_of = |file: &str, extensions: &[&str]| {
        let file = Some(Path::new(file)).filter(|file| has_extension(file, extensions))?;
        Some(file.file_stem()?.to_str()?.to_owned())
    };
    let (kind, name) = match path.split('/').collect::<Vec<_>>()[1..] {
        [file] => (DefinitionKind::Project, stem_of(file, &SOP_EXTENSIONS).filter(|name| name == PROJECT_FILE)?),
        ["sops", file] => (DefinitionKind::Sop, stem_of(file, &SOP_EXTENSIONS)?),
        ["roles", file] => (DefinitionKind::Role, stem_of(file, &["md"])?),
        ["skills", name, "SKILL.md"] => (DefinitionKind::Skill, name.to_owned()),
        _ => return None,
    };
    let file = DefinitionFile { path, content: content.into() };
    names::is_name(&name).then_some(NewDefinition { kind, name, file, replaces_version: None })
}
