//! The files as editors should see them. These types only describe: the reader, which reports every
//! mistake with its place, does not go through serde. A test holds their keys to the reader's, and the
//! enums of words are the reader's own.

mod project;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub use self::project::ProjectFile;
use crate::{Access, After, Destination, Effort, Exhausted, OnFailure, Until, ValueType};

/// The JSON Schema of [`SopFile`] or [`ProjectFile`].
pub fn of<T: JsonSchema>() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value()
}

/// A standard operating procedure: a graph of agents, scripts and approvals.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("patternProperties" = json!({ "^x-": true })))]
pub struct SopFile {
    pub name: Text,
    pub description: Option<Text>,
    /// Whether only another SOP's `call` may start it.
    pub only_called: Option<bool>,
    pub inputs: Option<BTreeMap<String, Option<Declaration>>>,
    /// Templates, for a caller.
    pub outputs: Option<BTreeMap<String, Text>>,
    pub budget: Option<Budget>,
    /// Keys that every node starts from.
    pub defaults: Option<NodeKeys>,
    pub nodes: BTreeMap<String, NodeKeys>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("patternProperties" = json!({ "^x-": true })))]
pub struct NodeKeys {
    /// A script, under `bash -eo pipefail`. It is never templated.
    pub run: Option<Text>,
    /// The role of a coding agent, such as `developer`.
    pub agent: Option<Text>,
    /// A question to people.
    pub approval: Option<Text>,
    /// A time such as `10m`, a signal, or the checks of a pull request.
    pub wait: Option<Wait>,
    /// An SOP's name, or a path relative to this file.
    pub call: Option<Text>,
    /// Publishes the workspace.
    pub deliver: Option<Destination>,
    /// Nodes that come first.
    pub needs: Option<Texts>,
    /// An expression. False skips the node.
    pub r#if: Option<Text>,
    /// How many needs must succeed: `all`, `any` or a number.
    pub join: Option<Text>,
    pub after: Option<After>,
    /// A list, or an expression that gives one: an instance for each `item` and `index`.
    pub for_each: Option<Value>,
    /// How many instances run at a time.
    pub max_parallel: Option<u32>,
    /// The snapshot to start from: `base`, a node, an instance, or an expression that names one.
    pub from: Option<Text>,
    /// Sends the work back.
    pub on_reject: Option<OnReject>,
    pub on_failure: Option<OnFailure>,
    /// For one attempt, such as `90s` or `1h30m`.
    pub timeout: Option<Text>,
    /// A name that one node in the project holds at a time.
    pub lock: Option<Text>,
    /// The board's column while this node is current.
    pub column: Option<Text>,
    /// Further attempts after a failure.
    pub retry: Option<u32>,
    /// With false, a lost attempt asks a person.
    pub repeatable: Option<bool>,
    /// What the node must output.
    pub outputs: Option<BTreeMap<String, Option<Declaration>>>,
    /// One of the project's `release`, whose variables, secrets, network, labels and approvers the node gets.
    pub environment: Option<Text>,
    /// A script that runs first in the same sandbox.
    pub setup: Option<Text>,
    pub workspace: Option<Access>,
    /// Paths by name, in the workspace or in /baton/out.
    pub artifacts: Option<BTreeMap<String, Text>>,
    pub env: Option<BTreeMap<String, Text>>,
    /// Stored secrets, passed as variables.
    pub secrets: Option<Texts>,
    /// What `baton` and its tools may do from inside the sandbox: `tasks`, `runs`, `definitions`, `memory`.
    pub permissions: Option<Texts>,
    /// Ignored folders that a runner keeps warm.
    pub cache: Option<Texts>,
    pub sandbox: Option<Sandbox>,
    /// Labels that the runner must have.
    pub runs_on: Option<BTreeMap<String, Text>>,
    /// Another interpreter for `run`.
    pub shell: Option<Text>,
    pub prompt: Option<Text>,
    pub runtime: Option<Text>,
    pub model: Option<Text>,
    /// Accounts and pools, in order.
    pub account: Option<Texts>,
    pub effort: Option<Effort>,
    /// What the agent goes on with while its account is held, or no runner has its runtime.
    pub fallbacks: Option<Vec<Fallback>>,
    /// For all attempts of an agent.
    pub budget: Option<Caps>,
    /// How long an agent may neither print nor hear from its model.
    pub silence: Option<Text>,
    /// Whether an agent passes only with a verdict on each of its task's criteria.
    pub checks_criteria: Option<bool>,
    /// Who decides an approval: users, and the roles `member`, `maintainer` and `admin`.
    pub approvers: Option<Texts>,
    /// How many of them must approve.
    pub quorum: Option<u32>,
    /// With false, the run's starter cannot approve.
    pub self_approval: Option<bool>,
    /// The inputs of a `call`.
    pub with: Option<BTreeMap<String, Value>>,
    pub branch: Option<Text>,
    /// The target branch of a pull request or a merge.
    pub into: Option<Text>,
    /// The message of a delivery's commit.
    pub message: Option<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Declaration {
    pub r#type: Option<ValueType>,
    pub description: Option<Text>,
    /// Without one, the value is required.
    pub default: Option<Value>,
}

/// Shared with child runs.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Budget {
    pub usd: Option<Text>,
    pub tokens: Option<Text>,
    /// Counts only while an attempt runs.
    pub time: Option<Text>,
    /// Levels of runs, counting this one.
    pub depth: Option<u32>,
    /// Runs, counting this one.
    pub runs: Option<u32>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Caps {
    pub usd: Option<Text>,
    pub tokens: Option<Text>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Fallback {
    pub runtime: Option<Text>,
    pub model: Option<Text>,
    pub effort: Option<Effort>,
    pub account: Option<Texts>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct OnReject {
    /// An ancestor.
    pub to: Option<Text>,
    pub max: Option<u32>,
    pub then: Option<Exhausted>,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Sandbox {
    pub cpu: Option<Text>,
    pub memory: Option<Text>,
    pub pids: Option<u32>,
    pub disk: Option<Text>,
    pub log: Option<Text>,
    /// `none`, `open`, or a list of `host`, `*.host` and `host:port`.
    pub network: Option<Texts>,
    pub image: Option<Image>,
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
pub enum Image {
    Name(String),
    WithCredentials { name: String, credentials: Option<String> },
}

#[derive(JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
pub enum Wait {
    Time(String),
    Signal { signal: Text },
    Checks { checks: Checked, grace: Option<Text>, until: Option<Until> },
}

/// Any scalar keeps its text.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Text {
    Text(String),
    Number(f64),
    Boolean(bool),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum Texts {
    One(Text),
    Many(Vec<Text>),
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
pub enum Checked {
    PullRequest,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::read::kinds::{Kind, OPTIONS};
    use crate::{Known, Project, Sop};

    fn keys(schema: &Value) -> BTreeSet<&str> {
        schema["properties"].as_object().unwrap().keys().map(String::as_str).collect()
    }

    #[test]
    fn a_node_has_the_keys_that_the_reader_takes() {
        let read = OPTIONS.iter().map(|option| option.key).chain(Kind::ALL.map(Kind::key)).chain(["needs"]);
        assert_eq!(keys(&of::<NodeKeys>()), read.collect());
    }

    /// The remedy for a key that is far from all others lists those that the reader takes.
    #[test]
    fn every_other_map_has_the_keys_that_the_reader_takes() {
        const UNKNOWN: &str = "qqqqqqqqqq: 1";
        let project = Project::default();
        let sop = |keys: String| {
            let text = format!("name: x\nnodes:\n  a: {{ run: x }}\n{keys}");
            Sop::load("", text.as_bytes(), Known::without_sops(&[], &project)).unwrap_err()
        };
        let release =
            |keys: String| Project::load("", format!("release: {{ when: none, {keys} }}").as_bytes()).unwrap_err();
        let environment = |keys: String| {
            release(format!("components: {{ a: {{ deploy: x, verify: x }} }}, environments: {{ b: {{ {keys} }} }}"))
        };
        let maps = [
            (of::<SopFile>(), sop(UNKNOWN.into())),
            (of::<Budget>(), sop(format!("budget: {{ {UNKNOWN} }}"))),
            (of::<Declaration>(), sop(format!("inputs: {{ n: {{ {UNKNOWN} }} }}"))),
            (of::<Sandbox>(), sop(format!("  b: {{ run: x, sandbox: {{ {UNKNOWN} }} }}"))),
            (of::<OnReject>(), sop(format!("  b: {{ run: x, needs: a, on_reject: {{ to: a, {UNKNOWN} }} }}"))),
            (of::<Caps>(), sop(format!("  b: {{ agent: '{{{{ run.id }}}}', budget: {{ {UNKNOWN} }} }}"))),
            (of::<Fallback>(), sop(format!("  b: {{ agent: '{{{{ run.id }}}}', fallbacks: {{ {UNKNOWN} }} }}"))),
            (of::<ProjectFile>(), Project::load("", UNKNOWN.as_bytes()).unwrap_err()),
            (of::<project::Release>(), release(UNKNOWN.into())),
            (of::<project::Component>(), release(format!("components: {{ a: {{ {UNKNOWN} }} }}"))),
            (of::<project::Environment>(), environment(UNKNOWN.into())),
            (of::<project::Commands>(), environment(format!("components: {{ a: {{ {UNKNOWN} }} }}"))),
            (of::<project::SmokeCheck>(), environment(format!("smoke: {{ url: 'http://a', {UNKNOWN} }}"))),
        ];
        for (schema, report) in maps {
            assert_eq!(keys(&schema), report.diagnostics()[0].remedy.split('`').skip(1).step_by(2).collect());
        }
    }
}
