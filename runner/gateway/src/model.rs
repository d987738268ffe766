//! The model gateway: it adds the account's credential outside the sandbox, and meters what each
//! request used from the provider's own reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use crate::Tasks;
use crate::anthropic::{self, Meter, refuse};
use crate::server::{Body, remove_hop_by_hop};

/// The provider's own limit.
const MAX_REQUEST_BYTES: usize = 32 << 20;
const PIECES_IN_FLIGHT: usize = 16;

pub struct Account {
    pub base_url: String,
    pub credential: String,
    pub subscription: bool,
}

/// What one request used.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// Counts the attempt's requests from 1.
    pub request: u32,
    pub model: String,
    pub tokens: Tokens,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_long: u64,
}

/// The control plane, as a gateway sees it.
pub trait Ledger: Send + Sync + 'static {
    /// Asked before each request. The error says why it may not be made.
    fn permit(&self) -> impl Future<Output = Result<(), String>> + Send;

    fn record(&self, usage: Usage) -> impl Future<Output = ()> + Send;
}

pub struct ModelGateway<L> {
    client: reqwest::Client,
    account: Account,
    ledger: L,
    tasks: Tasks,
    requests: AtomicU32,
}

impl<L: Ledger> ModelGateway<L> {
    pub fn serve(tasks: &Tasks, listener: TcpListener, client: reqwest::Client, account: Account, ledger: L) {
        let gateway = Arc::new(Self { client, account, ledger, tasks: tasks.clone(), requests: AtomicU32::new(0) });
        tasks.serve(listener, move |request| gateway.clone().answer(request));
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        let Some(route) =
            head.uri.path_and_query().filter(|route| anthropic::is_model_route(&head.method, route.path()))
        else {
            return refuse(StatusCode::NOT_FOUND, "the gateway passes on model requests only");
        };
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
            return refuse(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large, or broke off");
        };
        if let Err(reason) = self.ledger.permit().await {
            return refuse(StatusCode::FORBIDDEN, &reason);
        }

        remove_hop_by_hop(&mut head.headers);
        // A compressed reply could not be metered.
        for name in [header::HOST, header::CONTENT_LENGTH, header::ACCEPT_ENCODING] {
            head.headers.remove(name);
        }
        anthropic::set_credential(&mut head.headers, &self.account);
        let upstream = self.client.post(format!("{}{route}", self.account.base_url)).headers(head.headers);
        match upstream.body(body.to_bytes()).send().await {
            Ok(reply) => self.relay(reply),
            Err(error) => refuse(StatusCode::BAD_GATEWAY, &format!("cannot reach the model: {}", root_cause(&error))),
        }
    }

    fn relay(self: Arc<Self>, reply: reqwest::Response) -> Response<Body> {
        let (pieces, receiver) = mpsc::channel(PIECES_IN_FLIGHT);
        let frames = ReceiverStream::new(receiver).map_ok(Frame::data).map_err(Into::into);
        let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        remove_hop_by_hop(response.headers_mut());
        if matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            // Claude Code would try a bad key for three minutes.
            response.headers_mut().insert(anthropic::SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        self.tasks.clone().spawn_to_end(|closing| self.meter(reply, pieces, closing));
        response
    }

    /// A reply that is cut short has still cost what it had counted by then.
    async fn meter(
        self: Arc<Self>,
        reply: reqwest::Response,
        pieces: mpsc::Sender<reqwest::Result<Bytes>>,
        closing: CancellationToken,
    ) {
        let mut meter = Meter::for_reply(reply.headers());
        let mut stream = reply.bytes_stream();
        let copy = async {
            while let Some(piece) = stream.next().await {
                meter.read(piece.as_deref().unwrap_or_default());
                if pieces.send(piece).await.is_err() {
                    break;
                }
            }
        };
        closing.run_until_cancelled(copy).await;
        drop(stream);
        if let Some((model, tokens)) = meter.finish() {
            let request = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
            self.ledger.record(Usage { request, model, tokens }).await;
        }
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}
