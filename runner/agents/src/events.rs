//! What all runtimes' events are read into.

use std::time::{Duration, SystemTime};

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{ToolCall, ToolResult};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An event is for reading. The raw log has all of it.
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_EXPLANATION_BYTES: usize = 500;
const MAX_SESSION_BYTES: usize = 200;
/// The argument of a tool that says most about a call, in order of preference.
const TELLING_ARGUMENTS: [&str; 10] =
    ["command", "cmd", "pattern", "file_path", "filePath", "path", "url", "query", "question", "description"];
/// What the runtimes' shell tools call theirs.
const COMMAND_ARGUMENTS: [&str; 3] = ["command", "cmd", "CommandLine"];

/// What an agent's events have shown so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Progress {
    pub session: Option<String>,
    /// From its final event. An error has the runtime's explanation.
    pub result: Option<Result<(), String>>,
    /// Set by an event whose fields say so, and never by words.
    pub limit: Option<Limit>,
    /// For the attempt.
    pub warnings: Vec<String>,
    /// Words that come in pieces.
    unsaid: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// In Unix seconds.
    pub resets_at: Option<u64>,
}

impl Limit {
    pub fn reset_in(self, now: SystemTime) -> Option<Duration> {
        let reset = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(self.resets_at?))?;
        Some(reset.duration_since(now).unwrap_or_default())
    }
}

impl Progress {
    /// At the start of a turn.
    pub fn of(session: Option<String>) -> Self {
        Self { session, ..Self::default() }
    }

    /// The id comes from inside the sandbox, and becomes an argument.
    pub(crate) fn note_session(&mut self, id: Option<String>) {
        let is_plain = |id: &String| {
            id.starts_with(|first: char| first.is_ascii_alphanumeric())
                && id.len() <= MAX_SESSION_BYTES
                && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
        };
        if let Some(id) = id.filter(is_plain) {
            self.session = Some(id);
        }
    }

    pub(crate) fn succeed(&mut self) {
        self.result = Some(Ok(()));
    }

    pub(crate) fn fail(&mut self, explanation: &str) {
        self.result = Some(Err(shorten(explanation, MAX_EXPLANATION_BYTES)));
    }

    /// Keeps a piece of a message. Returns the message so far once that is long.
    pub(crate) fn say(&mut self, piece: &str) -> Option<Kind> {
        self.unsaid += piece;
        if self.unsaid.len() >= MAX_TEXT_BYTES { self.take_message() } else { None }
    }

    /// The message whose pieces have come, if any have.
    pub fn take_message(&mut self) -> Option<Kind> {
        text(&std::mem::take(&mut self.unsaid))
    }
}

/// An unknown event is ignored, and a line that is no JSON is shown as it is.
pub(crate) fn read_line<T: DeserializeOwned>(line: &[u8], read: impl FnOnce(T) -> Vec<Kind>) -> Vec<Kind> {
    match serde_json::from_slice(line) {
        Ok(event) => read(event),
        Err(_) if line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok() => Vec::new(),
        Err(_) => vec![remark(&String::from_utf8_lossy(line))],
    }
}

pub(crate) fn text(words: &str) -> Option<Kind> {
    (!words.trim().is_empty()).then(|| Kind::Text(shorten(words, MAX_TEXT_BYTES)))
}

/// A line that is the runtime's, and not the agent's.
pub(crate) fn remark(line: &str) -> Kind {
    Kind::Output(shorten(line, MAX_TEXT_BYTES) + "\n")
}

pub(crate) fn tool_call(id: &str, name: &str, input: &Value) -> Kind {
    let summary = TELLING_ARGUMENTS.iter().find_map(|name| input[name].as_str()).unwrap_or_default();
    let executes =
        COMMAND_ARGUMENTS.iter().any(|name| input[name].as_str().is_some_and(|text| !text.trim().is_empty()));
    let [id, name, summary, input] = [id, name, summary, &as_text(input)].map(|text| shorten(text, MAX_TEXT_BYTES));
    Kind::ToolCall(ToolCall { id, name, summary, input, executes })
}

pub(crate) fn tool_result(id: &str, content: &str, error: bool) -> Kind {
    Kind::ToolResult(ToolResult { id: shorten(id, MAX_TEXT_BYTES), content: shorten(content, MAX_TEXT_BYTES), error })
}

/// A field that may be text, or any other JSON.
pub(crate) fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn output_event(bytes: &[u8]) -> Kind {
    Kind::Output(String::from_utf8_lossy(bytes).into_owned())
}

/// What to show of an event while the agent runs.
pub fn headline(event: &Kind) -> Option<String> {
    match event {
        Kind::Text(text) | Kind::Output(text) => text.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned),
        Kind::ToolCall(call) => Some(format!("{} {}", call.name, call.summary.lines().next().unwrap_or_default())),
        Kind::ToolResult(_) => None,
    }
}

/// The start of a text, with a mark if that is not all of it.
pub(crate) fn shorten(text: &str, max_bytes: usize) -> String {
    match text.len().saturating_sub(max_bytes) {
        0 => text.to_owned(),
        cut => format!("{}\n[{cut} more bytes]", &text[..text.floor_char_boundary(max_bytes)]),
    }
}

/// For tests: one short line for each event.
#[cfg(test)]
pub(crate) fn read_all(runtime: &dyn crate::Runtime, lines: &[&str]) -> (Vec<String>, Progress) {
    let mut progress = Progress::default();
    let describe = |event| match event {
        Kind::Text(text) => format!("text {text}"),
        Kind::Output(text) => format!("output {}", text.trim_end()),
        Kind::ToolCall(call) => format!("call {} {} {}", call.id, call.name, call.summary),
        Kind::ToolResult(result) => {
            format!("{} {} {}", if result.error { "error" } else { "result" }, result.id, result.content)
        }
    };
    let events = lines.iter().flat_map(|line| runtime.read(line.as_bytes(), &mut progress)).map(describe).collect();
    (events, progress)
}
