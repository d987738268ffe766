//! Asks a provider whether it takes a credential, by listing its models. That costs no tokens.

use std::time::Duration;

use baton_proto::v1::{ModelAccess, Provider};
use http::{HeaderMap, HeaderValue};

use super::{Refusal, protocol, read_error, without_key};

const PATIENCE: Duration = Duration::from_secs(20);

pub enum Trial {
    Accepted,
    Refused(Refusal),
    Unreachable(Refusal),
    /// It has answered with this status, which says nothing of the credential.
    Unclear(u16),
}

pub async fn try_account(client: &reqwest::Client, access: &ModelAccess) -> Trial {
    let mut headers = HeaderMap::new();
    protocol::set_credential(&mut headers, access);
    let path = match access.provider() {
        Provider::Anthropic => {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            if access.subscription {
                headers.insert("anthropic-beta", HeaderValue::from_static("oauth-2025-04-20"));
            }
            "/v1/models"
        }
        Provider::Google => "/v1beta/models",
        _ => "/models",
    };
    let request = client.get(format!("{}{path}", access.base_url)).headers(headers).timeout(PATIENCE);
    let (head, body) = match request.send().await {
        Ok(reply) if reply.status().is_success() => return Trial::Accepted,
        Ok(reply) => read_error(reply).await,
        Err(error) => return Trial::Unreachable(Refusal::unreachable(&error)),
    };
    let refusal = Refusal::of(head.status, &head.headers, &without_key(&body, access));
    refusal.map_or(Trial::Unclear(head.status.as_u16()), Trial::Refused)
}
