//! Logs: immutable chunks, indexed by attempt and offset.

use crate::attempts::Attempt;
use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LogKind {
    Output,
    AgentEvents,
}

/// The bytes from `start_offset` up to `end_offset`: in `data`, or else in a blob.
#[derive(Debug, Clone, PartialEq)]
pub struct Chunk {
    pub start_offset: u64,
    pub end_offset: u64,
    pub data: Option<Vec<u8>>,
    pub blob_key: Option<String>,
}

from_row!(Chunk { start_offset, end_offset, data, blob_key });

impl Reader {
    pub async fn log_length(&mut self, attempt: &str, kind: LogKind) -> Result<u64> {
        let sql = "SELECT MAX(end_offset) FROM log_chunks WHERE attempt = $1 AND kind = $2";
        let length: Option<i64> = rows!(self, fetch_one, sql, attempt, <&str>::from(kind));
        Ok(length.unwrap_or(0).unsigned_abs())
    }

    /// In order, from the chunk that holds the byte at `offset`.
    pub async fn chunks_from(&mut self, attempt: &str, kind: LogKind, offset: u64, limit: usize) -> Result<Vec<Chunk>> {
        let sql = "SELECT * FROM log_chunks WHERE attempt = $1 AND kind = $2 AND end_offset > $3
            ORDER BY end_offset LIMIT $4";
        Ok(rows!(self, fetch_all, sql, attempt, <&str>::from(kind), int(offset), int(limit)))
    }
}

impl Writer {
    pub async fn insert_chunk(&mut self, attempt: &Attempt, kind: LogKind, chunk: &Chunk) -> Result<()> {
        let sql = "INSERT INTO log_chunks (project, attempt, kind, start_offset, end_offset, data, blob_key)
            VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let (kind, start, end) = (<&str>::from(kind), int(chunk.start_offset), int(chunk.end_offset));
        execute!(self, sql, &attempt.project, &attempt.id, kind, start, end, &chunk.data, &chunk.blob_key);
        Ok(())
    }
}
