//! OpenCode, as `opencode run`.

use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{McpServer, Provider, ToolKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::events::{read_line, text, tool_call, tool_result};
use crate::launch::headers;
use crate::{
    ALL_TOOLS, Invocation, Launch, Limit, PLACEHOLDER, Progress, Reads, Runtime, SYSTEM_PROMPT_FILE, Traits, if_named,
    with_key,
};

const TOOLS: [(ToolKind, &[&str]); 4] = [
    (ToolKind::Shell, &["bash"]),
    (ToolKind::Edit, &["edit"]),
    (ToolKind::Web, &["webfetch", "websearch", "codesearch"]),
    (ToolKind::Subagents, &["task"]),
];
const TOO_MANY_REQUESTS: u16 = 429;

pub(crate) struct OpenCode;

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "sessionID")]
    session: Option<String>,
    #[serde(flatten)]
    event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    StepStart,
    Text {
        part: Words,
    },
    /// Comes only once the tool has ended.
    ToolUse {
        part: ToolUse,
    },
    StepFinish {
        part: Finish,
    },
    Error {
        error: Fault,
    },
}

#[derive(Deserialize)]
struct Words {
    text: String,
}

#[derive(Deserialize)]
struct ToolUse {
    #[serde(rename = "callID")]
    id: String,
    tool: String,
    state: ToolState,
}

#[derive(Deserialize)]
struct ToolState {
    #[serde(default)]
    input: Value,
    output: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Finish {
    reason: String,
}

#[derive(Deserialize)]
struct Fault {
    name: String,
    #[serde(default)]
    data: FaultData,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FaultData {
    message: Option<String>,
    status_code: Option<u16>,
}

impl Runtime for OpenCode {
    fn traits(&self) -> Traits {
        let usual = [Provider::Anthropic, Provider::Openai, Provider::OpenaiCompatible].map(with_key);
        Traits {
            providers: usual.into_iter().chain([if_named(with_key(Provider::Google))]).collect(),
            tool_prefix: Some("baton_"),
            deniable_tools: ALL_TOOLS,
            takes_system_prompt: true,
            takes_effort: true,
            reads_instructions: Reads::IfTrusted,
            ..Traits::of("opencode", "opencode", &[".local/share/opencode/opencode.db{,-wal}"])
        }
    }

    fn invocation(&self, launch: &Launch, session: Option<&str>) -> Result<Invocation, String> {
        // With a title, it does not ask the model for one.
        let mut opencode = Invocation::of(&["opencode", "run", "--format=json", "--auto", "--title=Baton"]);
        if !launch.trusts_repository {
            opencode.push("--pure");
            opencode.set("OPENCODE_DISABLE_PROJECT_CONFIG", 1);
        }
        let effort =
            if launch.provider == Some(Provider::Openai) { launch.openai_effort() } else { launch.effort.as_deref() };
        opencode.option("--variant", effort);
        opencode.option("--session", session);
        opencode.set("OPENCODE_CONFIG_CONTENT", settings(launch)?);
        // It would try to install a package for plugins.
        opencode.add_file(".config/opencode/.npmrc", "offline=true\n");
        for traffic in ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"] {
            opencode.set(&format!("OPENCODE_DISABLE_{traffic}"), 1);
        }
        Ok(opencode)
    }

    fn read(&self, line: &[u8], progress: &mut Progress) -> Vec<Kind> {
        read_line(line, |Line { session, event }| {
            progress.note_session(session);
            match event {
                Event::Text { part } => return text(&part.text).into_iter().collect(),
                Event::ToolUse { part: ToolUse { id, tool, state } } => {
                    let (has_failed, output) =
                        (state.error.is_some(), state.error.or(state.output).unwrap_or_default());
                    return vec![tool_call(&id, &tool, &state.input), tool_result(&id, &output, has_failed)];
                }
                Event::StepStart => progress.result = None,
                // It has no final event, so a step after which none is due stands for one.
                Event::StepFinish { part } if part.reason == "stop" => progress.succeed(),
                Event::StepFinish { .. } => {}
                Event::Error { error: Fault { name, data } } => {
                    progress.limit = (data.status_code == Some(TOO_MANY_REQUESTS)).then(Limit::default);
                    progress.fail(&data.message.unwrap_or(name));
                }
            }
            Vec::new()
        })
    }
}

fn settings(launch: &Launch) -> Result<Value, String> {
    // Under a provider's own name, it knows each model's context and efforts.
    let (provider, package, version) = match launch.provider {
        Some(Provider::Anthropic) => ("anthropic", "@ai-sdk/anthropic", "v1"),
        Some(Provider::Openai) => ("openai", "@ai-sdk/openai", "v1"),
        Some(Provider::Google) => ("google", "@ai-sdk/google", "v1beta"),
        _ => ("compatible", "@ai-sdk/openai-compatible", "v1"),
    };
    let model = launch.model_or_default()?;
    let options = json!({ "baseURL": format!("{}/{version}", launch.gateway_url), "apiKey": PLACEHOLDER });
    let variants: Value = match (launch.provider, launch.effort.as_deref()) {
        (Some(Provider::OpenaiCompatible), Some(effort)) => {
            json!({ effort: { "reasoningEffort": launch.openai_effort() } })
        }
        _ => json!({}),
    };
    let denied: Value = launch.denied_among(&TOOLS).into_iter().map(|tool| (tool, "deny")).collect();
    Ok(json!({
        "provider": { provider: { "npm": package, "options": options, "models": { model: { "variants": variants } } } },
        "enabled_providers": [provider],
        "model": format!("{provider}/{model}"),
        "instructions": [SYSTEM_PROMPT_FILE],
        "mcp": launch.servers_as(server),
        "permission": denied,
        "share": "disabled",
        // Its own copies of the workspace would not travel with the conversation.
        "snapshot": false,
    }))
}

fn server(server: &McpServer) -> Value {
    if !server.command.is_empty() {
        return json!({ "type": "local", "command": server.command, "environment": server.env });
    }
    let headers = headers(server, |name| format!("{{env:{name}}}"));
    json!({ "type": "remote", "url": server.url, "headers": headers, "oauth": false })
}
