//! One transition in the making: access to nodes, tickets, and the run's own status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use baton_sop::{RenderError, Scope, Sop};

use super::{Effect, Halt, Nodes, Refusal, Run, Transition};
use crate::{Entry, NodeIndex, NodeState, NodeStatus, Object, RunState, RunStatus, Spend, Ticket, Wait};

pub(super) type Stepped<T = ()> = Result<T, Halt>;

static NO_OUTPUTS: LazyLock<Object> = LazyLock::new(Object::new);

pub(super) struct Step<'a> {
    pub run: Run<'a>,
    pub sop: &'a Sop,
    pub entry: &'a Entry,
    pub out: Transition,
    /// Pending nodes whose needs have all settled.
    pub ready: Vec<NodeIndex>,
    loaded: &'a Nodes,
}

impl<'a> Step<'a> {
    pub fn new(run: Run<'a>, state: &RunState, loaded: &'a Nodes, entry: &'a Entry) -> Self {
        let out = Transition {
            run: state.clone(),
            nodes: BTreeMap::new(),
            verdicts: Vec::new(),
            effects: Vec::new(),
            ending: None,
        };
        Self { run, sop: &run.procedure.sop, entry, out, ready: Vec::new(), loaded }
    }

    /// Asks for many nodes at once, where asking one by one would restart the event for each.
    pub fn require(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Stepped {
        let missing: BTreeSet<_> = nodes.into_iter().filter(|node| !self.loaded.contains_key(node)).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Unloaded(missing.into_iter().collect())) }
    }

    pub fn node(&self, node: NodeIndex) -> Stepped<&NodeState> {
        self.out.nodes.get(&node).or_else(|| self.loaded.get(&node)).ok_or_else(|| Halt::Unloaded(vec![node]))
    }

    pub fn node_mut(&mut self, node: NodeIndex) -> Stepped<&mut NodeState> {
        let stored = self.loaded.get(&node).ok_or_else(|| Halt::Unloaded(vec![node]))?;
        Ok(self.out.nodes.entry(node).or_insert_with(|| stored.clone()))
    }

    /// The only way in which a node's status changes, so that the tally stays true.
    pub fn set_status(&mut self, node: NodeIndex, status: NodeStatus, reason: impl Into<String>) -> Stepped {
        let state = self.node_mut(node)?;
        let before = std::mem::replace(&mut state.status, status);
        state.reason = reason.into();
        if let Some(count) = self.out.run.tally.of(before) {
            *count -= 1;
        }
        if let Some(count) = self.out.run.tally.of(status) {
            *count += 1;
        }
        Ok(())
    }

    pub fn issue_ticket(&mut self, node: NodeIndex, wait: Wait) -> Stepped<Ticket> {
        let state = self.node_mut(node)?;
        state.ticket += 1;
        state.wait = Some(wait);
        Ok(Ticket { node, number: state.ticket })
    }

    /// What an open ticket is for.
    pub fn wait_of(&self, ticket: Ticket) -> Stepped<Wait> {
        let state = self.node(ticket.node)?;
        state.wait.clone().filter(|_| state.ticket == ticket.number).ok_or(Halt::Stale)
    }

    /// Closes a node's ticket unanswered, and stops its job if it has one.
    pub fn abandon(&mut self, node: NodeIndex, reason: &str) -> Stepped {
        let state = self.node_mut(node)?;
        let ticket = Ticket { node, number: state.ticket };
        if let Some(Wait::Merge | Wait::Work | Wait::Delivery { .. }) = state.wait.take() {
            self.out.effects.push(Effect::Stop { ticket, reason: reason.to_owned() });
        }
        Ok(())
    }

    /// A push cannot be taken back, so it is left to finish and its result is recorded.
    pub fn is_delivering(&self, node: NodeIndex) -> Stepped<bool> {
        let state = self.node(node)?;
        Ok(state.status == NodeStatus::Running && matches!(state.wait, Some(Wait::Delivery { .. })))
    }

    pub fn scope(&self, reads: BTreeSet<NodeIndex>) -> Stepped<Scope<'_>> {
        self.require(reads.iter().copied())?;
        let mut nodes = BTreeMap::new();
        for node in reads {
            let state = self.node(node)?;
            let view = match &state.result {
                Some(result) => (NodeStatus::Succeeded.into(), &result.outputs),
                None => (state.status.into(), &*NO_OUTPUTS),
            };
            nodes.insert(self.sop.id(node), view);
        }
        Ok(Scope { inputs: self.run.inputs, run: self.run.id, sop: &self.sop.name, project: self.run.project, nodes })
    }

    pub fn spend(&mut self, node: NodeIndex, spend: Spend) -> Stepped {
        let state = self.node_mut(node)?;
        state.spend = state.spend + spend;
        self.out.run.spend = self.out.run.spend + spend;
        Ok(())
    }

    pub fn cancel_run(&mut self) -> Stepped {
        match self.out.run.status {
            _ if self.out.run.cancelled => return Err(Halt::Stale),
            status if status.has_ended() => return Err(Halt::Refused(Refusal::Ended(status))),
            _ => self.out.run.cancelled = true,
        }
        self.out.run.finishing.clear();
        self.out.run.held.clear();
        let reason = format!("cancelled by {}", self.entry.principal.name());
        self.require(0..self.sop.nodes.len())?;
        for node in 0..self.sop.nodes.len() {
            if !self.node(node)?.status.has_ended() && !self.is_delivering(node)? {
                self.abandon(node, &reason)?;
                self.set_status(node, NodeStatus::Cancelled, &reason)?;
            }
        }
        Ok(())
    }

    pub fn conclude(mut self) -> Stepped<Transition> {
        let RunState { status: before, tally, cancelled, .. } = &self.out.run;
        let status = match tally {
            _ if before.has_ended() => return Ok(self.out),
            tally if tally.running > 0 => RunStatus::Running,
            tally if tally.queued > 0 && *before == RunStatus::Queued => RunStatus::Queued,
            tally if tally.queued > 0 => RunStatus::Running,
            tally if tally.waiting > 0 => RunStatus::Waiting,
            _ if *cancelled => RunStatus::Cancelled,
            tally if tally.failed > 0 => RunStatus::Failed,
            _ => self.render_outputs()?,
        };
        self.out.run.status = status;
        self.out.run.end_time = status.has_ended().then_some(self.entry.time);
        Ok(self.out)
    }

    /// The last step of a run whose nodes have all succeeded. Gives the run's status.
    fn render_outputs(&mut self) -> Stepped<RunStatus> {
        let templates = &self.sop.outputs;
        let scope = self.scope(self.run.procedure.read_by(templates.values(), 0..self.sop.nodes.len()))?;
        let rendered: Result<Object, RenderError> =
            templates.iter().map(|(name, template)| Ok((name.clone(), template.evaluate(&scope)?))).collect();
        match rendered {
            Ok(outputs) => {
                self.out.run.outputs = outputs;
                Ok(RunStatus::Succeeded)
            }
            Err(error) => {
                self.out.run.reason = format!("the SOP's outputs could not be made: {error}");
                Ok(RunStatus::Failed)
            }
        }
    }
}
