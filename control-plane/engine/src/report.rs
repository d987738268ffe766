//! What came of a job. These are facts: the engine decides what they mean.

use serde::{Deserialize, Serialize};

use crate::{Artifact, Conversation, Delivered, Object, Opinion, Workspace};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Exited(Box<Exit>),
    /// The runner has stopped it, and stored what was done so far.
    Interrupted {
        checkpoint: Checkpoint,
        cause: Interruption,
    },
    Merged {
        workspace: Workspace,
        conflicts: Vec<String>,
    },
    Compared(Patch),
    Delivered(Delivered),
    /// A merge has pushed nothing, since its target would hold these files.
    Overtaken(Workspace),
    Fetched(Box<Fetched>),
    Failed {
        reason: String,
        artifacts: Vec<Artifact>,
    },
    Lost {
        reason: String,
    },
    /// The runner was told to stop.
    HandedBack,
}

/// What a script or an agent left when it ended by itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub code: i32,
    pub log_tail: String,
    /// `None` if the changes were not to be kept.
    pub workspace: Option<Workspace>,
    pub artifacts: Vec<Artifact>,
    pub outputs: Object,
    pub conversation: Option<Conversation>,
    pub opinion: Option<Opinion>,
    /// Whether the runner saw an agent run a command.
    pub has_executed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interruption {
    OutOfTime,
    OutOfBudget,
    /// With the sentence that says why.
    AccountHeld(String),
    Question(String),
    RunnerStopped,
    /// All work was stopped.
    Recalled,
    /// By a person who talks with the agent.
    HungUp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// `None` if the changes were not to be kept.
    pub workspace: Option<Workspace>,
    pub conversation: Option<Conversation>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub digest: String,
    pub summary: String,
    /// What was compared with the base.
    pub workspace: Workspace,
}

/// A commit of a registered repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    pub commit: String,
    /// The branch that was asked for, if it was one.
    pub branch: Option<String>,
    pub default_branch: String,
    pub tags: Vec<Tag>,
    pub fork_point: String,
    pub root_commit: String,
    pub host_key: String,
    /// The files of `.baton/`, if those were asked for.
    pub definitions: Vec<FetchedFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FetchedFile {
    pub path: String,
    #[serde(with = "crate::as_base64")]
    pub content: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub name: String,
    pub commit: String,
    #[serde(with = "crate::as_base64")]
    pub annotation: Vec<u8>,
}

impl Report {
    pub fn artifacts(&self) -> &[Artifact] {
        match self {
            Self::Exited(exit) => &exit.artifacts,
            Self::Failed { artifacts, .. } => artifacts,
            _ => &[],
        }
    }
}
