//! OpenAI's Chat Completions API, which compatible servers speak too. They cache a request's start by
//! themselves, so nothing that was sent ever changes.

use std::collections::BTreeMap;

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Fault, Model, Protocol, Reply, Request};
use crate::api::history::{Call, Entry, Part};
use crate::api::tools::Description;

#[derive(Default)]
pub(super) struct Chat {
    thought: String,
    text: String,
    calls: BTreeMap<usize, Call>,
    finish_reason: Option<String>,
    context_tokens: u64,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Usage>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Usage {
    total_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    #[serde(default)]
    function: Function,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<String>,
}

impl Protocol for Chat {
    const PATH: &str = "/v1/chat/completions";

    fn body(model: &Model, Request { system, tools, entries }: Request<'_>) -> Value {
        let mut messages = vec![json!({ "role": "system", "content": system })];
        for message in entries.iter().map(message_of) {
            // The templates of some models refuse two turns of the user in a row.
            match messages.last_mut().filter(|last| last["role"] == "user" && message["role"] == "user") {
                Some(last) => {
                    let texts = [&*last, &message].map(|turn| turn["content"].as_str().unwrap_or_default());
                    last["content"] = texts.join("\n\n").into();
                }
                None => messages.push(message),
            }
        }
        let mut body = json!({
            "model": model.name,
            "stream": true,
            "stream_options": { "include_usage": true },
            "messages": messages,
        });
        if !tools.is_empty() {
            body["tools"] = tools.iter().map(tool).collect();
        }
        if let Some(effort) = model.launch.openai_effort() {
            body["reasoning_effort"] = effort.into();
        }
        body
    }

    fn read(&mut self, data: &str) -> Result<(), Fault> {
        // The last event is `[DONE]`.
        let Ok(Chunk { choices, usage, error }) = serde_json::from_str(data) else { return Ok(()) };
        if let Some(error) = error {
            return Err(Fault::of(StatusCode::OK, &error));
        }
        self.context_tokens = usage.and_then(|usage| usage.total_tokens).unwrap_or(self.context_tokens);
        for Choice { delta, finish_reason } in choices.unwrap_or_default() {
            self.finish_reason = finish_reason.or(self.finish_reason.take());
            let Some(Delta { content, reasoning_content, tool_calls }) = delta else { continue };
            self.text.extend(content);
            self.thought.extend(reasoning_content);
            tool_calls.into_iter().flatten().for_each(|delta| self.add(delta));
        }
        Ok(())
    }

    fn finish(self) -> Option<Reply> {
        let thought =
            (!self.thought.is_empty()).then(|| Part::Thought { text: self.thought, signature: String::new() });
        let parts = thought.into_iter().chain([Part::Text(self.text)]).chain(self.calls.into_values().map(Part::Call));
        Some(Reply {
            parts: parts.collect(),
            is_cut: self.finish_reason? == "length",
            context_tokens: self.context_tokens,
        })
    }
}

impl Chat {
    /// Some servers send each call whole, with no index or no id.
    fn add(&mut self, CallDelta { index, id, function }: CallDelta) {
        let unnamed = || Call { id: format!("call_{:016x}", fastrand::u64(..)), ..Call::default() };
        let index = index.unwrap_or(self.calls.len());
        let call = self.calls.entry(index).or_insert_with(unnamed);
        if let Some(id) = id.filter(|id| !id.is_empty()) {
            call.id = id;
        }
        if let Some(name) = function.name.filter(|name| !name.is_empty()) {
            call.name = name;
        }
        call.arguments.extend(function.arguments);
    }
}

fn tool(Description { name, purpose, schema }: &Description) -> Value {
    json!({ "type": "function", "function": { "name": name, "description": purpose, "parameters": schema } })
}

fn message_of(entry: &Entry) -> Value {
    match entry {
        Entry::Prompt(text) | Entry::Note(text) => json!({ "role": "user", "content": text }),
        Entry::Reply(parts) => reply_of(parts),
        Entry::Outcome(outcome) => json!({ "role": "tool", "tool_call_id": outcome.id, "content": outcome.content }),
    }
}

fn reply_of(parts: &[Part]) -> Value {
    let (mut message, mut words, mut calls) = (json!({ "role": "assistant" }), String::new(), Vec::new());
    for part in parts {
        match part {
            Part::Text(text) => words += text,
            Part::Call(call) => {
                let function = json!({ "name": call.name, "arguments": Value::from(call.input()).to_string() });
                calls.push(json!({ "id": call.id, "type": "function", "function": function }));
            }
            Part::Thought { text, signature } if signature.is_empty() => message["reasoning_content"] = json!(text),
            Part::Thought { .. } | Part::SealedThought(_) => {}
        }
    }
    message["content"] = words.into();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_gathered_by_their_index() {
        let mut chat = Chat::default();
        for delta in [
            json!({ "index": 0, "id": "a", "function": { "name": "read", "arguments": "{\"path\":" } }),
            json!({ "index": 1, "id": "b", "function": { "name": "search", "arguments": "{}" } }),
            json!({ "index": 0, "id": "", "function": { "arguments": "\"x\"}" } }),
        ] {
            chat.read(&json!({ "choices": [{ "delta": { "tool_calls": [delta] } }] }).to_string()).unwrap();
        }
        chat.read(r#"{"choices":[{"finish_reason":"tool_calls"}]}"#).unwrap();
        let call = |id: &str, name: &str, arguments: &str| {
            Part::Call(Call { id: id.into(), name: name.into(), arguments: arguments.into() })
        };
        assert_eq!(
            chat.finish().unwrap().parts[1..],
            [call("a", "read", r#"{"path":"x"}"#), call("b", "search", "{}")]
        );
    }

    #[test]
    fn a_reply_without_an_end_is_none() {
        let mut chat = Chat::default();
        chat.read(r#"{"choices":[{"delta":{"content":"All is do"}}]}"#).unwrap();
        assert_eq!(chat.finish(), None);
    }
}
