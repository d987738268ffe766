//! An answer, and a usage limit, in each provider's words.

use std::time::UNIX_EPOCH;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Model;

const INPUT: u64 = Model::INPUT_TOKENS;
const OUTPUT: u64 = Model::OUTPUT_TOKENS;

#[derive(Clone, Copy)]
pub enum Dialect {
    Messages,
    Responses,
    Chat,
    Gemini,
}

pub enum Answer {
    Text(&'static str),
    /// An input that is a text is for a free-form tool.
    Call {
        name: String,
        namespace: Option<String>,
        input: Value,
    },
}

impl Answer {
    pub fn call(name: &str, input: Value) -> Self {
        Self::Call { name: name.to_owned(), namespace: None, input }
    }
}

impl Dialect {
    pub fn of(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Messages),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::Chat),
            _ => path.ends_with(":streamGenerateContent").then_some(Self::Gemini),
        }
    }

    /// As server-sent events.
    pub fn stream(self, id: &str, answer: Answer) -> String {
        let named = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
        let unnamed = |event: &Value| format!("data: {event}\n\n");
        match self {
            Self::Messages => messages(id, answer).iter().map(named).collect(),
            Self::Responses => responses(id, answer).iter().map(named).collect(),
            Self::Chat => chat(id, answer).iter().map(unnamed).collect::<String>() + "data: [DONE]\n\n",
            Self::Gemini => unnamed(&gemini(answer)),
        }
    }

    pub fn limit(self, seconds: u64) -> Response {
        let (status, reset) = (StatusCode::TOO_MANY_REQUESTS, UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds);
        let error = match self {
            Self::Messages => {
                let headers = [
                    ("anthropic-ratelimit-unified-status", "rejected".to_owned()),
                    ("anthropic-ratelimit-unified-reset", reset.to_string()),
                ];
                let error = json!({ "type": "error", "error": { "type": "rate_limit_error", "message": "No more." } });
                return (status, headers, Json(error)).into_response();
            }
            Self::Responses | Self::Chat => {
                json!({ "type": "usage_limit_reached", "message": "No more.", "resets_at": reset })
            }
            Self::Gemini => json!({ "code": 429, "status": "RESOURCE_EXHAUSTED", "message": "No more.", "details": [
                { "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "QUOTA_EXHAUSTED" },
                { "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": format!("{seconds}s") },
            ] }),
        };
        (status, Json(json!({ "error": error }))).into_response()
    }
}

pub fn window(used: f64, seconds: u64) -> [(&'static str, String); 2] {
    let reset = UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds;
    [
        ("anthropic-ratelimit-unified-5h-utilization", used.to_string()),
        ("anthropic-ratelimit-unified-5h-reset", reset.to_string()),
    ]
}

fn messages(id: &str, answer: Answer) -> Vec<Value> {
    let (block, delta, stop_reason) = match answer {
        Answer::Text(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
        Answer::Call { name, input, .. } => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": INPUT, "output_tokens": 1 });
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": { "output_tokens": OUTPUT } }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(id: &str, answer: Answer) -> Vec<Value> {
    let mut item = match answer {
        Answer::Text(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Answer::Call { name, input: Value::String(input), .. } => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Answer::Call { name, namespace, input } => {
            json!({ "type": "function_call", "call_id": id, "name": name, "namespace": namespace, "arguments": input.to_string() })
        }
    };
    item["id"] = format!("item_{id}").into();
    let usage = json!({ "input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "output_index": 0, "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}

fn chat(id: &str, answer: Answer) -> Vec<Value> {
    let (delta, finish_reason) = match answer {
        Answer::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Answer::Call { name, input, .. } => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let usage = json!({ "prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT });
    vec![
        json!({ "id": id, "model": "served-as.gguf", "choices": [{ "index": 0, "delta": delta }] }),
        json!({ "id": id, "choices": [{ "index": 0, "delta": {}, "finish_reason": finish_reason }], "usage": usage }),
    ]
}

fn gemini(answer: Answer) -> Value {
    let part = match answer {
        Answer::Text(text) => json!({ "text": text }),
        Answer::Call { name, input, .. } => json!({ "functionCall": { "name": name, "args": input } }),
    };
    json!({
        "candidates": [{ "index": 0, "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": INPUT, "candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + OUTPUT },
    })
}
