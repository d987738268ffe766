//! Removes the logs and snapshots of runs that ended long ago, and the repositories that no run needs.
//!
//! A run and the runs that it called go together. Their status, events, verdicts and cost stay.

use std::time::Duration;

use baton_engine::{RunStatus, Timestamp};
use baton_store::Reader;
use baton_store::retention::Belongings;

use crate::access::Action;
use crate::{Caller, ControlPlane, Error, Result, Run};

const DAY: Duration = Duration::from_secs(24 * 3600);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// So long, a runner is told that its token has expired rather than that it is unknown.
const EXPIRED_INVITES_KEPT: Duration = DAY.saturating_mul(30);
const WARMTH_KEPT: Duration = DAY.saturating_mul(7);
const ROWS_PER_READ: usize = 200;
const UNDELIVERED_NAMED: usize = 20;

/// How long after a run's end things are kept.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub logs: Duration,
    pub snapshots: Duration,
}

/// What one collection did.
#[derive(Debug, Default)]
pub struct Collected {
    /// Counts of runs.
    pub logs: u32,
    pub snapshots: u32,
    pub undelivered: u32,
    pub oldest_undelivered: Vec<String>,
    pub repositories: u32,
    pub bytes: u64,
}

impl ControlPlane {
    /// `older_than` takes the place of both settings.
    pub async fn collect_garbage(&self, caller: &Caller, older_than: Option<Duration>) -> Result<Collected> {
        self.authorize(caller, Action::ManageFleet)?;
        self.collect(older_than.map_or(self.retention, |age| Retention { logs: age, snapshots: age })).await
    }

    /// Lets retention take the work that a run had done at this event, delivered or not.
    pub async fn release_run(&self, caller: &Caller, id: &str, sequence: u64) -> Result<()> {
        self.readable_run(caller, id).await?;
        let mut work = self.begin().await?;
        let run = work.lock_run(id).await?.row;
        if run.caller.is_some() {
            return Err(Error::Refused(format!("its work is kept with that of the run {}: name that one", run.family)));
        }
        if !run.state.status.has_ended() {
            return Err(Error::Refused(format!("the run has not ended: to end it, use `baton cancel {id}`")));
        }
        if run.sequence != sequence {
            return Err(Error::Refused("the run has moved on meanwhile: look at it again".into()));
        }
        work.db.release_run(&run).await?;
        work.commit().await
    }

    pub(crate) async fn apply_retention(&self) {
        let pause = (self.retention.logs.min(self.retention.snapshots) / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        loop {
            match self.collect(self.retention).await {
                Ok(Collected { bytes: 0, .. }) => {}
                Ok(Collected { logs, snapshots, repositories, bytes, .. }) => {
                    tracing::info!(logs, snapshots, repositories, bytes, "removed what retention no longer keeps");
                }
                Err(error) => tracing::error!("cannot apply retention: {error}"),
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn collect(&self, retention: Retention) -> Result<Collected> {
        let (mut collected, now) = (Collected::default(), self.store.now());
        for (belongings, kept) in [(Belongings::Logs, retention.logs), (Belongings::Snapshots, retention.snapshots)] {
            let (cutoff, mut last) = (now - kept, None);
            loop {
                let mut db = self.store.read().await?;
                let mut runs = db.ended_runs_with(belongings, cutoff, last.as_ref(), ROWS_PER_READ).await?;
                drop(db);
                for run in &runs {
                    self.collect_run(&run.id, belongings, cutoff, &mut collected).await?;
                }
                // As it goes, so that a disk which is nearly full has room for the rest.
                self.empty_trash().await?;
                last = runs.pop();
                if last.is_none() {
                    break;
                }
            }
        }
        self.collect_repositories(now, &mut collected).await?;
        self.empty_trash().await?;

        let mut work = self.begin().await?;
        work.db.delete_invites(now - EXPIRED_INVITES_KEPT).await?;
        work.db.delete_warmth(now - WARMTH_KEPT).await?;
        work.commit().await?;
        Ok(collected)
    }

    async fn collect_run(
        &self,
        id: &str,
        belongings: Belongings,
        cutoff: Timestamp,
        collected: &mut Collected,
    ) -> Result<()> {
        let mut work = self.begin().await?;
        // Under its lock, because it may have been retried since it was listed.
        let run = work.db.lock_run(id).await?;
        let Some(run) = run.filter(|run| run.state.end_time.is_some_and(|end| end <= cutoff)) else { return Ok(()) };
        if work.db.is_family_live(id).await? {
            return Ok(());
        }
        match belongings {
            Belongings::Logs => {
                collected.bytes += work.db.remove_logs(&run).await?;
                collected.logs += 1;
            }
            Belongings::Snapshots if has_undelivered_work(&mut work.db, &run).await? => {
                collected.undelivered += 1;
                collected.oldest_undelivered.push(run.id);
                collected.oldest_undelivered.truncate(UNDELIVERED_NAMED);
            }
            // Another run started from one of them.
            Belongings::Snapshots if work.db.is_held(id).await? => {}
            Belongings::Snapshots => {
                collected.bytes += work.db.remove_snapshots(&run).await?;
                collected.snapshots += 1;
            }
        }
        work.commit().await
    }

    async fn collect_repositories(&self, now: Timestamp, collected: &mut Collected) -> Result<()> {
        loop {
            let unused = self.store.read().await?.unused_repositories(now, ROWS_PER_READ).await?;
            if unused.is_empty() {
                return Ok(());
            }
            for (project, id) in unused {
                let mut work = self.begin().await?;
                let keep_until = work.db.lock_repository(&project, &id).await?;
                if keep_until.is_some_and(|time| time <= now) && !work.db.is_held(&id).await? {
                    collected.bytes += work.db.remove_repository(&project, &id).await?;
                    collected.repositories += 1;
                }
                work.commit().await?;
            }
        }
    }

    async fn empty_trash(&self) -> Result<()> {
        loop {
            let folders = self.store.read().await?.trash(ROWS_PER_READ).await?;
            if folders.is_empty() {
                return Ok(());
            }
            for folder in &folders {
                self.blobs.remove_folder(folder).await?;
            }
            let mut work = self.begin().await?;
            for folder in &folders {
                work.db.forget_trash(folder).await?;
            }
            work.commit().await?;
        }
    }
}

/// Whether the run changed files that may exist nowhere else.
async fn has_undelivered_work(db: &mut Reader, run: &Run) -> Result<bool> {
    if run.snapshots_removed || run.released_sequence == run.sequence || !db.has_commits(&run.id).await? {
        return Ok(false);
    }
    let deliveries = db.deliveries(&run.id).await?;
    let is_published = !deliveries.is_empty() && deliveries.iter().all(|delivery| delivery.published);
    Ok(!(is_published && run.state.status == RunStatus::Succeeded))
}

pub(crate) fn check_snapshots(run: &Run) -> Result<()> {
    if !run.snapshots_removed {
        return Ok(());
    }
    let why = "the run's files were removed, because it ended long ago: `retention.snapshots` says how long";
    Err(Error::NotFound(why.into()))
}
