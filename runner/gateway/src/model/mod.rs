//! The model gateway. Outside the sandbox it adds the account's credential, meters each request from
//! the provider's own reply, and keeps from the agent every refusal that is about the account.

mod meter;
mod protocol;
mod refusal;
#[cfg(test)]
mod tests;
mod trial;
mod windows;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use baton_proto::v1::{ModelAccess, TokenUsage, Trouble, UsageWindow};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;

use self::meter::Meter;
use self::protocol::{Route, refuse};
pub use self::refusal::Refusal;
pub use self::trial::{Trial, try_account};
use crate::Tasks;
use crate::server::{Body, remove_hop_by_hop, respond};

/// Anthropic's own limit.
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// Of all requests that wait for an answer. They are in the runner's memory, which no limit of the sandbox covers.
const MAX_HELD_BYTES: usize = 8 * MAX_REQUEST_BYTES;
const MAX_ERROR_BYTES: usize = 1 << 20;
const OVERLOADS_BEFORE_HOLD: u32 = 3;
const PIECES_IN_FLIGHT: usize = 16;
/// The pauses between the tries of a request that is throttled, where the provider names none.
const PAUSES: [Duration; 4] =
    [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];
/// All of one request's together. For longer, the node is parked and frees its runner.
const PATIENCE: Duration = Duration::from_secs(90);

/// What one request used.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Usage {
    /// Counts the attempt's requests from 1.
    pub request: u32,
    pub model: String,
    pub requested_model: String,
    pub tokens: TokenUsage,
    pub windows: Vec<UsageWindow>,
}

/// The attempt and its control plane, as a gateway sees them. Where the attempt is to be interrupted, `permit`
/// and `hold` never return: an answer would only put an error into the conversation.
pub trait Ledger: Send + Sync + 'static {
    /// Asked before each request. The error says why it may not be made.
    fn permit(&self) -> impl Future<Output = Result<(), String>> + Send;

    fn record(&self, usage: Usage) -> impl Future<Output = ()> + Send;

    fn hold(&self, refusal: Refusal) -> impl Future<Output = ()> + Send;

    /// The agent is about to get an error that is no fault of its request.
    fn provider_failed(&self);

    /// The provider has sent something.
    fn heard(&self);
}

pub struct ModelGateway<L> {
    client: reqwest::Client,
    access: ModelAccess,
    ledger: Arc<L>,
    tasks: Tasks,
    /// One permit for each byte of a request that may yet be held.
    room: Semaphore,
    requests: AtomicU32,
    /// How many streams in a row have ended with an overload.
    overloads: AtomicU32,
}

/// A request that the provider has and has not answered. If it is given up, it has still cost its input.
struct Unanswered<L: Ledger> {
    gateway: Arc<ModelGateway<L>>,
    meter: Option<Meter>,
}

/// What came of one try.
enum Tried {
    Answered(reqwest::Response),
    Refused(Refusal),
    /// The request itself is at fault, which is for the agent to hear.
    Faulted(Response<Body>),
}

impl<L: Ledger> ModelGateway<L> {
    pub fn serve(tasks: &Tasks, listener: TcpListener, client: reqwest::Client, access: ModelAccess, ledger: Arc<L>) {
        let gateway = Arc::new(Self {
            client,
            access,
            ledger,
            tasks: tasks.clone(),
            room: Semaphore::new(MAX_HELD_BYTES),
            requests: AtomicU32::new(0),
            overloads: AtomicU32::new(0),
        });
        tasks.serve(listener, move |request| gateway.clone().answer(request));
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        let Some(route) = Route::of(self.access.provider(), &head.method, &head.uri) else {
            return refuse(StatusCode::NOT_FOUND, "the gateway passes on this provider's model requests only");
        };
        let _room = self.room_for(&body).await;
        let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
            return refuse(StatusCode::PAYLOAD_TOO_LARGE, "the request is too large, or broke off");
        };
        let Some((body, meter)) = route.prepare(body.to_bytes()) else {
            return refuse(
                StatusCode::BAD_REQUEST,
                "the gateway meters plain JSON requests only, and none in the background",
            );
        };
        protocol::set_credential(&mut head.headers, &self.access);

