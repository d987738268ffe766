//! A rehearsal's probes: a node's surroundings, with checks in place of its work.

mod foresight;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::foresight::Foresight;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// The id of the one that it is for.
    pub runner: String,
    pub runtimes: BTreeSet<String>,
    /// Names only. The credentials join the job when a runner is granted it.
    pub accounts: BTreeSet<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProbeResult {
    pub flaws: Vec<Flaw>,
    /// The size of its files at the end.
    pub disk_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Flaw {
    pub aspect: Aspect,
    /// The work may get by.
    pub is_doubt: bool,
    /// The cause, and the remedy.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Queue,
    Sandbox,
    Checkout,
    Setup,
    Secrets,
    Accounts,
    Runtimes,
    Network,
    Disk,
    Approvers,
    Delivery,
    Spend,
}

impl Aspect {
    pub fn problem(self, text: impl ToString) -> Flaw {
        Flaw { aspect: self, is_doubt: false, text: text.to_string() }
    }

    pub fn doubt(self, text: impl ToString) -> Flaw {
        Flaw { is_doubt: true, ..self.problem(text) }
    }
}
