//! Where a task stands.

use baton_sop::{BLOCKED, Sop, is_same_column};
use serde::{Deserialize, Serialize};

use crate::{NodeKey, NodeState, NodeStatus, Standing, Wait};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    #[default]
    Backlog,
    /// It has left the backlog, and starts once its blockers are done and the limits leave room.
    Ready,
    Started,
    /// Its run has succeeded. It is done once its subtasks are.
    Finishing,
    Done,
    Dropped,
}

impl Stage {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Done | Self::Dropped)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// Those of its SOP.
    pub columns: Vec<String>,
    /// Where it stands, or while it is blocked, where it came from.
    pub column: String,
    pub block: Option<Block>,
    /// Whether one of its nodes is on a runner.
    pub is_running: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub cause: Cause,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Question,
    Help,
    UsageLimit,
    Dependency,
    Budget,
    Conflict,
    Failure,
    Pause,
    BoardLimit,
}

impl Card {
    pub fn shown_column(&self) -> &str {
        if self.block.is_some() { BLOCKED } else { &self.column }
    }

    /// The columns that it stands in or has yet to come to.
    pub fn columns_ahead(&self) -> &[String] {
        &self.columns[self.columns.iter().position(|name| *name == self.column).unwrap_or(0)..]
    }

    /// The leftmost column that has a current node.
    pub fn position<'a>(sop: &Sop, nodes: impl Iterator<Item = (NodeKey, &'a NodeState)>) -> Option<usize> {
        nodes.filter(|(_, state)| state.is_current()).map(|(key, _)| sop.columns.position_of(key.index())).min()
    }
}

impl NodeState {
    /// Whether its run is at it, or has stopped at it.
    pub(crate) fn is_current(&self) -> bool {
        match self.status {
            NodeStatus::Queued | NodeStatus::Running | NodeStatus::Waiting | NodeStatus::Parked => true,
            NodeStatus::Failed => self.is_broken(),
            NodeStatus::Pending | NodeStatus::Succeeded | NodeStatus::Skipped | NodeStatus::Cancelled => false,
        }
    }

    /// Whether it has failed, and no `on_failure: continue` bears that.
    pub fn is_broken(&self) -> bool {
        self.status == NodeStatus::Failed && self.standing() == Some(Standing::Broken)
    }

    /// Whether it goes on with nobody's help.
    pub fn is_at_work(&self) -> bool {
        matches!(self.status, NodeStatus::Queued | NodeStatus::Running) && self.instance_count().is_none()
    }

    /// What keeps it, other than the approval or the wait that it is there for.
    pub fn hindrance(&self) -> Option<Cause> {
        let is_stuck = self.asks_for_help() || self.is_broken();
        match (self.status, &self.wait) {
            (NodeStatus::Parked, _) => Some(Cause::UsageLimit),
            (NodeStatus::Waiting, Some(Wait::Resume)) => Some(Cause::Budget),
            _ if is_stuck && !self.round.clashes.is_empty() => Some(Cause::Conflict),
            _ if self.asks_for_help() => Some(Cause::Help),
            _ if self.asks_for_reply() => Some(Cause::Question),
            _ => is_stuck.then_some(Cause::Failure),
        }
    }

    /// The child run that it waits for.
    pub fn current_child(&self) -> Option<&str> {
        let is_theirs = matches!(self.wait, Some(Wait::Child { .. }));
        self.child_runs.last().map(String::as_str).filter(|_| is_theirs)
    }
}

/// Adds the columns that a board lacks, each before the first of those that follow it.
pub fn merge_columns(board: &mut Vec<String>, columns: &[String]) {
    let mut next = board.len();
    for name in columns.iter().rev() {
        match board.iter().position(|known| is_same_column(known, name)) {
            Some(position) => next = position,
            None => board.insert(next, name.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_of_two_sops_keep_their_order() {
        let mut board = ["Doing", "Acceptance"].map(String::from).to_vec();
        merge_columns(&mut board, &["Analysis", "doing", "Review", "Acceptance", "Release"].map(String::from));
        assert_eq!(board, ["Analysis", "Doing", "Review", "Acceptance", "Release"]);
    }
}
