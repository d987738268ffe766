//! Opens a sandbox's connections, where its policy allows, and notes those that it does not.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use baton_proto::v1::{HostRule, RefusedHost};
use http::{HeaderValue, Request, header};
use http_body_util::Empty;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};

use crate::policy::target;
use crate::{Outside, Policy};
use baton_reach::Reach;

/// For each of a host's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Those of a host that is listed without one.
const USUAL_PORTS: [u16; 2] = [443, 80];
const MAX_REFUSALS_KEPT: usize = 20;
/// The longest name that DNS has.
const MAX_HOST_BYTES: usize = 253;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("this is a proxy: ask it for an http:// URL, or to CONNECT to host:port")]
    NotAProxyRequest,
    #[error("this node may not reach {}. To allow it, {}", .0.host, .0.remedy)]
    NotAllowed(RefusedHost),
    #[error("{0} cannot be reached: {1}")]
    Unreachable(String, String),
}

/// One sandbox's way out.
pub struct Egress {
    policy: Policy,
    outside: Outside,
    refused: Mutex<Vec<RefusedHost>>,
    failed_forwards: Mutex<BTreeMap<String, String>>,
}

pub(crate) struct Dialled {
    pub stream: TcpStream,
    /// Set if the stream leads to the company's proxy, and not yet to the host.
    pub proxy: Option<Intercept>,
}

pub(crate) trait Tunnel: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Tunnel for T {}

impl Egress {
    pub fn new(policy: Policy, outside: Outside) -> Self {
        Self { policy, outside, refused: Mutex::default(), failed_forwards: Mutex::default() }
    }

    /// The first hosts that were refused.
    pub fn refused(&self) -> Vec<RefusedHost> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Why forwarded ports led nowhere. Their clients saw only a closed connection.
    pub fn failed_forwards(&self) -> Vec<String> {
        self.failed_forwards.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    pub(crate) fn note_failed_forward(&self, denial: &Denial) {
        if let Denial::Unreachable(target, _) = denial {
            let mut failed = self.failed_forwards.lock().unwrap_or_else(PoisonError::into_inner);
            failed.insert(target.clone(), denial.to_string());
        }
    }

    /// Dials the very addresses that were checked, so a name cannot change its meaning in between.
    pub(crate) async fn dial(&self, host: &str, port: u16) -> Result<Dialled, Denial> {
        if host.len() > MAX_HOST_BYTES {
            return Err(Denial::NotAProxyRequest);
        }
        let reach = self.policy.reach(host, port).ok_or_else(|| self.refuse(host, port, Reach::Public))?;
        let unreachable = |error: std::io::Error| Denial::Unreachable(target(host, port), error.to_string());
        if let Some(proxy) = self.outside.proxy_for(host) {
            self.check_for_proxy(host, port, reach).await?;
            return dial_proxy(proxy).await;
        }
        let addresses = lookup_host((host, port)).await.map_err(unreachable)?;
        let (allowed, others): (Vec<_>, Vec<_>) = addresses.partition(|&address| Reach::from_here(address) <= reach);
        match others.first() {
            Some(&other) if allowed.is_empty() => Err(self.refuse(host, port, Reach::from_here(other))),
            _ => Ok(Dialled { stream: connect(allowed).await.map_err(unreachable)?, proxy: None }),
        }
    }

    /// The company's proxy may choose any of a name's addresses, so all must be allowed. A name that
    /// resolves only there is left to its rules.
    async fn check_for_proxy(&self, host: &str, port: u16, reach: Reach) -> Result<(), Denial> {
        if reach == Reach::Local {
            return Ok(());
        }
        match lookup_host((host, port)).await.into_iter().flatten().map(Reach::from_here).max() {
            Some(needed) if needed > reach => Err(self.refuse(host, port, needed)),
            _ => Ok(()),
        }
    }

    /// Connects to each host that the node lists by its whole name, and says what is wrong with those that fail.
    pub async fn try_listed_hosts(&self) -> Vec<String> {
        let named = self.policy.node.hosts.iter().filter(|rule| !rule.subdomains);
        futures::future::join_all(named.map(|rule| self.try_host(rule))).await.into_iter().flatten().collect()
    }

    async fn try_host(&self, HostRule { host, port, .. }: &HostRule) -> Option<String> {
        let ports = u16::try_from(*port).ok().filter(|&port| port != 0).map_or(USUAL_PORTS.to_vec(), |port| vec![port]);
        let mut first_denial = None;
        for port in ports {
            let denial = self.tunnel(host, port).await.err()?;
            first_denial.get_or_insert(denial);
        }
        first_denial.map(|denial| match denial {
            Denial::Unreachable(..) => {
                format!("{denial}: check its name and port in `network`, and the runner's way there")
            }
            denial => denial.to_string(),
        })
    }

    /// A stream to the host itself.
    pub(crate) async fn tunnel(&self, host: &str, port: u16) -> Result<Box<dyn Tunnel>, Denial> {
        let Dialled { stream, proxy } = self.dial(host, port).await?;
        let Some(proxy) = proxy else { return Ok(Box::new(stream)) };
        let target = target(host, port);
        let tunnel = tunnel_through(stream, &target, proxy.basic_auth()).await;
        tunnel.map_err(|error| Denial::Unreachable(target, error.to_string()))
    }

    fn refuse(&self, host: &str, port: u16, needed: Reach) -> Denial {
        let refusal = RefusedHost { host: target(host, port), remedy: self.policy.remedy(host, port, needed) };
        let mut refused = self.refused.lock().unwrap_or_else(PoisonError::into_inner);
        if refused.len() < MAX_REFUSALS_KEPT && !refused.contains(&refusal) {
            refused.push(refusal.clone());
        }
        Denial::NotAllowed(refusal)
    }
}

async fn connect(addresses: impl IntoIterator<Item = SocketAddr>) -> std::io::Result<TcpStream> {
    let mut last_error = std::io::Error::other("it has no address");
    for address in addresses {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        match connected.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

async fn dial_proxy(proxy: Intercept) -> Result<Dialled, Denial> {
    let address = format!("{}:{}", proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
    let connected = async { connect(lookup_host(&address).await?.collect::<Vec<_>>()).await }.await;
    let stream = connected.map_err(|error| Denial::Unreachable("the runner's own proxy".into(), error.to_string()))?;
    Ok(Dialled { stream, proxy: Some(proxy) })
}

async fn tunnel_through(
    proxy: TcpStream,
    target: &str,
    credentials: Option<&HeaderValue>,
) -> Result<Box<dyn Tunnel>, Box<dyn std::error::Error + Send + Sync>> {
    let mut request = Request::connect(target).header(header::HOST, target).body(Empty::<bytes::Bytes>::new())?;
    request.headers_mut().extend(credentials.map(|value| (header::PROXY_AUTHORIZATION, value.clone())));
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(proxy)).await?;
    let exchange = async move {
        let response = sender.send_request(request).await?;
        match response.status() {
            status if status.is_success() => Ok(hyper::upgrade::on(response).await?),
            status => Err(format!("the runner's own proxy answered {status}").into()),
        }
    };
    let (upgraded, _): (Result<_, Box<dyn std::error::Error + Send + Sync>>, _) =
        tokio::join!(exchange, connection.with_upgrades());
    Ok(Box::new(TokioIo::new(upgraded?)))
}
