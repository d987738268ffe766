//! Attempts' logs: appended by offset, acknowledged after commit, and read from the index.

use std::sync::Arc;
use std::time::Duration;

use async_stream::try_stream;
use baton_engine::NodeKey;
use baton_engine::lease::{Lease, Phase};
use baton_store::attempts::Attempt;
use baton_store::logs::Chunk;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::time::timeout;

use crate::access::Action;
use crate::signals::{Subscription, Topic};
use crate::words::printable;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, LogKind, Result, attempts};

/// Up to here a row is cheaper than a file and its sync.
const MAX_INLINE_BYTES: usize = 32 << 10;
const MAX_CHUNK_BYTES: usize = 1 << 20;
const MAX_APPEND_BYTES: usize = 4 << 20;
/// A runner has several calls under way, which may pass each other.
const MAX_GAP_BYTES: u64 = 16 << 20;
const GAP_PATIENCE: Duration = Duration::from_secs(2);
const MAX_LAST_LINE_CHARS: usize = 200;
const CHUNKS_PER_READ: usize = 64;

pub struct LogCursor {
    pub run: String,
    pub node: String,
    /// `None` for the latest.
    pub attempt: Option<u32>,
    pub offset: u64,
    /// Moves the offset up to so many bytes before the present end.
    pub last_bytes: Option<u64>,
}

pub struct LogPiece {
    pub attempt: u32,
    pub data: Bytes,
    pub next_offset: u64,
}

impl ControlPlane {
    /// Returns the log's length afterwards. Sending the same bytes again changes nothing.
    pub async fn append_log(
        &self,
        caller: &Caller,
        lease: &Lease,
        kind: LogKind,
        offset: u64,
        data: Bytes,
        last_line: &str,
    ) -> Result<u64> {
        caller.authorize(Action::Execute)?;
        if data.len() > MAX_APPEND_BYTES {
            return Err(Error::Invalid("send at most 4 MiB of log at a time".into()));
        }
        let (attempt, length) = {
            let mut db = self.store.read().await?;
            (attempts::held(&mut db, caller, lease).await?, db.log_length(&lease.attempt, kind).await?)
        };
        if offset > length + MAX_GAP_BYTES {
            return Err(Error::Invalid(format!("the log has {length} bytes, so nothing can be added at {offset}")));
        }
        let known = length.saturating_sub(offset);
        if known >= data.len() as u64 {
            return Ok(length);
        }
        // Blobs are written outside the transaction, so that a large log holds up no one else.
        let chunks = (known as usize..data.len()).step_by(MAX_CHUNK_BYTES).map(|start| {
            let piece = data.slice(start..data.len().min(start + MAX_CHUNK_BYTES));
            self.new_chunk(&attempt, kind, offset + start as u64, piece)
        });
        let chunks = futures::future::try_join_all(chunks).await?;
        if offset > length {
            // If the gap stays, nothing is added, and the answer says so.
            timeout(GAP_PATIENCE, self.until_log_has(&attempt, kind, offset)).await.unwrap_or(Ok(()))?;
        }

        let mut work = self.begin_in_group().await?;
        let outcome = work.add_chunks(caller, lease, kind, &chunks, last_line).await;
        work.conclude(outcome).await
    }

    async fn until_log_has(&self, attempt: &Attempt, kind: LogKind, length: u64) -> Result<()> {
        let mut changes = self.signals.subscribe(Topic::Run(attempt.run.clone()));
        while self.store.read().await?.log_length(&attempt.id, kind).await? < length {
            changes.changed().await;
        }
        Ok(())
    }

    async fn new_chunk(&self, attempt: &Attempt, kind: LogKind, start_offset: u64, data: Bytes) -> Result<Chunk> {
        let end_offset = start_offset + data.len() as u64;
        if data.len() <= MAX_INLINE_BYTES {
            return Ok(Chunk { start_offset, end_offset, data: Some(data.into()), blob_key: None });
        }
        let family = self.store.read().await?.run(&attempt.family).await?.ok_or(Error::StaleLease)?;
        let key = format!("{}/{}-{}-{start_offset}-{end_offset}", family.log_folder(), attempt.id, <&str>::from(kind));
        self.blobs.put(&key, data).await?;
        Ok(Chunk { start_offset, end_offset, data: None, blob_key: Some(key) })
    }

