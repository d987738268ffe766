//! A scripted model that speaks Anthropic's Messages API.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::site::Server;
use super::{World, tool};

/// The answer to one turn of the agent.
#[derive(Clone)]
pub enum Step {
    Say(&'static str),
    Shell(String),
    /// The arguments of `submit_verdict`.
    Verdict(Value),
    Refuse(StatusCode, &'static str),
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
    turns: Vec<Turn>,
}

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
}

impl Model {
    pub const KEY: &str = "dummy-key-31d7c0b9";
    /// Of every answer.
    pub const INPUT_TOKENS: u64 = 1000;
    pub const OUTPUT_TOKENS: u64 = 50;

    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        tool("node_modules/.bin/claude");
        let script = Arc::new(Mutex::new(Script { steps: steps.into_iter().collect(), ..Script::default() }));
        let routes = Router::new().route("/v1/messages", post(answer)).with_state(script.clone());
        Self { server: Server::start("127.0.0.1", routes), script }
    }

    pub fn by_prompt(parts: Vec<(&'static str, Vec<Step>)>) -> Self {
        let model = Self::start([]);
        model.script.lock().unwrap().by_prompt = parts;
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    pub fn add_account(&self, world: &World, options: &[&str]) {
        let add = ["account", "add", "scripted", "--provider", "anthropic", "--base-url", &self.url()];
        world.baton_with_stdin(&[&add, options].concat(), Self::KEY).ok();
    }

    pub fn turns(&self) -> Vec<Turn> {
        self.script.lock().unwrap().turns.clone()
    }
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    let mut script = script.lock().unwrap();
    script.turns.push(Turn { headers, body: request.to_string() });
    let id = format!("turn_{}", script.turns.len());
    let events = match script.next_step(&request).unwrap_or(Step::Refuse(StatusCode::BAD_REQUEST, "the script is over"))
    {
        Step::Refuse(status, message) => {
            let error = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } });
            return (status, Json(error)).into_response();
        }
        Step::Say(text) => {
            let delta = json!({ "type": "text_delta", "text": text });
            stream(&id, json!({ "type": "text", "text": "" }), delta, "end_turn")
        }
        Step::Shell(command) => tool_call(&id, "Bash", json!({ "command": command })),
        Step::Verdict(arguments) => tool_call(&id, "mcp__baton__submit_verdict", arguments),
    };
    ([(header::CONTENT_TYPE, "text/event-stream")], events).into_response()
}

impl Script {
    /// A conversation shows how far it is. A reviewer starts a new one in each round, so its steps are used up.
    fn next_step(&mut self, request: &Value) -> Option<Step> {
        let text = request.to_string();
        let Some((_, steps)) = self.by_prompt.iter_mut().find(|(words, _)| text.contains(words)) else {
            return self.steps.pop_front();
        };
        let answered = request["messages"].as_array()?.iter().filter(|message| message["role"] == "assistant").count();
        let step = steps.get(answered)?.clone();
        if text.contains("You review a change") && matches!(step, Step::Say(_)) {
            steps.drain(..=answered);
        }
        Some(step)
    }
}

fn tool_call(id: &str, name: &str, input: Value) -> String {
    let delta = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
    stream(id, json!({ "type": "tool_use", "id": id, "name": name, "input": {} }), delta, "tool_use")
}

/// A message of one block, as server-sent events.
fn stream(id: &str, block: Value, delta: Value, stop_reason: &str) -> String {
    let usage = json!({ "input_tokens": Model::INPUT_TOKENS, "output_tokens": 1 });
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "content": [], "usage": usage });
    let final_usage = json!({ "output_tokens": Model::OUTPUT_TOKENS });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": final_usage }),
        json!({ "type": "message_stop" }),
    ];
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}
