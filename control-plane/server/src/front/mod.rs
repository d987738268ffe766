//! The way in. gRPC-Web and JSON are turned into gRPC, and every gRPC call then passes the one gate.

mod gate;
mod health;
mod hooks;
mod json;
mod limits;
mod reflection;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use baton_proto::monitor::{self, Readiness};
use http::{HeaderName, HeaderValue, Method, header};
use prost_reflect::{DescriptorPool, MethodDescriptor};
use tokio::sync::watch;
use tonic::service::Routes;
use tonic_health::server::HealthReporter;
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt};
use tower_http::cors::{AllowHeaders, CorsLayer};

pub(crate) use self::gate::{Admitted, Gate};
pub(crate) use self::health::report_health;
use crate::api::Api;

const STATUS_HEADERS: [&str; 3] = ["grpc-status", "grpc-message", "grpc-status-details-bin"];
const PREFLIGHT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone)]
struct Front {
    /// With the gate before it.
    grpc: Router,
    gate: Arc<Gate>,
}

pub(crate) struct Doors {
    pub by_tls: Routes,
    /// For a browser or an editor on this machine: the console and MCP alone.
    pub plain: Routes,
}

/// `origins` are those of the web pages that may call.
pub(crate) fn routes(
    api: Api,
    gate: Arc<Gate>,
    origins: Vec<HeaderValue>,
    readiness: watch::Receiver<Readiness>,
) -> (Doors, HealthReporter) {
    let (reporter, health) = tonic_health::server::health_reporter();
    let guard = axum::middleware::from_fn_with_state(gate.clone(), gate::guard);
    let grpc =
        api.add_to(Routes::new(health)).into_axum_router().merge(reflection::routes()).layer(guard).with_state(());

    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(STATUS_HEADERS.map(HeaderName::from_static))
        .max_age(PREFLIGHT_LIFETIME);
    let hooks = hooks::routes(gate.clone());
    let clients = baton_console::routes(grpc.clone()).merge(baton_mcp::routes(grpc.clone()));
    let calls = Router::new().fallback(dispatch).with_state(Front { grpc, gate }).layer(cors);
    let by_tls = monitor::health_routes(readiness).merge(hooks).merge(clients.clone()).merge(calls).into();
    (Doors { by_tls, plain: baton_console::for_loopback(clients).into() }, reporter)
}

async fn dispatch(State(Front { grpc, gate }): State<Front>, request: Request) -> Response {
    let content_type = request.headers().get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    if content_type.starts_with(b"application/grpc-web") {
        GrpcWebLayer::new().layer(grpc).oneshot(request).await.into_response()
    } else if content_type.starts_with(b"application/grpc") {
        grpc.oneshot(request).await.into_response()
    } else {
        json::call(grpc, &gate.descriptors, request).await
    }
}

/// The one at a path like `/baton.v1.RunService/GetRun`.
fn method_at(descriptors: &DescriptorPool, path: &str) -> Option<MethodDescriptor> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    descriptors.get_service_by_name(service)?.methods().find(|known| known.name() == method)
}
