//! Every service behind one handle, for the CLI, the console and MCP. None of them has a power beyond it.

use std::time::{Duration, SystemTime};

use axum::Router;
use axum::http::{self, Extensions, HeaderValue, header};
use prost_types::Timestamp;
use tonic::body::Body;
use tonic::{Status, Streaming};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use crate::dial::Connection;
use crate::v1::{self, DownloadBlobRequest, DownloadBlobResponse, GetCallerRequest, GetRunRequest, Node, Run};

/// A page may hold a large output for each of its nodes.
const MAX_RESPONSE_BYTES: usize = 8 * crate::MAX_MESSAGE_BYTES;
/// How far the control plane's clock may be ahead of a client's.
const CLOCK_MARGIN: Duration = Duration::from_secs(24 * 3600);

pub type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

#[derive(Clone)]
pub struct Api(Channel);

/// The start of a blob.
#[derive(Default)]
pub struct Excerpt {
    pub bytes: Vec<u8>,
    pub is_whole: bool,
}

/// The items of every page of a list. It returns early with the error of a call.
#[macro_export]
macro_rules! all_pages {
    ($client:expr, $call:ident, $request:expr, $items:ident) => {{
        let (mut request, mut items) = ($request, Vec::new());
        loop {
            let page = $client.$call(request.clone()).await?.into_inner();
            items.extend(page.$items);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break items;
            }
        }
    }};
}

