//! A scripted model. It speaks each provider's API, and calls tools by the names that the agent offers.

mod dialects;
mod tools;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::SetOnce;

use self::dialects::{Answer, Dialect};
use super::site::Server;
use super::{World, tool, until};

const LOOPBACK: &str = "127.0.0.1";

/// The answer to one turn of the agent.
#[derive(Clone)]
pub enum Step {
    Say(&'static str),
    Shell(String),
    /// A path in the workspace and a line, for the runtime's own tool.
    Write(&'static str, &'static str),
    /// The arguments of `submit_verdict`.
    Verdict(Value),
    /// An MCP server, its tool, and the arguments.
    Mcp(&'static str, &'static str, Value),
    /// A tool by the runtime's own name for it.
    Call(&'static str, Value),
    Refuse(StatusCode, &'static str),
    /// A stream that has only an error of this type, which quotes the key.
    Break(&'static str),
    /// A usage limit as the provider words it, with the seconds until its reset.
    Limit(u64),
    /// The step, with Anthropic's word that this share is used of a window that resets in so many seconds.
    InWindow(f64, u64, Box<Step>),
    /// The step, once the test has called [`Model::open_gate`].
    Gated(Box<Step>),
}

/// A request of the agent's loop.
#[derive(Clone)]
pub struct Turn {
    pub headers: HeaderMap,
    /// JSON.
    pub body: String,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    /// For agents that run side by side: the steps for a conversation that has these words.
    by_prompt: Vec<(&'static str, Vec<Step>)>,
    rule: Option<Box<Rule>>,
    turns: Vec<Turn>,
    gate: Arc<SetOnce<()>>,
}

/// The answer to a request.
type Rule = dyn FnMut(&Value) -> Step + Send;

pub struct Model {
    server: Server,
    script: Arc<Mutex<Script>>,
}

impl Step {
    pub fn shell(command: &str) -> Self {
        Self::Shell(command.to_owned())
    }

    pub fn pass(outputs: Value) -> Self {
        Self::Verdict(json!({ "decision": "pass", "reason": "Good.", "outputs": outputs }))
    }

    pub fn gated(self) -> Self {
        Self::Gated(self.into())
    }
}

impl Model {
    pub const KEY: &str = "dummy-key-31d7c0b9";
    /// Of every answer.
    pub const INPUT_TOKENS: u64 = 1000;
    pub const OUTPUT_TOKENS: u64 = 50;

    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::serve(LOOPBACK, Script { steps: steps.into_iter().collect(), ..Script::default() })
    }

    fn serve(ip: &str, script: Script) -> Self {
        // Else a runner would find whatever agents the machine has.
        tool("node_modules/.bin/claude");
        let script = Arc::new(Mutex::new(script));
        let routes = Router::new()
            .route("/v1/models", get(list_models))
            .fallback(post(answer))
            .layer(DefaultBodyLimit::disable());
        Self { server: Server::start(ip, routes.with_state(script.clone())), script }
    }

    pub fn by_prompt(parts: Vec<(&'static str, Vec<Step>)>) -> Self {
        Self::serve(LOOPBACK, Script { by_prompt: parts, ..Script::default() })
    }

    /// The rule is given a request as JSON, and names the steps of its whole conversation. Past those, it is done.
    pub fn by_rule(rule: impl Fn(&str) -> Vec<Step> + Send + 'static) -> Self {
        Self::by_request(LOOPBACK, move |request| {
            rule(&request.to_string()).get(answers_in(request)).cloned().unwrap_or(Step::Say("Done."))
        })
    }

    pub fn by_request(ip: &str, rule: impl FnMut(&Value) -> Step + Send + 'static) -> Self {
        Self::serve(ip, Script { rule: Some(Box::new(rule)), ..Script::default() })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn add_account(&self, world: &World, options: &[&str]) {
        self.add_account_as(world, "scripted", "anthropic", options);
    }

    pub fn add_account_as(&self, world: &World, name: &str, provider: &str, options: &[&str]) {
        let url = if provider.starts_with("openai") { format!("{}/v1", self.url()) } else { self.url() };
        let add = ["account", "add", name, "--provider", provider, "--base-url", &url];
        world.baton_with_stdin(&[&add, options].concat(), Self::KEY).ok();
    }

    pub fn turns(&self) -> Vec<Turn> {
        self.script.lock().unwrap().turns.clone()
    }

    #[track_caller]
    pub fn until_turns(&self, count: usize) {
        until(&format!("{count} model requests"), || self.script.lock().unwrap().turns.len() >= count);
    }

    pub fn open_gate(&self) {
        self.script.lock().unwrap().gate.set(()).unwrap();
    }
}

async fn list_models(headers: HeaderMap) -> Response {
    if headers.values().any(|value| value.as_bytes().ends_with(Model::KEY.as_bytes())) {
        return Json(json!({ "data": [{ "id": "claude-haiku-4-5" }] })).into_response();
    }
    let error = json!({ "type": "error", "error": { "type": "authentication_error", "message": "invalid x-api-key" } });
    (StatusCode::UNAUTHORIZED, Json(error)).into_response()
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let Some(dialect) = Dialect::of(uri.path()) else { return StatusCode::NOT_FOUND.into_response() };
    let (id, mut step, gate) = {
        let mut script = script.lock().unwrap();
        script.turns.push(Turn { headers, body: request.to_string() });
        let step = script.next_step(&request).unwrap_or(Step::Refuse(StatusCode::BAD_REQUEST, "the script is over"));
        (format!("turn_{}", script.turns.len()), step, script.gate.clone())
    };
    let mut window = None;
    let answer = loop {
        match step {
            Step::InWindow(used, seconds, behind) => (window, step) = (Some(dialects::window(used, seconds)), *behind),
            Step::Gated(behind) => {
                gate.wait().await;
                step = *behind;
            }
            Step::Refuse(status, message) => {
                let error =
                    json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } });
                return (status, Json(error)).into_response();
            }
            Step::Break(kind) => {
                let error = json!({ "type": kind, "message": format!("No room for {}", Model::KEY) });
                return format!("event: error\ndata: {}\n\n", json!({ "type": "error", "error": error }))
                    .into_response();
            }
            Step::Limit(seconds) => return dialect.limit(seconds),
            Step::Say(text) => break Answer::Text(text),
            Step::Shell(command) => break tools::shell(&request, &command),
            Step::Write(path, line) => break tools::write(&request, path, line),
            Step::Verdict(arguments) => break tools::mcp(&request, "baton", "submit_verdict", arguments),
            Step::Mcp(server, tool, arguments) => break tools::mcp(&request, server, tool, arguments),
            Step::Call(name, input) => break Answer::call(name, input),
        }
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], window, dialect.stream(&id, answer)).into_response()
}

impl Script {
    /// A conversation shows how far it is. A reviewer starts a new one in each round, so its steps are used up,
    /// as a limit is.
    fn next_step(&mut self, request: &Value) -> Option<Step> {
        if let Some(rule) = &mut self.rule {
            return Some(rule(request));
        }
        let (text, answered) = (request.to_string(), answers_in(request));
        let Some((_, steps)) = self.by_prompt.iter_mut().find(|(words, _)| text.contains(words)) else {
            return self.steps.pop_front();
        };
        let step = steps.get(answered)?.clone();
        if text.contains("You review a change") && matches!(step, Step::Say(_)) {
            steps.drain(..=answered);
        } else if matches!(step, Step::Limit(_)) {
            steps.remove(answered);
        }
        Some(step)
    }
}

fn answers_in(request: &Value) -> usize {
    // Claude Code makes one up where it resumes after a request that got no answer.
    let is_ours =
        |message: &&Value| message["role"] == "assistant" && !message.to_string().contains("No response requested");
    request["messages"].as_array().into_iter().flatten().filter(is_ours).count()
}

impl Turn {
    /// The names of the tools that the agent offered.
    pub fn tools(&self) -> Vec<String> {
        tools::offered(&serde_json::from_str(&self.body).unwrap())
    }
}
