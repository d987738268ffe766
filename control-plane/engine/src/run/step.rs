//! One transition in the making: access to nodes, their statuses and their tickets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use baton_sop::{Node, NodeFacts, Outputs, Scope};

use super::{Effect, Halt, Nodes, Run, Transition};
use crate::{
    Entry, Event, NodeKey, NodeState, NodeStatus, Object, Procedure, Round, RunState, Spend, Standing, Ticket, Wait,
    Workspace,
};

pub(super) type Stepped<T = ()> = Result<T, Halt>;

static NO_OUTPUTS: LazyLock<Object> = LazyLock::new(Object::new);

pub(super) struct Step<'a> {
    pub run: Run<'a>,
    pub procedure: &'a Procedure,
    pub entry: &'a Entry,
    pub out: Transition,
    /// Nodes that may be able to go on now.
    pub ready: Vec<NodeKey>,
    /// The early signals that this event has used up. All that begin to wait with it get them.
    pub signals_taken: BTreeSet<String>,
    loaded: &'a Nodes,
}

impl<'a> Step<'a> {
    pub fn new(run: Run<'a>, state: &RunState, loaded: &'a Nodes, entry: &'a Entry) -> Self {
        let out = Transition { run: state.clone(), ..Transition::default() };
        Self { run, procedure: run.procedure, entry, out, ready: Vec::new(), signals_taken: BTreeSet::new(), loaded }
    }

