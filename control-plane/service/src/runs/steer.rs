//! What people do to a run.

use baton_engine::{Ballot, Decision, Event, Opinion};
use baton_sop::{UserRole, Voter};

use super::LockedRun;
use super::summary::act_of;
use crate::access::{Action, Right};
use crate::audit::Act;
use crate::retention::check_snapshots;
use crate::words::check_name;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Result, RunView, ids};

const MAX_TEXT_BYTES: usize = 64 << 10;

pub struct Decided {
    pub node: String,
    /// If set, the decision counts only while that is what the node asks.
    pub question: Option<u32>,
    pub opinion: Opinion,
    /// Where a rejection sends the work, if not where the node would.
    pub to: Option<String>,
}

impl ControlPlane {
    pub async fn cancel_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        self.steerable_run(caller, id).await?;
        self.steer(caller, id, Event::Cancelled).await
    }

    pub async fn pause_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        self.steerable_run(caller, id).await?;
        self.steer(caller, id, Event::Paused).await
    }

    /// `caps` are keys of `budget` with their new values. Those of an ended run can be raised for a retry.
    pub async fn resume_run(&self, caller: &Caller, id: &str, caps: &[(&str, &str)]) -> Result<RunView> {
        let view = self.steerable_run(caller, id).await?;
        if !caps.is_empty() {
            caller.authorize(Action::In(&view.row.project, Right::Decide))?;
        }
        let mut work = self.begin().await?;
        let mut run = work.lock_run(id).await?;
        let status = run.row.state.status;
        if status.has_ended() && caps.is_empty() {
            let remedy = format!("to run some of it again, use `baton retry {id}`");
            return Err(Error::Refused(format!("the run has already ended as {status}: {remedy}")));
        }
        work.set_caps(&run, caps).await?;
        let raised = caps.iter().map(|(key, value)| format!("{key}={value}")).collect();
        work.steer(&mut run, caller, Event::Resumed { raised }).await?;
        work.commit().await?;
        Ok(run.into())
    }

    pub async fn retry_run(&self, caller: &Caller, id: &str, node: Option<&str>, reason: String) -> Result<RunView> {
        let view = self.steerable_run(caller, id).await?;
        let node = match node {
            Some(name) => Some(self.key_of(&view, name).await?),
            None => None,
        };
        check_length("a reason", &reason)?;
        self.steer(caller, id, Event::Retried { node, reason }).await
    }

    pub async fn signal_run(&self, caller: &Caller, id: &str, name: String, request_id: &str) -> Result<RunView> {
        self.run_for(caller, id, Right::StartRuns).await?;
        check_name("a signal", &name)?;
        let request = Some(ids::made_by_request(caller, &name, request_id)?);
        self.steer(caller, id, Event::Signalled { name, request }).await
    }

    /// Also returns whether the node waits for other people's approvals.
    pub async fn decide(&self, caller: &Caller, id: &str, decided: Decided) -> Result<(RunView, bool)> {
        if decided.opinion.decision == Decision::Fail {
            return Err(Error::Invalid("`decision` must be DECISION_PASS or DECISION_REJECT".into()));
        }
        let view = self.run_for(caller, id, Right::Decide).await?;
        let Decided { node, question, opinion, to } = decided;
        let to = match to {
            Some(name) => Some(self.key_of(&view, &name).await?),
            None => None,
        };
        check_length("a reason with its findings", &serde_json::to_string(&opinion).unwrap_or_default())?;
        let node = self.key_of(&view, &node).await?;
        let role = caller.role_in(&view.row.project).unwrap_or(UserRole::Viewer);
        let voter = Voter { name: caller.name().to_owned(), role, is_starter: view.row.started_by == caller.name() };

        let mut work = self.begin().await?;
        let mut run = work.lock_run(id).await?;
        let asks_for_help = work.db.node(id, node).await?.is_some_and(|state| state.asks_for_help());
        if to.is_some() || (asks_for_help && opinion.decision == Decision::Pass) {
            work.authorize_detour(caller, &run.row).await?;
        }
        let lapsed = work.lapsed_voters(&run.row, node).await?;
        work.steer(&mut run, caller, Event::Decided(Ballot { node, question, voter, opinion, to, lapsed })).await?;
        let awaits_others = work.db.node(id, node).await?.is_some_and(|state| !state.votes().is_empty());
        work.commit().await.map(|()| (run.into(), awaits_others))
    }

    /// `question` is as in [`Decided`].
    pub async fn reply(
        &self,
        caller: &Caller,
        id: &str,
        node: &str,
        question: Option<u32>,
        text: String,
    ) -> Result<RunView> {
        let node = self.key_of(&self.run_for(caller, id, Right::Decide).await?, node).await?;
        check_length("an answer", &text)?;
        self.steer(caller, id, Event::Answered { node, question, text }).await
    }

    async fn steer(&self, caller: &Caller, id: &str, event: Event) -> Result<RunView> {
        let mut work = self.begin().await?;
        let mut run = work.lock_run(id).await?;
        if matches!(event, Event::Retried { .. }) {
            check_snapshots(&run.row)?;
            work.check_still_followed(&run).await?;
        }
        if matches!(event, Event::Retried { .. } | Event::Answered { .. }) {
            work.authorize_detour(caller, &run.row).await?;
        }
        work.steer(&mut run, caller, event).await?;
        work.commit().await?;
        Ok(run.into())
    }
}

impl Work<'_> {
    async fn steer(&mut self, run: &mut LockedRun, caller: &Caller, event: Event) -> Result<()> {
        if matches!(event, Event::Resumed { .. } | Event::Retried { .. } | Event::Signalled { .. }) {
            run.check_asks_first(caller)?;
        }
        let act = match &event {
            Event::Decided(answer) if answer.opinion.decision == Decision::Pass => Act::NodeApproved,
            Event::Decided(_) => Act::NodeRejected,
            _ => Act::RunSteered,
        };
        // Without what the person wrote, which may hold anything.
        let ((words, _), sequence) = (act_of(&event, &run.pinned.procedure), run.row.sequence);
        self.apply(run, caller.principal(), event).await?;
        if run.row.sequence > sequence {
            self.record(caller, &run.row.project, act, &run.row.id, &words).await?;
        }
        Ok(())
    }
}

impl LockedRun {
    /// An agent that must ask may set only such a run going as will ask too.
    pub(crate) fn check_asks_first(&self, caller: &Caller) -> Result<()> {
        match caller.consenter() {
            Some(user) if self.pinned.spec.consenter.is_none() && caller.run() != Some(&self.row.id) => {
                Err(Error::Refused(format!("this run would act outside without asking: {user} can set it going")))
            }
            _ => Ok(()),
        }
    }
}

fn check_length(what: &str, text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::Invalid(format!("{what} may be {} KiB long", MAX_TEXT_BYTES >> 10)));
    }
    Ok(())
}
