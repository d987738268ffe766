//! What the proxy and the model gateway share: accepting, bounding and ending connections.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// For each listener. A sandbox must not use up the runner's descriptors.
const MAX_CONNECTIONS: usize = 128;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Headers that are about one connection, and must not be passed on to the next.
const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) type Body = UnsyncBoxBody<Bytes, Box<dyn std::error::Error + Send + Sync>>;

/// A connection's place among the [`MAX_CONNECTIONS`]. It is in each request's extensions, so that
/// a tunnel can keep it.
#[derive(Clone)]
pub(crate) struct Seat {
    _permit: Arc<OwnedSemaphorePermit>,
}

/// Owns the tasks of one attempt's gateways.
#[derive(Clone, Default)]
pub struct Tasks {
    tracker: TaskTracker,
    closing: CancellationToken,
}

impl Tasks {
    /// Cuts every connection. Tasks that record usage go on until they have.
    pub fn cut(&self) {
        self.closing.cancel();
        self.tracker.close();
    }

    /// Cuts every connection, and waits until all usage is recorded.
    pub async fn finish(&self) {
        self.cut();
        self.tracker.wait().await;
    }

    /// The task is dropped when the gateways close.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.closing.clone().run_until_cancelled_owned(task));
    }

    /// The task is told when the gateways close, and is waited for.
    pub(crate) fn spawn_to_end<F: Future<Output = ()> + Send + 'static>(
        &self,
        task: impl FnOnce(CancellationToken) -> F,
    ) {
        self.tracker.spawn(task(self.closing.clone()));
    }

    /// Gives each connection a task.
    pub(crate) fn accept<F>(&self, listener: TcpListener, handler: impl Fn(TcpStream, Seat) -> F + Send + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let tasks = self.clone();
        self.spawn(async move {
            let seats = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            while let Ok(permit) = seats.clone().acquire_owned().await {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                };
                let _ = stream.set_nodelay(true);
                tasks.spawn(handler(stream, Seat { _permit: Arc::new(permit) }));
            }
        });
    }

    pub(crate) fn serve<H, F>(&self, listener: TcpListener, handler: H)
    where
        H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        self.accept(listener, move |stream, seat| {
            let handler = handler.clone();
            let service = service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(seat.clone());
                let response = handler(request);
                async { Ok::<_, Infallible>(response.await) }
            });
            let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades();
            // A connection that breaks concerns only the program at its other end.
            async { drop(connection.await) }
        });
    }
}

pub(crate) fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(Full::new(body.into()).map_err(Into::into).boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}

pub(crate) fn remove_hop_by_hop(headers: &mut http::HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}
