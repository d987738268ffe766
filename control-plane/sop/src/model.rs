//! A validated SOP.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::{
    Budget, Caps, Checks, Choice, Columns, Declared, Deliver, Destination, Flow, Graph, NodeIndex, OnReject, Panel,
    Permission, RenderError, Scope, Template,
};

pub const MAX_NODES: usize = 20_000;
/// Of one `for_each` node.
pub const MAX_INSTANCES: u32 = 10_000;

#[derive(Debug)]
pub struct Sop {
    pub name: String,
    pub description: String,
    /// It starts no run of its own, which would go round its caller's gates.
    pub is_only_called: bool,
    pub inputs: IndexMap<String, Declared>,
    pub outputs: IndexMap<String, Template>,
    pub budget: Budget,
    /// By id, in the file's order, which [`NodeIndex`] follows.
    pub nodes: IndexMap<String, Node>,
    pub graph: Graph,
    pub columns: Columns,
}

impl Sop {
    pub fn node(&self, index: NodeIndex) -> &Node {
        &self.nodes[index]
    }

    pub fn id(&self, index: NodeIndex) -> &str {
        &self.nodes[index].id
    }

    pub fn index_of(&self, id: &str) -> Option<NodeIndex> {
        self.nodes.get_index_of(id)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.nodes.values().filter_map(|node| match &node.kind {
            NodeKind::Call(call) => Some(call),
            _ => None,
        })
    }
}

#[derive(Debug)]
pub struct Node {
    pub id: String,
    pub kind: NodeKind,
    pub flow: Flow,
    /// What it must output.
    pub outputs: IndexMap<String, Declared>,
    pub workspace: Access,
    pub on_reject: Option<OnReject>,
    /// Further attempts after a failure.
    pub retry: u32,
    pub timeout: Option<Duration>,
    /// The name of one in the project's delivery profile.
    pub environment: Option<Template>,
}

impl Node {
    /// The sandboxed part of a script or an agent.
    pub fn process(&self) -> Option<&Process> {
        match &self.kind {
            NodeKind::Run { process, .. } | NodeKind::Agent { process, .. } => Some(process),
            _ => None,
        }
    }

    pub fn panel(&self) -> Option<&Panel> {
        match &self.kind {
            NodeKind::Approval { panel, .. } => Some(panel),
            _ => None,
        }
    }

    pub fn destination(&self) -> Option<Destination> {
        match &self.kind {
            NodeKind::Deliver(deliver) => Some(deliver.to),
            _ => None,
        }
    }

    pub fn checks(&self) -> Option<Checks> {
        match self.kind {
            NodeKind::Wait(WaitFor::Checks(checks)) => Some(checks),
            _ => None,
        }
    }

    /// Whether it delivers, or waits for a forge.
    pub fn reaches_outside(&self) -> bool {
        self.destination().is_some() || self.checks().is_some()
    }

    /// Whether it can hand on other files than it was given.
    pub fn may_write(&self) -> bool {
        self.workspace == Access::Write && (self.process().is_some() || matches!(self.kind, NodeKind::Call(_)))
    }

    /// Such a node's passing is a verdict, and an agent must give it in so many words.
    pub fn is_judge(&self) -> bool {
        self.on_reject.is_some() || self.workspace == Access::Read
    }

    /// Whether it is a review, which passes only with a verdict on each of its task's criteria.
    pub fn checks_criteria(&self) -> bool {
        let NodeKind::Agent { agent, .. } = &self.kind else { return false };
        agent.checks_criteria.unwrap_or(self.on_reject.is_some() && self.workspace == Access::Read)
    }

    pub fn templates(&self) -> Vec<&Template> {
        let mut templates: Vec<_> = self.process().into_iter().flat_map(|process| process.env.values()).collect();
        templates.extend(self.flow.templates());
        templates.extend(&self.environment);
        match &self.kind {
            NodeKind::Run { .. } | NodeKind::Wait(WaitFor::Checks(_)) => {}
            NodeKind::Wait(WaitFor::Time(template) | WaitFor::Signal(template)) => templates.push(template),
            NodeKind::Call(call) => {
                templates.push(&call.sop);
                templates.extend(call.with.values().flat_map(Argument::templates));
            }
            NodeKind::Agent { agent, .. } => {
                templates.push(&agent.role);
                templates.extend([&agent.prompt, &agent.runtime, &agent.model].into_iter().flatten());
            }
            NodeKind::Approval { question, .. } => templates.push(question),
            NodeKind::Deliver(Deliver { branch, into, message, .. }) => {
                templates.extend([branch, into, message].into_iter().flatten());
            }
        }
        templates
    }
}

