//! Stores what a sandbox left, once its last process is gone, and makes the report.

use std::path::Path;
use std::time::Duration;

use baton_agents::{Progress, Runtime};
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{Artifact, Checkout, Conversation, Failure, ProcessJob, ProcessReport, Workspace};
use baton_workspace::files::{self, FileError};

use super::commands::OUTPUT_FILE;
use super::layout::{ANSWERS, HOME_FOLDER, LaidRepository, OUT, WORKSPACE};
use super::process::Ended;
use super::{Attempt, Error, Result, blocking};

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
const MAX_ARTIFACT_BYTES: u64 = 4 << 30;
const MAX_CONVERSATION_BYTES: u64 = 256 << 20;
/// Git would wait for ever on a named pipe that is called `.gitignore`.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(600);

impl Attempt {
    pub(super) async fn collect(
        &self,
        job: &ProcessJob,
        repositories: &[LaidRepository<'_>],
        runtime: Option<&dyn Runtime>,
        Ended { exit, printed }: Ended,
    ) -> Result<Report> {
        // A report from failed tests is worth the most, so artifacts are kept whatever the outcome.
        let mut artifacts = Vec::new();
        let mut first_missing = None;
        for (name, path) in &job.artifacts {
            match self.store_artifact(name, path).await {
                Ok(artifact) => artifacts.push(artifact),
                Err(error) => first_missing = first_missing.or(Some(error)),
            }
        }

        let report = async {
            let exit_code = exit?.code();
            if runtime.is_some() {
                check_agent(exit_code, &printed.progress)?;
            }
            if exit_code != 0 {
                return Ok(ProcessReport { exit_code, log_tail: printed.tail, ..ProcessReport::default() });
            }
            first_missing.map_or(Ok(()), Err)?;
            self.check_resolved(&job.conflicts)?;
            Ok::<_, Error>(ProcessReport {
                outputs: self.read_outputs()?,
                workspace: if job.keep_changes { Some(self.store_workspace(repositories).await?) } else { None },
                conversation: self.store_conversation(runtime, printed.progress.session).await?,
                ..ProcessReport::default()
            })
        };
        Ok(match report.await {
            Ok(report) => Report::Process(ProcessReport { artifacts, ..report }),
            Err(error) => Report::Failure(Failure { reason: error.to_string(), artifacts }),
        })
    }

    async fn store_artifact(&self, name: &str, path: &str) -> Result<Artifact> {
        let inside = Path::new(WORKSPACE.inside).join(path);
        let located =
            [OUT, WORKSPACE].into_iter().find_map(|place| Some((place, inside.strip_prefix(place.inside).ok()?)));
        let unusable = |error| Error::Failed(format!("the artifact `{name}` at `{path}` {error}"));
        let (place, relative) = located.ok_or_else(|| unusable(FileError::Missing))?;
        let (root, relative) = (self.path_of(place), relative.to_owned());
        let found = blocking(move || Ok(files::find(&root, &relative, MAX_ARTIFACT_BYTES))).await?.map_err(unusable)?;

        let uploaded = if found.is_folder {
            let archive = self.scratch_file()?;
            let archive = blocking(move || Ok(files::pack(&found.path, &archive).map(|()| archive)?)).await?;
            self.remote.upload(&archive).await?
        } else {
            self.remote.upload(&found.path).await?
        };
        Ok(Artifact { name: name.to_owned(), digest: uploaded.digest, size: uploaded.size, folder: found.is_folder })
    }

    fn check_resolved(&self, conflicts: &[String]) -> Result<()> {
        let workspace = self.path_of(WORKSPACE);
        match conflicts.iter().find(|file| baton_workspace::has_conflict_markers(&workspace, Path::new(file))) {
            Some(file) => Err(Error::Failed(format!("the agent left the conflict in `{file}` unresolved"))),
            None => Ok(()),
        }
    }

    fn read_outputs(&self) -> Result<String> {
        let bytes = match files::read(&self.path_of(ANSWERS), Path::new(OUTPUT_FILE), MAX_OUTPUT_BYTES) {
            Err(FileError::Missing) => Vec::new(),
            read => read.map_err(|error| Error::Failed(format!("the file in BATON_OUTPUT {error}")))?,
        };
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if json.is_empty() {
            return Ok(String::new());
        }
        match serde_json::from_slice::<serde_json::Map<_, _>>(json) {
            Ok(outputs) => Ok(serde_json::Value::Object(outputs).to_string()),
            Err(error) => Err(Error::Failed(format!(
                r#"BATON_OUTPUT must hold one JSON object, such as {{"count": 3}}: {error}"#
            ))),
        }
    }

    async fn store_workspace(&self, repositories: &[LaidRepository<'_>]) -> Result<Workspace> {
        let message = format!("{}, attempt {}\n\nBaton-Run: {}", self.plan.node, self.plan.number, self.plan.run);
        let mut checkouts = Vec::new();
        for LaidRepository { input, history, checkout } in repositories {
            let too_slow = |_| Error::Failed("git did not finish reading the workspace in ten minutes".into());
            match tokio::time::timeout(SNAPSHOT_TIMEOUT, checkout.snapshot(&message)).await.map_err(too_slow)?? {
                None => checkouts.push((*input).clone()),
                Some((commit, tree)) => {
                    history.store(&commit, &tree, &[&input.commit]).await?;
                    checkouts.push(Checkout { commit, tree, ..(*input).clone() });
                }
            }
        }
        Ok(Workspace { checkouts })
    }

    /// Without its conversation the work still counts, and a send-back starts a new one.
    async fn store_conversation(
        &self,
        runtime: Option<&dyn Runtime>,
        session: Option<String>,
    ) -> Result<Option<Conversation>> {
        let (Some(runtime), Some(session)) = (runtime, session) else { return Ok(None) };
        match files::find(&self.path_of(HOME_FOLDER), &runtime.conversation_file(&session), MAX_CONVERSATION_BYTES) {
            Ok(found) if !found.is_folder => {
                Ok(Some(Conversation { session, digest: self.remote.upload(&found.path).await?.digest }))
            }
            _ => Ok(None),
        }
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
