//! What every call passes before a byte of its message is read: who is it, and may they call so often?
//! On the way out it is counted, and audited if it was forbidden.

use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use baton_proto::reason::Reason;
use baton_proto::token::AccessToken;
use baton_service::{Caller, ControlPlane, Credential};
use http::{HeaderMap, header};
use http_body_util::{BodyExt, Limited};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use prost_reflect::DescriptorPool;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tonic::{Code, Status};

use super::limits::{self, Limits, Spender};
use super::method_at;
use crate::api::status;
use crate::authority::RunnerCertificate;

type Peer = TlsConnectInfo<TcpConnectInfo>;

pub(crate) struct Gate {
    pub(super) plane: Arc<ControlPlane>,
    pub(super) descriptors: DescriptorPool,
    limits: Limits,
    calls: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[(&'static str, String); 1], Histogram>,
}

/// A caller, with what they showed.
pub(crate) struct Admitted {
    caller: Caller,
    pub credential: Credential,
    pub certificate: Option<RunnerCertificate>,
}

impl Deref for Admitted {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

pub(super) async fn guard(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    // Health and reflection tell nothing of the installation, and any other path has no service.
    let Some(method) = method_at(&gate.descriptors, request.uri().path()) else { return next.run(request).await };
    let began = Instant::now();
    let response = gate.pass(request, method.name(), next).await.unwrap_or_else(Status::into_http);

    let code = format!("{:?}", response.extensions().get::<Status>().map_or(Code::Ok, Status::code));
    gate.calls.get_or_create(&[("method", method.name().to_owned()), ("code", code)]).inc();
    gate.durations.get_or_create(&[("method", method.name().to_owned())]).observe(began.elapsed().as_secs_f64());
    response
}

impl Gate {
    pub fn new(plane: Arc<ControlPlane>, calls_per_second: NonZeroU32) -> anyhow::Result<Self> {
        Ok(Self {
            plane,
            descriptors: DescriptorPool::decode(baton_proto::BARE_DESCRIPTORS)?,
            limits: Limits::new(calls_per_second),
            calls: Family::default(),
            // From a millisecond to 16 seconds.
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
        })
    }

    pub async fn register_metrics(self: Arc<Self>, mut registry: Registry) -> Registry {
        registry.register("calls", "Calls of the API, by the status that they began with", self.calls.clone());
        registry.register("call_seconds", "Until a call's answer, or its stream, began", self.durations.clone());
        self.plane.register_metrics(&mut registry).await;
        registry
    }

    pub(super) fn count_stranger(&self, request: &Request) -> Result<(), Status> {
        let peer = request.extensions().get::<Peer>();
        self.limits.count_call(&Spender::Stranger(peer.and_then(|peer| Some(peer.get_ref().remote_addr()?.ip()))))
    }

    async fn pass(&self, mut request: Request, method: &str, next: Next) -> Result<Response, Status> {
        let (path, peer) = (request.uri().path().to_owned(), request.extensions().get::<Peer>().cloned());
        if limits::is_for_newcomers(&path) {
            self.count_stranger(&request)?;
            return with_a_reason(next.run(with_small_body(request)).await, &path);
        }
        let caller = match self.admit(request.headers(), peer).await {
            Ok(caller) => Arc::new(caller),
            Err(refusal) => return self.count_stranger(&request).and(Err(refusal)),
        };
        // A runner's calls are bounded by its slots, and one that is held back would lose its leases.
        if caller.certificate.is_none() {
            self.limits.count_call(&Spender::of(&caller))?;
        }
        request.extensions_mut().insert(caller.clone());
        let response = next.run(request).await;

        let objection = response.extensions().get::<Status>().filter(|status| status.code() == Code::PermissionDenied);
        if let Some(objection) = objection.map(|status| status.message().to_owned())
            && self.limits.may_audit_refusal(&Spender::of(&caller))
            && let Err(error) = self.plane.record_forbidden_call(&caller, method, &objection).await
        {
            tracing::warn!(%error, method, caller = %caller.principal(), "a forbidden call could not be audited");
        }
        with_a_reason(response, &path)
    }

    async fn admit(&self, headers: &HeaderMap, peer: Option<Peer>) -> Result<Admitted, Status> {
        let certificate = peer.and_then(|peer| RunnerCertificate::read(peer.peer_certs()?.first()?));
        let credential = match &certificate {
            Some(certificate) => Credential::Certificate { runner: certificate.runner.clone() },
            None => Credential::Token { secret: bearer_token(headers)?.secret },
        };
        Ok(Admitted { caller: self.plane.caller_of(&credential).await.map_err(status)?, credential, certificate })
    }
}

fn bearer_token(headers: &HeaderMap) -> Result<AccessToken, Status> {
    let header = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            token.parse().map_err(|error| Reason::Unauthenticated.status(format!("{error}")))
        }
        _ => Err(Reason::Unauthenticated.status("send a token, as `authorization: Bearer TOKEN`")),
    }
}

fn with_small_body(request: Request) -> Request {
    let path = request.uri().path().to_owned();
    let limit = limits::max_message_bytes(&path);
    let explained = move |error: axum::BoxError| match error.is::<http_body_util::LengthLimitError>() {
        true => limits::too_large(&path).into(),
        false => error,
    };
    request.map(|body| Body::new(Limited::new(body, limit).map_err(explained)))
}

/// tonic refuses a large message by itself, and gives no reason that a program could use.
fn with_a_reason(response: Response, path: &str) -> Result<Response, Status> {
    match response.extensions().get::<Status>().map(Status::code) {
        Some(Code::OutOfRange) => Err(limits::too_large(path)),
        _ => Ok(response),
    }
}
