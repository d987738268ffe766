//! Baton's own programs in a sandbox: what they are told, and the events that they print.

use baton_proto::v1::agent_event::Kind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::events::{read_line, remark, text, tool_call, tool_result};
use crate::{BATON_PROGRAM, Invocation, Launch, Limit, Progress};

/// `baton` with this first argument is such a program. The next is its settings' file, and the last a session.
pub const ARGUMENT: &str = "__agent";
/// Below HOME.
pub const CONVERSATIONS: &str = ".baton/conversations";
const SETTINGS_FILE: &str = "/baton/agent/settings.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Settings {
    pub launch: Launch,
    /// The command of an Agent Client Protocol agent. Without one, Baton's own tool loop runs.
    pub acp: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Session { id: String },
    Text { text: String },
    ToolCall { id: String, name: String, input: Value },
    ToolResult { id: String, content: String, error: bool },
    Remark { text: String },
    Result { error: Option<String>, limit: Option<Limit> },
}

pub(crate) fn invocation(settings: &Settings, session: Option<&str>) -> Result<Invocation, String> {
    let mut baton = Invocation::of(&[BATON_PROGRAM, ARGUMENT, SETTINGS_FILE]);
    baton.argv.extend(session.map(str::to_owned));
    baton.add_file(SETTINGS_FILE, serde_json::to_string(settings).map_err(|error| error.to_string())?);
    Ok(baton)
}

pub(crate) fn read(line: &[u8], progress: &mut Progress) -> Vec<Kind> {
    read_line(line, |event| {
        match event {
            Event::Text { text: words } => return text(&words).into_iter().collect(),
            Event::ToolCall { id, name, input } => return vec![tool_call(&id, &name, &input)],
            Event::ToolResult { id, content, error } => return vec![tool_result(&id, &content, error)],
            Event::Remark { text } => return vec![remark(&text)],
            Event::Session { id } => progress.note_session(Some(id)),
            Event::Result { error: None, .. } => progress.succeed(),
            Event::Result { error: Some(error), limit } => {
                progress.limit = limit;
                progress.fail(&error);
            }
        }
        Vec::new()
    })
}
