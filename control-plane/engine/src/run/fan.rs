//! `for_each`: a node's instances, their turns, and the node's end after theirs.

use baton_sop::MAX_INSTANCES;
use serde_json::Value;

use super::step::{Step, Stepped};
use crate::{Fan, NodeKey, NodeState, NodeStatus, Standing};

impl Step<'_> {
    pub fn expand(&mut self, key: NodeKey) -> Stepped {
        let items = match self.items(key)? {
            Ok(items) => items,
            // The `if` may be there because the list is not.
            Err(_) if self.condition(key)? == Ok(false) => return self.skip_for_condition(key),
            Err(problem) => return self.fail(key, problem),
        };
        let (count, recorded) = (items.len() as u32, self.node(key)?.instances);
        self.require(key.instances(count.min(recorded)))?;
        self.out.nodes.extend(key.instances(count).skip(recorded as usize).map(|new| (new, NodeState::default())));
        for (instance, item) in key.instances(count).zip(items) {
            self.round_mut(instance)?.item = Some(item);
            self.set_status(instance, NodeStatus::Pending, "")?;
        }
        let state = self.node_mut(key)?;
        state.instances = recorded.max(count);
        state.round.fan = Some(Fan { count, unstarted: std::iter::once(0..count).collect(), ..Fan::default() });
        self.advance_fan(key)
    }

    fn items(&self, key: NodeKey) -> Stepped<Result<Vec<Value>, String>> {
        let Some(for_each) = &self.spec(key).flow.for_each else { return Ok(Ok(Vec::new())) };
        Ok(match for_each.list.evaluate(&self.scope_of(key)?) {
            Ok(Value::Array(items)) if items.len() <= MAX_INSTANCES as usize => Ok(items),
            Ok(Value::Array(items)) => Err(format!(
                "`for_each` takes up to {MAX_INSTANCES} items, and got {}: put them in batches",
                items.len()
            )),
            Ok(other) => Err(format!("`for_each` takes a list, and got {:.80}", other.to_string())),
            Err(error) => Err(error.to_string()),
        })
    }

    /// Gives instances their turns, or ends the node after the last.
    pub fn advance_fan(&mut self, key: NodeKey) -> Stepped {
        let limit = self.spec(key).flow.for_each.as_ref().and_then(|for_each| for_each.max_parallel);
        let Some(fan) = &mut self.round_mut(key)?.fan else { return Ok(()) };
        let Fan { count, ended, .. } = *fan;
        if ended == count {
            return self.close_fan(key, count);
        }
        let active = count - ended - fan.unstarted.iter().map(|range| range.len() as u32).sum::<u32>();
        let room = limit.unwrap_or(count).saturating_sub(active);
        let turns: Vec<_> = fan.unstarted.iter_mut().rev().flatten().take(room as usize).collect();
        fan.unstarted.retain(|range| !range.is_empty());
        self.ready.extend(turns.into_iter().map(|position| key.instance(position)));
        self.set_status(key, NodeStatus::Running, format!("{ended} of its {count} instances have ended"))
    }

    pub fn start_instance(&mut self, key: NodeKey) -> Stepped {
        let mut given = self.round(key.node())?.given.clone().unwrap_or_default();
        let start = self.round(key)?.rework.as_ref().and_then(|rework| rework.start.clone());
        given.workspaces = start.map_or(given.workspaces, |start| vec![start]);
        self.round_mut(key)?.given = Some(given);
        self.choose(key)
    }

    pub fn count_instance(&mut self, key: NodeKey, standing: Standing) -> Stepped {
        if let Some(fan) = &mut self.round_mut(key.node())?.fan {
            fan.ended += 1;
            fan.succeeded += u32::from(standing == Standing::Succeeded);
        }
        // One that a retry has reset may still be listed, and is not waiting yet.
        let followers = self.round(key)?.followers.clone();
        self.require(followers.iter().copied())?;
        for follower in followers {
            if self.round(follower)?.given.is_some() {
                self.ready.push(follower);
            }
        }
        self.ready.push(key.node());
        for dependent in self.procedure.dependents(key) {
            if self.hear_of_need(dependent, key, standing)? {
                self.ready.push(dependent);
            }
        }
        Ok(())
    }

    fn close_fan(&mut self, key: NodeKey, count: u32) -> Stepped {
        self.require(key.instances(count))?;
        let (mut broken, mut any_succeeded, mut cancelled) = (None, count == 0, None);
        for instance in key.instances(count) {
            let state = self.node(instance)?;
            broken = broken.or((state.standing() == Some(Standing::Broken)).then_some(instance));
            any_succeeded |= state.standing() == Some(Standing::Succeeded);
            cancelled = cancelled.or((state.status == NodeStatus::Cancelled).then(|| state.reason.clone()));
        }
        match (broken, cancelled) {
            (Some(instance), _) => self.settle(key, NodeStatus::Failed, Standing::Broken, self.blame(instance)?),
            _ if any_succeeded => {
                let has_changed = self.round(key)?.fan.as_ref().is_some_and(|fan| fan.has_changed);
                self.close_rework(key, has_changed)?;
                self.settle(key, NodeStatus::Succeeded, Standing::Succeeded, String::new())
            }
            (_, Some(reason)) => self.settle(key, NodeStatus::Cancelled, Standing::Omitted, reason),
            _ => {
                self.settle(key, NodeStatus::Skipped, Standing::Omitted, "all of its instances were skipped".to_owned())
            }
        }
    }

    /// Takes a node up again after some of its instances were reset.
    pub fn reopen_fan(&mut self, key: NodeKey) -> Stepped {
        let mut fan = Fan { count: self.node(key)?.instance_count().unwrap_or(0), has_changed: true, ..Fan::default() };
        self.require(key.instances(fan.count))?;
        for position in (0..fan.count).rev() {
            let state = self.node(key.instance(position))?;
            fan.ended += u32::from(state.standing().is_some());
            fan.succeeded += u32::from(state.standing() == Some(Standing::Succeeded));
            if state.round.given.is_none() || self.out.run.finishing.contains(&key.instance(position)) {
                match fan.unstarted.last_mut() {
                    Some(range) if range.start == position + 1 => range.start = position,
                    _ => fan.unstarted.push(position..position + 1),
                }
            }
        }
        let round = self.round_mut(key)?;
        (round.fan, round.settled) = (Some(fan), None);
        self.set_status(key, NodeStatus::Running, "")
    }
}
