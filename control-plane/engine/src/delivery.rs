//! Where a run's repositories came from, and the jobs that take work back there.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Workspace;

/// With a task's key or a run's id, the name of its branch.
pub const OWN_BRANCH_PREFIX: &str = "baton/";

/// By the path of the checkout.
pub type Homes = BTreeMap<String, Home>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Home {
    /// The same for all runs that deliver to this repository.
    pub identity: String,
    /// The branch that the run started from.
    pub branch: Option<String>,
    /// The name under which the repository is registered.
    pub remote: Option<String>,
    pub has_forge: bool,
    /// Set if the base was fetched from the registered repository, and not uploaded: what was asked for.
    pub fetched: Option<Revision>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Revision {
    #[default]
    DefaultBranch,
    /// A branch, a tag or a commit.
    Named(String),
    PullRequest {
        number: u64,
        target: String,
    },
}

/// What a runner is to read from a registered repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Commit(Revision),
    /// Those on its default branch.
    Definitions,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeliverJob {
    pub input: Workspace,
    pub act: Act,
    pub branch: String,
    /// The target branches, by path.
    pub targets: BTreeMap<String, String>,
    pub message: String,
    pub timeout: Duration,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Act {
    /// Adds a commit to the branch.
    #[default]
    Push,
    /// The same, for a pull request.
    Propose {
        /// Whether a conflict with the target stops it. That helps only where the work can be sent back.
        minds_conflicts: bool,
    },
    Merge {
        /// The only files that the target may get. `None` if no script has a say.
        verified: Option<Workspace>,
    },
    /// Reads what people have pushed to the branch.
    TakeIn,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivered {
    /// Of the first repository that had something to deliver, and no conflict.
    pub commit: Option<String>,
    pub previous: Option<String>,
    /// Those of all such repositories, by path.
    pub commits: BTreeMap<String, String>,
    /// The branches that they are on.
    pub branches: BTreeMap<String, String>,
    /// The paths whose commit went to the branch of an open pull request, for the forge to merge.
    pub left_to_forge: Vec<String>,
    /// For those of them whose target has all their changes already: its commit.
    pub found_in: BTreeMap<String, String>,
    pub conflicts: Vec<String>,
    /// The branch that they are with.
    pub conflicting_branch: String,
    /// What the branch holds now or, after a conflict, the merge with its markers.
    pub workspace: Option<Workspace>,
}

impl Home {
    pub fn pull_request(&self) -> Option<u64> {
        match self.fetched {
            Some(Revision::PullRequest { number, .. }) => Some(number),
            _ => None,
        }
    }
}
