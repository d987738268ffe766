//! The gRPC services. Each call takes its caller from the gate, converts, and asks the control plane.

mod accounts;
mod attend;
mod audit;
mod backup;
mod board;
mod chats;
mod definitions;
mod fleet;
mod golden;
mod integrations;
mod memory;
mod night;
mod notifiers;
mod performances;
mod playbooks;
mod projects;
mod pump;
mod releases;
mod retention;
mod runner;
mod runs;
mod secrets;
mod shells;
mod sign_in;
mod spend;
mod storage;
mod tasks;
mod triggers;
mod users;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use baton_proto::MAX_MESSAGE_BYTES;
use baton_proto::reason::Reason;
use baton_proto::token::{AccessToken, Introduction};
use baton_proto::v1::account_service_server::AccountServiceServer;
use baton_proto::v1::audit_service_server::AuditServiceServer;
use baton_proto::v1::backup_service_server::BackupServiceServer;
use baton_proto::v1::blob_service_server::BlobServiceServer;
use baton_proto::v1::board_service_server::BoardServiceServer;
use baton_proto::v1::bundle_service_server::BundleServiceServer;
use baton_proto::v1::chat_service_server::ChatServiceServer;
use baton_proto::v1::definition_service_server::DefinitionServiceServer;
use baton_proto::v1::fleet_service_server::FleetServiceServer;
use baton_proto::v1::golden_service_server::GoldenServiceServer;
use baton_proto::v1::integration_service_server::IntegrationServiceServer;
use baton_proto::v1::memory_service_server::MemoryServiceServer;
use baton_proto::v1::night_service_server::NightServiceServer;
use baton_proto::v1::notifier_service_server::NotifierServiceServer;
use baton_proto::v1::performance_service_server::PerformanceServiceServer;
use baton_proto::v1::playbook_service_server::PlaybookServiceServer;
use baton_proto::v1::project_service_server::ProjectServiceServer;
use baton_proto::v1::release_service_server::ReleaseServiceServer;
use baton_proto::v1::retention_service_server::RetentionServiceServer;
use baton_proto::v1::run_service_server::RunServiceServer;
use baton_proto::v1::runner_service_server::RunnerServiceServer;
use baton_proto::v1::secret_service_server::SecretServiceServer;
use baton_proto::v1::shell_service_server::ShellServiceServer;
use baton_proto::v1::sign_in_service_server::SignInServiceServer;
use baton_proto::v1::spend_service_server::SpendServiceServer;
use baton_proto::v1::task_service_server::TaskServiceServer;
use baton_proto::v1::trigger_service_server::TriggerServiceServer;
use baton_proto::v1::user_service_server::UserServiceServer;
use baton_service::{ControlPlane, Error, StoreError};
use futures::stream::BoxStream;
use futures::{Stream, TryStreamExt};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use self::pump::pumped_until;
use crate::authority::Authority;
use crate::front::Admitted;

/// An error's message travels in a header, and clients limit the size of those.
const MAX_MESSAGE_CHARS: usize = 1500;
const OUTAGE_LOG_INTERVAL: Duration = Duration::from_secs(10);

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
pub(crate) struct Api {
    pub plane: Arc<ControlPlane>,
    pub authority: Arc<Authority>,
    /// The address that join tokens and login words name.
    pub advertised: String,
}

impl Api {
    pub fn add_to(self, routes: Routes) -> Routes {
        macro_rules! with_services {
            ($($server:ident),*) => {
                routes$(.add_service($server::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)))*
            };
        }
        with_services!(
            AccountServiceServer,
            AuditServiceServer,
            BackupServiceServer,
            BlobServiceServer,
            BoardServiceServer,
            ChatServiceServer,
            DefinitionServiceServer,
            FleetServiceServer,
            GoldenServiceServer,
            IntegrationServiceServer,
            MemoryServiceServer,
            NightServiceServer,
            NotifierServiceServer,
            PerformanceServiceServer,
            PlaybookServiceServer,
            ProjectServiceServer,
            ReleaseServiceServer,
            BundleServiceServer,
            RetentionServiceServer,
            RunServiceServer,
            RunnerServiceServer,
            SecretServiceServer,
            ShellServiceServer,
            SignInServiceServer,
            SpendServiceServer,
            TaskServiceServer,
            TriggerServiceServer,
            UserServiceServer
        )
    }

    /// A stream is not opened once and for all: it ends when its caller's rights do.
    fn stream_to<T: Send + 'static>(
        &self,
        caller: Arc<Admitted>,
        messages: impl Stream<Item = Result<T, Error>> + Send + 'static,
    ) -> Reply<Replies<T>> {
        let plane = self.plane.clone();
        let ending = async move { Err(status(plane.until_rights_change(&caller.credential, &caller).await)) };
        reply(pumped_until(messages.map_err(status), ending))
    }

    fn introduction(&self, secret: String) -> Introduction {
        Introduction { server: self.advertised.clone(), ca: self.authority.fingerprint(), secret }
    }

    fn access_token(&self, secret: String) -> String {
        AccessToken { ca: self.authority.fingerprint(), secret }.to_string()
    }
}

/// The only way to a request's message, other than in the calls for newcomers.
fn admitted<T>(request: Request<T>) -> Result<(Arc<Admitted>, T), Status> {
    let caller = request.extensions().get::<Arc<Admitted>>().cloned();
    Ok((caller.ok_or_else(|| Reason::Internal.status("the call did not come through the gate"))?, request.into_inner()))
}

/// The one place where errors become statuses, and where the control plane's own are logged.
pub(crate) fn status(error: Error) -> Status {
    let reason = match &error {
        Error::Unauthenticated(_) => Reason::Unauthenticated,
        Error::Forbidden(_) => Reason::Forbidden,
        Error::NotFound(_) => Reason::NotFound,
        Error::Invalid(_) => Reason::InvalidRequest,
        Error::InvalidDefinition(_) => Reason::InvalidDefinition,
        Error::InvalidInput(_) => Reason::InvalidInput,
        Error::NoAccount(_) => Reason::NoAccount,
        Error::Refused(_) | Error::Busy(_) | Error::OtherKey(_) | Error::Outside(_) => Reason::Refused,
        Error::TooOften(_) => Reason::RateLimited,
        Error::StaleLease => Reason::StaleLease,
        Error::OutOfBudget(_) => Reason::OutOfBudget,
        Error::AccountHeld(_) => Reason::AccountHeld,
        Error::SessionOver | Error::RightsChanged => Reason::Unavailable,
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