/// The first `limit` items of a list, however many pages that takes. It returns early with the error of a call.
#[macro_export]
macro_rules! first_items {
    ($client:expr, $call:ident, $request:expr, $items:ident, $limit:expr) => {{
        let (mut request, mut items, limit) = ($request, Vec::new(), $limit);
        while items.len() < limit {
            request.page_size = u32::try_from(limit - items.len()).unwrap_or(u32::MAX);
            let page = $client.$call(request.clone()).await?.into_inner();
            items.extend(page.$items);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        items
    }};
}

macro_rules! clients {
    ($($name:ident: $module:ident::$client:ident,)*) => {
        impl Api {$(
            pub fn $name(&self) -> v1::$module::$client<Channel> {
                v1::$module::$client::new(self.0.clone()).max_decoding_message_size(MAX_RESPONSE_BYTES)
            }
        )*}
    };
}

clients! {
    accounts: account_service_client::AccountServiceClient,
    audit: audit_service_client::AuditServiceClient,
    backups: backup_service_client::BackupServiceClient,
    board: board_service_client::BoardServiceClient,
    chats: chat_service_client::ChatServiceClient,
    definitions: definition_service_client::DefinitionServiceClient,
    fleet: fleet_service_client::FleetServiceClient,
    golden: golden_service_client::GoldenServiceClient,
    integrations: integration_service_client::IntegrationServiceClient,
    memory: memory_service_client::MemoryServiceClient,
    night: night_service_client::NightServiceClient,
    notifiers: notifier_service_client::NotifierServiceClient,
    performances: performance_service_client::PerformanceServiceClient,
    playbooks: playbook_service_client::PlaybookServiceClient,
    projects: project_service_client::ProjectServiceClient,
    releases: release_service_client::ReleaseServiceClient,
    bundles: bundle_service_client::BundleServiceClient,
    retention: retention_service_client::RetentionServiceClient,
    runs: run_service_client::RunServiceClient,
    secrets: secret_service_client::SecretServiceClient,
    shells: shell_service_client::ShellServiceClient,
    sign_in: sign_in_service_client::SignInServiceClient,
    spend: spend_service_client::SpendServiceClient,
    storage: blob_service_client::BlobServiceClient,
    tasks: task_service_client::TaskServiceClient,
    triggers: trigger_service_client::TriggerServiceClient,
    users: user_service_client::UserServiceClient,
}

impl Api {
    pub fn over(connection: Connection) -> Self {
        let channel = ServiceExt::<http::Request<Body>>::map_response(connection, |answer| answer.map(Body::new));
        Self(Channel::new(channel.map_err(|error| Status::from_error(error.into()))))
    }

    /// Within the control plane. Each call is a visitor's own: with their token, and from their `connection`.
    pub fn within(grpc: &Router, connection: &Extensions, token: Option<&str>) -> Self {
        let authorization = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
        let connection = connection.clone();
        let as_visitor = grpc.clone().map_request(move |mut request: http::Request<Body>| {
            request.extensions_mut().extend(connection.clone());
            request.headers_mut().extend(authorization.clone().map(|value| (header::AUTHORIZATION, value)));
            request
        });
        Self(Channel::new(as_visitor.map_response(|answer| answer.map(Body::new)).map_err(|never| match never {})))
    }

    pub async fn caller(&self) -> Result<v1::GetCallerResponse, Status> {
        Ok(self.users().get_caller(GetCallerRequest {}).await?.into_inner())
    }

    /// With all of its nodes.
    pub async fn run(&self, id: &str) -> Result<(Run, Vec<Node>), Status> {
        let (mut request, mut nodes) = (GetRunRequest { run: id.to_owned(), ..Default::default() }, Vec::new());
        loop {
            let page = self.runs().get_run(request.clone()).await?.into_inner();
            nodes.extend(page.nodes);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok((page.run.unwrap_or_default(), nodes));
            }
        }
    }

    /// It costs the same for a run of any size.
    pub async fn run_without_nodes(&self, id: &str) -> Result<Run, Status> {
        let request = GetRunRequest { run: id.to_owned(), page_size: 1, page_token: String::new() };
        Ok(self.runs().get_run(request).await?.into_inner().run.unwrap_or_default())
    }

    pub async fn task(&self, key: &str) -> Result<v1::GetTaskResponse, Status> {
        Ok(self.tasks().get_task(v1::GetTaskRequest { task: key.to_owned() }).await?.into_inner())
    }

    /// The open ones, and those that have ended since then.
    pub async fn tasks_since(&self, project: &str, since: Option<Timestamp>) -> Result<Vec<v1::Task>, Status> {
        let request = v1::ListTasksRequest { project: project.to_owned(), since, ..Default::default() };
        Ok(all_pages!(self.tasks(), list_tasks, request, tasks))
    }

    pub async fn open_tasks(&self, project: &str) -> Result<Vec<v1::Task>, Status> {
        self.tasks_since(project, Some((SystemTime::now() + CLOCK_MARGIN).into())).await
    }

    pub async fn thread(&self, task: &str) -> Result<Vec<v1::TaskEntry>, Status> {
        let request = v1::ListTaskEntriesRequest { task: task.to_owned(), ..Default::default() };
        Ok(all_pages!(self.tasks(), list_task_entries, request, entries))
    }

    /// `project` is empty for all of the caller's.
    pub async fn inbox(&self, project: &str) -> Result<Vec<v1::InboxItem>, Status> {
        let request = v1::ListInboxRequest { project: project.to_owned(), ..Default::default() };
        Ok(all_pages!(self.board(), list_inbox, request, items))
    }

    pub async fn catalog(&self, project: &str) -> Result<Vec<v1::CatalogEntry>, Status> {
        let request = v1::ListCatalogRequest { project: project.to_owned(), ..Default::default() };
        Ok(all_pages!(self.definitions(), list_catalog, request, entries))
    }

    pub async fn all_accounts(&self, project: &str) -> Result<Vec<v1::Account>, Status> {
        let request = v1::ListAccountsRequest { project: project.to_owned(), ..Default::default() };
        Ok(all_pages!(self.accounts(), list_accounts, request, accounts))
    }

    pub async fn repositories(&self, project: &str) -> Result<Vec<v1::Repository>, Status> {
        let request = v1::ListRepositoriesRequest { project: project.to_owned(), ..Default::default() };
        Ok(all_pages!(self.integrations(), list_repositories, request, repositories))
    }

    pub async fn runners(&self) -> Result<Vec<v1::Runner>, Status> {
        Ok(all_pages!(self.fleet(), list_runners, v1::ListRunnersRequest::default(), runners))
    }

    pub async fn blob(&self, project: &str, digest: &str) -> Result<Streaming<DownloadBlobResponse>, Status> {
        let request = DownloadBlobRequest { project: project.to_owned(), digest: digest.to_owned(), lease: None };
        Ok(self.storage().download_blob(request).await?.into_inner())
    }

    pub async fn excerpt(&self, project: &str, digest: &str, most_bytes: usize) -> Result<Excerpt, Status> {
        let (mut pieces, mut bytes) = (self.blob(project, digest).await?, Vec::new());
        while let Some(piece) = pieces.message().await? {
            bytes.extend(piece.data);
            if bytes.len() > most_bytes {
                bytes.truncate(most_bytes);
                return Ok(Excerpt { bytes, is_whole: false });
            }
        }
        Ok(Excerpt { bytes, is_whole: true })
    }
}
