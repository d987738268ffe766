//! Stores what a sandbox left, once its last process is gone, and makes the report.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use baton_agents::Progress;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Artifact, Checkpoint, Conversation, Decision, Failure, ProcessReport, Workspace};
use baton_sandbox::Exit;
use baton_workspace::files::{self, FileError};
use walkdir::WalkDir;

use super::output::Printed;
use super::process::Process;
use super::{Error, Result, blocking};
use crate::cell::{HOME_FOLDER, OUT, WORKSPACE};

const MAX_ARTIFACT_BYTES: u64 = 4 << 30;
const MAX_CONVERSATION_BYTES: u64 = 256 << 20;

impl Process<'_> {
    pub(super) async fn collect(&mut self, mut exit: Result<Exit>, printed: Printed) -> Result<Report> {
        if matches!(exit, Err(Error::OutOfBudget)) {
            return self.checkpoint(printed.progress.session).await;
        }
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
        Ok(match self.report(exit, first_missing, printed).await {
            Ok(report) => Report::Process(ProcessReport { artifacts, ..report }),
            Err(error) => Report::Failure(Failure { reason: error.to_string(), artifacts }),
        })
    }

    async fn report(
        &mut self,
        exit: Result<Exit>,
        missing_artifact: Option<Error>,
        printed: Printed,
    ) -> Result<ProcessReport> {
        let exit_code = exit?.code();
        if self.runtime.is_some() {
            check_agent(exit_code, &printed.progress)?;
        }
        let (opinion, outputs) = self.read_verdict()?.unzip();
        let is_against = opinion.as_ref().is_some_and(|opinion| opinion.decision() != Decision::Pass);
        if exit_code != 0 || is_against {
            let log_tail = if self.runtime.is_none() { printed.tail } else { String::new() };
            return Ok(ProcessReport { exit_code, log_tail, opinion, ..ProcessReport::default() });
        }
        missing_artifact.map_or(Ok(()), Err)?;
        self.check_resolved()?;
        Ok(ProcessReport {
            outputs: self.read_outputs(outputs.unwrap_or_default())?,
            workspace: self.store_changes().await?,
            conversation: self.store_conversation(printed.progress.session).await?,
            opinion,
            ..ProcessReport::default()
        })
    }

    async fn checkpoint(&mut self, session: Option<String>) -> Result<Report> {
        // It may have been stopped before its agent had said a word.
        let resumed = match &self.job.program {
            Some(Program::Agent(agent)) => agent.conversation.clone(),
            _ => None,
        };
        let conversation = self.store_conversation(session).await?.or(resumed);
        Ok(Report::Checkpoint(Checkpoint { workspace: self.store_changes().await?, conversation }))
    }

    async fn store_changes(&mut self) -> Result<Option<Workspace>> {
        Ok(if self.job.keep_changes { Some(self.store_workspace().await?) } else { None })
    }

    async fn store_artifact(&self, name: &str, path: &str) -> Result<Artifact> {
        let inside = Path::new(WORKSPACE.inside).join(path);
        let located =
            [OUT, WORKSPACE].into_iter().find_map(|place| Some((place, inside.strip_prefix(place.inside).ok()?)));
        let unusable = |error| Error::Failed(format!("the artifact `{name}` at `{path}` {error}"));
        let (place, relative) = located.ok_or_else(|| unusable(FileError::Missing))?;
        let (root, relative) = (self.cell.path_of(place), relative.to_owned());
        let found = blocking(move || Ok(files::find(&root, &relative, MAX_ARTIFACT_BYTES))).await?.map_err(unusable)?;

        let root = self.cell.path_of(place);
        let contents = WalkDir::new(&found.path).into_iter().flatten();
        let contents = contents.filter_map(|entry| Some(entry.path().strip_prefix(&root).ok()?.to_owned()));
        self.refuse_secrets(&root, if self.secrets.is_empty() { Vec::new() } else { contents.collect() }).await?;

        let remote = &self.attempt.remote;
        let uploaded = if found.is_folder {
            let archive = self.attempt.scratch_file()?;
            remote.upload(&blocking(move || Ok(files::pack(&found.path, &archive).map(|()| archive)?)).await?).await?
        } else {
            remote.upload(&found.path).await?
        };
        Ok(Artifact { name: name.to_owned(), digest: uploaded.digest, size: uploaded.size, folder: found.is_folder })
    }

    fn check_resolved(&self) -> Result<()> {
        let workspace = self.cell.path_of(WORKSPACE);
        match self.job.conflicts.iter().find(|file| baton_workspace::has_conflict_markers(&workspace, Path::new(file)))
        {
            Some(file) => Err(Error::Failed(format!("the agent left the conflict in `{file}` unresolved"))),
            None => Ok(()),
        }
    }

    /// Without its conversation the work still counts, and a send-back starts a new one.
    async fn store_conversation(&self, session: Option<String>) -> Result<Option<Conversation>> {
        let (Some(runtime), Some(session)) = (self.runtime, session) else { return Ok(None) };
        let found =
            files::find(&self.cell.path_of(HOME_FOLDER), &runtime.conversation_file(&session), MAX_CONVERSATION_BYTES);
        let Some(found) = found.ok().filter(|found| !found.is_folder) else { return Ok(None) };

        let (secrets, copy) = (self.secrets.clone(), self.attempt.scratch_file()?);
        let masked = blocking(move || {
            let mut writer = BufWriter::new(File::create(&copy)?);
            for line in BufReader::new(fs::File::open(found.path)?).split(b'\n') {
                writer.write_all(&secrets.mask_line(&line?))?;
                writer.write_all(b"\n")?;
            }
            Ok(writer.flush().map(|()| copy)?)
        });
        Ok(Some(Conversation { session, digest: self.attempt.remote.upload(&masked.await?).await?.digest }))
    }
}

/// An agent has succeeded only if it exits with 0 and its final event says so.
fn check_agent(exit_code: i32, progress: &Progress) -> Result<()> {
    match (&progress.result, exit_code) {
        (Some(Ok(())), 0) => Ok(()),
        (Some(Err(explanation)), _) => Err(Error::Failed(format!("the agent failed: {explanation}"))),
        (_, code) => Err(Error::Failed(format!("the agent exited with code {code} before it had finished"))),
    }
}
