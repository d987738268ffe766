//! The life of an attempt on its runner: do the job, store what it left, and only then report.

mod built_in;
mod collect;
mod commands;
mod error;
mod history;
mod layout;
mod output;
mod process;
mod remote;
mod spool;

use std::path::PathBuf;
use std::sync::Arc;

use baton_proto::dial::Connection;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::plan::Job;
use baton_proto::v1::{Failure, Lease, Plan};
use baton_workspace::files;
use tokio_util::sync::CancellationToken;

use self::error::{Error, Result};
use self::remote::Remote;
use crate::host::Host;

pub(crate) struct Attempt {
    host: Arc<Host>,
    remote: Remote,
    plan: Plan,
    /// All of the attempt's files. No sandbox sees this folder itself.
    folder: PathBuf,
    /// The control plane no longer wants the result.
    stop: CancellationToken,
}

impl Attempt {
    pub fn new(host: Arc<Host>, connection: Connection, lease: Lease, plan: Plan, stop: CancellationToken) -> Self {
        let folder = host.attempts().join(format!("{}-{}", lease.attempt, lease.fence));
        Self { remote: Remote::new(connection, &plan.project, lease), host, plan, folder, stop }
    }

    pub async fn run(self) {
        let Plan { run, node, .. } = &self.plan;
        let report = self.execute().await.unwrap_or_else(|error| failure(&error));
        let reported = match self.remote.finish(report).await {
            // A report that cannot be taken must not leave the node running for ever.
            Err(error @ Error::Refused(_)) => self.remote.finish(failure(&error)).await,
            reported => reported,
        };
        if let Err(error) = reported {
            tracing::info!(run, node, %error, "a result was not taken");
        }
        let folder = self.folder.clone();
        if let Err(error) = blocking(move || Ok(files::remove_tree(&folder)?)).await {
            tracing::warn!(run, node, %error, "an attempt's files cannot be removed");
        }
    }

    async fn execute(&self) -> Result<Report> {
        std::fs::create_dir_all(&self.folder)?;
        match &self.plan.job {
            Some(Job::Process(job)) => self.run_process(job).await,
            Some(Job::Merge(job)) => self.unless_stopped(self.merge(job)).await,
            Some(Job::Diff(job)) => self.unless_stopped(self.diff(job)).await,
            Some(Job::Deliver(job)) => self.unless_stopped(self.deliver(job)).await,
            None => Err(Error::Failed("this runner does not know the kind of job: upgrade it".into())),
        }
    }

    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.stop.run_until_cancelled(work).await.ok_or(Error::Stopped)?
    }

    /// A new file for data on its way to or from the control plane. Dropping it removes it.
    fn scratch_file(&self) -> Result<tempfile::TempPath> {
        Ok(tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path())
    }
}

fn failure(error: &Error) -> Report {
    Report::Failure(Failure { reason: error.to_string(), artifacts: Vec::new() })
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| Error::Failed(format!("the runner crashed: {panic}")))?
}

fn duration_of(duration: Option<prost_types::Duration>) -> std::time::Duration {
    duration.and_then(|duration| duration.try_into().ok()).unwrap_or_default()
}
