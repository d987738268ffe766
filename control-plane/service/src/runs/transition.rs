//! Applies an event to a run. Its state, its log and its effects go into one transaction.

use std::collections::BTreeSet;
use std::sync::Arc;

use baton_engine::{
    Answer, BulletinKind, Decision, Ending, Entry, Event, Halt, NodeKey, NodeState, Nodes, Opinion, Principal,
    Procedure, Ticket, Transition,
};
use baton_sop::{UserRole, Voter};
use baton_store::events::Summary;
use tracing::field::Empty;
use tracing::{Instrument, debug_span};

use super::no_run;
use super::pins::Pinned;
use crate::metrics::Observation;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Error, NodeChange, Result, Run};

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
        let Some((ending, mut asking)) = self.apply_one(run, principal, event).await? else { return Ok(None) };
        while let Some(Ticket { node, number }) = asking.pop_first().filter(|_| run.pinned.spec.approve_in_advance) {
            let (voter, opinion) = (self.starter_of(run).await?, Opinion::bare(Decision::Pass, "in advance"));
            let principal = Principal::User(voter.name.clone());
            let lapsed = self.lapsed_voters(&run.row, node).await?;
            let approval = Event::Decided(Answer { node, question: Some(number), voter, opinion, to: None, lapsed });
            match self.apply_one(run, principal, approval).await {
                Ok(applied) => asking.extend(applied.into_iter().flat_map(|(_, asking)| asking)),
                // It is not theirs to give, or they have given it and others must too.
                Err(Error::Forbidden(_) | Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(ending)
    }

    /// With no higher role than they had at the start, or have now.
    async fn starter_of(&mut self, run: &LockedRun) -> Result<Voter> {
        let role = self.db.user(&run.row.started_by).await?.and_then(|user| user.role_in(&run.row.project));
        let role = role.unwrap_or(UserRole::Viewer).min(run.pinned.spec.starter_role);
        Ok(Voter { name: run.row.started_by.clone(), role, is_starter: true })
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
        let Transition { run: state, nodes: changed, verdicts, effects, sent_back, ending } = transition;

        if state.status.has_ended() && !run.row.state.status.has_ended() {
            self.observe(Observation::RunEnded { project: run.row.project.clone(), status: state.status });
        }
        let status_before = std::mem::replace(&mut run.row.state, state).status;
        run.row.sequence += 1;
        self.db.update_run(&run.row).await?;
        let mut changes = Vec::new();
        for (&node, after) in changed.iter().filter(|(node, after)| nodes.get(node) != Some(after)) {
            self.db.put_node(&run.row, node, after).await?;
            let id = &run.pinned.procedure.name(node);
            let change = visible_part(id, after);
            if nodes.get(&node).is_none_or(|before| visible_part(id, before) != change) {
                changes.push(change);
            }
        }
        let moves = !changes.is_empty() || status_before != run.row.state.status;
        let (act, words) = act_of(&entry.event, &run.pinned.procedure);
        let act = if words.is_empty() { act } else { format!("{act}: {words}") };
        self.db.insert_event(&run.row, &entry, &Summary { status: run.row.state.status, changes, act }).await?;
        for verdict in &verdicts {
            self.db.insert_verdict(&run.row, verdict).await?;
        }
        self.appraise(run, &entry, &verdicts, &sent_back).await?;
        self.note_stints(run, &effects, &sent_back).await?;
        for effect in effects {
            self.record_effect(run, &entry.principal, effect).await?;
        }
        if moves {
            let wait_of = |state: &NodeState| BulletinKind::of_node(state).map(|kind| (kind, state.ticket));
            let has_begun_to_wait = |(node, after): &(NodeKey, &NodeState)| {
                wait_of(after).is_some() && wait_of(after) != nodes.get(node).and_then(wait_of)
            };
            let waiting: Vec<_> =
                changed.iter().map(|(&node, after)| (node, after)).filter(has_begun_to_wait).collect();
            self.announce_run(run, status_before, &waiting).await?;
            self.follow_run(run, &entry).await?;
            if run.pinned.spec.chat().is_some() {
                self.raise(Topic::Chats);
            }
        }
        if let Event::Spent { spend, .. } = entry.event {
            self.tell_caller(run, |ticket| Event::Spent { node: ticket.node, spend }).await?;
        }
        self.raise(Topic::Run(run.row.id.clone()));
        let is_approval = |state: &NodeState| !state.asks_for_help() && !state.asks_for_reply();
        let asking = changed.iter().filter(|(_, state)| state.question().is_some() && is_approval(state));
        Ok(Some((ending, asking.map(|(&node, state)| Ticket { node, number: state.ticket }).collect())))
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

/// What a person or a runner did with this event, to follow their name, and what they wrote with it.
pub(super) fn act_of(event: &Event, procedure: &Procedure) -> (String, String) {
    match event {
        Event::Started => ("started the run".to_owned(), String::new()),
        Event::Paused => ("paused the run".to_owned(), String::new()),
        Event::Resumed { raised } if raised.is_empty() => ("resumed the run".to_owned(), String::new()),
        Event::Resumed { raised } => (format!("resumed the run: {}", raised.join(", ")), String::new()),
        Event::Cancelled => ("cancelled the run".to_owned(), String::new()),
        Event::Signalled { name } => (format!("sent the signal `{name}`"), String::new()),
        Event::Retried { node: None, note } => ("retried the run".to_owned(), note.clone()),
        Event::Retried { node: Some(node), note } => (format!("retried `{}`", procedure.name(*node)), note.clone()),
        Event::Replied { node, text, .. } => (format!("answered `{}`", procedure.name(*node)), text.clone()),
        Event::Moved { column, note, overrides: false } => (format!("moved the card to {column}"), note.clone()),
        Event::Moved { column, note, .. } => (format!("moved the card to {column}, past its gates"), note.clone()),
        Event::HandedOver { node, .. } => {
            (format!("changed the files of `{}` by hand", procedure.name(*node)), String::new())
        }
        Event::Landed(landing) => (format!("saw that {} was merged", landing.url), String::new()),
        Event::TaskChanged(_) => ("changed the task's criteria or subtasks".to_owned(), String::new()),
        Event::Checkpointed { ticket, .. } => {
            (format!("saved a checkpoint of `{}`", procedure.name(ticket.node)), String::new())
        }
        Event::Decided(Answer { node, opinion, .. }) => {
            let verb = if opinion.decision == Decision::Pass { "approved" } else { "rejected" };
            (format!("{verb} `{}`", procedure.name(*node)), opinion.reason.clone())
        }
        _ => Default::default(),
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
        wants_reply: state.asks_for_reply(),
    }
}
