//! The life of an attempt on its runner: do the job, store what it left, and only then report.

mod agent;
mod answers;
mod built_in;
mod cache;
mod checkpoint;
mod collect;
mod commands;
mod deliver;
mod fetch;
mod history;
mod layered;
mod layout;
mod leaks;
mod output;
mod parcel;
mod probe;
mod process;
mod remote;
mod sequence;
mod snapshot;
mod spool;
mod term;
mod terminal;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::plan::Job;
use baton_proto::v1::process_job::Program;
use baton_proto::v1::{Disk, Failure, Footprint, HandBack, Lease, Lfs, Plan};
use baton_workspace::{Repository, files};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::layered::Mounted;
pub(crate) use self::remote::Remote;
pub(crate) use self::term::Control;
use self::term::Term;
use crate::error::{Error, Result, blocking};
use crate::host::{Host, InUse, Shelf};
use crate::line::Line;
use crate::vitals::Vitals;
use crate::{Offer, duration_of};

/// How long a runner that was told to stop gives an agent to save its work.
const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(20);
/// The same for a report. If that is not heard, the attempt is lost in the usual way.
pub(crate) const REPORT_PATIENCE: Duration = Duration::from_secs(3);

/// What all attempts of a runner share.
pub(crate) struct Surroundings {
    pub host: Arc<Host>,
    pub offer: Offer,
    /// For model gateways.
    pub http: reqwest::Client,
    pub line: Line,
    pub vitals: Vitals,
    /// The runner was told to stop.
    pub leaving: CancellationToken,
}

pub(crate) struct Attempt {
    surroundings: Arc<Surroundings>,
    remote: Remote,
    plan: Plan,
    /// All of the attempt's files. No sandbox sees this folder itself.
    folder: PathBuf,
    term: Term,
    /// What is mounted in that folder.
    mounts: Arc<Mutex<Vec<Mounted>>>,
    /// Once this is dropped, after the mounts, the shelf removes whatever is left of the folder.
    _in_use: InUse,
}

impl Surroundings {
    pub fn disk(&self) -> Disk {
        self.host.disk(&self.offer)
    }
}

impl Attempt {
    pub fn new(surroundings: Arc<Surroundings>, lease: Lease, plan: Plan, term: Term) -> Self {
        let shelf = &surroundings.host.shelf;
        let folder = shelf.attempts().join(format!("{}-{}", lease.attempt, lease.fence));
        Self {
            remote: Remote::new(surroundings.clone(), lease),
            _in_use: shelf.borrow(&folder),
            surroundings,
            plan,
            folder,
            term,
            mounts: Arc::default(),
        }
    }

    /// Returns whether the control plane knows that the attempt is over.
    pub async fn run(self) -> bool {
        let span = tracing::info_span!("attempt", run = self.plan.run, node = self.plan.node);
        let span = baton_trace::below(&self.plan.traceparent, span);
        self.execute_and_report().instrument(span).await
    }

    async fn execute_and_report(self) -> bool {
        let patience = if self.is_agent() { CHECKPOINT_PATIENCE } else { Duration::ZERO };
        let under_way = self.surroundings.vitals.begin_job();
        let executed = self.unless_leaving(Box::pin(self.execute()), patience).await;
        drop(under_way);
        let executed = executed.unwrap_or(Ok((Report::HandBack(HandBack {}), None)));
        let (report, footprint) = executed.unwrap_or_else(|error| (failure(&error), None));
        self.surroundings.vitals.count(&report);
        if let Report::Failure(Failure { reason, .. }) = &report {
            baton_trace::fail(&tracing::Span::current(), reason);
        }
        let (folder, mounts) = (self.folder.clone(), self.mounts.clone());
        let clear_away = move || {
            mounts.lock().unwrap_or_else(PoisonError::into_inner).clear();
            Ok(files::remove_tree(&folder)?)
        };
        let reporting = self.unless_leaving(self.report(report, footprint), REPORT_PATIENCE);
        // A dying sandbox or a cancelled copy may still be writing. The shelf then tries again, and warns if it must.
        let (_, reported) = tokio::join!(blocking(clear_away), reporting);
        let reported = reported.unwrap_or(Err(Error::Stopped));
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
            Some(Job::Fetch(job)) => self.unless_stopped(self.fetch(job)).await?,
            None => return Err(Error::Failed("this runner does not know the kind of job: upgrade it".into())),
        };
        Ok((report, None))
    }

    fn host(&self) -> &Arc<Host> {
        &self.surroundings.host
    }

    fn shelf(&self) -> &Shelf {
        &self.host().shelf
    }

    fn keep_mounted(&self, mounted: Mounted) {
        self.mounts.lock().unwrap_or_else(PoisonError::into_inner).push(mounted);
    }

    fn is_agent(&self) -> bool {
        matches!(&self.plan.job, Some(Job::Process(job)) if matches!(job.program, Some(Program::Agent(_))))
    }

    /// `None` if the work has not ended `patience` after the runner was told to stop.
    async fn unless_leaving<T>(&self, work: impl Future<Output = T>, patience: Duration) -> Option<T> {
        let time_is_up = async {
            self.surroundings.leaving.cancelled().await;
            tokio::time::sleep(patience).await;
        };
        tokio::select! {
            done = work => Some(done),
            () = time_is_up => None,
        }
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

    fn scratch_folder(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::TempDir::new_in(&self.folder)?)
    }
}

fn failure(error: &Error) -> Report {
    Report::Failure(Failure { reason: error.to_string(), artifacts: Vec::new() })
}
