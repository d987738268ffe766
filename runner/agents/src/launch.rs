//! What a runtime is asked to do, and the command that does it. Paths are as the sandbox sees them.

use std::collections::{BTreeMap, BTreeSet};

use baton_proto::v1::{McpServer, Provider, ToolKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The gateway puts the real credential in its place.
pub(crate) const PLACEHOLDER: &str = "added-by-the-gateway";
pub const OWN_SERVER: &str = "baton";
/// It is first on the PATH.
pub const PROGRAMS_FOLDER: &str = "/baton/bin";
pub const BATON_PROGRAM: &str = "/baton/bin/baton";
pub const SYSTEM_PROMPT_FILE: &str = "/baton/agent/role.md";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    /// `None` without an account.
    pub provider: Option<Provider>,
    /// A runtime may speak differently for a subscription, even with a placeholder for its token.
    pub subscription: bool,
    /// Without a path.
    pub gateway_url: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// It is also in [`SYSTEM_PROMPT_FILE`].
    pub system_prompt: String,
    /// Baton's own too.
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub denied_tools: BTreeSet<ToolKind>,
    /// The repository's own hooks and MCP servers may run.
    pub trusts_repository: bool,
    /// The names of the sandbox's variables, for a runtime that gives MCP servers only those that are listed.
    pub variables: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// By path: below HOME, unless it is absolute.
    pub files: BTreeMap<String, String>,
    /// Paths in the workspace that must look empty.
    pub hidden: Vec<&'static str>,
}

impl Launch {
    pub(crate) fn denies(&self, kind: ToolKind) -> bool {
        self.denied_tools.contains(&kind)
    }

    /// The names of a runtime's tools that are denied. `tools` has them by kind.
    pub(crate) fn denied_among(&self, tools: &[(ToolKind, &[&'static str])]) -> Vec<&'static str> {
        tools.iter().filter(|(kind, _)| self.denies(*kind)).flat_map(|(_, names)| names.iter().copied()).collect()
    }

    /// For a runtime that has no default of its own.
    pub fn model_or_default(&self) -> Result<&str, String> {
        let default = match self.provider {
            Some(Provider::Anthropic) => Some("claude-sonnet-5-5"),
            Some(Provider::Openai) => Some("gpt-5.5"),
            Some(Provider::Google) => Some("gemini-pro-latest"),
            _ => None,
        };
        let missing = "it needs a model: name one with `model`, or with `baton account add --model`";
        self.model.as_deref().or(default).ok_or(missing.to_owned())
    }

    /// OpenAI has another word for the most.
    pub fn openai_effort(&self) -> Option<&str> {
        self.effort.as_deref().map(|effort| if effort == "max" { "xhigh" } else { effort })
    }

    /// A JSON object with what `entry` makes of each MCP server.
    pub(crate) fn servers_as(&self, entry: impl Fn(&McpServer) -> Value) -> Value {
        self.mcp_servers.iter().map(|(name, server)| (name.as_str(), entry(server))).collect()
    }
}

impl Invocation {
    pub(crate) fn of(words: &[&str]) -> Self {
        Self { argv: words.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    pub(crate) fn push(&mut self, word: &str) {
        self.argv.push(word.to_owned());
    }

    /// Joined by `=`, a value cannot be taken for a flag.
    pub(crate) fn option(&mut self, flag: &str, value: Option<&str>) {
        self.argv.extend(value.map(|value| format!("{flag}={value}")));
    }

    pub(crate) fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.insert(variable.to_owned(), value.to_string());
    }

    pub(crate) fn add_file(&mut self, path: &str, content: impl ToString) {
        self.files.insert(path.to_owned(), content.to_string());
    }
}

/// The headers for an MCP server. `reference` writes a variable as the runtime expands it, so no token is in a file.
pub(crate) fn headers(server: &McpServer, reference: impl Fn(&str) -> String) -> Value {
    let token = Some(&server.token_variable).filter(|variable| !variable.is_empty());
    token.map(|variable| ("Authorization", format!("Bearer {}", reference(variable)))).into_iter().collect()
}
