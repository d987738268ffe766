//! Finds the token counts in a reply as it passes.

use baton_proto::v1::TokenUsage;
use serde::Deserialize;
use serde_json::Value;

use super::Refusal;

/// Of one event of a stream, or of a whole reply that is not streamed.
const MAX_BUFFERED_BYTES: usize = 16 << 20;
/// For a reply that counts nothing.
const BYTES_PER_TOKEN: usize = 4;
const LAST_EVENTS: [&str; 5] =
    ["message_stop", "response.completed", "response.incomplete", "response.failed", "error"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Messages,
    Responses,
    Chat,
    Gemini,
}

#[derive(Clone)]
pub(super) struct Meter {
    dialect: Dialect,
    pub requested_model: String,
    model: String,
    /// A line of a stream, or all of a reply that is one JSON value.
    buffer: Vec<u8>,
    counts: Option<Counts>,
    /// What is counted if the provider counts nothing: an event of a stream is about one token.
    estimate: TokenUsage,
    has_ended: bool,
    error: Option<Value>,
}

/// A whole reply, or an event of a stream. Some events have the reply so far inside them.
#[derive(Deserialize)]
struct Part {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(alias = "modelVersion")]
    model: Option<String>,
    #[serde(alias = "usageMetadata")]
    usage: Option<Counts>,
    error: Option<Value>,
    #[serde(alias = "response")]
    message: Option<Box<Part>>,
}

/// Under all providers' names. Each is a total so far, and an event may leave any out.
#[derive(Clone, Copy, Default, Deserialize)]
struct Counts {
    #[serde(alias = "promptTokenCount")]
    input_tokens: Option<u64>,
    #[serde(alias = "candidatesTokenCount")]
    output_tokens: Option<u64>,
    // No aliases, since some compatible servers send both names.
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    #[serde(rename = "thoughtsTokenCount")]
    thoughts: Option<u64>,
    #[serde(alias = "cachedContentTokenCount")]
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<Details>,
    input_tokens_details: Option<Details>,
    prompt_tokens_details: Option<Details>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    ephemeral_1h_input_tokens: Option<u64>,
}

impl Meter {
    /// `model` is the one that was asked for.
    pub fn new(dialect: Dialect, model: String, request_bytes: usize) -> Self {
        let estimate = TokenUsage { input: (request_bytes / BYTES_PER_TOKEN) as u64, ..TokenUsage::default() };
        Self {
            dialect,
            requested_model: model.clone(),
            model,
            buffer: Vec::new(),
            counts: None,
            estimate,
            has_ended: false,
            error: None,
        }
    }

    pub fn read(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.buffer.len() < MAX_BUFFERED_BYTES {
                self.buffer.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") && !self.holds_whole_reply() {
                let line = std::mem::take(&mut self.buffer);
                line.strip_prefix(b"data:").into_iter().for_each(|data| self.note_event(data.trim_ascii()));
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// Whether the stream's last event has come.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// A provider may refuse inside a stream that began well.
    pub fn refusal(&self) -> Option<Refusal> {
        Refusal::in_stream(self.error.as_ref()?)
    }

    /// The model and its tokens. `None` for an error that counted nothing.
    pub fn finish(mut self) -> Option<(String, TokenUsage)> {
        if self.holds_whole_reply() {
            let reply = std::mem::take(&mut self.buffer);
            self.estimate.output = (reply.len() / BYTES_PER_TOKEN) as u64;
            let parts = serde_json::from_slice(&reply).or_else(|_| serde_json::from_slice(&reply).map(|one| vec![one]));
            parts.unwrap_or_default().into_iter().for_each(|part| self.note(part));
        }
        match self.counts {
            Some(counts) => Some((self.model, counts.tokens(self.dialect))),
            None => self.error.is_none().then_some((self.model, self.estimate)),
        }
    }

    fn holds_whole_reply(&self) -> bool {
        matches!(self.buffer.trim_ascii_start().first(), Some(b'{' | b'['))
    }

    fn note_event(&mut self, data: &[u8]) {
        self.estimate.output += 1;
        match serde_json::from_slice(data) {
            Ok(part) => self.note(part),
            Err(_) => self.has_ended |= data == b"[DONE]",
        }
    }

    fn note(&mut self, Part { kind, model, usage, error, message }: Part) {
        self.has_ended |= error.is_some() || kind.is_some_and(|kind| LAST_EVENTS.contains(&kind.as_str()));
        self.error = error.or(self.error.take());
        if let Some(model) = model.filter(|model| !model.is_empty()) {
            self.model = model;
        }
        if let Some(new) = usage {
            self.counts = Some(new.over(self.counts.unwrap_or_default()));
        }
        message.into_iter().for_each(|inner| self.note(*inner));
    }
}

impl Counts {
    /// Only Anthropic's events leave out what an earlier one said.
    fn over(self, earlier: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.or(earlier.input_tokens),
            output_tokens: self.output_tokens.or(earlier.output_tokens),
            cache_read_input_tokens: self.cache_read_input_tokens.or(earlier.cache_read_input_tokens),
            cache_creation_input_tokens: self.cache_creation_input_tokens.or(earlier.cache_creation_input_tokens),
            cache_creation: self.cache_creation.or(earlier.cache_creation),
            ..self
        }
    }

    fn tokens(self, dialect: Dialect) -> TokenUsage {
        let details = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let cache_read = details.cached_tokens.or(self.cache_read_input_tokens).unwrap_or(0);
        let written = details.cache_write_tokens.or(self.cache_creation_input_tokens).unwrap_or(0);
        let cache_write_long = self.cache_creation.and_then(|split| split.ephemeral_1h_input_tokens).unwrap_or(0);
        // All but Anthropic count the cache's tokens among the input.
        let cached = if dialect == Dialect::Messages { 0 } else { cache_read.saturating_add(written) };
        let output = self.completion_tokens.or(self.output_tokens).unwrap_or(0);
        TokenUsage {
            input: self.prompt_tokens.or(self.input_tokens).unwrap_or(0).saturating_sub(cached),
            output: output.saturating_add(self.thoughts.unwrap_or(0)),
            cache_read,
            cache_write: written.saturating_sub(cache_write_long),
            cache_write_long,
        }
    }
}

#[cfg(test)]
mod tests {
    use baton_proto::v1::Trouble;