    /// With `follow`, waits for the attempt to start and goes on until it has ended.
    pub async fn read_log(
        self: Arc<Self>,
        caller: &Caller,
        cursor: LogCursor,
        kind: LogKind,
        follow: bool,
    ) -> Result<BoxStream<'static, Result<LogPiece>>> {
        let mut changes = self.signals.subscribe(Topic::Run(cursor.run.clone()));
        let view = self.readable_run(caller, &cursor.run).await?;
        let node = self.key_of(&view, &cursor.node).await?;
        if view.pinned.procedure.is_fan(node) {
            return Err(baton_engine::Refusal::HasInstances(cursor.node).into());
        }
        let attempt = self.find_attempt(&cursor, node, follow.then_some(&mut changes)).await?;
        let mut offset = cursor.offset;
        if let Some(last_bytes) = cursor.last_bytes {
            let length = self.store.read().await?.log_length(&attempt.id, kind).await?;
            offset = offset.max(length.saturating_sub(last_bytes));
        }
        Ok(self.follow_log(attempt, kind, offset, follow))
    }

    pub(crate) fn follow_log(
        self: Arc<Self>,
        attempt: Attempt,
        kind: LogKind,
        mut offset: u64,
        follow: bool,
    ) -> BoxStream<'static, Result<LogPiece>> {
        let mut changes = self.signals.subscribe(Topic::Run(attempt.run.clone()));
        let number = attempt.number.unwrap_or_default();
        let pieces = try_stream! {
            loop {
                let (has_ended, chunks) = self.next_chunks(&attempt.id, kind, offset).await?;
                match chunks.is_empty() {
                    true if has_ended || !follow => break,
                    true => changes.changed().await,
                    false => {}
                }
                for chunk in chunks {
                    let (seen, next_offset) = (offset - chunk.start_offset, chunk.end_offset);
                    let data = self.chunk_data(chunk).await?.slice(seen as usize..);
                    offset = next_offset;
                    yield LogPiece { attempt: number, data, next_offset };
                }
            }
        };
        pieces.boxed()
    }

    /// Given `changes`, waits for an attempt that may still start.
    async fn find_attempt(
        &self,
        cursor: &LogCursor,
        node: NodeKey,
        mut changes: Option<&mut Subscription>,
    ) -> Result<Attempt> {
        loop {
            let mut db = self.store.read().await?;
            let attempts = db.node_attempts(&cursor.run, node..=node).await?;
            let count = attempts.len();
            let mut attempts = attempts.into_iter().map(|found| found.attempt);
            if let Some(attempt) =
                attempts.rfind(|attempt| cursor.attempt.is_none() || attempt.number == cursor.attempt)
            {
                return Ok(attempt);
            }
            let status = db.node(&cursor.run, node).await?.unwrap_or_default().status;
            drop(db);
            match &mut changes {
                Some(changes) if !status.has_ended() => changes.changed().await,
                _ if count == 0 => {
                    return Err(Error::NotFound(format!(
                        "`{}` has made no attempt: its status is {status}",
                        cursor.node
                    )));
                }
                _ => return Err(Error::NotFound(format!("the attempts of `{}` go from 1 to {count}", cursor.node))),
            }
        }
    }

    /// Also says whether the attempt had ended, so that no chunk follows the last of these.
    async fn next_chunks(&self, attempt: &str, kind: LogKind, offset: u64) -> Result<(bool, Vec<Chunk>)> {
        let mut db = self.store.read().await?;
        let found = db.attempt(attempt).await?;
        if found.as_ref().is_some_and(|attempt| attempt.log_removed) {
            return Err(removed());
        }
        let has_ended = found.is_none_or(|attempt| attempt.hold.phase == Phase::Ended);
        Ok((has_ended, db.chunks_from(attempt, kind, offset, CHUNKS_PER_READ).await?))
    }

    async fn chunk_data(&self, chunk: Chunk) -> Result<Bytes> {
        let Some(key) = chunk.blob_key else { return Ok(chunk.data.unwrap_or_default().into()) };
        let missing = || Error::NotFound(format!("a part of the log is gone from the blob store: {key}"));
        self.blobs.get(&key).await?.ok_or_else(missing)
    }
}

impl Work<'_> {
    /// Returns the log's length afterwards.
    async fn add_chunks(
        &mut self,
        caller: &Caller,
        lease: &Lease,
        kind: LogKind,
        chunks: &[Chunk],
        last_line: &str,
    ) -> Result<u64> {
        let (_, attempt) = self.lock_lease(caller, lease).await?;
        let mut length = self.db.log_length(&attempt.id, kind).await?;
        for chunk in chunks {
            if length != chunk.start_offset {
                return Ok(length);
            }
            self.db.insert_chunk(&attempt, kind, chunk).await?;
            length = chunk.end_offset;
        }
        if !last_line.is_empty() {
            let shown = printable(last_line, MAX_LAST_LINE_CHARS);
            self.db.set_last_line(&attempt.id, &shown).await?;
        }
        self.raise(Topic::Run(attempt.run));
        Ok(length)
    }
}

fn removed() -> Error {
    Error::NotFound("the log was removed, because its run ended long ago: `retention.logs` says how long".into())
}
