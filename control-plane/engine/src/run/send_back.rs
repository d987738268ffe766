//! Rejections, and what their targets are told.

use std::collections::BTreeSet;

use baton_sop::Exhausted;

use super::step::{Step, Stepped};
use crate::{Critic, NodeKey, NodeStatus, Rejection, Rework, Snapshot};

impl Step<'_> {
    pub fn reject(&mut self, key: NodeKey, rejection: Rejection) -> Stepped {
        if let Some(target) = self.way_back(key)? {
            return self.send_back(key, target, rejection, false);
        }
        let reason = match self.node(key)?.send_backs {
            0 => rejection.reason.clone(),
            1 => format!("{}, after the work was sent back once", rejection.reason.trim_end_matches('.')),
            count => format!("{}, after the work was sent back {count} times", rejection.reason.trim_end_matches('.')),
        };
        self.round_mut(key)?.rejection = Some(rejection).filter(|_| self.spec(key).on_reject.is_none());
        self.exhaust(key, reason)
    }

    /// The target of the node's `on_reject`, if it may still send work back.
    pub fn way_back(&self, key: NodeKey) -> Stepped<Option<NodeKey>> {
        let used = self.node(key)?.send_backs;
        Ok(self.spec(key).on_reject.filter(|rule| rule.max.is_none_or(|max| used < max)).map(|rule| rule.to.into()))
    }

    /// Ends a loop that may not go round again.
    pub fn exhaust(&mut self, key: NodeKey, reason: String) -> Stepped {
        match self.spec(key).on_reject.map(|rule| rule.then) {
            Some(Exhausted::Ask) => self.ask_for_help(key, &reason, None),
            _ => self.fail(key, reason),
        }
    }

    pub fn send_back(&mut self, critic: NodeKey, target: NodeKey, rejection: Rejection, by_person: bool) -> Stepped {
        let earlier_results = self.results_of(target)?;
        let send_backs = self.node(critic)?.send_backs;
        let (critic_name, target_name) = (self.name(critic), self.name(target));
        let cause = format!("`{critic_name}` sent the work back to `{target_name}`");
        self.new_round(&BTreeSet::from([target]), &cause, by_person)?;

        let Rejection { reason, details, judged, conflicts } = rejection;
        let status = if critic.position().is_some() { NodeStatus::Skipped } else { NodeStatus::Pending };
        self.set_status(critic, status, format!("sent the work back to `{target_name}`: {reason}"))?;
        self.node_mut(critic)?.send_backs = send_backs + 1;
        let feedback = format!("`{critic_name}` sent the work back: {reason}\n{details}");
        self.round_mut(target)?.rework =
            Some(Rework { feedback, start: Some(judged), conflicts, critic: Some(Critic { node: critic, reason }) });
        self.out.sent_back.push(target);
        self.remember(earlier_results)
    }

    /// What a node and its instances have made.
    pub fn results_of(&self, key: NodeKey) -> Stepped<Vec<(NodeKey, Option<Snapshot>)>> {
        let result_of =
            |member| self.round(member).map(|round| (member, round.result.clone().or(round.previous.clone())));
        self.with_instances([key].into_iter())?.into_iter().map(result_of).collect()
    }

    pub fn remember(&mut self, results: Vec<(NodeKey, Option<Snapshot>)>) -> Stepped {
        for (key, result) in results {
            self.round_mut(key)?.previous = result;
        }
        Ok(())
    }

    /// An instance's own, or else its node's.
    pub fn rework_of(&self, key: NodeKey) -> Stepped<Option<&Rework>> {
        Ok(self.round(key)?.rework.as_ref().or(self.round(key.node())?.rework.as_ref()))
    }

    /// Empty if there is none.
    pub fn feedback_for(&self, key: NodeKey) -> Stepped<String> {
        let inherited = self.run.inheritance.map(|inheritance| &inheritance.feedback);
        Ok(self.rework_of(key)?.map(|rework| &rework.feedback).or(inherited).cloned().unwrap_or_default())
    }

    /// Compares what the target of a send-back has made with what was rejected.
    pub fn note_rework(&mut self, key: NodeKey, result: &Snapshot) -> Stepped {
        let Some(rework) = self.rework_of(key)? else { return Ok(()) };
        let before = self.round(key)?.previous.clone().unwrap_or_default();
        // To keep its own side may well be the way to resolve a conflict.
        let made_before = rework.conflicts.is_empty().then_some(&before.workspace);
        let same_files = rework.start.iter().chain(made_before).any(|old| result.workspace.same_files(old));
        let has_changed = !same_files || result.outputs != before.outputs || result.artifacts != before.artifacts;
        if let Some(fan) = &mut self.round_mut(key.node())?.fan {
            fan.has_changed |= has_changed;
        }
        self.close_rework(key, has_changed)
    }

    /// If nothing has changed, tells the node that rejected the work.
    pub fn close_rework(&mut self, key: NodeKey, has_changed: bool) -> Stepped {
        let critic = self.round_mut(key)?.rework.take().and_then(|rework| rework.critic);
        if let Some(Critic { node, reason }) = critic.filter(|_| !has_changed) {
            self.round_mut(node)?.unheeded = Some(reason.trim_end_matches('.').to_owned());
        }
        Ok(())
    }
}
