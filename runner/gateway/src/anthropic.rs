//! What the gateway knows of Anthropic's Messages API.

use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use serde::Deserialize;

use crate::server::{Body, respond};
use crate::{Account, Tokens};

/// The SDKs obey it.
pub(crate) const SHOULD_RETRY: &str = "x-should-retry";
const API_KEY: &str = "x-api-key";

/// Of one event of a stream, or of a whole reply that is not streamed.
const MAX_BUFFERED_BYTES: usize = 16 << 20;

/// The credential can do more than this, such as read the account's files and batches.
pub(crate) fn is_model_route(method: &Method, path: &str) -> bool {
    method == Method::POST && matches!(path, "/v1/messages" | "/v1/messages/count_tokens")
}

pub(crate) fn set_credential(headers: &mut HeaderMap, account: &Account) {
    headers.remove(API_KEY);
    headers.remove(header::AUTHORIZATION);
    let (name, value) = match account.subscription {
        true => (header::AUTHORIZATION.as_str(), format!("Bearer {}", account.credential)),
        false => (API_KEY, account.credential.clone()),
    };
    if let Ok(mut value) = HeaderValue::from_str(&value) {
        value.set_sensitive(true);
        headers.insert(name, value);
    }
}

/// The gateway's own error, in the provider's form so that the agent shows it.
pub(crate) fn refuse(status: StatusCode, message: &str) -> Response<Body> {
    let error = serde_json::json!({ "type": "error", "error": { "type": "api_error", "message": format!("Baton: {message}") } });
    let mut response = respond(status, "application/json", error.to_string());
    if status.is_client_error() {
        response.headers_mut().insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    }
    response
}

/// Finds the token counts in a reply as it passes.
pub(crate) struct Meter {
    is_stream: bool,
    buffer: Vec<u8>,
    model: String,
    counts: Option<Counts>,
}

/// A whole reply, or an event of a stream. `message_start` has a message, and `message_delta` usage.
#[derive(Deserialize)]
struct Part {
    model: Option<String>,
    usage: Option<Counts>,
    message: Option<Box<Part>>,
}

/// Each is a total so far, and an event may leave any out.
#[derive(Clone, Copy, Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
}

#[derive(Clone, Copy, Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

impl Meter {
    pub fn for_reply(headers: &HeaderMap) -> Self {
        let is_stream =
            headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        Self { is_stream, buffer: Vec::new(), model: String::new(), counts: None }
    }

    pub fn read(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.buffer.len() < MAX_BUFFERED_BYTES {
                self.buffer.extend_from_slice(piece);
            }
            if self.is_stream && piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.buffer);
                self.note(line.strip_prefix(b"data:").unwrap_or_default());
            }
        }
    }

    /// The model and its tokens, if the reply counted any.
    pub fn finish(mut self) -> Option<(String, Tokens)> {
        let rest = std::mem::take(&mut self.buffer);
        self.note(&rest);
        let counts = self.counts?;
        let cache_write_long = counts.cache_creation.and_then(|split| split.ephemeral_1h_input_tokens).unwrap_or(0);
        let tokens = Tokens {
            input: counts.input_tokens.unwrap_or(0),
            output: counts.output_tokens.unwrap_or(0),
            cache_read: counts.cache_read_input_tokens.unwrap_or(0),
            cache_write: counts.cache_creation_input_tokens.unwrap_or(0).saturating_sub(cache_write_long),
            cache_write_long,
        };
        Some((self.model, tokens))
    }

    fn note(&mut self, json: &[u8]) {
        let Ok(mut part) = serde_json::from_slice::<Part>(json) else { return };
        let Part { model, usage, .. } = part.message.take().map_or(part, |message| *message);
        if let Some(model) = model {
            self.model = model;
        }
        if let Some(new) = usage {
            let old = self.counts.unwrap_or_default();
            self.counts = Some(Counts {
                input_tokens: new.input_tokens.or(old.input_tokens),
                output_tokens: new.output_tokens.or(old.output_tokens),
                cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
                cache_creation_input_tokens: new.cache_creation_input_tokens.or(old.cache_creation_input_tokens),
                cache_creation: new.cache_creation.or(old.cache_creation),
            });
        }
    }
}

#[cfg(test)]
mod tests {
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
    const TOKENS: Tokens = Tokens { input: 10, output: 42, cache_read: 500, cache_write: 40, cache_write_long: 30 };

    fn meter(content_type: &'static str, pieces: &[&str]) -> Option<(String, Tokens)> {
        let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        let mut meter = Meter::for_reply(&headers);
        for piece in pieces {
            meter.read(piece.as_bytes());
        }
        meter.finish()
    }

    #[test]
    fn a_stream_is_metered_wherever_it_is_split() {
        for cut in 0..STREAM.len() {
            let (first, second) = STREAM.split_at(cut);
            assert_eq!(meter("text/event-stream; charset=utf-8", &[first, second]), Some(("m".into(), TOKENS)));
        }
    }

    #[test]
    fn a_stream_that_breaks_off_costs_what_it_had_counted() {
        let (_, tokens) = meter("text/event-stream", &[&STREAM[..STREAM.len() - 10]]).unwrap();
        assert_eq!(tokens, Tokens { output: 1, ..TOKENS });
    }

    #[test]
    fn a_whole_reply_is_metered_and_an_error_or_a_count_is_not() {
        let reply = ["{\"model\": \"m\",\n", "\"usage\": {\"input_tokens\": 3, \"output_tokens\": 4}}"];
        assert_eq!(
            meter("application/json", &reply),
            Some(("m".into(), Tokens { input: 3, output: 4, ..Tokens::default() }))
        );
        assert_eq!(meter("application/json", &[r#"{"type":"error","error":{"message":"no"}}"#]), None);
        assert_eq!(meter("application/json", &[r#"{"input_tokens":100}"#]), None);
    }
}
