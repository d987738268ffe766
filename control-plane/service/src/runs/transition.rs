//! Applies an event to a run. Its state, its log and its effects go into one transaction.

use std::collections::BTreeSet;
use std::sync::Arc;

use baton_engine::placement::Demand;
use baton_engine::{
    Decision, Effect, Ending, Entry, Event, Halt, Job, NodeIndex, NodeState, Nodes, Principal, Ticket, Transition,
};
use baton_store::attempts::NewAttempt;
use baton_store::events::Summary;

use super::no_run;
use super::pins::Pinned;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Error, NodeChange, Result, Run, ids};

/// A run that no other transaction can change.
pub(crate) struct LockedRun {
    pub row: Run,
    pub pinned: Arc<Pinned>,
}

impl Work<'_> {
    pub(crate) async fn lock_run(&mut self, id: &str) -> Result<LockedRun> {
        let row = self.db.lock_run(id).await?.ok_or_else(|| no_run(id))?;
        let pinned = self.plane.pins.of(&mut self.db, &row).await?;
        Ok(LockedRun { row, pinned })
    }

    /// A stale event changes nothing. For one that ends a job, returns what its report meant.
    pub(crate) async fn apply(
        &mut self,
        run: &mut LockedRun,
        principal: Principal,
        event: Event,
    ) -> Result<Option<Ending>> {
        let Some((ending, mut asking)) = self.apply_one(run, principal, event).await? else { return Ok(None) };
        while let Some(Ticket { node, number }) = asking.pop_first().filter(|_| run.pinned.spec.approve_in_advance) {
            let reason = "approved in advance".to_owned();
            let approval = Event::Decided { node, question: Some(number), decision: Decision::Pass, reason };
            let applied = self.apply_one(run, Principal::User(run.row.started_by.clone()), approval).await?;
            asking.extend(applied.into_iter().flat_map(|(_, asking)| asking));
        }
        Ok(ending)
    }

    /// Also returns the tickets of the approvals that have begun to ask.
    async fn apply_one(
        &mut self,
        run: &mut LockedRun,
        principal: Principal,
        event: Event,
    ) -> Result<Option<(Option<Ending>, BTreeSet<Ticket>)>> {
        let entry = Entry { event, principal, time: self.now };
        let mut nodes = Nodes::new();
        let transition = loop {
            match run.pinned.engine(&run.row).apply(&run.row.state, &nodes, &entry) {
                Ok(transition) => break transition,
                Err(Halt::Unloaded(missing)) => self.load_nodes(&run.row.id, &missing, &mut nodes).await?,
                Err(Halt::Stale) => return Ok(None),
                Err(Halt::Refused(refusal)) => return Err(refusal.into()),
            }
        };
        let Transition { run: state, nodes: changed, verdicts, effects, ending } = transition;

        run.row.state = state;
        run.row.sequence += 1;
        self.db.update_run(&run.row).await?;
        let mut changes = Vec::new();
        for (&node, after) in changed.iter().filter(|(node, after)| nodes.get(node) != Some(after)) {
            self.db.put_node(&run.row, node, after).await?;
            let id = run.pinned.procedure.sop.id(node);
            let change = visible_part(id, after);
            if nodes.get(&node).is_none_or(|before| visible_part(id, before) != change) {
                changes.push(change);
            }
        }
        self.db.insert_event(&run.row, &entry, &Summary { status: run.row.state.status, changes }).await?;
        for verdict in &verdicts {
            self.db.insert_verdict(&run.row, verdict).await?;
        }
        for effect in effects {
            self.record_effect(run, effect).await?;
        }
        self.raise(Topic::Run(run.row.id.clone()));
        let asking = changed
            .iter()
            .filter(|(node, state)| state.question().is_some() && run.pinned.procedure.is_approval(**node));
        Ok(Some((ending, asking.map(|(&node, state)| Ticket { node, number: state.ticket }).collect())))
    }

    /// `missing` is sorted, and each unbroken stretch of it is one query.
    async fn load_nodes(&mut self, run: &str, missing: &[NodeIndex], nodes: &mut Nodes) -> Result<()> {
        for stretch in missing.chunk_by(|node, next| node + 1 == *next) {
            let states = self.db.nodes(run, stretch[0]..stretch[0] + stretch.len()).await?;
            if states.len() != stretch.len() {
                return Err(Error::Internal(format!("the run {run} has lost some of its nodes")));
            }
            nodes.extend(stretch.iter().copied().zip(states));
        }
        Ok(())
    }

    /// Effects become rows. The loops that read those rows act only on what was committed.
    async fn record_effect(&mut self, run: &LockedRun, effect: Effect) -> Result<()> {
        match effect {
            Effect::Dispatch { ticket, attempt, job } => self.enqueue(run, Some(ticket), attempt, &job).await.map(drop),
            Effect::Stop { ticket, reason } => self.stop_attempt(&run.row.id, ticket, reason).await,
            Effect::Wake { ticket, at } => {
                self.raise(Topic::Timers);
                Ok(self.db.insert_timer(&run.row, ticket, at).await?)
            }
        }
    }

    /// Returns the new attempt's id.
    pub(super) async fn enqueue(
        &mut self,
        run: &LockedRun,
        ticket: Option<Ticket>,
        number: Option<u32>,
        job: &Job,
    ) -> Result<String> {
        let id = ids::long()?;
        let demand = Demand::of(job, run.pinned.spec.origin.as_ref().map(|origin| origin.runner.as_str()));
        self.db
            .insert_attempt(&run.row, NewAttempt { id: &id, ticket, number, job, demand: &demand }, self.now)
            .await?;
        self.raise(Topic::Queue);
        Ok(id)
    }
}

fn visible_part(id: &str, state: &NodeState) -> NodeChange {
    NodeChange {
        id: id.to_owned(),
        status: state.status,
        reason: state.reason.clone(),
        attempts: state.attempts,
        spend: state.spend,
        question: state.question().map(|text| (state.ticket, text.to_owned())),
    }
}
