//! What has happened in a project, for the triggers and the notifiers that listen.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::board::Cause;
use crate::{NodeState, RunStatus, Ticket};

/// Programs filter by these words, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BulletinKind {
    Approval,
    Question,
    Help,
    Budget,
    RunSucceeded,
    RunFailed,
    RunCancelled,
    TaskAdded,
    TaskDone,
    TaskDropped,
    Incident,
    Problem,
    SentBack,
    LessonProposed,
    PlaybookChanged,
    Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WaitingNode {
    pub id: String,
    pub ticket: Ticket,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bulletin {
    pub kind: BulletinKind,
    pub title: String,
    pub text: String,
    /// That of the outermost run, or of the task.
    pub sop: Option<String>,
    pub task: Option<String>,
    pub run: Option<String>,
    /// That of the agent whose work was sent back.
    pub role: Option<String>,
    pub node: Option<WaitingNode>,
    /// The triggers that have led to it, in order.
    pub triggers: Vec<String>,
    /// What has the problem, unless that is a task.
    pub troubled: Option<Troubled>,
}

/// What can have a problem that the maintainers must see to. It reads as the words after "the".
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Troubled {
    #[strum(to_string = "repository {0}")]
    Repository(String),
    #[strum(to_string = "tracker {0}")]
    Tracker(String),
    #[strum(to_string = "trigger {0}")]
    Trigger(String),
    #[strum(to_string = "notifier {0}")]
    Notifier(String),
    /// By its role.
    #[strum(to_string = "watch on the playbook of {0}")]
    PlaybookWatch(String),
    #[strum(to_string = "recall of revoked work")]
    Recall,
    #[strum(to_string = "digest")]
    Digest,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Interest {
    pub kinds: BTreeSet<BulletinKind>,
    /// `None` for any.
    pub sop: Option<String>,
    pub role: Option<String>,
}

impl BulletinKind {
    /// Those that someone must act on, and the digest.
    pub const USUAL: [Self; 8] = [
        Self::Approval,
        Self::Question,
        Self::Help,
        Self::Budget,
        Self::RunFailed,
        Self::Incident,
        Self::Problem,
        Self::Digest,
    ];

    pub fn of_run(status: RunStatus) -> Option<Self> {
        match status {
            RunStatus::Succeeded => Some(Self::RunSucceeded),
            RunStatus::Failed => Some(Self::RunFailed),
            RunStatus::Cancelled => Some(Self::RunCancelled),
            _ => None,
        }
    }

    /// `None` unless it waits for a person.
    pub fn of_node(state: &NodeState) -> Option<Self> {
        match state.question() {
            Some(_) if state.asks_for_reply() => Some(Self::Question),
            Some(_) if state.asks_for_help() => Some(Self::Help),
            Some(_) => Some(Self::Approval),
            None => (state.hindrance() == Some(Cause::Budget)).then_some(Self::Budget),
        }
    }
}

impl Bulletin {
    /// Whether it is sent in quiet hours too.
    pub fn is_urgent(&self) -> bool {
        self.kind == BulletinKind::Incident
    }

    pub fn new(kind: BulletinKind, title: String, text: String) -> Self {
        Self {
            kind,
            title,
            text,
            sop: None,
            task: None,
            run: None,
            role: None,
            node: None,
            triggers: Vec::new(),
            troubled: None,
        }
    }
}

impl Interest {
    pub fn covers(&self, bulletin: &Bulletin) -> bool {
        let fits = |wanted: &Option<String>, given| wanted.is_none() || wanted == given;
        self.kinds.contains(&bulletin.kind) && fits(&self.sop, &bulletin.sop) && fits(&self.role, &bulletin.role)
    }
}
