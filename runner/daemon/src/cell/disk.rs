//! The disk limit. Few file systems have quotas that a runner may set, so it measures instead.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use walkdir::WalkDir;

use crate::error::{Error, Result, blocking};

const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// A large workspace is measured less often, so that measuring takes a tenth of a core at most.
const PAUSE_PER_WORK: u32 = 9;
const BLOCK_BYTES: u64 = 512;

pub(super) struct Allowance {
    bytes: u64,
    folders: Vec<PathBuf>,
}

impl Allowance {
    /// `None` for 0 bytes, which is no limit.
    pub fn new(bytes: u64, folders: Vec<PathBuf>) -> Option<Self> {
        (bytes > 0).then_some(Self { bytes, folders })
    }

    /// Returns when the limit is reached.
    pub async fn watch(&self) -> Error {
        let mut pause = SHORTEST_PAUSE;
        loop {
            tokio::time::sleep(pause).await;
            let began = Instant::now();
            if let Err(error) = self.check().await {
                return error;
            }
            pause = SHORTEST_PAUSE.max(began.elapsed() * PAUSE_PER_WORK);
        }
    }

    pub async fn check(&self) -> Result<()> {
        if use_of(self.folders.clone()).await? < self.bytes {
            return Ok(());
        }
        Err(self.exceeded())
    }

    pub fn exceeded(&self) -> Error {
        Error::Failed(format!("it reached its disk limit of {}: raise `sandbox.disk`", ByteSize(self.bytes)))
    }
}

/// In bytes. Files come and go meanwhile, and what cannot be seen is not counted.
pub(super) async fn use_of(folders: Vec<PathBuf>) -> Result<u64> {
    blocking(move || {
        let mut linked = HashSet::new();
        let files = folders.iter().flat_map(WalkDir::new).flatten().filter_map(|entry| entry.metadata().ok());
        let distinct = files.filter(|file| file.nlink() == 1 || linked.insert(file.ino()));
        Ok(distinct.map(|file| file.blocks() * BLOCK_BYTES).sum())
    })
    .await
}
