//! Stopping all work, and letting it go on.
//!
//! A stop is one row and changes no run. The scheduler offers nothing while it is there, and each runner's session
//! recalls what it holds. So lifting it has nothing to restore.

use baton_engine::lease::Phase;
use baton_engine::placement::{Lane, Stop};
use baton_engine::{Event, NodeState, Timestamp};
use baton_store::Reader;
use baton_store::attempts::Attempt;
use baton_store::outbox::Errand;

use crate::access::{Action, Right, project_or_default};
use crate::audit::{Act, INSTALLATION};
use crate::runs::{LockedRun, run_named};
use crate::signals::Topic;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Result};

const MAX_REASON_CHARS: usize = 200;
const STOP_WORK: Right = Right::Maintain("stop a project's work, or let it go on");

pub enum StopScope {
    Project(String),
    All,
}

pub struct StopView {
    pub stops: Vec<Stop>,
    /// The attempts that a stop interrupts, and that still run.
    pub running: u32,
    /// Those that it lets finish.
    pub finishing: u32,
}

/// What a stop means to an attempt that runs.
#[derive(PartialEq)]
enum Fate {
    Untouched,
    Recalled,
    Finishes,
}

impl StopScope {
    fn project(&self) -> Option<&str> {
        match self {
            Self::Project(name) => Some(project_or_default(name)),
            Self::All => None,
        }
    }

    fn authorize(&self, caller: &Caller, right: Right) -> Result<()> {
        caller.authorize(match self.project() {
            Some(project) => Action::In(project, right),
            None => Action::Administer("stop all projects or let them go on, and a maintainer leaves `--all` out"),
        })
    }
}

impl ControlPlane {
    pub async fn stop_work(&self, caller: &Caller, scope: StopScope, reason: &str) -> Result<()> {
        scope.authorize(caller, STOP_WORK)?;
        let mut work = self.begin().await?;
        if let Some(project) = scope.project()
            && work.db.project(project).await?.is_none()
        {
            return Err(Error::NotFound(format!(
                "there is no project `{project}`, so nothing was stopped: see `baton project list`"
            )));
        }
        let stop = Stop {
            project: scope.project().map(str::to_owned),
            created_by: caller.name().to_owned(),
            reason: baton_sop::one_line(reason).chars().take(MAX_REASON_CHARS).collect(),
            create_time: work.now,
        };
        work.db.put_stop(&stop).await?;
        work.record(caller, scope.project().unwrap_or(INSTALLATION), Act::WorkStopped, "", &stop.reason).await?;
        for runner in work.db.connected_runners().await? {
            work.raise(Topic::Runner(runner.id));
        }
        work.commit().await
    }

    /// Returns whether there was one.
    pub async fn lift_stop(&self, caller: &Caller, scope: StopScope) -> Result<bool> {
        scope.authorize(caller, STOP_WORK)?;
        let mut work = self.begin().await?;
        if !work.db.lift_stop(scope.project(), work.now).await? {
            return Ok(false);
        }
        work.record(caller, scope.project().unwrap_or(INSTALLATION), Act::StopLifted, "", "").await?;
        for queued in work.db.all_errands().await? {
            if matches!(queued.errand, Errand::Answer { .. }) {
                work.hasten(&queued.project, &queued.errand);
            }
        }
        work.raise(Topic::Queue);
        work.commit().await.map(|()| true)
    }

    pub async fn stop_of(&self, caller: &Caller, scope: StopScope) -> Result<StopView> {
        scope.authorize(caller, Right::ReadSettings)?;
        let mut db = self.store.read().await?;
        let mut view = StopView { stops: db.stops().await?, running: 0, finishing: 0 };
        view.stops.retain(|stop| scope.project().is_none_or(|project| stop.covers(project)));
        // Every open board asks, and mostly there is none.
        if view.stops.is_empty() {
            return Ok(view);
        }
        for attempt in db.attempts_on_runners().await? {
            let is_asked_for = scope.project().is_none_or(|project| project == attempt.project);
            let is_stopped = view.stops.iter().any(|stop| stop.covers(&attempt.project));
            if attempt.hold.phase.is_under_way() && is_asked_for && is_stopped {
                match self.fate_of(&mut db, &attempt).await? {
                    Fate::Untouched => {}
                    Fate::Recalled => view.running += 1,
                    Fate::Finishes => view.finishing += 1,
                }
            }
        }
        Ok(view)
    }

    /// Those of a runner's attempts that a stop interrupts.
    pub(crate) async fn to_recall<'a>(&self, db: &mut Reader, attempts: &'a [Attempt]) -> Result<Vec<&'a Attempt>> {
        let running: Vec<_> = attempts.iter().filter(|attempt| attempt.hold.phase == Phase::Running).collect();
        let stops = if running.is_empty() { Vec::new() } else { db.stops().await? };
        let mut recalled = Vec::new();
        for attempt in running {
            if stops.iter().any(|stop| stop.covers(&attempt.project))
                && self.fate_of(db, attempt).await? == Fate::Recalled
            {
                recalled.push(attempt);
            }
        }
        Ok(recalled)
    }

    async fn fate_of(&self, db: &mut Reader, attempt: &Attempt) -> Result<Fate> {
        let (lane, run) = (db.demand_of(&attempt.id).await?.lane, run_named(db, &attempt.run).await?);
        let Some(ticket) = attempt.ticket().filter(|_| lane != Lane::Probe) else { return Ok(Fate::Untouched) };
        let is_repeatable = self.pins.of(db, &run).await?.procedure.node(ticket.node).flow.repeatable;
        Ok(if lane == Lane::Work && attempt.sandboxed && is_repeatable { Fate::Recalled } else { Fate::Finishes })
    }
}

impl Work<'_> {
    /// Where a job does not tell it itself. A release that is stopped half-way would stay, neither verified nor rolled back.
    pub(crate) async fn lane_in(&mut self, LockedRun { row, pinned }: &LockedRun) -> Result<Option<Lane>> {
        if !pinned.spec.probes.is_empty() {
            return Ok(Some(Lane::Probe));
        }
        let is_deploying = pinned.procedure.project.release.is_some() && self.db.is_deploying(&row.id).await?;
        Ok(is_deploying.then_some(Lane::Aside))
    }

    /// The timeout of a node that waits for work starts anew after a stop. Returns when this one is due, if that is later.
    pub(crate) async fn timeout_after_stop(&mut self, run: &LockedRun, event: &Event) -> Result<Option<Timestamp>> {
        let Event::TimeCame { ticket } = event else { return Ok(None) };
        let Some(timeout) = run.pinned.procedure.node(ticket.node).timeout else { return Ok(None) };
        let due = self.db.last_stopped(&run.row.project, self.now).await?.map(|time| time + timeout);
        let Some(due) = due.filter(|due| *due > self.now) else { return Ok(None) };
        let state = self.db.node(&run.row.id, ticket.node).await?;
        let waits = |state: NodeState| {
            state.awaits_forge(ticket.number) || (state.ticket == ticket.number && state.current_child().is_some())
        };
        Ok(state.is_some_and(waits).then_some(due))
    }
}

/// Whether an offer of it may not be accepted.
pub(crate) async fn holds_back(db: &mut Reader, attempt: &Attempt) -> Result<bool> {
    Ok(is_stopped(db, &attempt.project).await? && db.demand_of(&attempt.id).await?.lane == Lane::Work)
}

pub(crate) async fn is_stopped(db: &mut Reader, project: &str) -> Result<bool> {
    Ok(db.stops().await?.iter().any(|stop| stop.covers(project)))
}
