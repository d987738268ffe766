//! Rejections, and the new rounds that they start.

use std::collections::BTreeSet;

use baton_sop::{Exhausted, OnReject};

use super::step::{Step, Stepped};
use crate::{NodeIndex, NodeState, NodeStatus, Purpose, Rework, Snapshot};

pub(super) struct Rejection {
    pub reason: String,
    pub log_tail: String,
    pub by_person: bool,
}

impl Step<'_> {
    pub fn reject(&mut self, node: NodeIndex, rejection: Rejection) -> Stepped {
        if let Some(rule) = self.way_back(node)? {
            return self.send_back(node, rule.to, rejection);
        }
        let reason = match self.node(node)?.send_backs {
            0 => rejection.reason,
            1 => format!("{}, after the work was sent back once", rejection.reason),
            count => format!("{}, after the work was sent back {count} times", rejection.reason),
        };
        self.exhaust(node, reason)
    }

    /// The node's `on_reject`, if it may still send work back.
    pub fn way_back(&self, node: NodeIndex) -> Stepped<Option<OnReject>> {
        let used = self.node(node)?.send_backs;
        Ok(self.sop.node(node).on_reject.filter(|rule| rule.max.is_none_or(|max| used < max)))
    }

    /// Ends a loop that may not go round again.
    pub fn exhaust(&mut self, node: NodeIndex, reason: String) -> Stepped {
        let asks = self.sop.node(node).on_reject.is_some_and(|rule| rule.then == Exhausted::Ask);
        // An approval's rejection already is a person's word.
        if !asks || self.run.procedure.is_approval(node) {
            return self.fail(node, reason);
        }
        let result = Snapshot { workspace: self.input_of(node)?, ..Snapshot::default() };
        let text = format!("`{}` needs a decision: {reason}. Pass it all the same?", self.sop.id(node));
        self.ask(node, text, Purpose::Overrule { result: Box::new(result) })
    }

    fn send_back(&mut self, from: NodeIndex, target: NodeIndex, rejection: Rejection) -> Stepped {
        let graph = &self.sop.graph;
        let round: BTreeSet<_> = graph.descendants(target).chain([target]).collect();
        self.require(round.iter().flat_map(|&node| graph.needs(node).iter().copied().chain([node])))?;

        let judged = self.input_of(from)?;
        let before = self.node(target)?.result.clone().unwrap_or_default();
        // Its own job is over, so it is not among the deliveries that must finish first.
        self.node_mut(from)?.wait = None;
        let cause = format!("`{}` sent the work back to `{}`", self.sop.id(from), self.sop.id(target));
        for &node in &round {
            if rejection.by_person && node != from {
                self.node_mut(node)?.send_backs = 0;
            }
            if !self.is_delivering(node)? {
                self.reset(node, &cause)?;
            } else if !self.out.run.finishing.contains(&node) {
                self.out.run.finishing.push(node);
            }
        }
        for &node in &round {
            self.count_needs(node)?;
        }

        let Rejection { reason, log_tail, .. } = rejection;
        let remark = format!("sent the work back to `{}`: {reason}", self.sop.id(target));
        self.set_status(from, NodeStatus::Pending, remark)?;
        self.node_mut(from)?.send_backs += 1;
        self.node_mut(target)?.rework = Some(Rework { from, reason, log_tail, judged, before });

        self.out.run.held.retain(|held| !round.contains(held));
        self.out.run.held.push(target);
        self.release_held();
        Ok(())
    }

    /// Forgets a node's round, and keeps what outlasts rounds.
    pub fn reset(&mut self, node: NodeIndex, cause: &str) -> Stepped {
        self.stop_waiting_for_approvals(node)?;
        self.abandon(node, cause)?;
        self.set_status(node, NodeStatus::Pending, "")?;
        let state = self.node_mut(node)?;
        let NodeState { attempts, spend, ticket, send_backs, needs_left, .. } = *state;
        *state = NodeState { attempts, spend, ticket, send_backs, needs_left, ..NodeState::default() };
        Ok(())
    }

    fn count_needs(&mut self, node: NodeIndex) -> Stepped {
        let mut unsettled = 0;
        for &need in self.sop.graph.needs(node) {
            unsettled += u32::from(!self.node(need)?.is_settled());
        }
        self.node_mut(node)?.needs_left = unsettled;
        Ok(())
    }

    /// Starts the new rounds, unless a delivery of an old one still runs.
    pub fn release_held(&mut self) {
        if self.out.run.finishing.is_empty() {
            self.ready.append(&mut self.out.run.held);
        }
    }

    /// If the target of a send-back hands on what was rejected, tells the node that rejected it.
    pub fn close_rework(&mut self, target: NodeIndex, result: &Snapshot) -> Stepped {
        let Some(Rework { from, reason, judged, before, .. }) = self.node_mut(target)?.rework.take() else {
            return Ok(());
        };
        let same_files = result.workspace.same_files(&judged) || result.workspace.same_files(&before.workspace);
        if same_files && result.outputs == before.outputs && result.artifacts == before.artifacts {
            self.node_mut(from)?.unheeded = Some(reason);
        }
        Ok(())
    }
}
