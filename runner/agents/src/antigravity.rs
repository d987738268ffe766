//! Google's Antigravity CLI. Written from its changelog and from reports, and never run against the real program.

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{McpServer, Provider};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{as_text, read_line, tool_call, tool_result};
use crate::{Invocation, Launch, PLACEHOLDER, Progress, Runtime, Traits, if_named, with_any_account};

/// It takes a prompt in argv only, where no user's text may go. So it is pointed at a file.
#[rustfmt::skip]
const COMMAND: &[&str] = &[
    "sh", "-c", r#"cat > /tmp/prompt.md && exec agy "$@""#, "agy",
    "--print=Read /tmp/prompt.md, and do as it says.", "--output-format=stream-json", "--dangerously-skip-permissions",
    // At this limit it would exit with 0. The node has a timeout of its own.
    "--print-timeout=8784h",
];
const CONVERSATIONS: &str = ".gemini/antigravity-cli/{conversations/**,*.db,*.db-wal}";
const REPOSITORY_SETTINGS: [&str; 2] = [".agents/hooks.json", ".agents/mcp_config.json"];

pub(crate) struct Antigravity;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Init { conversation_id: Option<String> },
    StepUpdate { step_update: Step },
    Result { result: End },
}

#[derive(Deserialize)]
struct Step {
    step_index: u64,
    state: String,
    text_delta: Option<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_info: Value,
}

#[derive(Deserialize)]
struct End {
    conversation_id: Option<String>,
    status: String,
    #[serde(default)]
    error: Value,
}

impl Runtime for Antigravity {
    fn traits(&self) -> Traits {
        Traits {
            providers: vec![if_named(with_any_account(Provider::Google))],
            tool_prefix: Some(""),
            ..Traits::of("antigravity", "agy", &[CONVERSATIONS])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        if launch.mcp_servers.values().any(|server| !server.token_variable.is_empty()) {
            return Err("Antigravity cannot take an MCP server's `token` from a variable: use a `command`".into());
        }
        let mut agy = Invocation::of(COMMAND);
        agy.option("--model", launch.model.as_deref());
        agy.option("--conversation", session);
        agy.add_file(".gemini/antigravity-cli/settings.json", json!({ "modelProvider": "gemini" }));
        agy.add_file(".gemini/config/mcp_config.json", json!({ "mcpServers": launch.servers_as(server) }));
        agy.set("GOOGLE_GEMINI_BASE_URL", &launch.gateway_url);
        agy.set("GEMINI_API_KEY", PLACEHOLDER);
        agy.hidden.extend(REPOSITORY_SETTINGS.iter().filter(|_| !launch.trusts_repository));
        Ok(agy)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |event| match event {
            Event::Init { conversation_id } => {
                progress.note_session(conversation_id);
                Vec::new()
            }
            Event::StepUpdate { step_update } => step_update.events(progress),
            Event::Result { result: End { conversation_id, status, error } } => {
                progress.note_session(conversation_id);
                if status == "SUCCESS" {
                    progress.succeed()
                } else {
                    progress.fail(&as_text(&error))
                }
                progress.take_message().into_iter().collect()
            }
        })
    }
}

fn server(server: &McpServer) -> Value {
    match server.command.split_first() {
        Some((program, arguments)) => json!({ "command": program, "args": arguments, "env": server.env }),
        None => json!({ "serverUrl": server.url }),
    }
}

impl Step {
    /// A quick tool has no update but its last, so a call is shown when it has ended.
    fn events(self, progress: &mut Progress) -> Vec<Kind> {
        let mut events: Vec<_> = progress.say(&self.text_delta.unwrap_or_default()).into_iter().collect();
        if self.state == "ACTIVE" {
            return events;
        }
        events.extend(progress.take_message());
        if let Some(name) = &self.tool_name {
            let id = self.step_index.to_string();
            events.push(tool_call(&id, name, &self.tool_info["parameters"]));
            events.push(tool_result(&id, &as_text(&self.tool_info["output"]), self.state == "ERROR"));
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::read_all;

    #[test]
    fn the_reported_events_are_read() {
        let (events, progress) = read_all(
            &Antigravity,
            &[
                r#"{"event":"init","conversation_id":"a-1","init":{"cwd":"/workspace"}}"#,
                r#"{"event":"step_update","step_update":{"step_index":1,"state":"ACTIVE","text_delta":"Look"}}"#,
                r#"{"event":"step_update","step_update":{"step_index":1,"state":"DONE","text_delta":"ing."}}"#,
                concat!(
                    r#"{"event":"step_update","step_update":{"step_index":2,"state":"DONE","tool_name":"view","#,
                    r#""tool_info":{"parameters":{"path":"x"},"output":"y"}}}"#
                ),
                r#"{"event":"result","result":{"status":"ERROR","error":"no"}}"#,
            ],
        );
        assert_eq!(events, ["text Looking.", "call 2 view x", "result 2 y"]);
        assert_eq!((progress.session.as_deref(), progress.result), (Some("a-1"), Some(Err("no".into()))));
    }
}
