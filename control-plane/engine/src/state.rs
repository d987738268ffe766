//! A run's own small record, and the words for where things stand.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Landing, NodeKey, Object, Spend, TaskChange, Timestamp};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Queued,
    Running,
    Waiting,
    Paused,
    Succeeded,
    Failed,
    Cancelled,
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Cancelled)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodeStatus {
    #[default]
    Pending,
    Queued,
    Running,
    Waiting,
    /// Queued again, because its account is held.
    Parked,
    Succeeded,
    Failed,
    Skipped,
    Cancelled,
}

impl NodeStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Skipped | Self::Cancelled)
    }
}

/// How an attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Passed,
    Rejected,
    Failed,
    Limited,
    Asked,
    Lost,
    Cancelled,
}

/// An attempt's outcome, with the sentence that explains it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    pub status: RunStatus,
    /// Why the run failed, where no node says it.
    pub reason: String,
    pub outputs: Object,
    /// That of its child runs too.
    pub spend: Spend,
    pub end_time: Option<Timestamp>,
    pub(crate) tally: Tally,
    pub(crate) cancelled: bool,
    pub(crate) paused: bool,
    /// Those that came before any node waited for them.
    pub(crate) signals: BTreeSet<String>,
    /// Those of the latest signals, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) signal_requests: Vec<String>,
    /// Work of an old round that cannot be cut short. It finishes before the next round starts.
    pub(crate) finishing: BTreeSet<NodeKey>,
    /// Nodes whose new round waits for `finishing`.
    pub(crate) held: BTreeSet<NodeKey>,
    /// Nodes that pass in this round without their work, with the words for why.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) waived: BTreeMap<NodeKey, String>,
    /// Set while it is a merge on the forge that has waived them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) landing: Option<Box<Landing>>,
    /// Those that passed before their task had its latest criteria, in a run that had ended by then.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) stale_reviews: BTreeSet<NodeKey>,
    pub(crate) task_change: Option<Box<TaskChange>>,
}

/// Counts of nodes, so that a run's status is known without reading them all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub queued: u32,
    pub running: u32,
    pub waiting: u32,
    /// Those that a failure has reached at the end of a branch.
    pub failed: u32,
}

impl Tally {
    pub fn of(&mut self, status: NodeStatus) -> Option<&mut u32> {
        match status {
            NodeStatus::Queued => Some(&mut self.queued),
            NodeStatus::Running => Some(&mut self.running),
            NodeStatus::Waiting | NodeStatus::Parked => Some(&mut self.waiting),
            NodeStatus::Failed => Some(&mut self.failed),
            NodeStatus::Pending | NodeStatus::Succeeded | NodeStatus::Skipped | NodeStatus::Cancelled => None,
        }
    }
}
