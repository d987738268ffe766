//! Immutable bytes under their SHA-256, apart for each project.

use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use ring::digest::{Context, SHA256};
use tokio::io::AsyncWriteExt;

use crate::{Error, Result};

const READ_BYTES: u64 = 1 << 20;
/// The least that S3 takes as a part. With two in flight it bounds an upload's memory.
const PART_BYTES: usize = 5 << 20;

/// The SHA-256 of some bytes, in lower-case hex.
pub fn digest_of(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&SHA256, bytes))
}

pub fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[derive(Clone)]
pub struct Blobs(Arc<dyn ObjectStore>);

/// A blob on its way in. Nothing is visible until it has finished with the right digest.
pub struct Upload {
    writer: BufWriter,
    hasher: Context,
    expected: String,
    size: u64,
}

impl Blobs {
    pub fn in_folder(folder: &std::path::Path) -> Result<Self> {
        Ok(Self(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true))))
    }

    /// Returns the digest.
    pub async fn put(&self, project: &str, bytes: Bytes) -> Result<String> {
        let digest = digest_of(&bytes);
        self.0.put(&location(project, &digest), bytes.into()).await?;
        Ok(digest)
    }

    pub fn upload(&self, project: &str, digest: &str) -> Upload {
        let writer = BufWriter::with_capacity(self.0.clone(), location(project, digest), PART_BYTES);
        let hasher = Context::new(&SHA256);
        Upload { writer: writer.with_max_concurrency(2), hasher, expected: digest.to_owned(), size: 0 }
    }

    /// `None` if there is no such blob.
    pub async fn size(&self, project: &str, digest: &str) -> Result<Option<u64>> {
        match self.0.head(&location(project, digest)).await {
            Ok(metadata) => Ok(Some(metadata.size)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// The whole of a blob that is known to be small.
    pub async fn get(&self, project: &str, digest: &str) -> Result<Bytes> {
        Ok(self.0.get(&location(project, digest)).await?.bytes().await?)
    }

    /// A blob in pieces of at most 1 MiB; `None` if there is no such blob.
    pub async fn read(&self, project: &str, digest: &str) -> Result<Option<BoxStream<'static, Result<Bytes>>>> {
        let Some(size) = self.size(project, digest).await? else { return Ok(None) };
        let (store, location) = (self.0.clone(), location(project, digest));
        let pieces = stream::iter((0..size).step_by(READ_BYTES as usize)).then(move |start| {
            let (store, location) = (store.clone(), location.clone());
            async move { store.get_range(&location, start..size.min(start + READ_BYTES)).await }
        });
        Ok(Some(pieces.err_into().boxed()))
    }
}

impl Upload {
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.hasher.update(&bytes);
        self.size += bytes.len() as u64;
        Ok(self.writer.put(bytes).await?)
    }

    /// Returns the blob's size, or `None` if its bytes are not those that its digest names.
    pub async fn finish(mut self) -> Result<Option<u64>> {
        if hex::encode(self.hasher.finish()) != self.expected {
            self.writer.abort().await?;
            return Ok(None);
        }
        let failed = |error| Error::Blobs(object_store::Error::Generic { store: "upload", source: Box::new(error) });
        self.writer.shutdown().await.map_err(failed)?;
        Ok(Some(self.size))
    }
}

fn location(project: &str, digest: &str) -> Path {
    Path::from_iter([project, digest.get(..2).unwrap_or_default(), digest])
}
