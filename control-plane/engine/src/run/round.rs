//! New rounds: some nodes start over, and so does all that follows them.

use std::collections::BTreeSet;

use super::Effect;
use super::finish::Judgement;
use super::step::{Step, Stepped};
use crate::{Event, NodeKey, NodeStatus, Round, Standing, Wait};

pub(super) const EARLIER_ROUND: &str = "it belongs to an earlier round";

impl Step<'_> {
    /// A target that is an instance leaves its node's other instances as they are.
    pub fn new_round(&mut self, targets: &BTreeSet<NodeKey>, cause: &str, by_person: bool) -> Stepped {
        let after_targets = self.procedure.sop.graph.descendants(targets.iter().map(|key| key.index()));
        let mut whole: BTreeSet<_> = after_targets.map(NodeKey::from).collect();
        whole.extend(targets.iter().filter(|key| key.position().is_none()));
        let lone_instances: Vec<_> = targets.iter().copied().filter(|key| !whole.contains(&key.node())).collect();
        self.require(whole.iter().flat_map(|&key| self.procedure.needs(key).chain([key])))?;

        self.out.run.waived.retain(|key, _| !whole.contains(key));
        self.out.run.landing.take_if(|_| self.out.run.waived.is_empty());
        for key in self.with_instances(whole.iter().copied())?.into_iter().chain(lone_instances.iter().copied()) {
            if by_person {
                self.node_mut(key)?.send_backs = 0;
            }
            self.round_mut(key)?.rework = None;
            if self.let_finish(key, Event::Withdrawn)? {
                self.out.run.finishing.insert(key);
            } else {
                self.reset(key, cause, !whole.contains(&key.node()))?;
            }
        }
        let fans: BTreeSet<_> = lone_instances.iter().map(|key| key.node()).collect();
        for &fan in &fans {
            self.reopen_fan(fan)?;
        }
        for &key in &whole {
            self.count_needs(key)?;
            // Otherwise it could go on with older successes, and cancel the very work that was asked for.
            if self.successes_wanted(key).is_some() {
                let needs: BTreeSet<_> = self.procedure.needs(key).collect();
                let instances = lone_instances.iter().filter(|instance| needs.contains(&instance.node()));
                self.round_mut(key)?.renewed_needs = needs.intersection(&whole).chain(instances).copied().collect();
            }
        }
        // Any of them may have what it needs by now, and none must start before the old round is over.
        self.out.run.held.extend(
            whole
                .iter()
                .copied()
                .filter(|&key| targets.contains(&key) || self.successes_wanted(key).is_some())
                .collect::<Vec<_>>(),
        );
        self.out.run.held.extend(fans);
        self.release_held();
        Ok(())
    }

    /// Returns true for a node whose work ends by itself. A child run is told to, since it may hold such work.
    pub fn let_finish(&mut self, key: NodeKey, order: Event) -> Stepped<bool> {
        if !matches!(self.node(key)?.wait, Some(Wait::Child { .. })) {
            return self.must_finish(key);
        }
        self.out.effects.push(Effect::TellChild { ticket: self.ticket_of(key)?, event: order });
        Ok(true)
    }

    /// An instance sleeps until its node has a list again, unless it `keeps_its_item`.
    fn reset(&mut self, key: NodeKey, cause: &str, keeps_its_item: bool) -> Stepped {
        self.abandon(key, cause)?;
        self.unlock(key)?;
        let round = self.round_mut(key)?;
        *round = Round { item: round.item.take().filter(|_| keeps_its_item), ..Round::default() };
        match key.position() {
            Some(_) if !keeps_its_item => self.set_status(key, NodeStatus::Skipped, EARLIER_ROUND),
            _ => self.set_status(key, NodeStatus::Pending, ""),
        }
    }

    fn count_needs(&mut self, key: NodeKey) -> Stepped {
        let mut unsettled = 0;
        for need in self.procedure.needs(key) {
            unsettled += u32::from(self.round(need)?.settled.is_none());
        }
        self.node_mut(key)?.needs_left = unsettled;
        Ok(())
    }

    pub fn release_held(&mut self) {
        if self.out.run.finishing.is_empty() {
            self.ready.extend(std::mem::take(&mut self.out.run.held));
        }
    }

    pub fn has_outlived_its_round(&self, key: NodeKey) -> bool {
        self.out.run.cancelled || self.out.run.finishing.contains(&key)
    }

    /// Ends work that was left to finish when its run was cancelled or a new round began.
    pub fn end_outlived(&mut self, key: NodeKey, judgement: Judgement) -> Stepped {
        let was_reset = self.out.run.finishing.remove(&key);
        if was_reset {
            let Round { rework, previous, renewed_needs, .. } = self.round(key)?.clone();
            self.reset(key, "", self.round(key.node())?.fan.is_some())?;
            let round = self.round_mut(key)?;
            (round.rework, round.previous, round.renewed_needs) = (rework, previous, renewed_needs);
            self.release_held();
        }
        match judgement {
            _ if !self.out.run.cancelled => Ok(()),
            Judgement::Passed { result, remark } if !was_reset => {
                self.round_mut(key)?.result = Some(result);
                self.settle(key, NodeStatus::Succeeded, Standing::Succeeded, remark)
            }
            _ if self.node(key)?.status == NodeStatus::Skipped => Ok(()),
            _ => {
                self.unlock(key)?;
                self.set_status(key, NodeStatus::Cancelled, "the run was cancelled")
            }
        }
    }
}
