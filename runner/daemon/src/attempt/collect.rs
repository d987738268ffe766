//! Stores what a sandbox left, once its last process is gone, and makes the report.

use std::path::{Path, PathBuf};

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{Artifact, Decision, Failure, Interruption, ProcessReport, Workspace};
use baton_sandbox::Exit;
use baton_workspace::files::{self, FileError};
use walkdir::WalkDir;

use super::agent::Occasion;
use super::process::Process;
use super::{Error, Result, blocking};
use crate::cell::{OUT, WORKSPACE};

const MAX_ARTIFACT_BYTES: u64 = 4 << 30;

impl Process<'_> {
    pub(super) async fn collect(&mut self, exit: Result<Exit>, log_tail: String) -> Result<Report> {
        let exit = match (exit, &self.desk) {
            (Ok(exit), Some(desk)) => desk.conclude(exit).await,
            (exit, _) => exit,
        };
        if let Err(Error::Interrupted(cause)) = exit {
            let checkpoint = Some(self.checkpoint_to_go_on_from(&cause).await?);
            return Ok(Report::Interruption(Interruption { checkpoint, cause: Some(cause) }));
        }
        // Not past a limit of its sandbox, which the same files would meet again.
        let is_worth_keeping = matches!(exit, Ok(_) | Err(Error::TimedOut(_) | Error::Silent(_) | Error::Agent(_)));
        let report = self.collect_result(exit, log_tail).await;
        if is_worth_keeping && self.has_progress() && matches!(report, Report::Failure(_)) {
            self.keep_for_retry().await;
        }
        Ok(report)
    }

    async fn collect_result(&mut self, mut exit: Result<Exit>, log_tail: String) -> Report {
        // A report from failed tests is worth the most, so artifacts are kept whatever the outcome.
        let mut artifacts = Vec::new();
        let mut first_missing = None;
        for (name, path) in &self.job.artifacts {
            match self.store_artifact(name, path).await {
                Ok(artifact) => artifacts.push(artifact),
                Err(leak @ Error::Leak { .. }) => exit = Err(leak),
                Err(error) => first_missing = first_missing.or(Some(error)),
            }
        }
        match self.report(exit, first_missing, log_tail).await {
            Ok(report) => Report::Process(ProcessReport { artifacts, ..report }),
            Err(error) => Report::Failure(Failure { reason: error.to_string(), artifacts }),
        }
    }

    fn has_progress(&self) -> bool {
        self.desk.as_ref().is_some_and(|desk| desk.was_answered())
    }

    async fn keep_for_retry(&mut self) {
        let saved = match self.last_checkpoint().await {
            Ok(checkpoint) => self.attempt.remote.save_checkpoint(checkpoint).await,
            Err(error) => Err(error),
        };
        self.footprint.warnings.extend(saved.err().map(|error| format!("its work was not kept for a retry: {error}")));
    }

    async fn report(
        &mut self,
        exit: Result<Exit>,
        missing_artifact: Option<Error>,
        log_tail: String,
    ) -> Result<ProcessReport> {
        let exit_code = exit?.code();
        let (opinion, outputs) = self.read_verdict()?.unzip();
        let is_against = opinion.as_ref().is_some_and(|opinion| opinion.decision() != Decision::Pass);
        if exit_code != 0 || is_against {
            let log_tail = if self.desk.is_none() { log_tail } else { String::new() };
            return Ok(ProcessReport { exit_code, log_tail, opinion, ..ProcessReport::default() });
        }
        missing_artifact.map_or(Ok(()), Err)?;
        self.check_resolved().await?;
        let (outputs, workspace) =
            (self.read_outputs(outputs.unwrap_or_default())?, self.store_changes(Occasion::End).await?);
        let conversation = match &self.desk {
            Some(desk) if !desk.traits.is_plain => Some(self.store_conversation(desk, Occasion::End).await?),
            _ => None,
        };
        let has_executed = self.desk.as_ref().is_some_and(|desk| desk.tools.has_executed());
        Ok(ProcessReport { outputs, workspace, conversation, opinion, has_executed, ..ProcessReport::default() })
    }

    pub(super) async fn store_changes(&mut self, occasion: Occasion) -> Result<Option<Workspace>> {
        Ok(if self.job.keep_changes { Some(self.store_workspace(occasion).await?) } else { None })
    }

    async fn store_artifact(&self, name: &str, path: &str) -> Result<Artifact> {
        let inside = Path::new(WORKSPACE.inside).join(path);
        let located =
            [OUT, WORKSPACE].into_iter().find_map(|place| Some((place, inside.strip_prefix(place.inside).ok()?)));
        let unusable = |error| Error::Failed(format!("the artifact `{name}` at `{path}` {error}"));
        let (place, relative) = located.ok_or_else(|| unusable(FileError::Missing))?;
        let (root, relative) = (self.cell.path_of(place), relative.to_owned());
        let found = blocking(move || Ok(files::find(&root, &relative, MAX_ARTIFACT_BYTES))).await?.map_err(unusable)?;

        if !self.secrets.is_empty() {
            let (root, top) = (self.cell.path_of(place), found.path.clone());
            let contents = blocking(move || Ok(paths_below(&root, &top))).await?;
            self.refuse_secrets(&self.cell.path_of(place), contents).await?;
        }

        let remote = &self.attempt.remote;
        let uploaded = if found.is_folder {
            let archive = self.attempt.scratch_file()?;
            remote.upload(&blocking(move || Ok(files::pack(&found.path, &archive).map(|()| archive)?)).await?).await?
        } else {
            remote.upload(&found.path).await?
        };
        Ok(Artifact { name: name.to_owned(), digest: uploaded.digest, size: uploaded.size, folder: found.is_folder })
    }

    async fn check_resolved(&self) -> Result<()> {
        for file in &self.job.conflicts {
            let (workspace, path) = (self.cell.path_of(WORKSPACE), PathBuf::from(file));
            if blocking(move || Ok(baton_workspace::has_conflict_markers(&workspace, &path))).await? {
                return Err(Error::Failed(format!("the agent left the conflict in `{file}` unresolved")));
            }
        }
        Ok(())
    }
}

/// All that is at or below `top`, by its path from `root`.
fn paths_below(root: &Path, top: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(top).into_iter().flatten();
    entries.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned())).collect()
}