    /// Asks for many nodes at once, where asking one by one would restart the event for each.
    pub fn require(&self, keys: impl IntoIterator<Item = NodeKey>) -> Stepped {
        let missing: BTreeSet<_> = keys.into_iter().filter(|&key| self.found(key).is_none()).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Unloaded(missing.into_iter().collect())) }
    }

    /// Loads the nodes, and lists each followed by the instances of its present list.
    pub fn with_instances(&self, nodes: impl Iterator<Item = NodeKey> + Clone) -> Stepped<Vec<NodeKey>> {
        self.require(nodes.clone())?;
        let mut keys = Vec::new();
        for key in nodes {
            keys.push(key);
            keys.extend(key.instances(self.node(key)?.instance_count().unwrap_or(0)));
        }
        self.require(keys.iter().copied())?;
        Ok(keys)
    }

    fn found(&self, key: NodeKey) -> Option<&NodeState> {
        self.out.nodes.get(&key).or_else(|| self.loaded.get(&key))
    }

    pub fn node(&self, key: NodeKey) -> Stepped<&NodeState> {
        self.found(key).ok_or_else(|| Halt::Unloaded(vec![key]))
    }

    pub fn node_mut(&mut self, key: NodeKey) -> Stepped<&mut NodeState> {
        self.node(key)?;
        Ok(self.out.nodes.entry(key).or_insert_with(|| self.loaded[&key].clone()))
    }

    pub fn round(&self, key: NodeKey) -> Stepped<&Round> {
        Ok(&self.node(key)?.round)
    }

    pub fn round_mut(&mut self, key: NodeKey) -> Stepped<&mut Round> {
        Ok(&mut self.node_mut(key)?.round)
    }

    pub fn spec(&self, key: NodeKey) -> &'a Node {
        self.procedure.node(key)
    }

    pub fn name(&self, key: NodeKey) -> String {
        self.procedure.name(key)
    }

    pub fn descendants_of(&self, keys: impl Iterator<Item = NodeKey>) -> BTreeSet<NodeKey> {
        self.procedure.sop.graph.descendants(keys.map(NodeKey::index)).map(NodeKey::from).collect()
    }

    /// Loads every node and instance.
    pub fn all_nodes(&self) -> Stepped<BTreeMap<NodeKey, NodeState>> {
        let keys = self.with_instances(self.procedure.keys())?;
        keys.into_iter().map(|key| Ok((key, self.node(key)?.clone()))).collect()
    }

    /// The input of a node that has begun.
    pub fn input_of(&self, key: NodeKey) -> Stepped<Workspace> {
        self.round(key)?.input.clone().ok_or(Halt::Stale)
    }

    /// The only way in which a node's status changes, so that the tally stays true.
    pub fn set_status(&mut self, key: NodeKey, status: NodeStatus, reason: impl Into<String>) -> Stepped {
        let state = self.node(key)?;
        let fails_the_run = state.standing() == Some(Standing::Broken) && self.procedure.ends_a_branch(key);
        let counted_as = match status {
            _ if fails_the_run => NodeStatus::Failed,
            // Its instances are counted.
            _ if status.has_ended() || state.round.fan.is_some() => NodeStatus::Pending,
            _ => status,
        };
        let state = self.node_mut(key)?;
        (state.status, state.reason) = (status, reason.into());
        let before = std::mem::replace(&mut state.counted_as, counted_as);
        if let Some(count) = self.out.run.tally.of(before) {
            *count -= 1;
        }
        if let Some(count) = self.out.run.tally.of(counted_as) {
            *count += 1;
        }
        Ok(())
    }

    pub fn issue_ticket(&mut self, node: NodeKey, wait: Wait) -> Stepped<Ticket> {
        let state = self.node_mut(node)?;
        state.ticket += 1;
        state.wait = Some(wait);
        Ok(Ticket { node, number: state.ticket })
    }

    pub fn ticket_of(&self, node: NodeKey) -> Stepped<Ticket> {
        Ok(Ticket { node, number: self.node(node)?.ticket })
    }

    /// What an open ticket is for.
    pub fn wait_of(&self, ticket: Ticket) -> Stepped<Wait> {
        let state = self.node(ticket.node)?;
        state.wait.clone().filter(|_| state.ticket == ticket.number).ok_or(Halt::Stale)
    }

    /// Closes a node's ticket unanswered, and stops its job or its child run.
    pub fn abandon(&mut self, key: NodeKey, reason: &str) -> Stepped {
        self.stop_waiting_for_approvals(key)?;
        self.stop_rechecks(key)?;
        let ticket = self.ticket_of(key)?;
        match self.node_mut(key)?.wait.take() {
            Some(Wait::Merge | Wait::Work | Wait::Delivery { .. }) => {
                self.out.effects.push(Effect::Stop { ticket, reason: reason.to_owned() });
            }
            Some(Wait::Child { .. }) => self.out.effects.push(Effect::TellChild { ticket, event: Event::Withdrawn }),
            _ => {}
        }
        Ok(())
    }

    /// A push cannot be taken back, and what is not repeatable must not be left half done.
    pub fn must_finish(&self, key: NodeKey) -> Stepped<bool> {
        let state = self.node(key)?;
        let is_precious = match state.wait {
            Some(Wait::Delivery { .. }) => true,
            Some(Wait::Work) => !self.spec(key).flow.repeatable && self.entry.event != Event::Cancelled,
            _ => false,
        };
        Ok(is_precious && state.status == NodeStatus::Running)
    }

    /// What a node's own templates see.
    pub fn scope_of(&self, key: NodeKey) -> Stepped<Scope<'_>> {
        let instance = key.position().zip(self.round(key)?.item.as_ref());
        Ok(Scope { instance, ..self.scope(&self.procedure.read_by_node(key))? })
    }

    pub fn scope(&self, reads: &BTreeSet<NodeKey>) -> Stepped<Scope<'_>> {
        self.with_instances(reads.iter().copied())?;
        let outputs_of = |key| Ok(self.round(key)?.result.as_ref().map_or(&*NO_OUTPUTS, |result| &result.outputs));
        let mut nodes = BTreeMap::new();
        for &key in reads {
            let state = self.node(key)?;
            let outputs = match self.procedure.is_fan(key) {
                true => Outputs::Each(
                    key.instances(state.instance_count().unwrap_or(0)).map(outputs_of).collect::<Stepped<_>>()?,
                ),
                false => Outputs::One(outputs_of(key)?),
            };
            let status = if state.round.result.is_some() { NodeStatus::Succeeded } else { state.status };
            nodes.insert(&*self.spec(key).id, NodeFacts { status: status.into(), reason: &state.reason, outputs });
        }
        let Run { id, project, inputs, procedure, homes, .. } = self.run;
        let run = procedure.facts_of_run(id, homes, self.run.is_by_maintainer);
        Ok(Scope { inputs, run, project, settings: &procedure.project, task: self.task(), nodes, instance: None })
    }

    pub fn spend(&mut self, key: NodeKey, spend: Spend) -> Stepped {
        let state = self.node_mut(key)?;
        state.spend = state.spend + spend;
        self.out.run.spend = self.out.run.spend + spend;
        Ok(())
    }
}
