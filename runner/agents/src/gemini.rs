//! Google's Gemini CLI, run headless.

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{McpServer, Provider, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{read_line, remark, tool_call, tool_result};
use crate::launch::headers;
use crate::{ALL_TOOLS, Invocation, Launch, PLACEHOLDER, Progress, Runtime, Traits, with_any_account};

const TOOLS: [(ToolKind, &[&str]); 3] = [
    (ToolKind::Shell, &["run_shell_command"]),
    (ToolKind::Edit, &["write_file", "replace"]),
    (ToolKind::Web, &["web_fetch", "google_web_search"]),
];

pub(crate) struct Gemini;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    Init { session_id: String },
    Message { role: String, content: String },
    ToolUse { tool_id: String, tool_name: String, parameters: Value },
    ToolResult { tool_id: String, status: String, output: Option<String>, error: Option<Fault> },
    Error(Fault),
    Result { status: String, error: Option<Fault> },
}

#[derive(Deserialize)]
struct Fault {
    message: String,
}

impl Runtime for Gemini {
    fn traits(&self) -> Traits {
        Traits {
            providers: vec![with_any_account(Provider::Google)],
            tool_prefix: Some("mcp_baton_"),
            deniable_tools: ALL_TOOLS,
            takes_system_prompt: true,
            forgets_on_term: true,
            // The folder is named after the working directory.
            ..Traits::of("gemini", "gemini", &[".gemini/tmp/workspace/chats/**"])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        // The sandbox is the boundary, and nobody is there to ask.
        let mut gemini = Invocation::of(&["gemini", "--output-format=stream-json", "--approval-mode=yolo"]);
        gemini.option("--model", launch.model.as_deref());
        gemini.option("--resume", session);
        gemini.add_file(".gemini/GEMINI.md", &launch.system_prompt);
        gemini.add_file(".gemini/settings.json", settings(launch));

        // It takes the settings of a folder that it trusts, and in any other it does not work at all.
        gemini.hidden.extend((!launch.trusts_repository).then_some(".gemini"));
        gemini.set("GEMINI_CLI_TRUST_WORKSPACE", true);
        gemini.set("GEMINI_CLI_NO_RELAUNCH", true);
        gemini.set("GOOGLE_GEMINI_BASE_URL", &launch.gateway_url);
        gemini.set("GEMINI_API_KEY", PLACEHOLDER);
        Ok(gemini)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |event| {
            let next = match event {
                Event::Message { role, content } if role == "assistant" => {
                    return progress.say(&content).into_iter().collect();
                }
                Event::Message { .. } => None,
                Event::Init { session_id } => {
                    progress.note_session(Some(session_id));
                    None
                }
                Event::ToolUse { tool_id, tool_name, parameters } => Some(tool_call(&tool_id, &tool_name, &parameters)),
                Event::ToolResult { tool_id, status, output, error } => {
                    let output = error.map(|error| error.message).or(output).unwrap_or_default();
                    Some(tool_result(&tool_id, &output, status != "success"))
                }
                Event::Error(Fault { message }) => Some(remark(&message)),
                Event::Result { status, error } => {
                    match status.as_str() {
                        "success" => progress.succeed(),
                        _ => progress.fail(&error.map_or(status, |error| error.message)),
                    }
                    None
                }
            };
            progress.take_message().into_iter().chain(next).collect()
        })
    }
}

fn settings(launch: &Launch) -> Value {
    json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "general": {
            "enableAutoUpdate": false,
            "enableAutoUpdateNotification": false,
            "sessionRetention": { "enabled": false },
        },
        "privacy": { "usageStatisticsEnabled": false },
        // Its file tools would refuse all that is not in the workspace.
        "context": { "includeDirectories": ["/baton", "/tmp"] },
        "mcpServers": launch.servers_as(|entry| server(entry, launch)),
        "tools": { "exclude": launch.denied_among(&TOOLS), "sandbox": false },
        "experimental": { "enableAgents": !launch.denies(ToolKind::Subagents) },
        "advanced": { "ignoreLocalEnv": !launch.trusts_repository },
    })
}

fn server(server: &McpServer, launch: &Launch) -> Value {
    let reference = |name: &str| format!("${{{name}}}");
    let Some((program, arguments)) = server.command.split_first() else {
        return json!({ "httpUrl": server.url, "headers": headers(server, reference) });
    };
    let inherited = launch.variables.iter().map(|name| (name.clone(), reference(name)));
    json!({ "command": program, "args": arguments, "env": inherited.chain(server.env.clone()).collect::<Value>() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::read_all;

    #[test]
    fn the_pieces_of_a_message_are_one_event() {
        let (events, _) = read_all(
            &Gemini,
            &[
                r#"{"type":"message","role":"user","content":"Greet."}"#,
                r#"{"type":"message","role":"assistant","content":"Hel","delta":true}"#,
                r#"{"type":"message","role":"assistant","content":"lo.","delta":true}"#,
                r#"{"type":"result","status":"success"}"#,
            ],
        );
        assert_eq!(events, ["text Hello."]);
    }
}
