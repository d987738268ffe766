//! Cursor's CLI. Written from its documented format, and never run against the real program.

use std::collections::BTreeMap;

use baton_proto::v1::McpServer;
use baton_proto::v1::agent_event::Kind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{as_text, read_line, text, tool_call, tool_result};
use crate::launch::headers;
use crate::{Invocation, Launch, Progress, Runtime, Traits};

const COMMAND: &[&str] =
    &["cursor-agent", "--print", "--output-format=stream-json", "--force", "--trust", "--approve-mcps"];
const KEY_VARIABLE: &str = "CURSOR_API_KEY";
/// It has no switch to ignore them, and it reads Claude Code's hooks too.
const REPOSITORY_SETTINGS: [&str; 4] =
    [".cursor/mcp.json", ".cursor/hooks.json", ".claude/settings.json", ".claude/settings.local.json"];

pub(crate) struct Cursor;

#[derive(Deserialize)]
struct Line {
    session_id: Option<String>,
    #[serde(flatten)]
    event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Assistant {
        message: Message,
    },
    /// `tool_call` has a key such as `readToolCall`, or `function`.
    ToolCall {
        subtype: String,
        call_id: String,
        tool_call: BTreeMap<String, Value>,
    },
    Result {
        is_error: bool,
        #[serde(default)]
        result: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Value>,
}

impl Runtime for Cursor {
    fn traits(&self) -> Traits {
        Traits { tool_prefix: Some(""), ..Traits::of("cursor", "cursor-agent", &[".cursor/chats/**"]) }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        if !launch.variables.contains(KEY_VARIABLE) {
            return Err(format!(
                "Cursor cannot work through the gateway, so its key must enter the sandbox: \
                add `secrets: [{KEY_VARIABLE}]`, and allow `*.cursor.sh` in `sandbox.network`"
            ));
        }
        let mut cursor = Invocation::of(COMMAND);
        cursor.option("--model", launch.model.as_deref());
        cursor.option("--resume", session);
        cursor.add_file(".cursor/mcp.json", json!({ "mcpServers": launch.servers_as(server) }));
        cursor.hidden.extend(REPOSITORY_SETTINGS.iter().filter(|_| !launch.trusts_repository));
        Ok(cursor)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |Line { session_id, event }| {
            progress.note_session(session_id);
            match event {
                Event::Assistant { message } => {
                    return message.content.iter().filter_map(|block| text(block["text"].as_str()?)).collect();
                }
                Event::ToolCall { subtype, call_id, tool_call } => {
                    return tool_event(&subtype, &call_id, &tool_call).into_iter().collect();
                }
                Event::Result { is_error: false, .. } => progress.succeed(),
                Event::Result { result, .. } => progress.fail(&result),
                Event::Other => {}
            }
            Vec::new()
        })
    }
}

fn server(server: &McpServer) -> Value {
    match server.command.split_first() {
        Some((program, arguments)) => json!({ "command": program, "args": arguments, "env": server.env }),
        None => json!({ "url": server.url, "headers": headers(server, |name| format!("${{env:{name}}}")) }),
    }
}

fn tool_event(subtype: &str, id: &str, fields: &BTreeMap<String, Value>) -> Option<Kind> {
    let (key, call) = fields.iter().find(|(key, _)| key.ends_with("ToolCall") || *key == "function")?;
    if subtype == "started" {
        let name = call["name"].as_str().unwrap_or(key.trim_end_matches("ToolCall"));
        return Some(tool_call(id, name, call.get("args").unwrap_or(&call["arguments"])));
    }
    Some(match call["result"].get("success") {
        Some(success) => {
            tool_result(id, &as_text(success.get("content").or(success.get("stdout")).unwrap_or(success)), false)
        }
        None => tool_result(id, &as_text(&call["result"]), !call["result"].is_null()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::read_all;

    #[test]
    fn the_documented_events_are_read() {
        let (events, progress) = read_all(
            &Cursor,
            &[
                r#"{"type":"system","subtype":"init","session_id":"c-1"}"#,
                r#"{"type":"assistant","message":{"role":"assistant","content":[{"type":"text","text":"Looking."}]}}"#,
                r#"{"type":"tool_call","subtype":"started","call_id":"a","tool_call":{"readToolCall":{"args":{"path":"x"}}}}"#,
                r#"{"type":"tool_call","subtype":"completed","call_id":"a","tool_call":{"readToolCall":{"result":{"success":{"content":"y"}}}}}"#,
                r#"{"type":"result","subtype":"success","is_error":false,"result":"Looking."}"#,
            ],
        );
        assert_eq!(events, ["text Looking.", "call a read x", "result a y"]);
        assert_eq!((progress.session.as_deref(), progress.result), (Some("c-1"), Some(Ok(()))));
    }

    #[test]
    fn its_key_enters_the_sandbox_only_if_the_node_says_so() {
        assert!(Cursor.invocation(&Launch::default(), None).unwrap_err().contains("secrets: [CURSOR_API_KEY]"));
    }
}
