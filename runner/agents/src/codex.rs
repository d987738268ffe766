//! OpenAI's Codex, as `codex exec`.

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{McpServer, Provider, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{read_line, remark, text, tool_call, tool_result};
use crate::{Invocation, Launch, PLACEHOLDER, Progress, Reads, Runtime, Traits, if_named, with_any_account};

const KEY_VARIABLE: &str = "BATON_MODEL_KEY";

pub(crate) struct Codex;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "thread.started")]
    Began { thread_id: String },
    #[serde(rename = "item.started")]
    ItemBegan { item: Item },
    #[serde(rename = "item.completed")]
    ItemEnded { item: Item },
    #[serde(rename = "turn.completed")]
    Succeeded,
    #[serde(rename = "turn.failed")]
    Failed { error: Message },
    /// Also while it tries again, so it ends nothing.
    #[serde(rename = "error")]
    Remark(Message),
}

#[derive(Deserialize)]
struct Message {
    message: String,
}

#[derive(Deserialize)]
struct Item {
    id: String,
    status: Option<String>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content {
    AgentMessage { text: String },
    CommandExecution { command: String, aggregated_output: String },
    FileChange { changes: Vec<Change> },
    McpToolCall { tool: String, arguments: Value, result: Option<McpResult>, error: Option<Message> },
    WebSearch { query: String },
    Error(Message),
}

#[derive(Deserialize)]
struct Change {
    path: String,
}

#[derive(Deserialize)]
struct McpResult {
    content: Vec<Value>,
}

impl Runtime for Codex {
    fn traits(&self) -> Traits {
        Traits {
            // It speaks the Responses API only, which many compatible servers lack.
            providers: vec![with_any_account(Provider::Openai), if_named(with_any_account(Provider::OpenaiCompatible))],
            tool_prefix: Some("mcp__baton__"),
            deniable_tools: &[ToolKind::Shell, ToolKind::Web, ToolKind::Subagents],
            takes_system_prompt: true,
            takes_effort: true,
            reads_instructions: Reads::IfTrusted,
            ..Traits::of("codex", "codex", &[".codex/sessions/**"])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        let mut codex = Invocation::of(&["codex", "exec"]);
        codex.argv.extend(session.into_iter().flat_map(|session| ["resume", session]).map(str::to_owned));
        // The sandbox is the boundary, and nobody is there to ask.
        for flag in ["--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check", "--json"] {
            codex.push(flag);
        }
        if launch.trusts_repository {
            codex.push("--dangerously-bypass-hook-trust");
        }
        // Its own default changes with its version, and may have no price.
        codex.option(
            "--model",
            if launch.subscription { launch.model.as_deref() } else { launch.model_or_default().ok() },
        );
        codex.push("-");
        codex.set(KEY_VARIABLE, PLACEHOLDER);
        codex.add_file(".codex/config.toml", toml::to_string(&settings(launch)).map_err(|error| error.to_string())?);
        Ok(codex)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |event| {
            match event {
                Event::ItemBegan { item } => return item.call().into_iter().collect(),
                Event::ItemEnded { item } => return item.end().into_iter().collect(),
                Event::Remark(Message { message }) => return vec![remark(&message)],
                Event::Began { thread_id } => progress.note_session(Some(thread_id)),
                Event::Succeeded => progress.succeed(),
                Event::Failed { error } => progress.fail(&error.message),
            }
            Vec::new()
        })
    }
}

fn settings(launch: &Launch) -> Value {
    let trust = if launch.trusts_repository { "trusted" } else { "untrusted" };
    let mut settings = json!({
        "model_provider": "baton",
        "model_providers": { "baton": {
            "name": "Baton",
            "base_url": format!("{}/v1", launch.gateway_url),
            "env_key": KEY_VARIABLE,
            "wire_api": "responses",
        } },
        "developer_instructions": launch.system_prompt,
        "mcp_servers": launch.servers_as(|entry| server(entry, launch)),
        "projects": { "/workspace": { "trust_level": trust } },
        // A login shell would lose the sandbox's PATH, and a node's secrets are meant for its commands.
        "allow_login_shell": false,
        "shell_environment_policy": { "inherit": "all", "ignore_default_excludes": true },
        "check_for_update_on_startup": false,
        "analytics": { "enabled": false },
        "feedback": { "enabled": false },
        "features": {
            "apps": false,
            "plugins": false,
            "shell_snapshot": false,
            "unbounded_connection_retries": false,
            "hooks": launch.trusts_repository,
            "shell_tool": !launch.denies(ToolKind::Shell),
        },
    });
    if let Some(effort) = launch.openai_effort() {
        settings["model_reasoning_effort"] = effort.into();
    }
    if launch.denies(ToolKind::Subagents) {
        settings["features"]["multi_agent"] = false.into();
    }
    if launch.denies(ToolKind::Web) {
        settings["web_search"] = "disabled".into();
    }
    settings
}

fn server(server: &McpServer, launch: &Launch) -> Value {
    match (server.command.split_first(), server.token_variable.as_str()) {
        (Some((program, arguments)), _) => {
            json!({ "command": program, "args": arguments, "env": server.env, "env_vars": launch.variables, "required": true })
        }
        (None, "") => json!({ "url": server.url, "required": true }),
        (None, token) => json!({ "url": server.url, "bearer_token_env_var": token, "required": true }),
    }
}

impl Item {
    fn call(self) -> Option<Kind> {
        let (name, input) = match self.content {
            Content::CommandExecution { command, .. } => ("shell".to_owned(), json!({ "command": command })),
            Content::FileChange { changes } => {
                let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
                ("apply_patch".to_owned(), json!({ "path": paths.join(" ") }))
            }
            Content::McpToolCall { tool, arguments, .. } => (tool, arguments),
            Content::AgentMessage { .. } | Content::WebSearch { .. } | Content::Error(_) => return None,
        };
        Some(tool_call(&self.id, &name, &input))
    }

    fn end(self) -> Option<Kind> {
        let output = match self.content {
            Content::AgentMessage { text: words } => return text(&words),
            Content::Error(Message { message }) => return Some(remark(&message)),
            // Its query is known only now.
            Content::WebSearch { query } => return Some(tool_call(&self.id, "web_search", &json!({ "query": query }))),
            Content::CommandExecution { aggregated_output, .. } => aggregated_output,
            Content::FileChange { .. } => String::new(),
            Content::McpToolCall { error: Some(error), .. } => error.message,
            Content::McpToolCall { result, .. } => {
                let blocks = result.iter().flat_map(|result| &result.content);
                blocks.filter_map(|block| block["text"].as_str()).collect()
            }
        };
        Some(tool_result(&self.id, &output, self.status.is_some_and(|status| status != "completed")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::read_all;

    #[test]
    fn an_error_while_it_tries_again_ends_nothing() {
        let (events, progress) = read_all(&Codex, &[r#"{"type":"error","message":"Reconnecting... 1/5"}"#]);
        assert_eq!((events, progress.result), (vec!["output Reconnecting... 1/5".into()], None));
    }
}
