//! The control plane runs no git, so a runner fetches from a registered repository.
//!
//! Attempts belong to runs. Each repository therefore has a keeper: a run that never starts, whose id is the
//! repository's, and which holds its history.

use std::time::Duration;

use baton_engine::placement::Demand;
use baton_engine::{Fetched, Job, Ledger, Report, Revision, RunStatus, Timestamp, Wanted};
use baton_sop::Budget;
use baton_store::attempts::Attempt;
use baton_store::remotes::{EndedFetch, Fetch, FetchOutcome};
use baton_store::specs::RunSpec;

use super::{GitOrigin, no_remote};
use crate::runs::{LockedRun, Pinned, owner};
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{ControlPlane, Error, Remote, Result, Run, fleet, ids};

const KEEPER_SOP: &str = "{ name: fetch, nodes: { fetch: { wait: 1s } } }";
/// Whoever waits for a fetch has so long to take its result.
const FRESH: Duration = Duration::from_secs(30);
/// So long a runner may repeat its report.
const ATTEMPTS_KEPT: Duration = Duration::from_secs(3600);
const COMMITS_OFFERED: usize = 8;

/// What a fetch lacks until it is granted.
#[derive(Default)]
pub struct FetchTarget {
    pub origin: GitOrigin,
    pub repository: String,
    /// As git names it; empty for the default branch.
    pub revision: String,
    /// The branch that a pull request goes into.
    pub target: String,
    pub stored_commits: Vec<String>,
}

pub(crate) enum Fetching {
    Pending { since: Timestamp },
    Done(Box<Fetched>),
    Failed(String),
}

impl ControlPlane {
    pub(crate) async fn has_a_runner(&self, project: &str) -> Result<bool> {
        let fleet = fleet::read_fleet(&mut self.store.read().await?, Default::default(), self.store.now()).await?;
        Ok(fleet.check(&Demand { owner: owner(project, ""), ..Demand::default() }).is_ok())
    }

    /// One that begins now or later.
    pub(crate) async fn await_fetch(&self, remote: &Remote, wanted: &Wanted) -> Result<Fetched> {
        let (mut changes, since) = (self.signals.subscribe(Topic::Run(remote.repository.clone())), self.store.now());
        loop {
            let mut work = self.begin().await?;
            let fetching = work.fetch(remote, wanted, since).await?;
            work.commit().await?;
            match fetching {
                Fetching::Pending { .. } => changes.changed().await,
                Fetching::Done(fetched) => return Ok(*fetched),
                Fetching::Failed(reason) => return Err(Error::Refused(reason)),
            }
        }
    }
}

