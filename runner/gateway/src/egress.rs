//! An HTTP proxy that connects only where the node's `network` allows.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream, lookup_host};

use crate::server::{Body, Seat, remove_hop_by_hop, respond};
use crate::{Policy, Tasks};

/// For each of a host's addresses.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("this is a proxy: ask it for an http:// URL, or to CONNECT to host:port")]
    NotAProxyRequest,
    #[error("this node may not reach {0}. To allow it, give the node `sandbox: {{ network: [\"{0}\"] }}`")]
    NotAllowed(String),
    #[error("{0} cannot be reached: {1}")]
    Unreachable(String, String),
}

pub fn serve_proxy(tasks: &Tasks, listener: TcpListener, policy: Policy) {
    let (policy, owner) = (Arc::new(policy), tasks.clone());
    tasks.serve(listener, move |request| {
        let (policy, tasks) = (policy.clone(), owner.clone());
        async move { pass_on(request, &policy, &tasks).await.unwrap_or_else(Refusal::into_response) }
    });
}

async fn pass_on(request: Request<Incoming>, policy: &Policy, tasks: &Tasks) -> Result<Response<Body>, Refusal> {
    let uri = request.uri().clone();
    let is_tunnel = request.method() == Method::CONNECT;
    let default_port = (uri.scheme_str() == Some("http")).then_some(80);
    let port = uri.port_u16().or(default_port).filter(|_| is_tunnel || default_port.is_some());
    let (Some(host), Some(port)) = (uri.host(), port) else { return Err(Refusal::NotAProxyRequest) };

    let upstream = connect(policy, host, port).await?;
    if is_tunnel {
        tasks.spawn(tunnel(request, upstream));
        return Ok(respond(StatusCode::OK, "text/plain", ""));
    }
    forward(request, upstream, tasks)
        .await
        .map_err(|error| Refusal::Unreachable(format!("{host}:{port}"), error.to_string()))
}

/// Dials the very addresses that were checked, so a name cannot change its meaning in between.
async fn connect(policy: &Policy, host: &str, port: u16) -> Result<TcpStream, Refusal> {
    let target = format!("{host}:{port}");
    let host = host.trim_matches(['[', ']']);
    let Some(reach) = policy.reach(host, port) else { return Err(Refusal::NotAllowed(target)) };
    let allowed: Vec<SocketAddr> = match lookup_host((host, port)).await {
        Ok(addresses) => addresses.filter(|address| reach.covers(address.ip())).collect(),
        Err(error) => return Err(Refusal::Unreachable(target, error.to_string())),
    };

    let mut refusal = Refusal::NotAllowed(target.clone());
    for address in allowed {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        match connected.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => {
                let _ = stream.set_nodelay(true);
                return Ok(stream);
            }
            Err(error) => refusal = Refusal::Unreachable(target.clone(), error.to_string()),
        }
    }
    Err(refusal)
}

async fn tunnel(mut request: Request<Incoming>, mut upstream: TcpStream) {
    let _seat = request.extensions_mut().remove::<Seat>();
    if let Ok(client) = hyper::upgrade::on(request).await {
        // Either end may hang up at any time.
        let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut upstream).await;
    }
}

async fn forward(mut request: Request<Incoming>, upstream: TcpStream, tasks: &Tasks) -> hyper::Result<Response<Body>> {
    let uri = request.uri().clone();
    remove_hop_by_hop(request.headers_mut());
    // The server must be asked for the host that was allowed, and not for another on its address.
    let authority = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    request
        .headers_mut()
        .extend(authority.and_then(|host| HeaderValue::from_str(host).ok()).map(|host| (header::HOST, host)));
    *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();

    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(upstream)).await?;
    tasks.spawn(async { drop(connection.await) });
    let mut response = sender.send_request(request).await?;
    remove_hop_by_hop(response.headers_mut());
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}

impl Refusal {
    fn into_response(self) -> Response<Body> {
        let status = match self {
            Self::NotAProxyRequest => StatusCode::BAD_REQUEST,
            Self::NotAllowed(_) => StatusCode::FORBIDDEN,
            Self::Unreachable(..) => StatusCode::BAD_GATEWAY,
        };
        respond(status, "text/plain; charset=utf-8", format!("Baton: {self}\n"))
    }
}