    use super::*;

    const STREAM: &str = concat!(
        "event: message_start\r\n",
        r#"data: {"type":"message_start","message":{"model":"m","usage":{"input_tokens":10,"output_tokens":1,"#,
        r#""cache_read_input_tokens":500,"cache_creation_input_tokens":70,"#,
        r#""cache_creation":{"ephemeral_1h_input_tokens":30}}}}"#,
        "\r\n\r\nevent: content_block_delta\n",
        r#"data: {"type":"content_block_delta","delta":{"text":"{\"usage\":{\"output_tokens\":0}}"}}"#,
        "\n\nevent: message_delta\n",
        r#"data: {"type":"message_delta","usage":{"input_tokens":null,"output_tokens":42}}"#,
        "\n\n",
    );
    const TOKENS: TokenUsage =
        TokenUsage { input: 10, output: 42, cache_read: 500, cache_write: 40, cache_write_long: 30 };

    fn meter(dialect: Dialect, pieces: &[&str]) -> Option<(String, TokenUsage)> {
        let mut meter = Meter::new(dialect, "asked".into(), 400);
        pieces.iter().for_each(|piece| meter.read(piece.as_bytes()));
        meter.finish()
    }

    #[test]
    fn a_stream_is_metered_wherever_it_is_split() {
        for cut in 0..STREAM.len() {
            let (first, second) = STREAM.split_at(cut);
            assert_eq!(meter(Dialect::Messages, &[first, second]), Some(("m".into(), TOKENS)));
        }
    }

    #[test]
    fn a_stream_that_breaks_off_costs_what_it_had_counted_or_else_an_estimate() {
        let (_, tokens) = meter(Dialect::Messages, &[&STREAM[..STREAM.len() - 10]]).unwrap();
        assert_eq!(tokens, TokenUsage { output: 1, ..TOKENS });
        let estimate = TokenUsage { input: 100, output: 2, ..TokenUsage::default() };
        assert_eq!(meter(Dialect::Chat, &["data: {}\n\n", "data: {}\n\n"]), Some(("asked".into(), estimate)));
    }

    #[test]
    fn cached_tokens_are_counted_once_whoever_reports_them() {
        let replies = [
            (
                Dialect::Chat,
                r#"{"model":"m",
                "usage":{"prompt_tokens":30,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":20}}}"#,
            ),
            (
                Dialect::Responses,
                concat!(
                    r#"data: {"type":"response.completed","response":{"model":"m","error":null,"usage":{"input_tokens":30,"#,
                    r#""output_tokens":7,"input_tokens_details":{"cached_tokens":20}}}}"#,
                    "\n"
                ),
            ),
            (
                Dialect::Gemini,
                r#"[{"modelVersion":"m","usageMetadata":{"promptTokenCount":30,
                "cachedContentTokenCount":20,"candidatesTokenCount":3,"thoughtsTokenCount":4}}]"#,
            ),
        ];
        let tokens = TokenUsage { input: 10, output: 7, cache_read: 20, ..TokenUsage::default() };
        for (dialect, reply) in replies {
            assert_eq!(meter(dialect, &[reply]), Some(("m".into(), tokens)), "{dialect:?}");
        }
    }

    #[test]
    fn an_empty_balance_is_found_inside_a_stream_and_costs_nothing() {
        let mut meter = Meter::new(Dialect::Responses, String::new(), 400);
        meter.read(br#"data: {"type":"response.failed","response":{"error":{"code":"insufficient_quota"}}}"#);
        meter.read(b"\n\n");
        assert!(meter.has_ended());
        assert_eq!((meter.refusal().unwrap().trouble, meter.finish()), (Trouble::NoCredit, None));
    }
}
