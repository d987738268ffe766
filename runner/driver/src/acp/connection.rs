//! JSON-RPC with an agent's process, one request at a time.

use std::process::Stdio;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    self, CLIENT_METHOD_NAMES as METHODS, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, SessionNotification,
};
use anyhow::{Context, bail};
use baton_agents::Limit;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Split};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::updates::Updates;
use crate::remark;

/// For the agent to write its session down.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);
const TOO_MANY_REQUESTS: i32 = 429;

pub(super) struct Connection {
    process: Child,
    input: ChildStdin,
    lines: Split<BufReader<ChildStdout>>,
    requests: u64,
    /// `None` while the agent replays a session that it loads.
    updates: Option<Updates>,
}

/// A request, a notification or a response.
#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<Refusal>,
}

#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{message}{}", data.as_ref().map(|data| format!(" {data}")).unwrap_or_default())]
pub(crate) struct Refusal {
    code: i32,
    message: String,
    data: Option<Value>,
}

impl Refusal {
    /// The protocol has no word for it. These are Gemini CLI's, and those of the adapters for Claude Code and Codex.
    pub fn limit(&self) -> Option<Limit> {
        let says = |data: &Value| data["errorKind"] == "rate_limit" || data["codexErrorInfo"] == "usageLimitExceeded";
        (self.code == TOO_MANY_REQUESTS || self.data.as_ref().is_some_and(says)).then(Limit::default)
    }
}

impl Connection {
    pub fn start(command: &[String]) -> anyhow::Result<Self> {
        let (program, arguments) = command.split_first().context("its command is empty")?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().with_context(|| format!("cannot run `{program}`"))?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).context("it has no pipes")?;
        Ok(Self { process, input, lines: BufReader::new(output).split(b'\n'), requests: 0, updates: None })
    }

    pub fn show_updates(&mut self) {
        self.updates = Some(Updates::default());
    }

    pub async fn ask<T: DeserializeOwned>(&mut self, method: &str, params: impl Serialize) -> anyhow::Result<T> {
        self.requests += 1;
        let own_id = json!(self.requests);
        // If it has ended, what it printed says why.
        let _ = self.send(json!({ "id": own_id, "method": method, "params": params })).await;
        while let Some(line) = self.lines.next_segment().await? {
            match serde_json::from_slice(&line) {
                Ok(Message { method: Some(asked), id: Some(id), params, .. }) => {
                    self.answer(id, &asked, params).await?
                }
                Ok(Message { method: Some(told), params, .. }) if told == METHODS.session_update => self.note(params),
                Ok(Message { id: Some(id), result, error, .. }) if id == own_id => {
                    error.map_or(Ok(()), Err)?;
                    return serde_json::from_value(result)
                        .with_context(|| format!("its answer to `{method}` is not valid"));
                }
                Ok(_) => {}
                Err(_) => remark(String::from_utf8_lossy(&line)),
            }
        }
        match tokio::time::timeout(CLOSE_PATIENCE, self.process.wait()).await {
            Ok(status) => bail!("it ended with {}, before it had answered `{method}`", status?),
            Err(_) => bail!("it closed its output before it had answered `{method}`"),
        }
    }

    pub async fn close(self) {
        let Self { mut process, input, updates, .. } = self;
        updates.unwrap_or_default().end_message();
        drop(input);
        // One that stays is killed as it is dropped.
        let _ = tokio::time::timeout(CLOSE_PATIENCE, process.wait()).await;
    }

    fn note(&mut self, params: Value) {
        if let (Some(updates), Ok(SessionNotification { update, .. })) =
            (&mut self.updates, serde_json::from_value(params))
        {
            updates.show(update);
        }
    }

    /// The sandbox is the boundary, and nobody is there to ask. Baton has offered no files and no terminals.
    async fn answer(&mut self, id: Value, method: &str, params: Value) -> anyhow::Result<()> {
        if method != METHODS.session_request_permission {
            return self.send(json!({ "id": id, "error": v1::Error::method_not_found() })).await;
        }
        let RequestPermissionRequest { options, .. } = serde_json::from_value(params)?;
        let of_kind = |kind| options.iter().find(|option| option.kind == kind);
        let outcome = match of_kind(PermissionOptionKind::AllowOnce).or(of_kind(PermissionOptionKind::AllowAlways)) {
            Some(allow) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(allow.option_id.clone())),
            None => RequestPermissionOutcome::Cancelled,
        };
        self.send(json!({ "id": id, "result": RequestPermissionResponse::new(outcome) })).await
    }

    async fn send(&mut self, mut message: Value) -> anyhow::Result<()> {
        message["jsonrpc"] = "2.0".into();
        Ok(self.input.write_all(format!("{message}\n").as_bytes()).await?)
    }
}
