//! `call`: a child run on the node's workspace, and what comes back from it.

use baton_sop::{Access, Call, RenderError};

use super::finish::Judgement;
use super::step::{Step, Stepped};
use super::{Effect, Halt, listed};
use crate::{
    ChildRun, Gate, Handover, Inheritance, Job, News, NodeKey, NodeStatus, Object, Rejection, Snapshot, Ticket, Wait,
    Workspace, distinct,
};

impl Step<'_> {
    pub fn call(&mut self, key: NodeKey, call: &Call, base: Workspace) -> Stepped {
        if self.round(key)?.returned.is_some() {
            return self.merge_returned(key);
        }
        let scope = self.scope_of(key)?;
        let arguments = call.with.iter().map(|(name, argument)| Ok((name.clone(), argument.evaluate(&scope)?)));
        let (sop, mut inputs) = match (call.sop.render(&scope), arguments.collect::<Result<Object, RenderError>>()) {
            (Ok(sop), Ok(inputs)) => (sop.trim().to_owned(), inputs),
            (Err(error), _) | (_, Err(error)) => return self.fail(key, error.to_string()),
        };
        inputs.retain(|_, value| !value.is_null());

        let state = self.node(key)?;
        let held_above = self.run.inheritance.into_iter().flat_map(|inheritance| inheritance.locks.clone());
        let mut ancestors = self.ancestors_of(key)?;
        ancestors.retain(|ancestor| !ancestor.artifacts.is_empty());
        let inheritance = Inheritance {
            ancestors,
            gates: self.gates_for_another_run(&state.round.given.clone().unwrap_or_default().gates)?,
            feedback: self.feedback_for(key)?,
            locks: held_above.chain(state.lock.iter().map(|lock| lock.name.clone())).collect(),
        };
        let ticket = self.issue_ticket(key, Wait::Child { heard: 0 })?;
        let child = Box::new(ChildRun { sop, inputs, base, inheritance, task: self.task() });
        self.out.effects.push(Effect::Call { ticket, child });
        self.set_timeout(ticket);
        self.set_status(key, NodeStatus::Running, "")
    }

    pub fn hear_child(&mut self, ticket: Ticket, run: &str, sequence: u64, news: &News) -> Stepped {
        let key = ticket.node;
        if !matches!(self.wait_of(ticket)?, Wait::Child { heard } if heard < sequence) {
            return Err(Halt::Stale);
        }
        let state = self.node_mut(key)?;
        state.wait = Some(Wait::Child { heard: sequence });
        if !run.is_empty() && state.child_runs.last().is_none_or(|last| last != run) {
            state.child_runs.push(run.to_owned());
        }
        if let News::Rejected { handover: Handover { gates, .. }, .. }
        | News::Failed { handover: Handover { gates, .. }, .. } = news
        {
            let brought_home: Vec<_> = gates.iter().map(|gate| self.come_home(gate.clone())).collect();
            let given = self.round_mut(key)?.given.get_or_insert_default();
            given.gates = distinct(given.gates.iter().chain(&brought_home));
        }
        let judgement = match news {
            News::Working => return self.set_status(key, NodeStatus::Running, format!("it has called the run {run}")),
            News::Waiting => {
                return self.set_status(key, NodeStatus::Waiting, format!("its run waits: baton status {run}"));
            }
            News::Paused => return self.set_status(key, NodeStatus::Waiting, format!("its run {run} is paused")),
            News::Failed { reason, .. } if run.is_empty() => Judgement::Failed(reason.clone()),
            News::Failed { reason, .. } => Judgement::Failed(format!("in its run {run}, {reason}")),
            News::Rejected { rejection, .. } => {
                let is_read_only = self.spec(key).workspace == Access::Read;
                let judged = if is_read_only { self.input_of(key)? } else { rejection.judged.clone() };
                Judgement::Rejected(Rejection { judged, ..(**rejection).clone() })
            }
            News::Succeeded(_) if self.has_outlived_its_round(key) => Judgement::HandedBack,
            News::Succeeded(returned) => {
                self.round_mut(key)?.returned = Some(returned.clone());
                return self.merge_returned(key);
            }
        };
        self.node_mut(key)?.wait = None;
        self.act_on(key, judgement)
    }

    fn merge_returned(&mut self, key: NodeKey) -> Stepped {
        let parents = self.round(key)?.returned.clone().unwrap_or_default().handover.workspaces;
        match (self.spec(key).workspace, &parents[..]) {
            (Access::Read, _) | (_, []) => self.end_call(key, self.input_of(key)?, &[]),
            (_, [only]) => self.end_call(key, only.clone(), &[]),
            _ => self.dispatch(key, Wait::Merge, Job::Merge { parents }),
        }
    }

    pub fn end_call(&mut self, key: NodeKey, workspace: Workspace, conflicts: &[String]) -> Stepped {
        let returned = self.round_mut(key)?.returned.take().unwrap_or_default();
        if !conflicts.is_empty() {
            self.round_mut(key)?.clashes = conflicts.to_vec();
            let reason =
                format!("the last nodes of its run conflict in {}: let one node need them all", listed(conflicts));
            return self.act_on(key, Judgement::Failed(reason));
        }
        let outputs = match self.spec(key).resolve_outputs(&returned.outputs) {
            Ok(outputs) => outputs,
            Err(error) => return self.act_on(key, Judgement::Failed(error.to_string())),
        };
        let gates = returned.handover.gates.into_iter().map(|gate| self.come_home(gate)).collect();
        self.round_mut(key)?.given.get_or_insert_default().gates = gates;
        self.succeed(key, Snapshot { workspace, outputs, ..Snapshot::default() }, String::new())
    }

    fn come_home(&self, gate: Gate) -> Gate {
        match gate {
            Gate::Foreign { run, node, .. } if run == self.run.id => Gate::Own(node),
            other => other,
        }
    }

    pub fn gates_for_another_run(&self, gates: &[Gate]) -> Stepped<Vec<Gate>> {
        let exported = |gate: &Gate| {
            let &Gate::Own(node) = gate else { return Ok(gate.clone()) };
            let approved = self.round(node)?.approved.clone();
            let panel = self.panel_of(node)?.unwrap_or_else(|_| self.own_panel(node));
            Ok(Gate::Foreign { run: self.run.id.to_owned(), node, name: self.name(node), panel, approved })
        };
        self.require(gates.iter().filter_map(Gate::own))?;
        gates.iter().map(exported).collect()
    }
}
