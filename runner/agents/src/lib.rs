//! Coding agents: how to start each, and how to read it. One module for each runtime, and no I/O.

mod antigravity;
mod api;
pub mod brief;
mod claude;
mod codex;
mod configured;
mod cursor;
mod events;
mod gemini;
mod launch;
pub mod native;
mod opencode;
pub mod prompt;
pub mod refs;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{Provider, ProviderUse, ToolKind};
use baton_proto::word::Word;
pub use configured::Configuration;
pub use events::{Limit, Progress, headline, output_event};
use launch::PLACEHOLDER;
pub use launch::{BATON_PROGRAM, Invocation, Launch, OWN_SERVER, PROGRAMS_FOLDER, SYSTEM_PROMPT_FILE};
pub use summary::Summary;

pub trait Runtime: Send + Sync {
    fn traits(&self) -> Traits;

    /// The prompt is no part of it: that goes to stdin. The files must be the same for every `session`.
    /// The error says why the runtime cannot do as the launch asks.
    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String>;

    /// Reads one line of the runtime's stdout.
    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind>;
}

#[derive(Debug, Clone, Default)]
pub struct Traits {
    /// As an SOP names it.
    pub name: String,
    /// What must be on the runner's PATH. `None` if it is part of Baton.
    pub program: Option<String>,
    pub is_built_in: bool,
    /// With none, it signs in by itself.
    pub providers: Vec<ProviderUse>,
    /// Globs of the files below HOME that hold its conversations.
    pub conversation_files: Vec<String>,
    /// What it puts before the names of Baton's tools. `None` if it has no MCP.
    pub tool_prefix: Option<&'static str>,
    /// Those that a role can take away, beside Baton's own.
    deniable_tools: &'static [ToolKind],
    /// If not, the role's prompt goes before the task.
    pub takes_system_prompt: bool,
    takes_effort: bool,
    /// It prints no events, so its exit code is all that says how it ended.
    pub is_plain: bool,
    /// On TERM it takes its whole turn out of its conversation, so it is killed instead.
    pub forgets_on_term: bool,
    pub reads_instructions: Reads,
}

/// When a runtime reads a repository's AGENTS.md or its like. Where it does not, Baton adds them to its prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reads {
    #[default]
    Always,
    /// Its switch for the repository's hooks turns these off too.
    IfTrusted,
    Never,
}

/// In the order in which they are chosen. One that is configured takes the place of a built-in one of its name.
pub fn runtimes(configured: &BTreeMap<String, Configuration>) -> Result<Vec<Arc<dyn Runtime>>, String> {
    let mut runtimes: Vec<Arc<dyn Runtime>> = vec![
        Arc::new(claude::ClaudeCode),
        Arc::new(codex::Codex),
        Arc::new(opencode::OpenCode),
        Arc::new(gemini::Gemini),
        Arc::new(api::Api),
        Arc::new(cursor::Cursor),
        Arc::new(antigravity::Antigravity),
    ];
    runtimes.retain(|runtime| !configured.contains_key(&runtime.traits().name));
    for (name, configuration) in configured {
        let runtime = configured::Configured::new(name, configuration);
        runtimes.push(Arc::new(runtime.map_err(|problem| format!("`runtimes.{name}` in baton.toml {problem}"))?));
    }
    Ok(runtimes)
}

impl Traits {
    /// A built-in runtime with this program.
    fn of(name: &str, program: &str, conversation_files: &[&str]) -> Self {
        Self {
            name: name.to_owned(),
            program: Some(program.to_owned()),
            is_built_in: true,
            conversation_files: conversation_files.iter().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    /// What it calls one of Baton's tools, if it has them.
    pub fn tool(&self, name: &str) -> Option<String> {
        self.tool_prefix.map(|prefix| format!("{prefix}{name}"))
    }

    pub fn can_resume(&self) -> bool {
        !self.conversation_files.is_empty()
    }

    /// Refuses a tool policy that would not hold. Returns what else of the launch has no effect.
    pub fn check(&self, launch: &Launch) -> Result<Vec<String>, String> {
        let name = &self.name;
        let stays = |kind: &&ToolKind| ALL_TOOLS.contains(kind) && !self.deniable_tools.contains(kind);
        if let Some(kind) = launch.denied_tools.iter().find(stays) {
            let kind = kind.word();
            return Err(format!(
                "the runtime `{name}` cannot be denied `{kind}`: change the role's `tools`, or the runtime"
            ));
        }
        let ignored = [
            (launch.effort.is_some() && !self.takes_effort, "effort"),
            (launch.mcp_servers.len() > 1 && self.tool_prefix.is_none(), "mcp"),
        ];
        let ignored = ignored.into_iter().filter(|(is_ignored, _)| *is_ignored);
        Ok(ignored.map(|(_, key)| format!("the runtime `{name}` takes no `{key}`")).collect())
    }
}

/// A maker's subscription works with its own CLI only.
fn with_key(provider: Provider) -> ProviderUse {
    let subscription = !matches!(provider, Provider::Anthropic | Provider::Openai);
    ProviderUse { provider: provider.into(), automatic: true, subscription }
}

fn with_any_account(provider: Provider) -> ProviderUse {
    ProviderUse { subscription: true, ..with_key(provider) }
}

fn if_named(way: ProviderUse) -> ProviderUse {
    ProviderUse { automatic: false, ..way }
}

/// All but Baton's own, which it takes away itself.
const ALL_TOOLS: &[ToolKind] = &[ToolKind::Shell, ToolKind::Edit, ToolKind::Web, ToolKind::Subagents];
