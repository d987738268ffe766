//! The client's side of `BlobService`: files up and down, in chunks.

use std::io;
use std::path::Path;

use futures::{StreamExt, future, stream};
use ring::digest::{Context, SHA256};
use tokio::fs::File;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_util::io::ReaderStream;
use tonic::Status;

use crate::CHUNK_BYTES;
use crate::dial::Connection;
use crate::v1::blob_service_client::BlobServiceClient;
use crate::v1::{DownloadBlobRequest, FindMissingBlobsRequest, Lease, UploadBlobRequest};

const MAX_DIGESTS_ASKED: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("{}", crate::reason::describe(.0))]
    Rpc(Status),
    #[error("blob {0} arrived damaged")]
    Damaged(String),
}

/// A blob that the control plane has stored.
#[derive(Debug, Clone)]
pub struct Uploaded {
    pub digest: String,
    pub size: u64,
}

/// One project's blobs.
#[derive(Clone)]
pub struct Blobs {
    client: BlobServiceClient<Connection>,
    project: String,
    repository_id: String,
    lease: Option<Lease>,
}

impl Blobs {
    /// A runner names its lease, and a person none.
    pub fn new(connection: Connection, project: &str, lease: Option<Lease>) -> Self {
        Self {
            client: BlobServiceClient::new(connection),
            project: project.to_owned(),
            repository_id: String::new(),
            lease,
        }
    }

    /// For the bundles and LFS files of a repository.
    pub fn of_repository(self, repository_id: &str) -> Self {
        Self { repository_id: repository_id.to_owned(), ..self }
    }

    pub async fn upload(&self, path: &Path) -> Result<Uploaded, TransferError> {
        self.upload_with_progress(path, drop).await
    }

    /// `progress` is given the size of each chunk as it goes out.
    pub async fn upload_with_progress(
        &self,
        path: &Path,
        mut progress: impl FnMut(u64) + Send + 'static,
    ) -> Result<Uploaded, TransferError> {
        let digest = digest_of(path).await?;
        let Self { mut client, project, repository_id, lease } = self.clone();
        let header = UploadBlobRequest { project, repository_id, lease, digest: digest.clone(), ..Default::default() };
        // A read error ends the stream early, and the server then refuses the digest.
        let body = chunks(path)
            .await?
            .filter_map(|chunk| future::ready(chunk.ok()))
            .inspect(move |data| progress(data.len() as u64))
            .map(|data| UploadBlobRequest { data, ..Default::default() });
        let messages = stream::iter([header]).chain(body);
        let response = client.upload_blob(messages).await.map_err(TransferError::Rpc)?;
        Ok(Uploaded { digest, size: response.into_inner().size })
    }

    /// Those of the blobs that the repository does not have.
    pub async fn missing(&self, digests: &[String]) -> Result<Vec<String>, TransferError> {
        let mut missing = Vec::new();
        for digests in digests.chunks(MAX_DIGESTS_ASKED) {
            let Self { mut client, project, repository_id, lease } = self.clone();
            let request = FindMissingBlobsRequest { project, repository_id, lease, digests: digests.to_vec() };
            let response = client.find_missing_blobs(request).await.map_err(TransferError::Rpc)?;
            missing.extend(response.into_inner().digests);
        }
        Ok(missing)
    }

    pub async fn download(&self, digest: &str, to: &mut (impl AsyncWrite + Unpin)) -> Result<(), TransferError> {
        let Self { mut client, project, lease, .. } = self.clone();
        let request = DownloadBlobRequest { project, lease, digest: digest.to_owned() };
        let response = client.download_blob(request).await.map_err(TransferError::Rpc)?;
        let mut messages = response.into_inner();
        let mut hasher = Context::new(&SHA256);
        while let Some(message) = messages.message().await.map_err(TransferError::Rpc)? {
            hasher.update(&message.data);
            to.write_all(&message.data).await?;
        }
        to.flush().await?;
        if hex::encode(hasher.finish()) != digest {
            return Err(TransferError::Damaged(digest.to_owned()));
        }
        Ok(())
    }

    pub async fn download_file(&self, digest: &str, path: &Path) -> Result<(), TransferError> {
        self.download(digest, &mut File::create(path).await?).await
    }
}

async fn chunks(path: &Path) -> io::Result<ReaderStream<File>> {
    Ok(ReaderStream::with_capacity(File::open(path).await?, CHUNK_BYTES))
}

async fn digest_of(path: &Path) -> io::Result<String> {
    let mut hasher = Context::new(&SHA256);
    let mut chunks = chunks(path).await?;
    while let Some(chunk) = chunks.next().await {
        hasher.update(&chunk?);
    }
    Ok(hex::encode(hasher.finish()))
}
