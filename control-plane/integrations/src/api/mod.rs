//! Calls to one service with one token. The token goes to that service's origin and nowhere else.

mod cache;
mod failure;
mod paging;
mod transport;

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, ETAG, IF_NONE_MATCH, LINK, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use url::Url;

pub use self::paging::Page;
pub use self::transport::Transport;
pub(crate) use self::transport::{
    client_builder, finish_client, install_crypto_provider, is_loopback, read_up_to, root_cause,
};
use crate::{Error, Result};

pub const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
const LOG_END_BYTES: usize = 256 << 10;

pub type Query<'a> = &'a [(&'a str, &'a str)];

pub struct Service {
    pub name: &'static str,
    pub headers: &'static [(&'static str, &'static str)],
    /// A sentence on what a token needs.
    pub rights: &'static str,
}

pub struct Api {
    transport: Arc<Transport>,
    service: &'static Service,
    root: Url,
    authorization: HeaderValue,
    /// The token, in each form that a service could repeat in a message.
    secrets: [String; 2],
}

#[derive(Clone)]
pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
    /// Its method and path, for messages.
    call: String,
}

impl Api {
    /// With a user the token is sent as a password, and otherwise as a bearer token.
    pub fn new(
        transport: &Arc<Transport>,
        service: &'static Service,
        root: &str,
        user: Option<&str>,
        token: &str,
    ) -> Result<Self> {
        let token = token.trim();
        let (scheme, credential) = match user {
            Some(user) => ("Basic", BASE64_STANDARD.encode(format!("{user}:{token}"))),
            None => ("Bearer", token.to_owned()),
        };
        let authorization = HeaderValue::try_from(format!("{scheme} {credential}")).ok().filter(|_| !token.is_empty());
        let Some(mut authorization) = authorization else {
            let name = service.name;
            return Err(Error::Denied(format!("the token for {name} is empty or has a line break. Set it again")));
        };
        authorization.set_sensitive(true);
        let secrets = [credential, token.to_owned()];
        Ok(Self { transport: transport.clone(), service, root: root_url(root)?, authorization, secrets })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: Query<'_>) -> Result<T> {
        self.parse(&self.read(&self.url(path, query)?).await?)
    }

