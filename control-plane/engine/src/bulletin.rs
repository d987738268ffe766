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
    #[serde(default)]
    pub role: Option<String>,
    /// The node that waits, by its name and by what it waits for.
    pub node: Option<(String, Ticket)>,
    /// The triggers that have led to it, in order.
    pub chain: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Interest {
    pub kinds: BTreeSet<BulletinKind>,
    /// `None` for any.
    pub sop: Option<String>,
    #[serde(default)]
    pub role: Option<String>,
}

impl BulletinKind {
    /// Those that someone must act on.
    pub const PRESSING: [Self; 7] =
        [Self::Approval, Self::Question, Self::Help, Self::Budget, Self::RunFailed, Self::Incident, Self::Problem];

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
    pub fn new(kind: BulletinKind, title: String, text: String) -> Self {
        Self { kind, title, text, sop: None, task: None, run: None, role: None, node: None, chain: Vec::new() }
    }
}

impl Interest {
    pub fn covers(&self, bulletin: &Bulletin) -> bool {
        let fits = |wanted: &Option<String>, given| wanted.is_none() || wanted == given;
        self.kinds.contains(&bulletin.kind) && fits(&self.sop, &bulletin.sop) && fits(&self.role, &bulletin.role)
    }
}
