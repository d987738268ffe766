//! The sandbox's side of its way out: an HTTP proxy, and plain ports for programs that know none.

use std::sync::Arc;

use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::copy_bidirectional;
use tokio::net::TcpListener;

use crate::dial::{Denial, Dialled, Tunnel};
use crate::server::{Body, Seat, remove_hop_by_hop, respond};
use crate::{Egress, Forward, Tasks};

impl Egress {
    pub fn serve_proxy(self: Arc<Self>, tasks: &Tasks, listener: TcpListener) {
        let owner = tasks.clone();
        tasks.serve(listener, move |request| {
            let (egress, tasks) = (self.clone(), owner.clone());
            async move { egress.pass_on(request, &tasks).await.unwrap_or_else(Denial::into_response) }
        });
    }

    pub fn serve_forward(self: Arc<Self>, tasks: &Tasks, listener: TcpListener, forward: Forward) {
        tasks.accept(listener, move |mut client, seat| {
            let (egress, forward) = (self.clone(), forward.clone());
            async move {
                let _seat = seat;
                match egress.tunnel(&forward.host, forward.inside.port()).await {
                    Ok(mut server) => drop(copy_bidirectional(&mut client, &mut server).await),
                    Err(denial) => egress.note_failed_forward(&denial),
                }
            }
        });
    }

    async fn pass_on(&self, request: Request<Incoming>, tasks: &Tasks) -> Result<Response<Body>, Denial> {
        let uri = request.uri().clone();
        let is_tunnel = request.method() == Method::CONNECT;
        let default_port = (uri.scheme_str() == Some("http")).then_some(80);
        let port = uri.port_u16().or(default_port).filter(|_| is_tunnel || default_port.is_some());
        let (Some(host), Some(port)) = (uri.host(), port) else { return Err(Denial::NotAProxyRequest) };
        let host = host.trim_matches(['[', ']']);

        if is_tunnel {
            tasks.spawn(relay(request, self.tunnel(host, port).await?));
            return Ok(respond(StatusCode::OK, "text/plain", ""));
        }
        let forwarded = forward(request, self.dial(host, port).await?, tasks).await;
        forwarded.map_err(|error| Denial::Unreachable(host.to_owned(), error.to_string()))
    }
}

async fn relay(mut request: Request<Incoming>, mut server: Box<dyn Tunnel>) {
    let _seat = request.extensions_mut().remove::<Seat>();
    if let Ok(client) = hyper::upgrade::on(request).await {
        // Either end may hang up at any time.
        let _ = copy_bidirectional(&mut TokioIo::new(client), &mut server).await;
    }
}

async fn forward(mut request: Request<Incoming>, dialled: Dialled, tasks: &Tasks) -> hyper::Result<Response<Body>> {
    let uri = request.uri().clone();
    let headers = request.headers_mut();
    remove_hop_by_hop(headers);
    // The server must be asked for the host that was allowed, and not for another on its address.
    let authority = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    headers.extend(authority.and_then(|host| HeaderValue::from_str(host).ok()).map(|host| (header::HOST, host)));
    match &dialled.proxy {
        Some(proxy) => headers.extend(proxy.basic_auth().map(|value| (header::PROXY_AUTHORIZATION, value.clone()))),
        None => *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default(),
    }

    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(dialled.stream)).await?;
    tasks.spawn(async { drop(connection.await) });
    let mut response = sender.send_request(request).await?;
    remove_hop_by_hop(response.headers_mut());
    Ok(response.map(|body| body.map_err(Into::into).boxed_unsync()))
}

impl Denial {
    fn into_response(self) -> Response<Body> {
        let status = match self {
            Self::NotAProxyRequest => StatusCode::BAD_REQUEST,
            Self::NotAllowed(_) => StatusCode::FORBIDDEN,
            Self::Unreachable(..) => StatusCode::BAD_GATEWAY,
        };
        respond(status, "text/plain; charset=utf-8", format!("Baton: {self}\n"))
    }
}
