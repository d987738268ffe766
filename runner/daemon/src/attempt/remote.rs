//! The control plane, as one attempt sees it. Every call can be repeated safely, and is repeated
//! until the control plane has answered it.

use std::path::Path;
use std::sync::Arc;

use baton_gateway::{Ledger, Tokens, Usage};
use baton_proto::blobs::{Blobs, Uploaded};
use baton_proto::dial::Connection;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::repository_service_client::RepositoryServiceClient;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::v1::{self, Bundle, Lease, LogKind};
use bytes::Bytes;
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};

use super::{Error, Result, Surroundings};

#[derive(Clone)]
pub(crate) struct Remote {
    surroundings: Arc<Surroundings>,
    lease: Lease,
    /// Set once a model request was refused for want of budget.
    pub(super) out_of_budget: CancellationToken,
}

impl Remote {
    pub fn new(surroundings: Arc<Surroundings>, lease: Lease) -> Self {
        Self { surroundings, lease, out_of_budget: CancellationToken::new() }
    }

    pub fn attempt_id(&self) -> &str {
        &self.lease.attempt
    }

    pub async fn upload(&self, file: &Path) -> Result<Uploaded> {
        self.upload_history("", file).await
    }

    /// A bundle or an LFS file, which the run's other attempts may then read.
    pub async fn upload_history(&self, repository: &str, file: &Path) -> Result<Uploaded> {
        let upload = |connection| async { self.blobs(connection).of_repository(repository).upload(file).await };
        self.surroundings.line.persist(upload).await
    }

    pub async fn missing_blobs(&self, digests: &[String]) -> Result<Vec<String>> {
        self.surroundings.line.persist(|connection| async { self.blobs(connection).missing(digests).await }).await
    }

    pub async fn download(&self, digest: &str, file: &Path) -> Result<()> {
        let download = |connection| async { self.blobs(connection).download_file(digest, file).await };
        self.surroundings.line.persist(download).await
    }

    pub async fn bundle(&self, repository: &str, commit: &str) -> Result<Bundle> {
        let (repository, commit) = (repository.to_owned(), commit.to_owned());
        let request = v1::GetBundleRequest { lease: self.lease(), repository, commit, ..Default::default() };
        let get = |connection, request| async { RepositoryServiceClient::new(connection).get_bundle(request).await };
        Ok(self.call(request, get).await?.bundle.unwrap_or_default())
    }

    pub async fn add_bundle(&self, bundle: Bundle) -> Result<()> {
        let request = v1::AddBundleRequest { lease: self.lease(), bundle: Some(bundle), ..Default::default() };
        let add = |connection, request| async { RepositoryServiceClient::new(connection).add_bundle(request).await };
        self.call(request, add).await.map(drop)
    }

    /// Returns the log's length afterwards.
    pub async fn append_log(&self, kind: LogKind, offset: u64, data: Bytes, last_line: String) -> Result<u64> {
        let request = v1::AppendLogRequest { lease: self.lease(), kind: kind.into(), offset, data, last_line };
        let append = |connection, request| async { RunnerServiceClient::new(connection).append_log(request).await };
        Ok(self.call(request, append).await?.length)
    }

    pub async fn finish(&self, report: Report, footprint: Option<v1::Footprint>) -> Result<()> {
        let request = v1::FinishAttemptRequest { lease: self.lease(), report: Some(report), footprint };
        let finish = |connection, request| async { RunnerServiceClient::new(connection).finish_attempt(request).await };
        self.call(request, finish).await.map(drop)
    }

    async fn call<Q: Clone, A, F>(&self, request: Q, send: impl Fn(Connection, Q) -> F) -> Result<A>
    where
        F: Future<Output = std::result::Result<Response<A>, Status>>,
    {
        Ok(self.surroundings.line.persist(|connection| send(connection, request.clone())).await?.into_inner())
    }

    /// The lease says which project.
    fn blobs(&self, connection: Connection) -> Blobs {
        Blobs::new(connection, "", self.lease())
    }

    fn lease(&self) -> Option<Lease> {
        Some(self.lease.clone())
    }
}

impl Ledger for Remote {
    async fn permit(&self) -> std::result::Result<(), String> {
        let ask = |connection, request| async { RunnerServiceClient::new(connection).request_permit(request).await };
        let permit = self.call(v1::RequestPermitRequest { lease: self.lease() }, ask).await;
        if matches!(permit, Err(Error::OutOfBudget)) {
            // The sandbox is about to be stopped. An answer would only put an error into the conversation.
            self.out_of_budget.cancel();
            return std::future::pending().await;
        }
        permit.map(drop).map_err(|error| error.to_string())
    }

    async fn record(&self, Usage { request, model, tokens }: Usage) {
        let Tokens { input, output, cache_read, cache_write, cache_write_long } = tokens;
        let usage = Some(v1::TokenUsage { input, output, cache_read, cache_write, cache_write_long });
        let record = |connection, request| async { RunnerServiceClient::new(connection).record_usage(request).await };
        if let Err(error) =
            self.call(v1::RecordUsageRequest { lease: self.lease(), request, model, usage }, record).await
        {
            tracing::warn!(%error, ?tokens, "a model request went unrecorded");
        }
    }
}