    pub async fn write(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Reply> {
        self.accept(self.try_write(method, path, body).await?)
    }

    /// With the reply whatever its status, for a caller to whom some refusals are results.
    pub async fn try_write(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Reply> {
        let body = serde_json::to_vec(body).map_err(|error| Error::Refused(error.to_string()))?;
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let response = self.send(&method, self.url(path, &[])?, headers, Some(body.into())).await?;
        self.receive(&method, response).await
    }

    /// An empty reply counts as `null`.
    pub fn parse<T: DeserializeOwned>(&self, reply: &Reply) -> Result<T> {
        let body = reply.body.trim_ascii();
        serde_json::from_slice(if body.is_empty() { b"null" } else { body })
            .map_err(|error| self.garbled(reply, &error))
    }

    /// The end of a finished job's log. It is fetched once, because it does not change.
    pub async fn end_of_log(&self, path: &str) -> Result<String> {
        let url = self.url(path, &[])?;
        let key = self.cache_key(&url);
        if let Some(known) = self.transport.cache.get(&key) {
            return Ok(String::from_utf8_lossy(&known.body).into_owned());
        }

        let mut response = self.send(&Method::GET, url.clone(), HeaderMap::new(), None).await?;
        // Logs are often kept in an object store, behind a signed address that needs no token.
        if let Some(store) = redirect_of(&response).filter(|to| to.scheme() == "https" || to.scheme() == url.scheme()) {
            let request = self.transport.client_for(&store)?.get(store);
            response = request.send().await.map_err(|error| self.unreachable(error))?;
        }
        let mut reply = head_of(&Method::GET, &response);
        let mut end = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            end.extend_from_slice(&chunk);
            end.drain(..end.len().saturating_sub(LOG_END_BYTES));
        }
        reply.body = Bytes::copy_from_slice(&end);
        self.transport.cache.put(key, self.accept(reply)?);
        Ok(String::from_utf8_lossy(&end).into_owned())
    }

    fn url(&self, path: &str, query: Query<'_>) -> Result<Url> {
        if path.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            return Err(Error::NotFound(format!("{} can have nothing at `{path}`", self.service.name)));
        }
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{path}", self.root.path().trim_end_matches('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    /// Asks whether a known reply still holds, which GitHub does not count against the token's limit.
    async fn read(&self, url: &Url) -> Result<Reply> {
        let key = self.cache_key(url);
        let known = self.transport.cache.get(&key);
        let tag = known.as_ref().and_then(|known| known.headers.get(ETAG));
        let headers = tag.map(|tag| (IF_NONE_MATCH, tag.clone())).into_iter().collect();
        let response = self.send(&Method::GET, url.clone(), headers, None).await?;
        if let (StatusCode::NOT_MODIFIED, Some(mut known)) = (response.status(), known) {
            // A tag stands for the body, so the page may have got a successor all the same.
            if let Some(link) = response.headers().get(LINK) {
                known.headers.insert(LINK, link.clone());
            }
            return Ok(known);
        }

        let reply = self.accept(self.receive(&Method::GET, response).await?)?;
        if reply.headers.contains_key(ETAG) {
            self.transport.cache.put(key, reply.clone());
        }
        Ok(reply)
    }

    /// Follows redirects within the service, as to a repository that was renamed.
    async fn send(
        &self,
        method: &Method,
        mut url: Url,
        headers: HeaderMap,
        body: Option<Bytes>,
    ) -> Result<reqwest::Response> {
        let mut redirects = 0;
        loop {
            let mut request = self.transport.client_for(&url)?.request(method.clone(), url).headers(headers.clone());
            for (name, value) in self.service.headers {
                request = request.header(*name, *value);
            }
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let request = request.header(AUTHORIZATION, self.authorization.clone());
            let response = request.send().await.map_err(|error| self.unreachable(error))?;

            let keeps_method = method == Method::GET || matches!(response.status().as_u16(), 307 | 308);
            match redirect_of(&response) {
                Some(next) if keeps_method && self.is_own(&next) && redirects < MAX_REDIRECTS => url = next,
                _ => return Ok(response),
            }
            redirects += 1;
        }
    }

    async fn receive(&self, method: &Method, response: reqwest::Response) -> Result<Reply> {
        let mut reply = head_of(method, &response);
        let body = read_up_to(response, MAX_REPLY_BYTES).await.map_err(|error| self.unreachable(error))?;
        reply.body = body.ok_or_else(|| self.too_large(&reply))?.into_boxed_slice().into();
        Ok(reply)
    }

    fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.root.origin()
    }

    fn cache_key(&self, url: &Url) -> cache::Key {
        cache::Key::new(self.authorization.as_bytes(), url)
    }
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().map(str::trim)
    }
}

/// An API's root. Messages may show it, so it must hold no credential.
pub fn root_url(text: &str) -> Result<Url> {
    let is_root = |url: &Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        matches!(url.scheme(), "https" | "http") && !has_login && url.query().is_none() && url.fragment().is_none()
    };
    let remedy = "a service's address must be like `https://host/path`, without a login or a query";
    Url::parse(text).ok().filter(is_root).ok_or_else(|| Error::Refused(remedy.into()))
}

/// Text as one segment of a path.
pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// For a field that is `null` where it has no text or no items.
pub fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> std::result::Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// For a call whose `NotFound` is an answer.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

fn head_of(method: &Method, response: &reqwest::Response) -> Reply {
    let call = format!("{method} {}", response.url().path());
    Reply { status: response.status(), headers: response.headers().clone(), body: Bytes::new(), call }
}

fn redirect_of(response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    response.url().join(location.to_str().ok()?).ok()
}
