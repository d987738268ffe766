//! Each provider's model routes, and how it takes a credential.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use baton_proto::v1::{ModelAccess, Provider};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Uri};
use serde::Deserialize;
use serde_json::{Value, json};

use super::meter::{Dialect, Meter};
use crate::server::{Body, remove_hop_by_hop, respond};

/// Those that say who pays or what is called, and those that the gateway's own request sets anew. A compressed reply
/// could not be metered.
#[rustfmt::skip]
const REMOVED_HEADERS: [&str; 14] = [
    "authorization", "x-api-key", "x-goog-api-key", "cookie",
    "openai-organization", "openai-project", "chatgpt-account-id", "x-goog-user-project",
    "x-http-method", "x-http-method-override", "x-method-override",
    "host", "content-length", "accept-encoding",
];
/// The only ones that a model request needs. Others can name another key or method.
const QUERIES: [&str; 2] = ["beta=true", "alt=sse"];

/// A request that the gateway passes on. The credential can do more, such as read the account's files.
#[derive(Debug, PartialEq)]
pub(super) struct Route {
    /// After the account's base URL, with the query.
    pub path: String,
    /// `None` if it costs nothing.
    dialect: Option<Dialect>,
    /// If the path names it.
    model: Option<String>,
}

/// What the gateway reads of a request.
#[derive(Deserialize)]
struct Asked {
    model: Option<String>,
    stream: Option<bool>,
    background: Option<bool>,
    stream_options: Option<Value>,
}

impl Route {
    pub fn of(provider: Provider, method: &Method, uri: &Uri) -> Option<Self> {
        let (path, mut model) = (uri.path(), None);
        let (path, dialect) = match (provider, path) {
            _ if method != Method::POST => return None,
            (Provider::Anthropic, "/v1/messages") => (path, Some(Dialect::Messages)),
            (Provider::Anthropic, "/v1/messages/count_tokens") => (path, None),
            // The version is part of these accounts' base URLs.
            (Provider::Openai | Provider::OpenaiCompatible, _) => match path.strip_prefix("/v1")? {
                path @ ("/responses" | "/responses/compact") => (path, Some(Dialect::Responses)),
                path @ "/chat/completions" => (path, Some(Dialect::Chat)),
                _ => return None,
            },
            (Provider::Google, _) => {
                let (name, action) = path.strip_prefix("/v1beta/models/")?.split_once(':')?;
                let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
                model = Some(is_plain.then(|| name.to_owned())?);
                match action {
                    "generateContent" | "streamGenerateContent" => (path, Some(Dialect::Gemini)),
                    "countTokens" => (path, None),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let query = uri.query().into_iter().flat_map(|query| query.split('&')).find(|pair| QUERIES.contains(pair));
        Some(Self { path: query.map_or(path.to_owned(), |query| format!("{path}?{query}")), dialect, model })
    }

    /// The body to send, and the meter for its reply. `None` if its cost could not be known.
    pub fn prepare(&self, mut body: Bytes) -> Option<(Bytes, Option<Meter>)> {
        let Some(dialect) = self.dialect else { return Some((body, None)) };
        let asked = serde_json::from_slice(&body).ok().filter(|asked: &Asked| asked.background != Some(true))?;
        let counts = asked.stream_options.is_some_and(|options| options["include_usage"] == true);
        if dialect == Dialect::Chat && asked.stream == Some(true) && !counts {
            let mut request: serde_json::Map<_, _> = serde_json::from_slice(&body).ok()?;
            request.insert("stream_options".to_owned(), json!({ "include_usage": true }));
            body = Value::from(request).to_string().into();
        }
        let meter = Meter::new(dialect, self.model.clone().or(asked.model).unwrap_or_default(), body.len());
        Some((body, Some(meter)))
    }
}

pub(super) fn set_credential(headers: &mut HeaderMap, access: &ModelAccess) {
    remove_hop_by_hop(headers);
    for name in REMOVED_HEADERS {
        headers.remove(name);
    }
    let credential = &access.credential;
    let (name, value) = match access.provider() {
        Provider::Anthropic if !access.subscription => ("x-api-key", credential.clone()),
        Provider::Google => ("x-goog-api-key", credential.clone()),
        _ => ("authorization", format!("Bearer {credential}")),
    };
    let account = chatgpt_account(credential).filter(|_| access.provider() == Provider::Openai && access.subscription);
    for (name, value) in [(name, value)].into_iter().chain(account.map(|id| ("chatgpt-account-id", id))) {
        if let Ok(mut value) = HeaderValue::from_str(&value) {
            value.set_sensitive(true);
            headers.insert(name, value);
        }
    }
}

/// A ChatGPT token is a JWT that names its account.
fn chatgpt_account(token: &str) -> Option<String> {
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    claims["https://api.openai.com/auth"]["chatgpt_account_id"].as_str().map(str::to_owned)
}

/// The gateway's own error, in a form that every provider's SDK shows and does not try again.
pub(super) fn refuse(status: StatusCode, message: &str) -> Response<Body> {
    let error = json!({ "type": "api_error", "code": status.as_u16(), "message": format!("Baton: {message}") });
    let mut response = respond(status, "application/json", json!({ "type": "error", "error": error }).to_string());
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(provider: Provider, uri: &str) -> Option<String> {
        Route::of(provider, &Method::POST, &uri.parse().unwrap()).map(|route| route.path)
    }

    #[test]
    fn only_the_providers_own_model_routes_pass() {
        let gemini = "/v1beta/models/gemini-2.5-pro:streamGenerateContent";
        assert_eq!(path(Provider::Google, &format!("{gemini}?key=other&alt=sse")), Some(format!("{gemini}?alt=sse")));
        assert_eq!(path(Provider::Openai, "http://elsewhere.test/v1/responses").as_deref(), Some("/responses"));
        let refused = [
            (Provider::Anthropic, "/v1/chat/completions"),
            (Provider::Anthropic, "/v1/messages/batches"),
            (Provider::Openai, "/v1/files"),
            (Provider::Openai, "/v1/responses/../files"),
            (Provider::Google, "/v1beta/models/../files/x:generateContent"),
            (Provider::Google, "/v1beta/models/%2e%2e%2ffiles:generateContent"),
            (Provider::Google, "/v1beta/models/m:batchGenerateContent"),
        ];
        for (provider, uri) in refused {
            assert_eq!(path(provider, uri), None, "{uri}");
        }
    }

    #[test]
    fn no_request_gets_round_the_meter() {
        let route = |path: &str| Route::of(Provider::Openai, &Method::POST, &path.parse().unwrap()).unwrap();
        let (body, _) = route("/v1/chat/completions").prepare(r#"{"stream":true}"#.into()).unwrap();
        assert_eq!(body, r#"{"stream":true,"stream_options":{"include_usage":true}}"#);
        assert!(route("/v1/responses").prepare(r#"{"background":true}"#.into()).is_none());
    }

    #[test]
    fn a_chatgpt_token_brings_its_own_account() {
        let claims = URL_SAFE_NO_PAD.encode(r#"{"https://api.openai.com/auth":{"chatgpt_account_id":"own"}}"#);
        let (provider, credential) = (Provider::Openai.into(), format!("a.{claims}.c"));
        let mut headers = HeaderMap::new();
        headers.insert("chatgpt-account-id", HeaderValue::from_static("other"));
        set_credential(&mut headers, &ModelAccess { provider, credential, subscription: true, ..Default::default() });
        assert_eq!(headers["chatgpt-account-id"], "own");
    }
}
