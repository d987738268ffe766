//! gRPC's reflection, in both versions. It holds megabytes and is seldom asked, so it is made at its first call.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use tonic::Status;
use tonic::service::Routes;
use tonic_reflection::server::{Builder, Error};
use tower::ServiceExt;

static SERVICES: LazyLock<Result<Router, Error>> = LazyLock::new(|| {
    let builder = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(baton_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(builder().build_v1()?).add_service(builder().build_v1alpha()?).into_axum_router())
});

pub(super) fn routes() -> Router {
    Router::new()
        .route("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", post(reflect))
        .route("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", post(reflect))
}

async fn reflect(request: Request) -> Response {
    match &*SERVICES {
        Ok(services) => services.clone().oneshot(request).await.into_response(),
        Err(error) => Status::internal(format!("the API cannot be described: {error}")).into_http(),
    }
}
