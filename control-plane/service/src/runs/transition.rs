//! Applies an event to a run. Its state, its log and its effects go into one transaction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use baton_engine::{
    Ballot, BulletinKind, Decision, Ending, Entry, Event, Halt, NodeKey, NodeState, Nodes, Opinion, Principal,
    RunStatus, Ticket, Transition,
};
use baton_sop::{UserRole, Voter};
use tracing::field::Empty;
use tracing::{Instrument, debug_span};

use super::no_run;
use super::pins::Pinned;
use super::summary::summary_of;
use crate::metrics::Observation;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Error, Result, Run};

/// A run that no other transaction can change.
pub(crate) struct LockedRun {
    pub row: Run,
    pub pinned: Arc<Pinned>,
}

/// What has come of an event that was not stale.
struct Applied {
    /// What the report meant, for an event that ends a job.
    ending: Option<Ending>,
    /// The approvals that have begun to ask.
    asking: BTreeSet<Ticket>,
}

impl Work<'_> {
    pub(crate) async fn lock_run(&mut self, id: &str) -> Result<LockedRun> {
        let row = self.db.lock_run(id).await?.ok_or_else(|| no_run(id))?;
        let pinned = self.plane.pins.of(&mut self.db, &row).await?;
        Ok(LockedRun { row, pinned })
    }

    /// `None` while another transaction has it.
    pub(crate) async fn try_lock_run(&mut self, id: &str) -> Result<Option<LockedRun>> {
        let Some(row) = self.db.try_lock_run(id).await? else { return Ok(None) };
        let pinned = self.plane.pins.of(&mut self.db, &row).await?;
        Ok(Some(LockedRun { row, pinned }))
    }

    /// A stale event changes nothing. For one that ends a job, returns what its report meant.
    pub(crate) async fn apply(
        &mut self,
        run: &mut LockedRun,
        principal: Principal,
        event: Event,
    ) -> Result<Option<Ending>> {
        let span =
            debug_span!("event", otel.name = <&str>::from(&event), run = run.row.id, by = %principal, status = Empty);
        let span = baton_trace::below(&run.pinned.spec.traceparent, span);
        let ending = self.apply_with_approvals(run, principal, event).instrument(span.clone()).await;
        span.record("status", <&str>::from(run.row.state.status));
        ending
    }

    async fn apply_with_approvals(
        &mut self,
        run: &mut LockedRun,
        principal: Principal,
        event: Event,
    ) -> Result<Option<Ending>> {
        let Some(Applied { ending, mut asking }) = self.apply_one(run, principal, event).await? else {
            return Ok(None);
        };
        while let Some(Ticket { node, number }) = asking.pop_first().filter(|_| run.pinned.spec.approve_in_advance) {
            let (voter, opinion) = (self.starter_of(run).await?, Opinion::bare(Decision::Pass, "in advance"));
            let principal = Principal::User(voter.name.clone());
            let lapsed = self.lapsed_voters(&run.row, node).await?;
            let approval = Event::Decided(Ballot { node, question: Some(number), voter, opinion, to: None, lapsed });
            match self.apply_one(run, principal, approval).await {
                Ok(applied) => asking.extend(applied.into_iter().flat_map(|applied| applied.asking)),
                // It is not theirs to give, or they have given it and others must too.
                Err(Error::Forbidden(_) | Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(ending)
    }

    /// With no higher role than they had at the start, or have now.
    async fn starter_of(&mut self, run: &LockedRun) -> Result<Voter> {
        let role = self.db.role_of(&run.row.started_by, &run.row.project).await?;
        let role = role.unwrap_or(UserRole::Viewer).min(run.pinned.spec.starter_role);
        Ok(Voter { name: run.row.started_by.clone(), role, is_starter: true })
    }

    /// `None` for a stale event.
    async fn apply_one(&mut self, run: &mut LockedRun, principal: Principal, event: Event) -> Result<Option<Applied>> {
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
        let Transition { run: state, nodes: changed, verdicts, effects, sent_back, ending } = transition;

        let status_before = std::mem::replace(&mut run.row.state, state).status;
        let status = run.row.state.status;
        if status.has_ended() && !status_before.has_ended() {
            self.observe(Observation::RunEnded { project: run.row.project.clone(), status });
        }
        self.store_changes(&mut run.row, &nodes, &changed).await?;
        let summary = summary_of(&entry.event, &run.pinned.procedure, status, &nodes, &changed);
        self.db.insert_event(&run.row, &entry, &summary).await?;
        for verdict in &verdicts {
            self.db.insert_verdict(&run.row, verdict).await?;
        }
        self.appraise(run, &entry, &verdicts, &sent_back).await?;
        self.note_stints(run, &effects, &sent_back).await?;
        for effect in effects {
            self.record_effect(run, &entry.principal, effect).await?;
        }
        if status != status_before || !summary.changes.is_empty() {
            self.tell_of(run, &entry, status_before, &newly_waiting(&nodes, &changed)).await?;
        }
        if let Event::Spent { spend, .. } = entry.event {
            self.tell_caller(run, |ticket| Event::Spent { node: ticket.node, spend }).await?;
        }
        self.raise(Topic::Run(run.row.id.clone()));
        Ok(Some(Applied { ending, asking: asking_approvals(&changed) }))
    }

    async fn store_changes(
        &mut self,
        run: &mut Run,
        before: &Nodes,
        after: &BTreeMap<NodeKey, NodeState>,
    ) -> Result<()> {
        run.sequence += 1;
        self.db.update_run(run).await?;
        for (&node, state) in after.iter().filter(|(node, state)| before.get(node) != Some(state)) {
            self.db.put_node(run, node, state).await?;
        }
        Ok(())
    }

    /// Tells the listeners, the card and the chat of a change that people can see.
    async fn tell_of(
        &mut self,
        run: &LockedRun,
        entry: &Entry,
        status_before: RunStatus,
        waiting: &[(NodeKey, &NodeState)],
    ) -> Result<()> {
        self.announce_run(run, status_before, waiting).await?;
        self.follow_run(run, entry).await?;
        if run.pinned.spec.chat().is_some() {
            self.raise(Topic::Chats);
        }
        Ok(())
    }

    /// `missing` is sorted. Each unbroken stretch of nodes, or of one node's instances, is one query.
    async fn load_nodes(&mut self, run: &str, missing: &[NodeKey], nodes: &mut Nodes) -> Result<()> {
        let step_after = |key: NodeKey| if key.position().is_some() { 1 } else { NodeKey::STRIDE };
        for stretch in missing.chunk_by(|&key, next| key.0 + step_after(key) == next.0) {
            let (first, last) = (stretch[0], stretch[stretch.len() - 1]);
            let found = self.db.nodes(run, first..=last, step_after(first)).await?;
            if found.len() != stretch.len() {
                return Err(Error::Internal(format!("the run {run} has lost some of its nodes")));
            }
            nodes.extend(found);
        }
        Ok(())
    }
}

/// The nodes that have begun to wait for a person.
fn newly_waiting<'a>(before: &Nodes, after: &'a BTreeMap<NodeKey, NodeState>) -> Vec<(NodeKey, &'a NodeState)> {
    let wait_of = |state: &NodeState| BulletinKind::of_node(state).map(|kind| (kind, state.ticket));
    let has_begun_to_wait = |(node, state): &(NodeKey, &NodeState)| {
        wait_of(state).is_some() && wait_of(state) != before.get(node).and_then(wait_of)
    };
    after.iter().map(|(&node, state)| (node, state)).filter(has_begun_to_wait).collect()
}

fn asking_approvals(nodes: &BTreeMap<NodeKey, NodeState>) -> BTreeSet<Ticket> {
    let asking = nodes.iter().filter(|(_, state)| BulletinKind::of_node(state) == Some(BulletinKind::Approval));
    asking.map(|(&node, state)| Ticket { node, number: state.ticket }).collect()
}