impl Work<'_> {
    /// Returns its id, which is its keeper's too.
    pub(super) async fn insert_kept_repository(&mut self, project: &str) -> Result<String> {
        let id = self.insert_keeper(project).await?;
        // No person's key begins with a slash.
        self.db.ensure_repository(project, &format!("/{id}"), &id, Timestamp::default()).await?;
        self.db.insert_hold(project, &id, &id).await?;
        Ok(id)
    }

    /// Returns its id.
    pub(crate) async fn insert_keeper(&mut self, project: &str) -> Result<String> {
        let id = ids::long()?;
        let sop_digest = self.pin(project, KEEPER_SOP.as_bytes()).await?;
        let pinned = Pinned::load(&mut self.db, project, &sop_digest, RunSpec::default()).await?;
        let mut row =
            Run { id: id.clone(), family: id.clone(), project: project.to_owned(), sop_digest, ..Run::default() };
        row.state.status = RunStatus::Succeeded;
        self.insert_run(row, pinned, &Ledger::new(Budget::DEFAULT), &format!("keeper/{id}")).await?;
        Ok(id)
    }

    /// The result of a recent fetch that began at `since` or later. Asks for one if there is none.
    pub(crate) async fn fetch(&mut self, remote: &Remote, wanted: &Wanted, since: Timestamp) -> Result<Fetching> {
        let keeper = self.lock_run(&remote.repository).await?;
        if self.db.remote_kept_by(&remote.repository).await?.is_none() {
            return Err(no_remote(&remote.name, &[]));
        }
        let mut fetch = self.db.fetch_of(&remote.repository, wanted).await?;
        let is_fresh = |last: &&EndedFetch| last.begin_time >= since && self.now.since(last.end_time) < FRESH;
        if let Some(last) = fetch.last.as_ref().filter(is_fresh) {
            return Ok(match last.outcome.clone() {
                FetchOutcome::Fetched(fetched) => Fetching::Done(fetched),
                FetchOutcome::Failed { reason } => Fetching::Failed(reason),
            });
        }
        let before = fetch.clone();
        fetch.wanted_since = fetch.wanted_since.max(since);
        let since = self.ensure_fetching(&keeper, wanted, &mut fetch).await?;
        if fetch != before {
            self.db.put_fetch(remote, wanted, &fetch).await?;
        }
        Ok(Fetching::Pending { since })
    }

    async fn ensure_fetching(&mut self, keeper: &LockedRun, wanted: &Wanted, fetch: &mut Fetch) -> Result<Timestamp> {
        if fetch.pending_since.is_none() {
            self.db.delete_fetch_attempts(&keeper.row.id, self.now - ATTEMPTS_KEPT).await?;
            self.enqueue(keeper, None, None, &Job::Fetch(wanted.clone())).await?;
        }
        Ok(*fetch.pending_since.get_or_insert(self.now))
    }

    pub(crate) async fn target_of_fetch(&mut self, keeper: &LockedRun, wanted: &Wanted) -> Result<FetchTarget> {
        let remote = self.db.remote_kept_by(&keeper.row.id).await?;
        let remote = remote.ok_or_else(|| Error::NotFound("the repository is no longer registered".into()))?;
        let (revision, target) = match (wanted, &remote.forge) {
            (Wanted::Commit(Revision::Named(name)), _) => (name.clone(), String::new()),
            (Wanted::Commit(Revision::PullRequest { number, target }), Some(forge)) => {
                (forge.kind.ref_of_pull_request(*number), target.clone())
            }
            (Wanted::Commit(Revision::PullRequest { .. }), None) => {
                return Err(Error::Refused("the repository no longer has a forge".into()));
            }
            _ => Default::default(),
        };
        let stored_commits = self.db.commits_from_clients(&remote.repository, COMMITS_OFFERED).await?;
        let origin = self.plane.git_origin(&remote)?;
        Ok(FetchTarget { origin, repository: remote.repository, revision, target, stored_commits })
    }

    pub(crate) async fn end_fetch(
        &mut self,
        keeper: &LockedRun,
        attempt: &Attempt,
        wanted: &Wanted,
        report: Report,
    ) -> Result<()> {
        self.take_turn(Turn::Settings(&attempt.project)).await?;
        let Some(remote) = self.db.remote_kept_by(&keeper.row.id).await? else { return Ok(()) };
        let mut fetch = Fetch { pending_since: None, ..self.db.fetch_of(&remote.repository, wanted).await? };
        let begin_time = attempt.start_time.unwrap_or_default();
        let outcome = match report {
            Report::Fetched(fetched) => Some(FetchOutcome::Fetched(fetched)),
            Report::Failed { reason, .. } => Some(FetchOutcome::Failed { reason: reason.replace('\0', "") }),
            _ => None,
        };
        // One that began with earlier credentials says nothing of the present ones.
        let outcome = outcome.filter(|_| begin_time >= remote.set_time);
        if outcome.is_none() || begin_time < fetch.wanted_since {
            self.ensure_fetching(keeper, wanted, &mut fetch).await?;
        }
        if let Some(mut outcome) = outcome {
            self.learn_of(remote.clone(), wanted, &mut outcome).await?;
            fetch.last = Some(EndedFetch { begin_time, end_time: self.now, outcome });
        }
        self.raise(Topic::Tasks);
        self.raise(Topic::Triggers);
        Ok(self.db.put_fetch(&remote, wanted, &fetch).await?)
    }

    /// Takes the definitions out of the outcome.
    async fn learn_of(&mut self, mut remote: Remote, wanted: &Wanted, outcome: &mut FetchOutcome) -> Result<()> {
        if let FetchOutcome::Fetched(fetched) = outcome {
            remote.default_branch.clone_from(&fetched.default_branch);
            if remote.host_key.is_empty() {
                remote.host_key.clone_from(&fetched.host_key);
            }
        }
        match outcome {
            _ if *wanted != Wanted::Definitions => {}
            FetchOutcome::Fetched(fetched) if remote.follows => {
                self.apply_followed(&mut remote, &fetched.commit, std::mem::take(&mut fetched.definitions)).await?;
            }
            FetchOutcome::Fetched(fetched) => (remote.problem, fetched.definitions) = Default::default(),
            FetchOutcome::Failed { reason } => remote.problem.clone_from(reason),
        }
        Ok(self.db.put_remote(&remote).await?)
    }
}
