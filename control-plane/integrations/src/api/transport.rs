//! The connections and the cache that all clients share.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Response};
use url::Url;

use super::cache::Cache;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For a request and the whole of its reply.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Its clients are built on first use: a control plane that calls no service needs no CA store.
#[derive(Default)]
pub struct Transport {
    /// Obeys `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    outward: OnceLock<Result<Client>>,
    /// A proxy would take a loopback address for its own.
    loopback: OnceLock<Result<Client>>,
    pub(super) cache: Cache,
}

impl Transport {
    pub(crate) fn client_for(&self, url: &Url) -> Result<Client> {
        let client = if is_loopback(url) { &self.loopback } else { &self.outward };
        client.get_or_init(|| finish_client(client_builder(is_loopback(url)))).clone()
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

pub(crate) fn install_crypto_provider() {
    // It fails only if a provider is there already, and ring is the only one in the build.
    #[expect(deprecated, reason = "the provider that replaces ring needs cmake to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) fn client_builder(is_direct: bool) -> ClientBuilder {
    install_crypto_provider();
    let builder = Client::builder()
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(CALL_TIMEOUT);
    if is_direct { builder.no_proxy() } else { builder }
}

pub(crate) fn finish_client(builder: ClientBuilder) -> Result<Client> {
    builder.build().map_err(|error| {
        let cause = root_cause(error);
        Error::Unavailable(format!("cannot set up HTTPS: {cause}. Install CA certificates, or set SSL_CERT_FILE"))
    })
}

/// A reply's body, or `None` if it has more than `most_bytes`.
pub(crate) async fn read_up_to(mut response: Response, most_bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// The outer errors only say that a request failed, and where to.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}
