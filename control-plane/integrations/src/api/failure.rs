//! Sorts failures by what a caller should do next, and words them with their cause and remedy.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_sop::one_line;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::paging::{MAX_LIST_BYTES, MAX_PAGES};
use super::transport::root_cause;
use super::{Api, MAX_REPLY_BYTES, Reply, Service};
use crate::details::start_of;
use crate::{Error, Result};

const MAX_QUOTED_BYTES: usize = 400;
/// GitHub asks for at least this where it names no time.
const USUAL_WAIT: Duration = Duration::from_secs(60);
const MIN_WAIT: Duration = Duration::from_secs(1);
/// The longest window that a service counts in is an hour.
const MAX_WAIT: Duration = Duration::from_secs(3600);

/// Each of these may be a text, a list or a map, even within one service.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    message: Value,
    error: Value,
    error_description: Value,
    #[serde(rename = "errorMessages")]
    error_messages: Value,
    errors: Value,
}

impl Api {
    /// Passes a success through.
    pub fn accept(&self, reply: Reply) -> Result<Reply> {
        let Service { name, rights, .. } = self.service;
        // Jira serves a caller whose login failed as nobody, for whom a search succeeds and finds nothing.
        let login = reply.header("x-seraph-loginreason").unwrap_or_default();
        let login_failed = login.contains("AUTHENTICATED_FAILED") || login.contains("AUTHENTICATION_DENIED");
        if reply.status.is_success() && !login_failed {
            return Ok(reply);
        }

        let words = self.words_of(&reply);
        let cause = format!("{name} answered {} with {}: {words}", reply.call, reply.status.as_u16());
        if is_limit(&reply, &words) {
            let wait = wait_of(&reply).unwrap_or(USUAL_WAIT).clamp(MIN_WAIT, MAX_WAIT);
            let message = format!("{cause}. It takes calls with this token again in {} s", wait.as_secs());
            return Err(Error::Limited { wait, message });
        }
        Err(match reply.status.as_u16() {
            _ if login_failed => {
                Error::Denied(format!("{name} did not accept the login. Check the user and the token"))
            }
            401 => Error::Denied(format!("{cause}. Check that the token is right and has not expired")),
            403 => Error::Denied(format!("{cause}. {rights}")),
            404 | 410 => {
                Error::NotFound(format!("{cause}. Check that it exists, and that the token's user can see it"))
            }
            408 | 500.. => Error::Unavailable(format!("{cause}. Try again later")),
            300..=399 => Error::Refused(format!("{cause}. {}", self.moved(&reply))),
            _ => Error::Refused(cause),
        })
    }

    /// What the service says is wrong, in one short line.
    pub fn words_of(&self, reply: &Reply) -> String {
        let words = match serde_json::from_slice::<Complaint>(&reply.body) {
            Ok(said) => {
                let parts = [said.message, said.error, said.error_description, said.error_messages, said.errors];
                joined(parts.iter().map(flattened))
            }
            Err(_) if reply.body.trim_ascii().starts_with(b"<") => String::new(),
            Err(_) => String::from_utf8_lossy(&reply.body).into_owned(),
        };
        match self.quoted(&words) {
            words if words.is_empty() => reply.status.canonical_reason().unwrap_or("no reason").to_owned(),
            words => words,
        }
    }

    pub(super) fn unreachable(&self, error: reqwest::Error) -> Error {
        let (name, origin) = (self.service.name, self.root.origin().ascii_serialization());
        if error.is_timeout() {
            return Error::Unavailable(format!("{name} at {origin} did not answer in time. Try again later"));
        }
        let cause = self.quoted(&root_cause(error));
        let remedy = if cause.contains("certificate") {
            "If it has a private CA, add that to the system's store, or name a file with it in SSL_CERT_FILE"
        } else {
            "Check its address, and HTTPS_PROXY if it is behind a proxy"
        };
        Error::Unavailable(format!("cannot reach {name} at {origin}: {cause}. {remedy}"))
    }

    pub(super) fn garbled(&self, reply: &Reply, error: &serde_json::Error) -> Error {
        let (name, call, cause) = (self.service.name, &reply.call, self.quoted(&error.to_string()));
        Error::Unavailable(format!(
            "cannot read the answer to {call}: {cause}. Check that {} is {name}'s API",
            self.root
        ))
    }

    pub(super) fn too_large(&self, reply: &Reply) -> Error {
        let (name, call) = (self.service.name, &reply.call);
        Error::Refused(format!("{name} answered {call} with more than {} MiB", MAX_REPLY_BYTES >> 20))
    }

    pub(super) fn too_long(&self, path: &str) -> Error {
        let name = self.service.name;
        let bounds = format!("{MAX_PAGES} pages and {} MiB", MAX_LIST_BYTES >> 20);
        Error::Refused(format!("{name}'s list at `{path}` is too long: at most {bounds} are read"))
    }

    fn moved(&self, reply: &Reply) -> String {
        let target = reply.header("location").and_then(|location| self.root.join(location).ok());
        let place = target.map_or("another address".into(), |url| url.origin().ascii_serialization() + url.path());
        format!("It points to {}, which was not followed. If it has moved, set its new address", self.quoted(&place))
    }

    fn quoted(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[token]"));
        start_of(&one_line(&text), MAX_QUOTED_BYTES).trim_end_matches('.').to_owned()
    }
}

fn flattened(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(items.iter().map(flattened)),
        Value::Object(fields) => match fields.get("message") {
            Some(message) => flattened(message),
            None => joined(fields.iter().map(|(name, value)| format!("{name}: {}", flattened(value)))),
        },
        other => other.to_string(),
    }
}

fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

fn is_limit(reply: &Reply, words: &str) -> bool {
    let names_a_wait = reply.header("retry-after").is_some();
    match reply.status.as_u16() {
        429 => true,
        // GitHub answers so for both of its kinds of limit, and for a right that is missing.
        403 => names_a_wait || calls_left(reply) == Some(0) || words.to_lowercase().contains("rate limit"),
        503 => names_a_wait,
        _ => false,
    }
}

fn calls_left(reply: &Reply) -> Option<u64> {
    reply.header("x-ratelimit-remaining").or(reply.header("ratelimit-remaining"))?.parse().ok()
}

fn wait_of(reply: &Reply) -> Option<Duration> {
    // Times are by the service's clock, so ours may be wrong.
    let now = reply.header("date").and_then(time_in).unwrap_or_else(SystemTime::now);
    let until = |text: &str| Some(time_in(text)?.duration_since(now).unwrap_or_default());

    let asked = reply.header("retry-after").and_then(|text| text.parse().map(Duration::from_secs).ok().or(until(text)));
    // While calls remain, the reset belongs to another limit than the one that was hit.
    let reset = reply.header("x-ratelimit-reset").or(reply.header("ratelimit-reset"));
    asked.or_else(|| until(reset.filter(|_| calls_left(reply).unwrap_or(0) == 0)?))
}

/// In seconds since 1970, as an HTTP date, or in ISO 8601 as Jira has it.
fn time_in(text: &str) -> Option<SystemTime> {
    if let Ok(seconds) = text.parse() {
        return UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
    }
    httpdate::parse_http_date(text).ok().or_else(|| text.parse::<Timestamp>().ok()?.try_into().ok())
}
