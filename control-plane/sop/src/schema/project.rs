//! The project file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Value, json};

use super::{NodeKeys, Text, Texts};
use crate::{Fetching, When};

/// What holds for every SOP of a repository.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("patternProperties" = json!({ "^x-": true })))]
pub struct ProjectFile {
    pub name: Option<Text>,
    /// Templates see them as `project.vars`.
    pub vars: Option<BTreeMap<String, Value>>,
    /// Keys that every node starts from.
    pub defaults: Option<NodeKeys>,
    /// The most that any node may reach.
    pub network: Option<Texts>,
    pub submodules: Option<Fetching>,
    pub lfs: Option<Fetching>,
    /// For every role.
    pub rules: Option<Texts>,
    /// Whether the hooks and MCP servers that the repository sets for agents may run.
    pub agent_settings: Option<Trust>,
    pub memory: Option<Memory>,
    pub hours: Option<Hours>,
    pub task_types: Option<TaskTypes>,
    pub release: Option<Release>,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Trust {
    Ignore,
    Allow,
}

/// They count once the file is applied.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Hours {
    /// Such as Europe/Berlin.
    pub zone: Text,
    /// Such as `Mon-Fri 09:00-18:00`. Accounts are paced outside them, and the digest is sent when they begin.
    pub work: Option<Texts>,
    /// Such as `22:00-07:00`. Notices other than of incidents wait for their end.
    pub quiet: Option<Texts>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Memory {
    /// What lessons may take of a prompt. With 0, no prompt has any.
    pub tokens: Option<u32>,
    /// Whether an agent with a network still counts as having read no outside text.
    pub trust_network: Option<bool>,
}

/// The name of the SOP for each type of task.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct TaskTypes {
    pub feature: Option<Text>,
    pub bug: Option<Text>,
    pub analysis: Option<Text>,
    pub incident: Option<Text>,
}

/// The delivery profile.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Release {
    pub when: When,
    /// The registered repository, for `on_merge` and `batched`.
    pub repo: Option<Text>,
    pub branch: Option<Text>,
    /// For `batched`.
    pub cron: Option<Text>,
    pub zone: Option<Text>,
    /// With false, no agent judges the evidence or drafts the notes.
    pub engineer: Option<bool>,
    pub components: Option<BTreeMap<String, Component>>,
    /// In the order in which a release reaches them.
    pub environments: Option<BTreeMap<String, Option<Environment>>>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Component {
    /// Where its commands run.
    pub folder: Option<Text>,
    /// The paths that its build leaves for later stages.
    pub built: Option<Texts>,
    pub install: Option<Text>,
    pub build: Option<Text>,
    pub test: Option<Text>,
    pub lint: Option<Text>,
    pub security: Option<Text>,
    #[schemars(flatten)]
    pub commands: Commands,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Commands {
    pub deploy: Option<Text>,
    pub verify: Option<Text>,
    pub monitor: Option<Text>,
    /// Without it, the version before is built and deployed again.
    pub rollback: Option<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Environment {
    /// Whether it needs an approval. By default the last does.
    pub production: Option<bool>,
    pub approvers: Option<Texts>,
    pub quorum: Option<u32>,
    pub self_approval: Option<bool>,
    pub env: Option<BTreeMap<String, Text>>,
    pub secrets: Option<Texts>,
    pub network: Option<Texts>,
    pub runs_on: Option<BTreeMap<String, Text>>,
    /// Commands in place of the components' own.
    pub components: Option<BTreeMap<String, Commands>>,
    pub smoke: Option<Vec<SmokeCheck>>,
    /// How long a new version may take to answer.
    pub warm_up: Option<Text>,
    /// How long it is watched after that.
    pub soak: Option<Text>,
    pub interval: Option<Text>,
    /// How often each check may miss during the soak.
    pub tolerance: Option<u32>,
    /// How long a `verify` or `monitor` command may take.
    pub timeout: Option<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct SmokeCheck {
    pub url: Text,
    pub headers: Option<BTreeMap<String, Text>>,
    pub status: Option<u16>,
    /// What the reply must contain.
    pub body: Option<Text>,
    /// The longest that the reply may take.
    pub latency: Option<Text>,
}