#[derive(Debug)]
pub enum NodeKind {
    Run { script: Script, process: Process },
    Agent { agent: Box<Agent>, process: Process },
    Approval { question: Template, panel: Panel },
    Wait(WaitFor),
    Call(Call),
    Deliver(Deliver),
}

#[derive(Debug)]
pub enum WaitFor {
    Time(Template),
    Signal(Template),
    Checks(Checks),
}

#[derive(Debug)]
pub struct Call {
    /// A name, or a path.
    pub sop: Template,
    pub with: IndexMap<String, Argument>,
}

/// A value of `with`. Each scalar in it is a template.
#[derive(Debug)]
pub enum Argument {
    /// Leaves the input to its default.
    Nothing,
    Value(Template),
    List(Vec<Argument>),
    Object(IndexMap<String, Argument>),
}

impl Argument {
    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<serde_json::Value, RenderError> {
        match self {
            Self::Nothing => Ok(serde_json::Value::Null),
            Self::Value(template) => template.evaluate(scope),
            Self::List(items) => items.iter().map(|item| item.evaluate(scope)).collect(),
            Self::Object(fields) => fields.iter().map(|(name, field)| Ok((name, field.evaluate(scope)?))).collect(),
        }
    }

    fn templates(&self) -> Vec<&Template> {
        match self {
            Self::Nothing => Vec::new(),
            Self::Value(template) => vec![template],
            Self::List(items) => items.iter().flat_map(Self::templates).collect(),
            Self::Object(fields) => fields.values().flat_map(Self::templates).collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub text: String,
    /// The program and its flags.
    pub interpreter: Vec<String>,
}

impl Script {
    /// As a node's `run` without a `shell`.
    pub fn in_bash(text: String) -> Self {
        Self { text, interpreter: crate::read::stopping_at_errors("bash") }
    }
}

#[derive(Debug)]
pub struct Agent {
    pub role: Template,
    pub prompt: Option<Template>,
    pub runtime: Option<Template>,
    pub model: Option<Template>,
    /// What it names beside its runtime and its model.
    pub choice: Choice,
    /// `None` for its role's.
    pub fallbacks: Option<Vec<Choice>>,
    /// For all of its attempts together.
    pub budget: Caps,
    /// How long it may neither print nor hear from its model.
    pub silence: Duration,
    /// `None` leaves it to [`Node::checks_criteria`].
    pub checks_criteria: Option<bool>,
}

/// What scripts and agents have in common.
#[derive(Debug)]
pub struct Process {
    pub setup: Option<Script>,
    /// Paths by name.
    pub artifacts: BTreeMap<String, String>,
    pub env: BTreeMap<String, Template>,
    pub secrets: Vec<String>,
    pub permissions: BTreeSet<Permission>,
    /// Globs of folders to keep warm.
    pub cache: Vec<String>,
    pub sandbox: Sandbox,
    pub runs_on: BTreeMap<String, String>,
}

impl Process {
    /// Those for the sandbox, and that for pulling its image.
    pub fn all_secrets(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().chain(self.sandbox.image.iter().flat_map(|image| &image.credentials))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, JsonSchema, IntoStaticStr, VariantArray)]
#[schemars(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    /// The node may write, and its changes are thrown away.
    Read,
    Write,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub cpu_millis: Option<u32>,
    pub memory_bytes: Option<u64>,
    pub pids: Option<u32>,
    pub disk_bytes: Option<u64>,
    pub log_bytes: Option<u64>,
    pub network: Network,
    pub image: Option<Image>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// An absolute path on the runner, or a registry reference.
    pub name: String,
    /// The name of a secret.
    pub credentials: Option<String>,
}

/// The default reaches nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// Every public address.
    pub open: bool,
    pub hosts: Vec<HostRule>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostRule {
    pub host: String,
    /// Written `*.host`: the names below `host`, and not `host` itself.
    pub subdomains: bool,
    pub port: Option<u16>,
}
