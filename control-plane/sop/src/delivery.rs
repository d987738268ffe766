//! The nodes that reach outside: deliveries, and waits for a pull request.

use std::time::Duration;

use schemars::JsonSchema;
use strum::{IntoStaticStr, VariantArray};

use crate::Template;

#[derive(Debug)]
pub struct Deliver {
    pub to: Destination,
    pub branch: Option<Template>,
    /// The target of a pull request or a merge.
    pub into: Option<Template>,
    pub message: Option<Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Destination {
    Branch,
    PullRequest,
    Merge,
    /// The verdicts before it, as a comment on the pull request that the run was started on.
    Review,
}

#[derive(Debug, Clone, Copy)]
pub struct Checks {
    /// How long CI has to report its checks, before those that are there count as all.
    pub grace: Duration,
    pub until: Until,
}

/// What a pull request must be for a wait to pass. Each includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Until {
    Green,
    Approved,
    Merged,
}

impl Destination {
    pub fn has_target(self) -> bool {
        matches!(self, Self::PullRequest | Self::Merge)
    }
}
