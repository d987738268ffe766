//! Asks the model, through the gateway, and reads its streamed reply.

mod anthropic;
mod openai;

use std::time::Duration;

use baton_agents::Launch;
use baton_proto::v1::Provider;
use futures::StreamExt;
use reqwest::StatusCode;
use serde_json::Value;
use sse_stream::SseStream;

use super::history::{Entry, Part};
use super::tools::Description;
use crate::remark;

/// The gateway has dealt with throttling. These are for a server's own errors, and for streams that break.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(16)];
/// OpenAI's, llama.cpp's and Anthropic's.
const FULL_CONTEXT_CODES: [&str; 3] = ["context_length_exceeded", "exceed_context_size_error", "request_too_large"];
/// Anthropic and vLLM have no code of their own for it.
const FULL_CONTEXT_WORDS: [&str; 3] = ["prompt is too long", "exceed context limit", "maximum context length"];

pub(super) struct Model {
    client: reqwest::Client,
    launch: Launch,
    name: String,
}

#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub system: &'a str,
    pub tools: &'a [Description],
    pub entries: &'a [Entry],
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Reply {
    pub parts: Vec<Part>,
    /// It ran out of room.
    pub is_cut: bool,
    /// The request's and the reply's together.
    pub context_tokens: u64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("{0}")]
    ContextFull(String),
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Lasting(String),
}

/// One provider's way to ask and to answer. A value of it gathers one reply.
trait Protocol: Default {
    const PATH: &str;

    fn body(model: &Model, request: Request<'_>) -> Value;

    /// Takes the data of one event.
    fn read(&mut self, data: &str) -> Result<(), Fault>;

    /// `None` if the reply has not ended.
    fn finish(self) -> Option<Reply>;
}

impl Model {
    pub fn new(launch: &Launch) -> anyhow::Result<Self> {
        let name = launch.model_or_default().map_err(anyhow::Error::msg)?.to_owned();
        Ok(Self { client: crate::loopback_client()?, launch: launch.clone(), name })
    }

    pub async fn ask(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let reply = match self.launch.provider {
                Some(Provider::Anthropic) => self.ask_once::<anthropic::Messages>(request).await,
                _ => self.ask_once::<openai::Chat>(request).await,
            };
            let (Err(Fault::Passing(problem)), Some(pause)) = (&reply, pauses.next()) else { return reply };
            remark(format!("Trying again, since {problem}"));
            tokio::time::sleep(pause).await;
        }
    }

    async fn ask_once<P: Protocol>(&self, request: Request<'_>) -> Result<Reply, Fault> {
        let mut post = self.client.post(format!("{}{}", self.launch.gateway_url, P::PATH));
        if self.launch.provider == Some(Provider::Anthropic) {
            post = post.header("anthropic-version", anthropic::VERSION);
        }
        let post = post.header("content-type", "application/json").body(P::body(self, request).to_string());
        let response = post.send().await.map_err(broken)?;
        let status = response.status();
        if !status.is_success() {
            let body = response.text().await.map_err(broken)?;
            return Err(Fault::of(status, &serde_json::from_str(&body).unwrap_or(Value::String(body))));
        }
        let (mut events, mut reply) = (SseStream::from_bytes_stream(response.bytes_stream()), P::default());
        while let Some(event) = events.next().await {
            if let Some(data) = event.map_err(broken)?.data {
                reply.read(&data)?;
            }
        }
        reply.finish().ok_or_else(|| broken("it has no end"))
    }
}

impl Fault {
    /// `body` has the error, or is it.
    fn of(status: StatusCode, body: &Value) -> Self {
        let error = body.get("error").unwrap_or(body);
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
        let has_code = |code: &&str| error["type"] == *code || error["code"] == *code;
        let is_full =
            FULL_CONTEXT_CODES.iter().any(has_code) || FULL_CONTEXT_WORDS.iter().any(|words| message.contains(words));
        let words = format!("the model answered {}: {message}", status.as_u16());
        match status {
            _ if is_full || status == StatusCode::PAYLOAD_TOO_LARGE => Self::ContextFull(words),
            _ if status.is_client_error() => Self::Lasting(words),
            _ => Self::Passing(words),
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> Fault {
    Fault::Passing(format!("the model's reply broke off: {cause}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_full_context_is_told_from_other_bad_requests() {
        let fault = |error| Fault::of(StatusCode::BAD_REQUEST, &json!({ "error": error }));
        let full = [
            json!({ "type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum" }),
            json!({ "code": "context_length_exceeded", "message": "" }),
            json!({ "code": 400, "type": "exceed_context_size_error" }),
        ];
        assert!(full.into_iter().all(|error| matches!(fault(error), Fault::ContextFull(_))));
        assert!(
            matches!(fault(json!("no such model")), Fault::Lasting(words) if words.ends_with("400: no such model"))
        );
    }
}
