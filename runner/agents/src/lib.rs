//! Coding agents: how to start each, and how to read it. One module for each runtime, and no I/O.

mod claude;
mod prompt;

use std::collections::BTreeMap;
use std::path::PathBuf;

use baton_proto::v1::agent_event::Kind;
pub use prompt::{assemble, reminder, verdict_section};

pub const RUNTIMES: &[&dyn Runtime] = &[&claude::ClaudeCode];

/// An event is for reading. The raw log has all of it.
const MAX_EVENT_TEXT_BYTES: usize = 16 << 10;

pub fn runtime(name: &str) -> Option<&'static dyn Runtime> {
    RUNTIMES.iter().copied().find(|runtime| runtime.name() == name)
}

pub trait Runtime: Sync {
    /// As an SOP names it.
    fn name(&self) -> &'static str;

    /// The program that must be on the runner's PATH.
    fn program(&self) -> &'static str;

    /// The prompt is not part of it: that goes to stdin.
    fn invocation(&self, launch: &Launch<'_>) -> Invocation;

    /// What the model calls `submit_verdict`.
    fn verdict_tool(&self) -> &'static str;

    /// The file below HOME that holds a conversation.
    fn conversation_file(&self, session: &str) -> PathBuf;

    /// Reads one line of the runtime's stdout.
    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind>;
}

/// Paths are as the sandbox sees them.
pub struct Launch<'a> {
    pub model: Option<&'a str>,
    pub role_prompt_file: &'a str,
    pub session: Session<'a>,
    pub gateway_url: &'a str,
    /// That of Baton's MCP server.
    pub tools_url: &'a str,
    /// A runtime may speak differently for a subscription, even with a placeholder for its token.
    pub subscription: bool,
}

/// The conversation to go on with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Session<'a> {
    New,
    Saved(&'a str),
    /// The one that has just ended in the same sandbox.
    Latest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
}

/// What an agent's events have shown so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub session: Option<String>,
    /// From its final event. An error has the runtime's explanation.
    pub result: Option<Result<(), String>>,
}

/// What to show of an event while the agent runs.
pub fn headline(event: &Kind) -> Option<String> {
    match event {
        Kind::Text(text) | Kind::Output(text) => text.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned),
        Kind::ToolCall(call) => Some(format!("{} {}", call.name, call.summary.lines().next().unwrap_or_default())),
        Kind::ToolResult(_) => None,
    }
}

pub fn output_event(bytes: &[u8]) -> Kind {
    Kind::Output(String::from_utf8_lossy(bytes).into_owned())
}

/// The start of a text, with a mark if that is not all of it.
fn shorten(text: &str, max_bytes: usize) -> String {
    match text.len().saturating_sub(max_bytes) {
        0 => text.to_owned(),
        cut => format!("{}\n[{cut} more bytes]", &text[..text.floor_char_boundary(max_bytes)]),
    }
}
