//! Anthropic's Messages API.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Fault, Model, Protocol, Reply, Request};
use crate::api::history::{Call, Entry, Outcome, Part};
use crate::api::tools::Description;

pub(super) const VERSION: &str = "2023-06-01";
const MAX_REPLY_TOKENS: u32 = 32_000;
const CUTS: [&str; 2] = ["max_tokens", "model_context_window_exceeded"];

#[derive(Default)]
pub(super) struct Messages {
    reply: Reply,
    has_ended: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    MessageStart { message: Start },
    ContentBlockStart { content_block: Block },
    ContentBlockDelta { delta: Delta },
    MessageDelta { delta: Stop, usage: Option<Usage> },
    MessageStop,
    Error { error: Value },
}

#[derive(Deserialize)]
struct Start {
    usage: Usage,
}

#[derive(Deserialize)]
struct Stop {
    stop_reason: Option<String>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text { text: String },
    ToolUse { id: String, name: String },
    Thinking,
    RedactedThinking { data: String },
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Delta {
    #[serde(rename = "text_delta")]
    Text { text: String },
    #[serde(rename = "input_json_delta")]
    Arguments { partial_json: String },
    #[serde(rename = "thinking_delta")]
    Thinking { thinking: String },
    #[serde(rename = "signature_delta")]
    Signature { signature: String },
}

impl Protocol for Messages {
    const PATH: &str = "/v1/messages";

    /// One cache mark is after the tools and the system prompt, and one moves with the conversation's end.
    fn body(model: &Model, Request { system, tools, entries }: Request<'_>) -> Value {
        let cached = json!({ "type": "ephemeral" });
        let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
        for (role, blocks) in entries.iter().map(blocks_of).filter(|(_, blocks)| !blocks.is_empty()) {
            match turns.last_mut() {
                Some((last_role, earlier)) if *last_role == role => earlier.extend(blocks),
                _ => turns.push((role, blocks)),
            }
        }
        if let Some(last) = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
            last["cache_control"] = cached.clone();
        }
        let mut body = json!({
            "model": model.name,
            "max_tokens": MAX_REPLY_TOKENS,
            "stream": true,
            "system": [{ "type": "text", "text": system, "cache_control": cached }],
            "messages": Value::from_iter(turns.into_iter().map(|(role, blocks)| json!({ "role": role, "content": blocks }))),
        });
        if !tools.is_empty() {
            body["tools"] = tools.iter().map(tool).collect();
        }
        if let Some(effort) = &model.launch.effort {
            body["output_config"] = json!({ "effort": effort });
        }
        body
    }

    fn read(&mut self, data: &str) -> Result<(), Fault> {
        // New kinds of event may come at any time.
        let Ok(event) = serde_json::from_str(data) else { return Ok(()) };
        match event {
            Event::MessageStart { message } => self.reply.context_tokens = message.usage.of_request(),
            Event::ContentBlockStart { content_block } => self.reply.parts.push(content_block.into()),
            Event::ContentBlockDelta { delta } => self.add(delta),
            Event::MessageDelta { delta, usage } => {
                self.reply.is_cut = delta.stop_reason.is_some_and(|reason| CUTS.contains(&reason.as_str()));
                self.reply.context_tokens += usage.and_then(|usage| usage.output_tokens).unwrap_or(0);
            }
            Event::MessageStop => self.has_ended = true,
            Event::Error { error } => return Err(Fault::of(StatusCode::OK, &error)),
        }
        Ok(())
    }

    fn finish(self) -> Option<Reply> {
        self.has_ended.then_some(self.reply)
    }
}

impl Messages {
    fn add(&mut self, delta: Delta) {
        match (self.reply.parts.last_mut(), delta) {
            (Some(Part::Text(so_far)), Delta::Text { text }) => *so_far += &text,
            (Some(Part::Call(call)), Delta::Arguments { partial_json }) => call.arguments += &partial_json,
            (Some(Part::Thought { text, .. }), Delta::Thinking { thinking }) => *text += &thinking,
            (Some(Part::Thought { signature, .. }), Delta::Signature { signature: new }) => *signature = new,
            _ => {}
        }
    }
}

impl Usage {
    fn of_request(&self) -> u64 {
        [self.input_tokens, self.cache_read_input_tokens, self.cache_creation_input_tokens].into_iter().flatten().sum()
    }
}

impl From<Block> for Part {
    fn from(block: Block) -> Self {
        match block {
            Block::Text { text } => Self::Text(text),
            Block::ToolUse { id, name } => Self::Call(Call { id, name, arguments: String::new() }),
            Block::Thinking => Self::Thought { text: String::new(), signature: String::new() },
            Block::RedactedThinking { data } => Self::SealedThought(data),
        }
    }
}

fn tool(Description { name, purpose, schema }: &Description) -> Value {
    json!({ "name": name, "description": purpose, "input_schema": schema })
}

fn blocks_of(entry: &Entry) -> (&'static str, Vec<Value>) {
    match entry {
        Entry::Prompt(text) | Entry::Note(text) => ("user", vec![json!({ "type": "text", "text": text })]),
        Entry::Reply(parts) => ("assistant", parts.iter().filter_map(block_of).collect()),
        Entry::Outcome(Outcome { id, content, error }) => {
            ("user", vec![json!({ "type": "tool_result", "tool_use_id": id, "content": content, "is_error": error })])
        }
    }
}

/// `None` for what would be refused.
fn block_of(part: &Part) -> Option<Value> {
    match part {
        Part::Text(text) => (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text })),
        Part::Call(call) => {
            Some(json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.input() }))
        }
        Part::Thought { text, signature } => {
            (!signature.is_empty()).then(|| json!({ "type": "thinking", "thinking": text, "signature": signature }))
        }
        Part::SealedThought(data) => Some(json!({ "type": "redacted_thinking", "data": data })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signed_thought_goes_back_as_it_came() {
        let mut messages = Messages::default();
        for data in [
            r#"{"type":"content_block_start","content_block":{"type":"thinking","thinking":""}}"#,
            r#"{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"Hm."}}"#,
            r#"{"type":"ping"}"#,
            r#"{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"c2ln"}}"#,
            r#"{"type":"content_block_start","content_block":{"type":"text","text":""}}"#,
            r#"{"type":"message_stop"}"#,
        ] {
            messages.read(data).unwrap();
        }
        let (_, blocks) = blocks_of(&Entry::Reply(messages.finish().unwrap().parts));
        assert_eq!(blocks, [json!({ "type": "thinking", "thinking": "Hm.", "signature": "c2ln" })]);
    }
}
