//! Work for a runner, with every template rendered.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use baton_sop::{Choice, Declared, Environment, McpServer, Sandbox, Script, ToolKind};
use serde::{Deserialize, Serialize};

use crate::rehearsal::Probe;
use crate::{Artifact, Conversation, DeliverJob, NodeKey, Wanted, Workspace};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    Process(Box<ProcessJob>),
    Merge { parents: Vec<Workspace> },
    Diff { parents: Vec<Workspace>, since: Workspace },
    Deliver(DeliverJob),
    Fetch(Wanted),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProcessJob {
    pub input: Workspace,
    /// The node's own input, if `input` is what an interrupted attempt made of that.
    pub head: Option<Workspace>,
    pub program: Program,
    pub setup: Option<Script>,
    pub env: BTreeMap<String, String>,
    /// Names only. The values join the job when a runner is granted it.
    pub secrets: Vec<String>,
    pub cache: Vec<String>,
    pub sandbox: Sandbox,
    pub runs_on: BTreeMap<String, String>,
    pub timeout: Duration,
    pub keep_changes: bool,
    /// Paths by name.
    pub artifacts: BTreeMap<String, String>,
    pub ancestors: Vec<Ancestor>,
    pub feedback: String,
    /// Files of `input` whose conflict markers must be gone at the end.
    pub conflicts: Vec<String>,
    /// What it must output, by name.
    pub outputs: Vec<(String, Declared)>,
    /// Set if a person works in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terminal: Option<Terminal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub user: String,
    /// The one whose files it has.
    pub node: NodeKey,
    pub size: TerminalSize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u32,
    pub columns: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Script(Script),
    Agent(Box<Assignment>),
    Probe(Probe),
}

/// What an agent is to do, and with what.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// In order. The scheduler picks one.
    pub choices: Vec<Choice>,
    pub role: String,
    pub role_prompt: String,
    /// As its role names them.
    pub skills: Option<Vec<String>>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub denied_tools: BTreeSet<ToolKind>,
    pub silence: Duration,
    pub prompt: Vec<PromptSection>,
    pub conversation: Option<Conversation>,
    pub owes_verdict: bool,
    /// A pass needs a verdict on each.
    pub criteria: Vec<String>,
    pub must_execute: bool,
    /// What its work is about, without the SOP's own words.
    pub subject: String,
    /// Whether its task has any, though it need not judge them.
    pub has_criteria: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptSection {
    pub title: String,
    pub text: String,
    /// The highest rank is cut first when a prompt is too long.
    pub rank: u32,
}

/// What an earlier node left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    pub node: String,
    /// Its ref below `refs/baton/nodes/`.
    pub reference: String,
    pub workspace: Workspace,
    pub artifacts: Vec<Artifact>,
}

impl Job {
    pub fn assignment(&self) -> Option<&Assignment> {
        match self {
            Self::Process(process) => match &process.program {
                Program::Agent(assignment) => Some(assignment),
                Program::Script(_) | Program::Probe(_) => None,
            },
            _ => None,
        }
    }
}

impl ProcessJob {
    /// It reaches nothing and keeps nothing. Give it a timeout.
    pub fn bare(input: Workspace, program: Program) -> Self {
        Self {
            input,
            head: None,
            program,
            setup: None,
            env: BTreeMap::new(),
            secrets: Vec::new(),
            cache: Vec::new(),
            sandbox: Sandbox::default(),
            runs_on: BTreeMap::new(),
            timeout: Duration::ZERO,
            keep_changes: false,
            artifacts: BTreeMap::new(),
            ancestors: Vec::new(),
            feedback: String::new(),
            conflicts: Vec::new(),
            outputs: Vec::new(),
            terminal: None,
        }
    }

    /// Its own variables and labels win.
    pub(crate) fn move_into(&mut self, environment: &Environment) {
        self.env = environment.env.clone().into_iter().chain(std::mem::take(&mut self.env)).collect();
        self.runs_on = environment.runs_on.clone().into_iter().chain(std::mem::take(&mut self.runs_on)).collect();
        self.secrets = crate::distinct(self.secrets.iter().chain(&environment.secrets));
        self.sandbox.network = environment.network_for(&self.sandbox.network);
    }
}
