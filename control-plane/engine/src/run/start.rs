//! From a node's needs having settled to its job being accepted.

use baton_sop::{Access, NodeKind};

use super::step::{Step, Stepped};
use super::{Effect, Halt, distinct, listed};
use crate::placement::NO_FREE_RUNNER;
use crate::{Job, NodeIndex, NodeStatus, Purpose, Ticket, Wait, Workspace};

impl Step<'_> {
    pub fn start_run(&mut self) -> Stepped {
        let graph = &self.sop.graph;
        let roots: Vec<_> = (0..self.sop.nodes.len()).filter(|&node| graph.needs(node).is_empty()).collect();
        self.require(roots.iter().copied())?;
        for root in roots {
            if self.node(root)?.status != NodeStatus::Pending {
                return Err(Halt::Stale);
            }
            self.ready.push(root);
        }
        Ok(())
    }

    /// Starting a node can settle it at once, and so ready others. A loop, because a chain of them
    /// may be far longer than the stack.
    pub fn start_ready_nodes(&mut self) -> Stepped {
        while !self.ready.is_empty() {
            let wave = std::mem::take(&mut self.ready);
            self.require(wave.iter().flat_map(|&node| self.run.procedure.needed_to_start(node)))?;
            for node in wave {
                self.start(node)?;
            }
        }
        Ok(())
    }

    fn start(&mut self, node: NodeIndex) -> Stepped {
        let mut handed_on = Vec::new();
        for &need in self.sop.graph.needs(node) {
            match &self.node(need)?.result {
                Some(result) => handed_on.push(&result.workspace),
                None => return self.skip(node, need),
            }
        }
        let parents = match &self.node(node)?.rework {
            Some(rework) => vec![rework.judged.clone()],
            None => distinct(handed_on.into_iter()),
        };
        match &parents[..] {
            [] => self.begin(node, self.run.base.clone(), &[]),
            [only] => self.begin(node, only.clone(), &[]),
            _ => self.dispatch(node, Wait::Merge, Job::Merge { parents }),
        }
    }

    /// Goes on with a node whose input is known.
    pub fn begin(&mut self, node: NodeIndex, input: Workspace, conflicts: &[String]) -> Stepped {
        let state = self.node_mut(node)?;
        state.input = Some(input);
        state.conflicts = conflicts.to_vec();
        let unheeded = state.unheeded.take();

        let kind = &self.sop.node(node).kind;
        let can_resolve = matches!(kind, NodeKind::Agent { process, .. } if process.workspace == Access::Write);
        if !conflicts.is_empty() && !can_resolve {
            let reason = format!(
                "the work of its needs conflicts in {}: order them with `needs`, or let an agent node merge them",
                listed(conflicts)
            );
            return self.fail(node, reason);
        }
        match (kind, unheeded) {
            (NodeKind::Approval { .. }, None) => self.open_approval(node, "", Purpose::Approve),
            (NodeKind::Approval { .. }, Some(_)) => {
                self.open_approval(node, "Nothing changed after the work was sent back.", Purpose::Approve)
            }
            (_, Some(reason)) => self.exhaust(node, format!("{reason}, and sending the work back changed nothing")),
            (_, None) => self.attempt(node),
        }
    }

    /// Queues the node's own work, or whatever it still lacks for that.
    pub fn attempt(&mut self, node: NodeIndex) -> Stepped {
        let Some(input) = self.node(node)?.input.clone() else {
            // It was the merge that failed or was lost.
            self.ready.push(node);
            return Ok(());
        };
        if matches!(self.sop.node(node).kind, NodeKind::Deliver(_)) && !self.clear_delivery(node, &input)? {
            return Ok(());
        }
        match self.plan(node, input)? {
            Ok(job) => {
                let wait = match &job {
                    Job::Deliver { branch, .. } => Wait::Delivery { branch: branch.clone() },
                    _ => Wait::Work,
                };
                self.dispatch(node, wait, job)
            }
            Err(error) => self.fail(node, error.to_string()),
        }
    }

    fn dispatch(&mut self, node: NodeIndex, wait: Wait, job: Job) -> Stepped {
        let attempt = (wait != Wait::Merge).then_some(self.node(node)?.attempts + 1);
        let ticket = self.issue_ticket(node, wait)?;
        self.out.effects.push(Effect::Dispatch { ticket, attempt, job });
        self.set_status(node, NodeStatus::Queued, NO_FREE_RUNNER)
    }

    pub fn note_unplaced(&mut self, ticket: Ticket, reason: &str) -> Stepped {
        self.queued_wait(ticket)?;
        self.set_status(ticket.node, NodeStatus::Queued, reason)
    }

    pub fn accept_job(&mut self, ticket: Ticket) -> Stepped {
        if self.queued_wait(ticket)? == Wait::Merge {
            return self.set_status(ticket.node, NodeStatus::Running, "merging the work of its needs");
        }
        self.node_mut(ticket.node)?.attempts += 1;
        self.set_status(ticket.node, NodeStatus::Running, "")
    }

    fn queued_wait(&self, ticket: Ticket) -> Stepped<Wait> {
        let wait = self.wait_of(ticket)?;
        let is_queued = self.node(ticket.node)?.status == NodeStatus::Queued && wait != Wait::BackOff;
        if is_queued { Ok(wait) } else { Err(Halt::Stale) }
    }
}
