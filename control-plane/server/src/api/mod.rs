//! The gRPC services. Each call finds its caller, converts, and asks the control plane.

mod accounts;
mod attend;
mod definitions;
mod fleet;
mod pump;
mod retention;
mod runner;
mod runs;
mod secrets;
mod spend;
mod storage;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use baton_proto::MAX_MESSAGE_BYTES;
use baton_proto::reason::Reason;
use baton_proto::token::AccessToken;
use baton_proto::v1::account_service_server::AccountServiceServer;
use baton_proto::v1::blob_service_server::BlobServiceServer;
use baton_proto::v1::definition_service_server::DefinitionServiceServer;
use baton_proto::v1::fleet_service_server::FleetServiceServer;
use baton_proto::v1::repository_service_server::RepositoryServiceServer;
use baton_proto::v1::retention_service_server::RetentionServiceServer;
use baton_proto::v1::run_service_server::RunServiceServer;
use baton_proto::v1::runner_service_server::RunnerServiceServer;
use baton_proto::v1::secret_service_server::SecretServiceServer;
use baton_proto::v1::spend_service_server::SpendServiceServer;
use baton_service::{Caller, ControlPlane, Error, StoreError};
use futures::stream::BoxStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::authority::{Authority, RunnerCertificate};

/// An error's message travels in a header, and clients limit the size of those.
const MAX_MESSAGE_CHARS: usize = 1500;
const OUTAGE_LOG_INTERVAL: Duration = Duration::from_secs(10);

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub(crate) struct Api {
    pub plane: Arc<ControlPlane>,
    pub authority: Arc<Authority>,
    /// The address that join tokens name.
    pub advertised: String,
}

enum Credential {
    Token(AccessToken),
    Certificate { runner: String },
}

impl Api {
    pub fn routes(self) -> anyhow::Result<Routes> {
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(baton_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        // The port opens only once everything behind it works, so the health is always "serving".
        let (_, health) = tonic_health::server::health_reporter();
        Ok(Routes::new(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(RunServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(RunnerServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(DefinitionServiceServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
            .add_service(BlobServiceServer::new(self.clone()))
            .add_service(RepositoryServiceServer::new(self.clone()))
            .add_service(AccountServiceServer::new(self.clone()))
            .add_service(SpendServiceServer::new(self.clone()))
            .add_service(SecretServiceServer::new(self.clone()))
            .add_service(RetentionServiceServer::new(self.clone()))
            .add_service(FleetServiceServer::new(self)))
    }

    /// The only way to a request's message, other than in `Join`.
    async fn authenticate<T>(&self, request: Request<T>) -> Result<(Caller, T), Status> {
        let caller = match credential_of(&request)? {
            Credential::Token(token) => self.plane.user_of_token(&token.secret).await,
            Credential::Certificate { runner } => self.plane.runner_of_certificate(&runner).await,
        };
        Ok((caller.map_err(status)?, request.into_inner()))
    }
}

fn certificate_of<T>(request: &Request<T>) -> Option<RunnerCertificate> {
    RunnerCertificate::read(request.peer_certs()?.first()?)
}

fn credential_of<T>(request: &Request<T>) -> Result<Credential, Status> {
    if let Some(RunnerCertificate { runner, .. }) = certificate_of(request) {
        return Ok(Credential::Certificate { runner });
    }
    let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            token.parse().map(Credential::Token).map_err(|error| Reason::Unauthenticated.status(format!("{error}")))
        }
        _ => Err(Reason::Unauthenticated.status("send a token, as `authorization: Bearer TOKEN`")),
    }
}

/// The one place where errors become statuses, and where the control plane's own are logged.
fn status(error: Error) -> Status {
    let reason = match &error {
        Error::Unauthenticated(_) => Reason::Unauthenticated,
        Error::Forbidden(_) => Reason::Forbidden,
        Error::NotFound(_) => Reason::NotFound,
        Error::Invalid(_) => Reason::InvalidRequest,
        Error::InvalidDefinition(_) => Reason::InvalidDefinition,
        Error::InvalidInput(_) => Reason::InvalidInput,
        Error::NoAccount(_) => Reason::NoAccount,
        Error::Refused(_) => Reason::Refused,
        Error::StaleLease => Reason::StaleLease,
        Error::OutOfBudget(_) => Reason::OutOfBudget,
        Error::AccountHeld(_) => Reason::AccountHeld,
        Error::SessionOver => Reason::Unavailable,
        Error::Store(StoreError::Nul) => Reason::InvalidRequest,
        Error::Store(error) if error.is_transient() => Reason::Unavailable,
        Error::Store(_) | Error::Internal(_) => Reason::Internal,
    };
    let is_outage = reason == Reason::Unavailable && matches!(error, Error::Store(_));
    if reason == Reason::Internal || (is_outage && is_time_to_log_outage()) {
        tracing::error!("a call failed: {error}");
    }
    reason.status(error.to_string().chars().take(MAX_MESSAGE_CHARS).collect::<String>())
}

/// Every runner repeats its calls all through an outage.
fn is_time_to_log_outage() -> bool {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let is_time = last.is_none_or(|last| last.elapsed() >= OUTAGE_LOG_INTERVAL);
    if is_time {
        *last = Some(Instant::now());
    }
    is_time
}

fn cannot_sign(error: rcgen::Error) -> Status {
    status(Error::Internal(format!("cannot sign a certificate: {error}")))
}

fn reply<T>(message: T) -> Reply<T> {
    Ok(Response::new(message))
}
