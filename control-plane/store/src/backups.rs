//! What a backup needs beside the tables, and what a restore changes in them.

use std::io;

use baton_engine::Timestamp;

use crate::database::FromRow;
use crate::holdings::Blob;
use crate::logs::Chunk;
use crate::{Error, Reader, Result, Writer};

/// More than one attempt is ever offered.
const FENCE_LEAP: i64 = 1 << 32;

impl Reader {
    pub async fn is_backup_under_way(&mut self, now: Timestamp) -> Result<bool> {
        Ok(rows!(self, fetch_one, "SELECT EXISTS (SELECT 1 FROM backups WHERE keep_until > $1)", now))
    }

    /// Gives the key and the size of every blob that a row names.
    pub async fn each_blob(&mut self, mut visit: impl FnMut(String, u64) -> io::Result<()> + Send) -> Result<()> {
        self.each_row("SELECT * FROM blobs".into(), |row| {
            let blob = Blob::from_row(row)?;
            visit(blob.key(), blob.size).map_err(Error::Archive)
        })
        .await?;
        self.each_row("SELECT * FROM log_chunks WHERE blob_key IS NOT NULL".into(), |row| {
            let Chunk { start_offset, end_offset, blob_key, .. } = Chunk::from_row(row)?;
            visit(blob_key.unwrap_or_default(), end_offset - start_offset).map_err(Error::Archive)
        })
        .await
    }
}

impl Writer {
    pub async fn put_backup(&mut self, id: &str, keep_until: Timestamp) -> Result<()> {
        let sql = "INSERT INTO backups (id, keep_until) VALUES ($1, $2)
            ON CONFLICT (id) DO UPDATE SET keep_until = excluded.keep_until";
        execute!(self, sql, id, keep_until);
        Ok(())
    }

    /// Also those that broke off.
    pub async fn delete_backup(&mut self, id: &str, now: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM backups WHERE id = $1 OR keep_until <= $2", id, now);
        Ok(())
    }

    /// Runners have gone on since the backup was taken, so no session or lease that they hold may count.
    pub async fn void_leases(&mut self) -> Result<()> {
        execute!(self, "UPDATE runners SET connected = FALSE");
        execute!(self, "UPDATE attempts SET fence = fence + $1 WHERE phase <> 'ended'", FENCE_LEAP);
        Ok(())
    }
}
