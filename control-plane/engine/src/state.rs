//! A run's state: one small record for the run, and one for each node.

use serde::{Deserialize, Serialize};

use crate::{Conversation, NodeIndex, Object, Snapshot, Spend, Timestamp, Workspace};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Queued,
    Running,
    Waiting,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Rejected,
    Failed,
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
    pub spend: Spend,
    pub end_time: Option<Timestamp>,
    pub(crate) tally: Tally,
    pub(crate) cancelled: bool,
    /// Deliveries of a round that was sent back. They finish before the next round starts.
    pub(crate) finishing: Vec<NodeIndex>,
    /// Nodes whose new round waits for `finishing`.
    pub(crate) held: Vec<NodeIndex>,
}

/// Counts of nodes, so that a run's status is known without reading them all.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub queued: u32,
    pub running: u32,
    pub waiting: u32,
    pub failed: u32,
}

impl Tally {
    pub fn of(&mut self, status: NodeStatus) -> Option<&mut u32> {
        match status {
            NodeStatus::Queued => Some(&mut self.queued),
            NodeStatus::Running => Some(&mut self.running),
            NodeStatus::Waiting => Some(&mut self.waiting),
            NodeStatus::Failed => Some(&mut self.failed),
            NodeStatus::Pending | NodeStatus::Succeeded | NodeStatus::Skipped | NodeStatus::Cancelled => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeState {
    pub status: NodeStatus,
    pub reason: String,
    /// How many attempts runners have accepted, in all rounds.
    pub attempts: u32,
    pub spend: Spend,
    /// The number of the latest ticket.
    pub ticket: u32,
    /// What the node starts from in this round, once that is known.
    pub input: Option<Workspace>,
    /// What the node hands on, once it has succeeded in this round.
    pub result: Option<Snapshot>,
    /// What the latest ticket is for, until it is answered.
    pub(crate) wait: Option<Wait>,
    pub(crate) needs_left: u32,
    /// Files of `input` that hold conflict markers.
    pub(crate) conflicts: Vec<String>,
    pub(crate) failures: u32,
    pub(crate) losses: u32,
    /// How often this node has sent work back.
    pub(crate) send_backs: u32,
    /// Set on the target of a send-back, until it has passed again.
    pub(crate) rework: Option<Rework>,
    /// Set on a node whose send-back changed nothing: the reason that it gave.
    pub(crate) unheeded: Option<String>,
    /// For an approval, all that it has passed in this round.
    pub(crate) approved: Vec<Workspace>,
}

impl NodeState {
    /// The question that the node waits to have answered.
    pub fn question(&self) -> Option<&str> {
        match &self.wait {
            Some(Wait::Person(question)) => Some(&question.text),
            _ => None,
        }
    }

    /// The files that the node asks about, or hands on, or else was given.
    pub fn work(&self) -> Option<&Workspace> {
        match (&self.wait, &self.result) {
            (Some(Wait::Person(Question { purpose: Purpose::Overrule { result }, .. })), _) => Some(&result.workspace),
            (Some(Wait::Person(_)), _) | (_, None) => self.input.as_ref(),
            (_, Some(result)) => Some(&result.workspace),
        }
    }

    /// Whether its dependents have been told of its end. An approval that has opened again for a
    /// delivery is waiting, and still settled.
    pub(crate) fn is_settled(&self) -> bool {
        self.status.has_ended() || self.result.is_some()
    }

    pub(crate) fn conversation(&self) -> Option<&Conversation> {
        self.rework.as_ref()?.before.conversation.as_ref()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wait {
    Merge,
    Work,
    Delivery {
        branch: String,
    },
    BackOff,
    Person(Question),
    /// A delivery, for an approval upstream that it has opened again.
    Approval,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub text: String,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Approve,
    /// The files changed on their way to these deliveries.
    ApproveAgain {
        deliveries: Vec<NodeIndex>,
    },
    /// The node could not pass by itself. A person may pass it with this result.
    Overrule {
        result: Box<Snapshot>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rework {
    /// The node that sent the work back.
    pub from: NodeIndex,
    pub reason: String,
    pub log_tail: String,
    /// The files that it judged.
    pub judged: Workspace,
    /// What the target had handed on.
    pub before: Snapshot,
}
