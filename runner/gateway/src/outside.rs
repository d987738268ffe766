//! How the runner itself reaches the world: through a company's proxy, and trusting its CA.

use std::net::IpAddr;
use std::time::Duration;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

#[derive(Debug, Clone, Default)]
pub struct Outside {
    /// `http://[user:password@]host:port`.
    pub proxy: Option<String>,
    /// Hosts that are dialled directly, as in `NO_PROXY`.
    pub no_proxy: String,
    /// In PEM, beside the system's.
    pub certificates: Vec<String>,
}

impl Outside {
    /// A client for all of a runner's model gateways. It needs the process's TLS provider to be installed.
    pub fn http_client(&self) -> reqwest::Result<reqwest::Client> {
        // A redirect would carry the credential to another server.
        let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).no_proxy();
        if let Some(proxy) = &self.proxy {
            builder =
                builder.proxy(reqwest::Proxy::all(proxy)?.no_proxy(reqwest::NoProxy::from_string(&self.direct())));
        }
        let certificates = self.certificates.iter().map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()));
        builder.tls_certs_merge(certificates.collect::<Result<Vec<_>, _>>()?).connect_timeout(CONNECT_TIMEOUT).build()
    }

    pub(crate) fn proxy_for(&self, host: &str) -> Option<Intercept> {
        let matcher = Matcher::builder().all(self.proxy.as_ref()?).no(self.direct()).build();
        let authority = if host.parse::<IpAddr>().is_ok_and(|ip| ip.is_ipv6()) { &format!("[{host}]") } else { host };
        matcher.intercept(&Uri::builder().scheme("http").authority(authority).path_and_query("/").build().ok()?)
    }

    /// All hosts that no proxy is asked for, as in `NO_PROXY`.
    pub fn direct(&self) -> String {
        format!("{LOOPBACK},{}", self.no_proxy)
    }
}
