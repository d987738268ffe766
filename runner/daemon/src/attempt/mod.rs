//! The life of an attempt on its runner: do the job, store what it left, and only then report.

mod answers;
mod built_in;
mod cache;
mod collect;
mod commands;
mod history;
mod layout;
mod leaks;
mod output;
mod process;
mod remote;
mod snapshot;
mod spool;

use std::path::PathBuf;
use std::sync::Arc;

use baton_proto::dial::Connection;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::plan::Job;
use baton_proto::v1::{Failure, Footprint, Lease, Lfs, Plan};
use baton_workspace::{Repository, files};
use tokio_util::sync::CancellationToken;

use self::remote::Remote;
use crate::error::{Error, Result, blocking};
use crate::host::Host;

pub(crate) struct Attempt {
    host: Arc<Host>,
    /// For model gateways.
    http: reqwest::Client,
    remote: Remote,
    plan: Plan,
    /// All of the attempt's files. No sandbox sees this folder itself.
    folder: PathBuf,
    /// The control plane no longer wants the result.
    stop: CancellationToken,
}

impl Attempt {
    pub fn new(
        host: Arc<Host>,
        http: reqwest::Client,
        connection: Connection,
        lease: Lease,
        plan: Plan,
        stop: CancellationToken,
    ) -> Self {
        let folder = host.attempts().join(format!("{}-{}", lease.attempt, lease.fence));
        Self { remote: Remote::new(connection, &plan.project, lease), host, http, plan, folder, stop }
    }

    pub async fn run(self) {
        let Plan { run, node, .. } = &self.plan;
        let (report, footprint) = self.execute().await.unwrap_or_else(|error| (failure(&error), None));
        let reported = match self.remote.finish(report, footprint).await {
            // A report that cannot be taken must not leave the node running for ever.
            Err(error @ Error::Refused(_)) => self.remote.finish(failure(&error), None).await,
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

    async fn execute(&self) -> Result<(Report, Option<Footprint>)> {
        std::fs::create_dir_all(&self.folder)?;
        let report = match &self.plan.job {
            Some(Job::Process(job)) => return self.run_process(job).await,
            Some(Job::Merge(job)) => self.unless_stopped(self.merge(job)).await?,
            Some(Job::Diff(job)) => self.unless_stopped(self.diff(job)).await?,
            Some(Job::Deliver(job)) => self.unless_stopped(self.deliver(job)).await?,
            None => return Err(Error::Failed("this runner does not know the kind of job: upgrade it".into())),
        };
        Ok((report, None))
    }

    fn lfs(&self) -> Lfs {
        self.plan.extras.as_ref().map_or(Lfs::Unspecified, |extras| extras.lfs())
    }

    async fn download_lfs_object(&self, repository: &Repository, digest: &str) -> Result<()> {
        let Some(draft) = repository.lfs_draft(digest)? else { return Ok(()) };
        self.remote.download(digest, &draft).await?;
        Ok(draft.persist(repository.lfs_object(digest)).map_err(std::io::Error::from)?)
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

fn duration_of(duration: Option<prost_types::Duration>) -> std::time::Duration {
    duration.and_then(|duration| duration.try_into().ok()).unwrap_or_default()
}
