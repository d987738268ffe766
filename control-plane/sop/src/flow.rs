//! The keys that decide whether, how often and from where a node runs.

use schemars::JsonSchema;
use strum::{IntoStaticStr, VariantArray};

use crate::{NodeIndex, Template};

#[derive(Debug)]
pub struct Flow {
    /// `if`.
    pub condition: Option<Template>,
    pub join: Join,
    pub after: After,
    pub for_each: Option<ForEach>,
    pub from: Option<Origin>,
    pub on_failure: OnFailure,
    /// False if running it twice may do harm.
    pub repeatable: bool,
    pub lock: Option<Template>,
}

/// How many of a node's needs, or instances of them, must succeed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Join {
    All,
    AtLeast(u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum After {
    Success,
    Failure,
    Always,
}

#[derive(Debug)]
pub struct ForEach {
    pub list: Template,
    pub max_parallel: Option<u32>,
}

/// `from`.
#[derive(Debug)]
pub enum Origin {
    /// `base`, a node's id, or an instance's.
    Named(String),
    /// Gives such a name, or nothing for the merge of the node's needs.
    Computed(Template),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum OnFailure {
    Fail,
    Continue,
    Ask,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OnReject {
    pub to: NodeIndex,
    /// `None` is no limit.
    pub max: Option<u32>,
    pub then: Exhausted,
}

/// What a rejection does once the work may not be sent back again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Exhausted {
    Fail,
    Ask,
}

impl Origin {
    /// Names the commit that the run started from.
    pub const BASE: &'static str = "base";
}

impl Flow {
    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let from = match &self.from {
            Some(Origin::Computed(expression)) => Some(expression),
            _ => None,
        };
        let list = self.for_each.as_ref().map(|for_each| &for_each.list);
        [self.condition.as_ref(), list, from, self.lock.as_ref()].into_iter().flatten()
    }
}
