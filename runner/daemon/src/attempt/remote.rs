//! The control plane, as one attempt sees it. Every call can be repeated safely, and is repeated
//! until the control plane has answered it.

use std::path::Path;

use baton_gateway::{Ledger, Tokens, Usage};
use baton_proto::blobs::{Blobs, Uploaded};
use baton_proto::dial::Connection;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::repository_service_client::RepositoryServiceClient;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::v1::{self, Bundle, Lease, LogKind};
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::{Error, Result};
use crate::backoff::Backoff;

#[derive(Clone)]
pub(super) struct Remote {
    runner: RunnerServiceClient<Connection>,
    repositories: RepositoryServiceClient<Connection>,
    blobs: Blobs,
    project: String,
    lease: Lease,
    /// Set once a model request was refused for want of budget.
    pub out_of_budget: CancellationToken,
}

impl Remote {
    pub fn new(connection: Connection, project: &str, lease: Lease) -> Self {
        Self {
            runner: RunnerServiceClient::new(connection.clone()),
            repositories: RepositoryServiceClient::new(connection.clone()),
            blobs: Blobs::new(connection, project),
            project: project.to_owned(),
            lease,
            out_of_budget: CancellationToken::new(),
        }
    }

    pub fn attempt_id(&self) -> &str {
        &self.lease.attempt
    }

    pub async fn upload(&self, file: &Path) -> Result<Uploaded> {
        persist(|| self.blobs.upload(file)).await
    }

    pub async fn missing_blobs(&self, digests: &[String]) -> Result<Vec<String>> {
        persist(|| self.blobs.missing(digests)).await
    }

    pub async fn download(&self, digest: &str, file: &Path) -> Result<()> {
        persist(|| self.blobs.download_file(digest, file)).await
    }

    pub async fn bundle(&self, repository: &str, commit: &str) -> Result<Bundle> {
        let request = v1::GetBundleRequest {
            project: self.project.clone(),
            repository: repository.into(),
            commit: commit.into(),
        };
        let response = persist(|| async { self.repositories.clone().get_bundle(request.clone()).await }).await?;
        Ok(response.into_inner().bundle.unwrap_or_default())
    }

    pub async fn add_bundle(&self, bundle: Bundle) -> Result<()> {
        let request = v1::AddBundleRequest { project: self.project.clone(), bundle: Some(bundle) };
        persist(|| async { self.repositories.clone().add_bundle(request.clone()).await }).await.map(drop)
    }

    /// Returns the log's length afterwards.
    pub async fn append_log(&self, kind: LogKind, offset: u64, data: Bytes, last_line: String) -> Result<u64> {
        let request =
            v1::AppendLogRequest { lease: Some(self.lease.clone()), kind: kind.into(), offset, data, last_line };
        Ok(persist(|| async { self.runner.clone().append_log(request.clone()).await }).await?.into_inner().length)
    }

    pub async fn finish(&self, report: Report, footprint: Option<v1::Footprint>) -> Result<()> {
        let request = v1::FinishAttemptRequest { lease: Some(self.lease.clone()), report: Some(report), footprint };
        persist(|| async { self.runner.clone().finish_attempt(request.clone()).await }).await.map(drop)
    }
}

impl Ledger for Remote {
    async fn permit(&self) -> std::result::Result<(), String> {
        let request = v1::RequestPermitRequest { lease: Some(self.lease.clone()) };
        let permit = persist(|| async { self.runner.clone().request_permit(request.clone()).await }).await;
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
        let request = v1::RecordUsageRequest { lease: Some(self.lease.clone()), request, model, usage };
        if let Err(error) = persist(|| async { self.runner.clone().record_usage(request.clone()).await }).await {
            tracing::warn!(%error, ?tokens, "a model request went unrecorded");
        }
    }
}

async fn persist<T, E: Into<Error>, F: Future<Output = std::result::Result<T, E>>>(call: impl Fn() -> F) -> Result<T> {
    let mut backoff = Backoff::new();
    loop {
        let answer = call().await.map_err(Into::into);
        if !matches!(answer, Err(Error::Unreachable(_))) {
            return answer;
        }
        drop(answer);
        backoff.pause().await;
    }
}
