//! A merge whose target, or whose pull request, has moved.

use std::time::Duration;

use super::finish::pause_after;
use super::step::{Step, Stepped};
use crate::{NodeKey, Workspace};

/// A branch that moves faster than its checks run would keep a merge going for ever.
const MAX_MOVES: u32 = 5;
const MAX_REFUSED_FOR: Duration = Duration::from_hours(1);
/// A forge refuses a new head while it looks at it. A merge that gave way then would find the target moved, push a
/// new head, and be refused again. With the pauses between them, these are about a minute.
const REFUSALS_IN_TURN: u32 = 6;

impl Step<'_> {
    /// `merged` is the node's input with what others have pushed.
    pub fn catch_up(&mut self, key: NodeKey, merged: Workspace) -> Stepped {
        let merging = self.round_mut(key)?.merging.get_or_insert_default();
        merging.merged = Some(merged);
        merging.moves += 1;
        merging.refusals = 0;
        if merging.moves > MAX_MOVES {
            let reason = format!("others pushed {MAX_MOVES} times while its checks ran: retry it at a quieter time");
            return self.fail(key, reason);
        }
        self.attempt(key)
    }

    /// People's pushes to a pull request become part of the work, so approvals and waits have a say in them.
    pub fn take_in(&mut self, key: NodeKey, on_branch: Workspace) -> Stepped {
        self.round_mut(key)?.input = Some(on_branch.clone());
        if self.spec(key).destination().is_none() {
            return self.attempt(key);
        }
        let has_a_wait = self.checks_for(key).is_some();
        self.round_mut(key)?.merging.get_or_insert_default().unwatched = has_a_wait;
        self.catch_up(key, on_branch)
    }

    /// Whether the head of its pull request has met what the waits before it asked for. If not, the merge waits for that.
    pub fn clear_head(&mut self, key: NodeKey) -> Stepped<bool> {
        if !self.round(key)?.is_unwatched() {
            return Ok(true);
        }
        self.give_way(key)?;
        self.watch_pull_requests(key).map(|()| false)
    }

    pub fn go_on_merging(&mut self, key: NodeKey) -> Stepped {
        self.round_mut(key)?.merging.get_or_insert_default().unwatched = false;
        self.attempt(key)
    }

    pub fn merge_later(&mut self, key: NodeKey, why: &str) -> Stepped {
        let merging = self.round_mut(key)?.merging.get_or_insert_default();
        let reason = format!("the forge does not merge it: {why}");
        if merging.refused_for >= MAX_REFUSED_FOR {
            return self.fail(key, reason);
        }
        let pause = pause_after(merging.refusals);
        merging.refusals += 1;
        merging.refused_for += pause;
        if merging.refusals > REFUSALS_IN_TURN {
            // The merges that it lets pass do not count against it.
            merging.moves = 0;
            self.give_way(key)?;
        }
        self.back_off(key, format!("{reason}; trying again in {}", humantime::format_duration(pause)), pause)
    }
}
