//! A runner, as the scheduler sees it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Account, Provider};

/// What a runner says of itself when it connects.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub labels: BTreeMap<String, String>,
    pub slots: u32,
    pub cpu_millis: u64,
    pub memory_bytes: u64,
    pub runtimes: Vec<Runtime>,
    /// The sandbox limits that it enforces.
    pub limits: BTreeSet<String>,
}

/// An agent runtime that a runner has. The control plane knows of no others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Runtime {
    pub name: String,
    pub version: String,
    /// Where a node names none, the lowest goes first.
    pub rank: u32,
    /// With none, it needs no account.
    pub providers: Vec<ProviderUse>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ProviderUse {
    pub provider: Provider,
    /// It may be chosen without being named.
    pub automatic: bool,
    pub subscription: bool,
}

/// What a runner says of its disk with each heartbeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disk {
    pub free_bytes: u64,
    pub free_inodes: u64,
    /// What it keeps free.
    pub reserve_bytes: u64,
    pub reserve_inodes: u64,
}

/// What an invite allows its runners.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    /// Empty for all.
    pub projects: BTreeSet<String>,
    /// If there are any, the runner has these and no others.
    pub labels: BTreeMap<String, String>,
}

/// A connected runner.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Candidate {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    pub profile: Profile,
    pub disk: Disk,
    pub draining: bool,
}

impl Runtime {
    pub(super) fn way_to_use(&self, account: &Account) -> Option<&ProviderUse> {
        self.providers
            .iter()
            .find(|way| way.provider == account.provider && (way.subscription || !account.subscription))
    }
}

impl Disk {
    pub fn has_room(self) -> bool {
        self.free_bytes >= self.reserve_bytes && self.free_inodes >= self.reserve_inodes
    }
}

impl Scope {
    pub fn serves(&self, project: &str) -> bool {
        self.projects.is_empty() || self.projects.contains(project)
    }

    /// The labels of a runner that claims these. The error is a sentence for its operator.
    pub fn labels_for(&self, claimed: BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        if self.labels.is_empty() {
            return Ok(claimed);
        }
        match claimed.iter().find(|(key, value)| self.labels.get(*key) != Some(value)) {
            None => Ok(self.labels.clone()),
            Some((key, value)) => Err(format!(
                "the runner's invite fixes its labels as {}: drop `{key}={value}`, or join with another invite",
                label_list(&self.labels)
            )),
        }
    }
}

pub(super) fn label_list(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("`{key}={value}`")).collect::<Vec<_>>().join(", ")
}
