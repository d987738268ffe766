//! What a run asks of a forge, and what it hears from there.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{NodeKey, Workspace};

/// Each may be made any number of times, and has its effect once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeRequest {
    /// Open a pull request in each repository that has a target, or bring its text up to date.
    Propose { branch: String, targets: BTreeMap<String, String>, title: String, pushed: Workspace },
    /// Report on the pull requests from these branches, again and again. Without any, on all of the run's family.
    Watch { branches: Vec<String> },
    /// Merge the open pull requests whose heads are these commits, by path. One that is `found_in` a commit of its
    /// target is only closed.
    Merge { heads: BTreeMap<String, String>, found_in: BTreeMap<String, String> },
    /// Post the verdicts of these nodes on the pull request that the run was started on.
    Review { judges: Vec<NodeKey>, message: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeReply {
    Done {
        url: String,
        /// What a merge has made.
        commit: Option<String>,
    },
    Sighted(Vec<Sighting>),
    /// The forge cannot be reached, or limits its callers. The request stands.
    Delayed(String),
    /// The forge does not merge it as things are.
    NotYet(String),
    Failed(String),
}

/// A pull request as it is on its forge.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub path: String,
    pub url: String,
    pub branch: String,
    pub head: String,
    /// The head that Baton has pushed, or taken in, last.
    pub known_head: String,
    pub is_merged: bool,
    pub checks: Vec<Check>,
    /// Those who may write to the repository, and have approved this head.
    pub approvers: Vec<String>,
    /// Their requests for changes that still stand.
    pub objections: Vec<Objection>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    pub details: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Pending,
    Passed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    /// Another each time that its author asks again.
    pub id: String,
    pub author: String,
    pub text: String,
}

/// All pull requests of one delivery have been merged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    /// The delivery, or the `call` that led to it.
    pub node: NodeKey,
    /// For a `call`, the run that it had started.
    pub child: Option<String>,
    /// What was pushed last.
    pub workspace: Workspace,
    /// This and the rest are those of the first pull request.
    pub url: String,
    pub branch: String,
    pub head: String,
    pub into: String,
    /// What the head became on the target.
    pub commit: String,
}
