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
mod term;

use std::path::PathBuf;
use std::sync::Arc;

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::plan::Job;
use baton_proto::v1::{Disk, Failure, Footprint, Lease, Lfs, Plan};
use baton_workspace::{Repository, files};
use tracing::Instrument;

pub(crate) use self::remote::Remote;
pub(crate) use self::term::Control;
use self::term::Term;
use crate::error::{Error, Result, blocking};
use crate::host::Host;
use crate::line::Line;
use crate::{Offer, duration_of};

/// What all attempts of a runner share.
pub(crate) struct Surroundings {
    pub host: Arc<Host>,
    pub offer: Offer,
    /// For model gateways.
    pub http: reqwest::Client,
    pub line: Line,
}

pub(crate) struct Attempt {
    host: Arc<Host>,
    surroundings: Arc<Surroundings>,
    remote: Remote,
    plan: Plan,
    /// All of the attempt's files. No sandbox sees this folder itself.
    folder: PathBuf,
    term: Term,
}

impl Surroundings {
    pub fn disk(&self) -> Disk {
        self.host.disk(&self.offer)
    }
}

impl Attempt {
    pub fn new(surroundings: Arc<Surroundings>, lease: Lease, plan: Plan, term: Term) -> Self {
        let host = surroundings.host.clone();
        let folder = host.attempts().join(format!("{}-{}", lease.attempt, lease.fence));
        Self { remote: Remote::new(surroundings.clone(), lease), host, surroundings, plan, folder, term }
    }

    /// Returns whether the control plane knows that the attempt is over.
    pub async fn run(self) -> bool {
        let span = tracing::info_span!("attempt", run = self.plan.run, node = self.plan.node);
        self.execute_and_report().instrument(span).await
    }

    async fn execute_and_report(self) -> bool {
        let (report, footprint) = self.execute().await.unwrap_or_else(|error| (failure(&error), None));
        let folder = self.folder.clone();
        let (removed, reported) =
            tokio::join!(blocking(move || Ok(files::remove_tree(&folder)?)), self.report(report, footprint));
        if let Err(error) = removed {
            tracing::warn!(%error, "its files cannot be removed");
        }
        if let Err(error) = &reported {
            tracing::info!(%error, "a result was not taken");
        }
        matches!(reported, Ok(()) | Err(Error::Stale))
    }

    async fn report(&self, report: Report, footprint: Option<Footprint>) -> Result<()> {
        match self.remote.finish(report, footprint).await {
            // A report that cannot be taken must not leave the node running for ever.
            Err(error @ Error::Refused(_)) => self.remote.finish(failure(&error), None).await,
            reported => reported,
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
        self.term.stop.run_until_cancelled(work).await.ok_or(Error::Stopped)?
    }

    /// A new file for data on its way to or from the control plane. Dropping it removes it.
    fn scratch_file(&self) -> Result<tempfile::TempPath> {
        Ok(tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path())
    }
}

fn failure(error: &Error) -> Report {
    Report::Failure(Failure { reason: error.to_string(), artifacts: Vec::new() })
}
