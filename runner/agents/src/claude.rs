//! Claude Code, run headless.

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{McpServer, Provider, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{read_line, remark, text, tool_call, tool_result};
use crate::launch::headers;
use crate::{
    ALL_TOOLS, Invocation, Launch, Limit, PLACEHOLDER, Progress, Reads, Runtime, SYSTEM_PROMPT_FILE, Traits,
    with_any_account,
};

#[rustfmt::skip]
const COMMAND: &[&str] = &[
    "claude", "--print", "--output-format", "stream-json", "--verbose",
    // The sandbox is the boundary, and nobody is there to ask.
    "--dangerously-skip-permissions",
];
const MCP_FILE: &str = "/baton/agent/mcp.json";
const TOOLS: [(ToolKind, &[&str]); 4] = [
    (ToolKind::Shell, &["Bash", "PowerShell", "Monitor"]),
    (ToolKind::Edit, &["Edit", "Write", "NotebookEdit"]),
    (ToolKind::Web, &["WebFetch", "WebSearch"]),
    (ToolKind::Subagents, &["Agent", "Task", "Workflow"]),
];

pub(crate) struct ClaudeCode;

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
    User {
        message: Message,
    },
    System(System),
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        rate_limit_info: RateLimit,
    },
    /// A failed request has the subtype "success" too, so only `is_error` tells.
    Result {
        is_error: bool,
        result: Option<String>,
        errors: Option<Vec<String>>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
enum System {
    Init {
        #[serde(default)]
        mcp_servers: Vec<Server>,
    },
    ApiRetry {
        error_status: Option<u16>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RateLimit {
    status: String,
    resets_at: Option<u64>,
    #[serde(default)]
    is_using_overage: bool,
}

#[derive(Deserialize)]
struct Server {
    name: String,
    status: String,
}

#[derive(Deserialize)]
struct Message {
    content: Content,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text {
        text: String,
    },
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        content: Option<Content>,
        is_error: Option<bool>,
    },
    #[serde(other)]
    Other,
}

impl Runtime for ClaudeCode {
    fn traits(&self) -> Traits {
        Traits {
            providers: vec![with_any_account(Provider::Anthropic)],
            tool_prefix: Some("mcp__baton__"),
            deniable_tools: ALL_TOOLS,
            takes_system_prompt: true,
            takes_effort: true,
            reads_instructions: Reads::IfTrusted,
            // The folder is named after the working directory.
            ..Traits::of("claude", "claude", &[".claude/projects/-workspace/**"])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        let mut claude = Invocation::of(COMMAND);
        if !launch.trusts_repository {
            claude.push("--setting-sources=user");
            claude.push("--strict-mcp-config");
        }
        claude.option("--append-system-prompt-file", Some(SYSTEM_PROMPT_FILE));
        claude.option("--model", launch.model.as_deref());
        claude.option("--effort", launch.effort.as_deref());
        claude.option("--resume", session);
        if session.is_some() {
            claude.push("--allow-account-switch");
        }
        let denied = launch.denied_among(&TOOLS).join(",");
        claude.option("--disallowedTools", Some(denied.as_str()).filter(|denied| !denied.is_empty()));
        claude.option("--mcp-config", Some(MCP_FILE));
        claude.add_file(MCP_FILE, json!({ "mcpServers": launch.servers_as(server) }));

        claude.set("ANTHROPIC_BASE_URL", &launch.gateway_url);
        claude.set(if launch.subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" }, PLACEHOLDER);
        claude.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1);
        claude.set("DISABLE_AUTOUPDATER", 1);
        Ok(claude)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |Line { session_id, event }| {
            progress.note_session(session_id);
            read_event(event, progress)
        })
    }
}

fn server(server: &McpServer) -> Value {
    match server.command.split_first() {
        Some((program, arguments)) => json!({ "command": program, "args": arguments, "env": server.env }),
        None => json!({ "type": "http", "url": server.url, "headers": headers(server, |name| format!("${{{name}}}")) }),
    }
}

fn read_event(event: Event, progress: &mut Progress) -> Vec<Kind> {
    match event {
        Event::Assistant { message } => return message.content.into_blocks().filter_map(Block::into_event).collect(),
        // Text in a user's turn is the runtime's own prompting.
        Event::User { message } => {
            let results = message.content.into_blocks().filter(|block| matches!(block, Block::ToolResult { .. }));
            return results.filter_map(Block::into_event).collect();
        }
        Event::System(System::ApiRetry { error_status }) => {
            let cause = error_status.map_or("did not answer".to_owned(), |status| format!("answered {status}"));
            return vec![remark(&format!("The model {cause}; trying again."))];
        }
        Event::System(System::Init { mcp_servers }) => {
            // A task in the background can start another turn after a result.
            progress.result = None;
            let unusable =
                mcp_servers.iter().filter(|server| ["failed", "needs-auth"].contains(&server.status.as_str()));
            progress.warnings =
                unusable.map(|server| format!("the MCP server `{}` could not be used", server.name)).collect();
        }
        Event::RateLimit { rate_limit_info: RateLimit { status, resets_at, is_using_overage } } => {
            progress.limit = (status == "rejected" && !is_using_overage).then_some(Limit { resets_at });
        }
        Event::Result { is_error: false, .. } => progress.succeed(),
        Event::Result { result, errors, .. } => {
            progress.fail(&result.unwrap_or_else(|| errors.unwrap_or_default().join("; ")))
        }
        Event::System(System::Other) | Event::Other => {}
    }
    Vec::new()
}

impl Content {
    fn into_blocks(self) -> impl Iterator<Item = Block> {
        match self {
            Self::Text(text) => vec![Block::Text { text }].into_iter(),
            Self::Blocks(blocks) => blocks.into_iter(),
        }
    }

    fn into_text(self) -> String {
        let text_of = |block| if let Block::Text { text } = block { Some(text) } else { None };
        self.into_blocks().filter_map(text_of).collect::<Vec<_>>().join("\n")
    }
}

impl Block {
    fn into_event(self) -> Option<Kind> {
        match self {
            Self::Text { text: words } => text(&words),
            Self::ToolUse { id, name, input } => Some(tool_call(&id, &name, &input)),
            Self::ToolResult { tool_use_id, content, is_error } => {
                let content = content.map(Content::into_text).unwrap_or_default();
                Some(tool_result(&tool_use_id, &content, is_error.unwrap_or(false)))
            }
            Self::Other => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::read_all;

    #[test]
    fn a_failure_that_calls_itself_a_success_is_a_failure() {
        let line = r#"{"type":"result","subtype":"success","is_error":true,"result":"No credit"}"#;
        assert_eq!(read_all(&ClaudeCode, &[line]).1.result, Some(Err("No credit".into())));
    }

    #[test]
    fn only_a_rejection_is_a_limit() {
        let limit = |info| {
            read_all(&ClaudeCode, &[&format!(r#"{{"type":"rate_limit_event","rate_limit_info":{info}}}"#)]).1.limit
        };
        assert_eq!(limit(r#"{"status":"rejected","resetsAt":7}"#), Some(Limit { resets_at: Some(7) }));
        assert_eq!(limit(r#"{"status":"rejected","isUsingOverage":true}"#), None);
        assert_eq!(limit(r#"{"status":"allowed_warning","resetsAt":7}"#), None);
    }

    #[test]
    fn unknown_events_are_ignored_and_stray_text_is_kept() {
        let lines = [r#"{"type":"novelty","session_id":"../x"}"#, r#"{"type":"user"}"#, "a warning", "42"];
        assert_eq!(
            read_all(&ClaudeCode, &lines),
            (vec!["output a warning".into(), "output 42".into()], Progress::default())
        );
    }
}
