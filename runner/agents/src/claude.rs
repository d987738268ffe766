//! Claude Code, run headless.

use std::path::PathBuf;

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{ToolCall, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Invocation, Launch, MAX_EVENT_TEXT_BYTES, Progress, Runtime, Session, shorten};

/// The gateway puts the real credential in its place.
const PLACEHOLDER: &str = "added-by-the-gateway";

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "--print", "--output-format", "stream-json", "--verbose",
    // The sandbox is the boundary, and nobody is there to ask.
    "--dangerously-skip-permissions",
    // The repository's hooks and MCP servers would run without anyone having agreed to them.
    "--setting-sources", "user", "--strict-mcp-config",
];

/// The argument of a tool that says most about a call, in order of preference.
const TELLING_ARGUMENTS: [&str; 6] = ["command", "file_path", "pattern", "url", "query", "description"];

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
    ApiRetry {
        error_status: Option<u16>,
    },
    #[serde(other)]
    Other,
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
    fn name(&self) -> &'static str {
        "claude"
    }

    fn program(&self) -> &'static str {
        "claude"
    }

    fn invocation(&self, launch: &Launch<'_>) -> Invocation {
        let mut argv: Vec<_> = [self.program()].iter().chain(FLAGS).map(ToString::to_string).collect();
        argv.push(format!("--append-system-prompt-file={}", launch.role_prompt_file));
        // Joined by `=`, a value cannot be taken for a flag.
        argv.extend(launch.model.map(|model| format!("--model={model}")));
        argv.extend(match launch.session {
            Session::New => None,
            Session::Saved(session) => Some(format!("--resume={session}")),
            Session::Latest => Some("--continue".to_owned()),
        });
        let servers = json!({ "mcpServers": { "baton": { "type": "http", "url": launch.tools_url } } });
        argv.push(format!("--mcp-config={servers}"));

        let credential = if launch.subscription { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" };
        let env = [
            ("ANTHROPIC_BASE_URL", launch.gateway_url),
            (credential, PLACEHOLDER),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
        ];
        Invocation { argv, env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).into() }
    }

    fn verdict_tool(&self) -> &'static str {
        "mcp__baton__submit_verdict"
    }

    fn conversation_file(&self, session: &str) -> PathBuf {
        // The folder is named after the working directory.
        format!(".claude/projects/-workspace/{session}.jsonl").into()
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        let Ok(Line { session_id, event }) = serde_json::from_slice(line) else {
            let is_unknown_event = serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok();
            let text = shorten(&String::from_utf8_lossy(line), MAX_EVENT_TEXT_BYTES);
            return if is_unknown_event { Vec::new() } else { vec![Kind::Output(text + "\n")] };
        };
        // The id comes from inside the sandbox, and becomes part of a path.
        if let Some(id) = session_id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')) {
            progress.session = Some(id);
        }
        match event {
            Event::Assistant { message } => message.content.into_blocks().filter_map(Block::into_event).collect(),
            // Text in a user's turn is the runtime's own prompting.
            Event::User { message } => {
                let results = message.content.into_blocks().filter(|block| matches!(block, Block::ToolResult { .. }));
                results.filter_map(Block::into_event).collect()
            }
            Event::System(System::ApiRetry { error_status }) => {
                let cause = error_status.map_or("did not answer".to_owned(), |status| format!("answered {status}"));
                vec![Kind::Output(format!("The model {cause}; trying again.\n"))]
            }
            Event::Result { is_error, result, errors } => {
                let explanation = result.unwrap_or_else(|| errors.unwrap_or_default().join("; "));
                progress.result = Some(if is_error { Err(shorten(&explanation, 500)) } else { Ok(()) });
                Vec::new()
            }
            Event::System(System::Other) | Event::Other => Vec::new(),
        }
    }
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
        let shortened = |text: &str| shorten(text, MAX_EVENT_TEXT_BYTES);
        match self {
            Self::Text { text } => Some(Kind::Text(shortened(&text))),
            Self::ToolUse { id, name, input } => {
                let summary = TELLING_ARGUMENTS.iter().find_map(|name| input[name].as_str()).unwrap_or_default();
                Some(Kind::ToolCall(ToolCall {
                    id,
                    name,
                    summary: shortened(summary),
                    input: shortened(&input.to_string()),
                }))
            }
            Self::ToolResult { tool_use_id, content, is_error } => Some(Kind::ToolResult(ToolResult {
                id: tool_use_id,
                content: shortened(&content.map(Content::into_text).unwrap_or_default()),
                error: is_error.unwrap_or(false),
            })),
            Self::Other => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &[&str]) -> (Vec<Kind>, Progress) {
        let mut progress = Progress::default();
        let events = lines.iter().flat_map(|line| ClaudeCode.read(line.as_bytes(), &mut progress)).collect();
        (events, progress)
    }

    #[test]
    fn blocks_become_typed_events() {
        let (events, progress) = read(&[
            r#"{"type":"system","subtype":"init","session_id":"0a-1b"}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"thinking"},{"type":"text","text":"Looking."}]}}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"ls"}}]}}"#,
            r#"{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":[{"type":"text","text":"a"}]}]}}"#,
            r#"{"is_error":false,"result":"Done.","type":"result"}"#,
        ]);
        let call =
            ToolCall { id: "t".into(), name: "Bash".into(), input: r#"{"command":"ls"}"#.into(), summary: "ls".into() };
        let result = ToolResult { id: "t".into(), content: "a".into(), error: false };
        assert_eq!(events, [Kind::Text("Looking.".into()), Kind::ToolCall(call), Kind::ToolResult(result)]);
        assert_eq!(progress, Progress { session: Some("0a-1b".into()), result: Some(Ok(())) });
    }

    #[test]
    fn a_failure_that_calls_itself_a_success_is_a_failure() {
        let (_, progress) = read(&[r#"{"type":"result","subtype":"success","is_error":true,"result":"No credit"}"#]);
        assert_eq!(progress.result, Some(Err("No credit".into())));
    }

    #[test]
    fn unknown_events_are_ignored_and_stray_text_is_kept() {
        let (events, progress) =
            read(&[r#"{"type":"novelty","session_id":"../x"}"#, r#"{"type":"user"}"#, "a warning"]);
        assert_eq!(events, [Kind::Output("a warning\n".into())]);
        assert_eq!(progress, Progress::default());
    }
}
