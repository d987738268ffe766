//! A person has nodes run again, even in a run that has ended.

use std::collections::BTreeSet;

use super::Refusal;
use super::round::EARLIER_ROUND;
use super::step::{Step, Stepped};
use crate::{NodeKey, NodeState, NodeStatus, Rework, RunStatus, Standing};

impl Step<'_> {
    pub fn retry_nodes(&mut self, chosen: Option<NodeKey>, reason: &str) -> Stepped {
        if self.run.inheritance.is_some() && (self.out.run.status.has_ended() || self.out.run.cancelled) {
            return Err(Refusal::EndedChild.into());
        }
        let mut named = BTreeSet::new();
        if let Some(key) = chosen {
            self.check_reached(key)?;
            named.insert(key);
        }
        for key in self.with_instances(self.procedure.keys())? {
            let state = self.node(key)?;
            if chosen.is_none() && is_stuck(state) && state.round.fan.is_none() {
                named.insert(key);
            }
        }
        self.run_again(named, reason)
    }

    pub fn run_again(&mut self, named: BTreeSet<NodeKey>, reason: &str) -> Stepped {
        let (all, mut targets) = (self.with_instances(self.procedure.keys())?, named.clone());
        for &key in &all {
            let state = self.node(key)?;
            // The run cannot go on without those that its cancelling stopped.
            if state.status == NodeStatus::Cancelled && state.standing().is_none() && state.round.fan.is_none() {
                targets.insert(key);
            }
        }
        let was_cancelled = self.out.run.cancelled;
        if targets.is_empty() && !was_cancelled {
            return Err(Refusal::NothingToRetry.into());
        }
        targets.extend(std::mem::take(&mut self.out.run.stale_reviews));
        self.add_followers(&mut targets)?;

        let run = &mut self.out.run;
        (run.paused, run.cancelled) = (run.paused && !run.status.has_ended(), false);
        (run.status, run.end_time) = (RunStatus::Running, None);
        run.reason.clear();
        run.outputs.clear();
        self.restart(&targets, &named, reason)?;
        if was_cancelled {
            self.take_up_cancelled_fans(&all)?;
        }
        Ok(())
    }

    fn check_reached(&self, key: NodeKey) -> Stepped {
        if key.position().is_some() && key.position() >= self.node(key.node())?.instance_count().or(Some(0)) {
            return Err(Refusal::NotReached { node: self.name(key), why: EARLIER_ROUND.to_owned() }.into());
        }
        let state = self.node(key)?;
        let is_behind_failure = state.status == NodeStatus::Skipped && state.standing() != Some(Standing::Omitted);
        let is_unstarted = state.status == NodeStatus::Pending && state.round.given.is_none();
        if !is_behind_failure && !is_unstarted {
            return Ok(());
        }
        let why = if is_unstarted { "it is pending".to_owned() } else { state.reason.clone() };
        Err(Refusal::NotReached { node: self.name(key), why }.into())
    }

    /// The instances that start from a target, directly or not.
    fn add_followers(&self, targets: &mut BTreeSet<NodeKey>) -> Stepped {
        let mut unvisited: Vec<_> = targets.iter().copied().collect();
        while let Some(key) = unvisited.pop() {
            unvisited.extend(self.round(key)?.followers.iter().filter(|&&follower| targets.insert(follower)));
        }
        Ok(())
    }

    /// A target keeps its checkpoint, and the feedback that it had not acted on.
    /// With a reason, one that had succeeded goes on from there.
    fn restart(&mut self, targets: &BTreeSet<NodeKey>, named: &BTreeSet<NodeKey>, reason: &str) -> Stepped {
        let author = self.entry.principal.name();
        let (mut kept, mut followers) = (Vec::new(), BTreeSet::new());
        for &key in targets {
            let reason = Some(reason).filter(|reason| !reason.is_empty() && (named.contains(&key) || named.is_empty()));
            let state = self.node(key)?;
            followers.extend(state.round.followers.iter().copied());
            let mut rework = state.round.rework.clone().map(|rework| Rework { critic: None, ..rework });
            if let Some(reason) = reason {
                let made = state.round.result.as_ref().filter(|_| self.spec(key).may_write());
                let start = made.map(|result| result.workspace.clone());
                let rework = rework.get_or_insert(Rework { start, ..Rework::default() });
                rework.feedback.insert_str(0, &format!("{author} has asked for another try: {reason}\n"));
            }
            let results = if rework.is_some() { self.results_of(key)? } else { Vec::new() };
            let progress = (state.round.checkpoint.clone(), state.round.replies.clone());
            // What may be half done must not be touched by another node in between.
            let asks_for_help = state.asks_for_help();
            let lock = self.node_mut(key)?.lock.take_if(|lock| lock.is_held && asks_for_help);
            kept.push((key, rework, results, progress, lock));
        }
        self.new_round(targets, &format!("{author} started a new round"), true)?;

        let behind_targets: BTreeSet<_> =
            self.procedure.sop.graph.descendants(targets.iter().map(|key| key.index())).collect();
        for (key, rework, results, (checkpoint, replies), lock) in kept {
            self.node_mut(key)?.lock = lock.or(self.node(key)?.lock.clone());
            let is_in_reset_node = key.position().is_some() && targets.contains(&key.node());
            // One that comes after another target starts afresh, and must not hold a lock which that one needs.
            if !behind_targets.contains(&key.index()) && !is_in_reset_node && !followers.contains(&key) {
                let round = self.round_mut(key)?;
                (round.rework, round.checkpoint, round.replies) = (rework, checkpoint, replies);
                self.remember(results)?;
            } else if !self.out.run.finishing.contains(&key) {
                self.unlock(key)?;
            }
        }
        Ok(())
    }

    /// Those with no instance to run again have not been reopened yet.
    fn take_up_cancelled_fans(&mut self, all: &[NodeKey]) -> Stepped {
        for &key in all {
            let state = self.node(key)?;
            if state.status == NodeStatus::Cancelled && state.standing().is_none() && state.round.fan.is_some() {
                self.reopen_fan(key)?;
                self.out.run.held.insert(key);
            }
        }
        self.release_held();
        Ok(())
    }
}

pub(super) fn is_stuck(state: &NodeState) -> bool {
    state.asks_for_help() || (state.status == NodeStatus::Failed && state.standing() == Some(Standing::Broken))
}