        let (mut pauses, mut patience) = (PAUSES.into_iter(), PATIENCE);
        loop {
            if let Err(reason) = self.ledger.permit().await {
                return refuse(StatusCode::FORBIDDEN, &reason);
            }
            let mut unanswered = Unanswered { gateway: self.clone(), meter: meter.clone() };
            let tried = self.send(&route, &head.headers, body.clone()).await;
            unanswered.meter = None;
            let refusal = match tried {
                Tried::Answered(reply) => return self.clone().relay(reply, meter),
                Tried::Faulted(response) => return response,
                Tried::Refused(refusal) => refusal,
            };
            let pause = pauses.next().map(|pause| refusal.reset_in.unwrap_or(pause).max(PAUSES[0]));
            let Some(pause) = pause.filter(|&pause| refusal.trouble == Trouble::Overload && pause <= patience) else {
                let words = refusal.words.clone();
                self.ledger.hold(refusal).await;
                return refuse(StatusCode::FORBIDDEN, &words);
            };
            patience -= pause;
            tokio::time::sleep(pause).await;
        }
    }

    /// A body of unknown length counts as the largest.
    async fn room_for(&self, body: &Incoming) -> SemaphorePermit<'_> {
        let bytes = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_REQUEST_BYTES as u64);
        self.room.acquire_many(bytes as u32).await.expect("the semaphore is never closed")
    }

    async fn send(&self, route: &Route, headers: &HeaderMap, body: Bytes) -> Tried {
        let request = self.client.post(format!("{}{}", self.access.base_url, route.path)).headers(headers.clone());
        let sent = request.body(body).send().await;
        self.ledger.heard();
        let reply = match sent {
            Ok(reply) if reply.status().is_success() => return Tried::Answered(reply),
            Ok(reply) => reply,
            Err(error) => return Tried::Refused(Refusal::unreachable(&error)),
        };
        let (head, body) = read_error(reply).await;
        let body = without_key(&body, &self.access);
        if head.status.is_server_error() {
            self.ledger.provider_failed();
        }
        match Refusal::of(head.status, &head.headers, &body) {
            Some(refusal) => Tried::Refused(refusal),
            None => Tried::Faulted(as_upstream(respond(head.status, "application/json", body), head.headers)),
        }
    }

    /// `meter` is `None` for a request that costs nothing.
    fn relay(self: Arc<Self>, reply: reqwest::Response, meter: Option<Meter>) -> Response<Body> {
        let (pieces, receiver) = mpsc::channel(PIECES_IN_FLIGHT);
        let frames = ReceiverStream::new(receiver).map_ok(Frame::data).map_err(Into::into);
        let response = as_upstream(Response::new(StreamBody::new(frames).boxed_unsync()), reply.headers().clone());
        self.tasks.clone().spawn_to_end(|closing| self.copy(reply, meter, pieces, closing));
        response
    }

    /// A reply is recorded before the agent has its end, so the next permit knows of it. One that is cut
    /// short has still cost what it had used by then.
    async fn copy(
        self: Arc<Self>,
        reply: reqwest::Response,
        mut meter: Option<Meter>,
        pieces: mpsc::Sender<reqwest::Result<Bytes>>,
        closing: CancellationToken,
    ) {
        let windows = windows::windows_in(reply.headers());
        let mut stream = reply.bytes_stream();
        while let Some(mut piece) = closing.run_until_cancelled(stream.next()).await.flatten() {
            self.ledger.heard();
            if let Some(meter) = &mut meter {
                meter.read(piece.as_deref().unwrap_or_default());
            }
            if let Some(meter) = meter.take_if(|meter| meter.has_ended()) {
                if meter.has_failed() {
                    self.ledger.provider_failed();
                    piece = piece.map(|bytes| without_key(&bytes, &self.access).into());
                }
                let refusal = self.reason_to_hold(meter.refusal());
                self.record(meter, windows.clone()).await;
                if let Some(refusal) = refusal {
                    closing.run_until_cancelled(self.ledger.hold(refusal)).await;
                }
            }
            if !matches!(closing.run_until_cancelled(pieces.send(piece)).await, Some(Ok(()))) {
                break;
            }
        }
        drop(stream);
        if let Some(meter) = meter {
            self.record(meter, windows).await;
        }
    }

    /// A first overload in a stream is for the agent to try again: it may have had a part of the reply.
    fn reason_to_hold(&self, in_stream: Option<Refusal>) -> Option<Refusal> {
        let Some(refusal) = in_stream else {
            self.overloads.store(0, Ordering::Relaxed);
            return None;
        };
        let is_lasting = refusal.trouble != Trouble::Overload
            || self.overloads.fetch_add(1, Ordering::Relaxed) + 1 >= OVERLOADS_BEFORE_HOLD;
        is_lasting.then(|| Refusal { words: without_key(refusal.words.as_bytes(), &self.access), ..refusal })
    }

    async fn record(&self, meter: Meter, windows: Vec<UsageWindow>) {
        let requested_model = meter.requested_model.clone();
        if let Some((model, tokens)) = meter.finish() {
            let request = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
            self.ledger.record(Usage { request, model, requested_model, tokens, windows }).await;
        }
    }
}

impl<L: Ledger> Drop for Unanswered<L> {
    fn drop(&mut self) {
        if let Some(meter) = self.meter.take() {
            let gateway = self.gateway.clone();
            self.gateway.tasks.spawn_to_end(|_| async move { gateway.record(meter, Vec::new()).await });
        }
    }
}

async fn read_error(reply: reqwest::Response) -> (http::response::Parts, Bytes) {
    let (head, body) = Response::<reqwest::Body>::from(reply).into_parts();
    (head, Limited::new(body, MAX_ERROR_BYTES).collect().await.unwrap_or_default().to_bytes())
}

/// Some servers quote the key that they were given.
fn without_key(error: &[u8], access: &ModelAccess) -> String {
    String::from_utf8_lossy(error).replace(&access.credential, "***")
}

fn as_upstream(mut response: Response<Body>, mut headers: HeaderMap) -> Response<Body> {
    remove_hop_by_hop(&mut headers);
    // Without a length, the agent waits for the body's end.
    headers.remove(header::CONTENT_LENGTH);
    *response.headers_mut() = headers;
    response
}
