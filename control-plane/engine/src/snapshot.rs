//! What one node hands to the next, and what is said about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{NodeIndex, Object, Principal, Timestamp};

/// The files of every repository that a node sees, ordered by path.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Workspace(pub Vec<Checkout>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checkout {
    pub path: String,
    pub repository: String,
    pub commit: String,
    pub tree: String,
}

impl Workspace {
    /// Whether the files are the same, whatever history led to them.
    pub fn same_files(&self, other: &Self) -> bool {
        self.trees().eq(other.trees())
    }

    fn trees(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|checkout| (checkout.path.as_str(), checkout.tree.as_str()))
    }
}

/// What an attempt left.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub workspace: Workspace,
    pub artifacts: Vec<Artifact>,
    pub outputs: Object,
    pub conversation: Option<Conversation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub digest: String,
    pub size: u64,
    /// The blob is a tar archive.
    pub folder: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub session: String,
    pub digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Pass,
    Reject,
}

/// Who decided what about which trees and artifacts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub node: NodeIndex,
    pub principal: Principal,
    pub decision: Decision,
    pub reason: String,
    pub workspace: Workspace,
    /// Digests by `NODE/NAME`.
    pub artifacts: BTreeMap<String, String>,
    pub time: Timestamp,
}
