//! How an attempt ends: finished by its runner, stopped by its run, or lost.

use baton_engine::lease::{Finish, Lease, Phase};
use baton_engine::{Checkpoint, Ending, Event, Job, Outcome, Patch, Principal, Report, Ticket};
use baton_store::attempts::{Attempt, AttemptResult};

use crate::access::Action;
use crate::metrics::Observation;
use crate::runs::LockedRun;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Footprint, Result};

impl ControlPlane {
    /// What a lost attempt goes on from.
    pub async fn save_checkpoint(&self, caller: &Caller, lease: &Lease, checkpoint: Checkpoint) -> Result<()> {
        caller.authorize(Action::Execute)?;
        let mut work = self.begin().await?;
        let (mut run, attempt) = work.lock_lease(caller, lease).await?;
        let ticket = attempt.ticket().ok_or_else(|| Error::Invalid("a diff has no checkpoints".into()))?;
        work.apply(&mut run, caller.principal(), Event::Checkpointed { ticket, checkpoint }).await?;
        work.commit().await
    }

    pub async fn finish_attempt(
        &self,
        caller: &Caller,
        lease: &Lease,
        report: Report,
        footprint: Option<Footprint>,
    ) -> Result<()> {
        caller.authorize(Action::Execute)?;
        let mut work = self.begin_in_group().await?;
        let outcome = work.finish_attempt(caller, lease, report, footprint).await;
        work.conclude(outcome).await
    }
}

impl Work<'_> {
    async fn finish_attempt(
        &mut self,
        caller: &Caller,
        lease: &Lease,
        report: Report,
        footprint: Option<Footprint>,
    ) -> Result<()> {
        let (mut run, mut attempt) = self.lock_attempt(&lease.attempt).await?.ok_or(Error::StaleLease)?;
        attempt.footprint = footprint;
        match attempt.hold.finish(caller.runner_id().ok_or(Error::StaleLease)?, lease.fence) {
            Finish::Stale => Err(Error::StaleLease),
            Finish::Repeated => Ok(()),
            finish => self.end_attempt(&mut run, attempt, finish, caller.principal(), report).await,
        }
    }

    /// Carries out [`baton_engine::Effect::Stop`].
    pub(crate) async fn stop_attempt(&mut self, run: &str, ticket: Ticket, reason: String) -> Result<()> {
        let Some(mut attempt) = self.db.attempt_of_ticket(run, ticket).await? else { return Ok(()) };
        if !attempt.hold.stop() {
            self.db.delete_attempt(&attempt.id).await?;
            self.raise(Topic::Queue);
        } else if attempt.hold.phase == Phase::Stopping && attempt.result.is_none() {
            let ending = Ending { outcome: Outcome::Cancelled, reason };
            attempt.result = Some(AttemptResult { ending, artifacts: Vec::new(), patch: None });
            self.db.update_attempt(&attempt).await?;
            self.raise(Topic::Runner(attempt.hold.runner.unwrap_or_default()));
        }
        Ok(())
    }

    /// Does nothing unless the runner still has the attempt under this lease.
    pub(crate) async fn lose_attempt(&mut self, runner: &str, lease: &Lease, reason: String) -> Result<()> {
        let Some((mut run, mut attempt)) = self.lock_attempt(&lease.attempt).await? else { return Ok(()) };
        match attempt.hold.lose(runner, lease.fence) {
            Finish::Stale | Finish::Repeated => Ok(()),
            finish => self.end_attempt(&mut run, attempt, finish, Principal::System, Report::Lost { reason }).await,
        }
    }

    /// `finish` is what the attempt's hold answered when it ended.
    pub(super) async fn end_attempt(
        &mut self,
        run: &mut LockedRun,
        mut attempt: Attempt,
        finish: Finish,
        by: Principal,
        report: Report,
    ) -> Result<()> {
        let now = self.now;
        if attempt.sandboxed && attempt.ticket().is_some() {
            self.charge(run, |ledger| ledger.attempt_ended(now)).await?;
        }
        self.end_performance(&attempt, &report).await?;
        if attempt.ticket().is_none() || run.pinned.spec.chat().is_some() {
            self.db.delete_inputs(&attempt.id).await?;
        }
        if finish == Finish::Counts {
            attempt.result = match attempt.ticket() {
                Some(ticket) => self.report_to_engine(run, &attempt, ticket, by, report).await?,
                None if run.row.is_keeper() => self.report_fetch(run, &attempt, report).await.map(|()| None)?,
                None => Some(result_outside_the_engine(report)),
            };
        }
        attempt.end_time = Some(now);
        if let Some(result) = attempt.result.as_ref().filter(|_| attempt.sandboxed) {
            self.observe(Observation::AttemptEnded {
                project: attempt.project.clone(),
                outcome: result.ending.outcome,
            });
        }
        self.db.update_attempt(&attempt).await?;
        if let Some(ticket) = attempt.ticket().filter(|_| finish == Finish::Stopped) {
            self.free_locks(run, ticket.node).await?;
        }
        self.raise(Topic::Queue);
        self.raise(Topic::Run(attempt.run));
        Ok(())
    }

    async fn report_to_engine(
        &mut self,
        run: &mut LockedRun,
        attempt: &Attempt,
        ticket: Ticket,
        by: Principal,
        report: Report,
    ) -> Result<Option<AttemptResult>> {
        let artifacts = report.artifacts().to_vec();
        let delivered = if let Report::Delivered(delivered) = &report { Some(delivered.clone()) } else { None };
        let Some(ending) = self.apply(run, by, Event::JobEnded { ticket, report }).await? else { return Ok(None) };
        if let Some(delivered) = delivered {
            self.record_delivery(run, attempt, delivered).await?;
        }
        Ok(Some(AttemptResult { ending, artifacts, patch: None }))
    }

    async fn report_fetch(&mut self, keeper: &LockedRun, attempt: &Attempt, report: Report) -> Result<()> {
        let Job::Fetch(wanted) = self.db.job(&attempt.id).await? else { return Ok(()) };
        self.end_fetch(keeper, attempt, &wanted, report).await
    }
}

/// That of a diff or a shell.
fn result_outside_the_engine(report: Report) -> AttemptResult {
    let (outcome, reason, patch) = match report {
        Report::Exited(exit) => {
            (Outcome::Passed, String::new(), exit.workspace.map(|workspace| Patch { workspace, ..Patch::default() }))
        }
        Report::Compared(patch) => (Outcome::Passed, String::new(), Some(patch)),
        Report::Lost { reason } => (Outcome::Lost, reason, None),
        Report::HandedBack => (Outcome::Lost, "its runner was stopped".to_owned(), None),
        Report::Failed { reason, .. } => (Outcome::Failed, reason, None),
        _ => (Outcome::Failed, "the runner reported on another kind of job".to_owned(), None),
    };
    AttemptResult { ending: Ending { outcome, reason }, artifacts: Vec::new(), patch }
}
