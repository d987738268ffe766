//! The control plane, as one attempt sees it. Every call can be repeated safely, and is repeated
//! until the control plane has answered it.

use std::path::Path;
use std::sync::Arc;

use baton_gateway::{Refusal, Usage};
use baton_proto::blobs::{Blobs, Uploaded};
use baton_proto::dial::Connection;
use baton_proto::v1::bundle_service_client::BundleServiceClient;
use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::runner_service_client::RunnerServiceClient;
use baton_proto::v1::{self, Bundle, Lease, LogKind};
use bytes::Bytes;
use tonic::{Response, Status};

use super::{Result, Surroundings};

#[derive(Clone)]
pub(crate) struct Remote {
    surroundings: Arc<Surroundings>,
    lease: Lease,
}

impl Remote {
    pub fn new(surroundings: Arc<Surroundings>, lease: Lease) -> Self {
        Self { surroundings, lease }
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
        let (repository_id, commit) = (repository.to_owned(), commit.to_owned());
        let request = v1::GetBundleRequest { lease: self.lease(), repository_id, commit, ..Default::default() };
        let get = |connection, request| async { BundleServiceClient::new(connection).get_bundle(request).await };
        Ok(self.call(request, get).await?.bundle.unwrap_or_default())
    }

    pub async fn add_bundle(&self, bundle: Bundle) -> Result<()> {
        let request = v1::AddBundleRequest { lease: self.lease(), bundle: Some(bundle), ..Default::default() };
        let add = |connection, request| async { BundleServiceClient::new(connection).add_bundle(request).await };
        self.call(request, add).await.map(drop)
    }

    /// Returns the log's length afterwards.
    pub async fn append_log(&self, kind: LogKind, offset: u64, data: Bytes, last_line: String) -> Result<u64> {
        let request = v1::AppendLogRequest { lease: self.lease(), kind: kind.into(), offset, data, last_line };
        let append = |connection, request| async { RunnerServiceClient::new(connection).append_log(request).await };
        Ok(self.call(request, append).await?.length)
    }

    pub async fn request_permit(&self) -> Result<()> {
        let ask = |connection, request| async { RunnerServiceClient::new(connection).request_permit(request).await };
        self.call(v1::RequestPermitRequest { lease: self.lease() }, ask).await.map(drop)
    }

    pub async fn record_usage(&self, Usage { request, model, requested_model, tokens, windows }: Usage) -> Result<()> {
        let request = v1::RecordUsageRequest {
            lease: self.lease(),
            request,
            model,
            requested_model,
            usage: Some(tokens),
            windows,
        };
        let record = |connection, request| async { RunnerServiceClient::new(connection).record_usage(request).await };
        self.call(request, record).await.map(drop)
    }

    /// Returns a sentence about the hold.
    pub async fn hold_account(&self, Refusal { trouble, reset_in, words }: Refusal) -> Result<String> {
        let reset_in = reset_in.and_then(|time| time.try_into().ok());
        let request = v1::HoldAccountRequest { lease: self.lease(), trouble: trouble.into(), reset_in, words };
        let hold = |connection, request| async { RunnerServiceClient::new(connection).hold_account(request).await };
        Ok(self.call(request, hold).await?.reason)
    }

    pub async fn save_checkpoint(&self, checkpoint: v1::Checkpoint) -> Result<()> {
        let request = v1::SaveCheckpointRequest { lease: self.lease(), checkpoint: Some(checkpoint) };
        let save = |connection, request| async { RunnerServiceClient::new(connection).save_checkpoint(request).await };
        self.call(request, save).await.map(drop)
    }

    pub async fn use_tool(&self, call: u32, tool: Option<v1::use_tool_request::Tool>) -> Result<String> {
        let send = |connection, request| async { RunnerServiceClient::new(connection).use_tool(request).await };
        Ok(self.call(v1::UseToolRequest { lease: self.lease(), call, tool }, send).await?.text)
    }

    pub async fn read_comments(&self, cursor: u64) -> Result<v1::ReadCommentsResponse> {
        let read = |connection, request| async { RunnerServiceClient::new(connection).read_comments(request).await };
        self.call(v1::ReadCommentsRequest { lease: self.lease(), cursor }, read).await
    }

    pub async fn read_inputs(&self, cursor: u32) -> Result<v1::ReadInputsResponse> {
        let read = |connection, request| async { RunnerServiceClient::new(connection).read_inputs(request).await };
        self.call(v1::ReadInputsRequest { lease: self.lease(), cursor }, read).await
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
