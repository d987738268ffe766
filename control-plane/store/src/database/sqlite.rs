//! SQLite: one file, for one control plane.

use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Connection, SqlitePool, Transaction};

use crate::Result;

const READERS: u32 = 4;
const SPELLINGS: &[(&str, &str)] = &[("{JSON}", "TEXT"), ("{BYTES}", "BLOB"), ("{SERIAL}", "INTEGER")];

pub(super) struct Sqlite {
    /// One connection: SQLite has one writer, and a queue is fairer than its busy handler.
    writer: SqlitePool,
    readers: SqlitePool,
}

impl Sqlite {
    pub async fn open_file(path: &Path) -> Result<Self> {
        Self::open(SqliteConnectOptions::new().filename(path)).await
    }

    pub async fn open_url(url: &str) -> Result<Self> {
        Self::open(url.parse()?).await
    }

    async fn open(options: SqliteConnectOptions) -> Result<Self> {
        // `Full` syncs every commit, so what was acknowledged also survives a power cut.
        let options =
            options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
        let writer = pool(1).connect_with(options.clone()).await?;
        super::migrator(SPELLINGS).run(&writer).await?;
        let readers = pool(READERS).connect_with(options.read_only(true)).await?;
        Ok(Self { writer, readers })
    }

    pub async fn read(&self) -> Result<Transaction<'static, sqlx::Sqlite>> {
        Ok(self.readers.begin().await?)
    }

    pub async fn write(&self) -> Result<Transaction<'static, sqlx::Sqlite>> {
        Ok(self.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// On a full disk SQLite rolls back by itself, and sqlx takes the connection to be in that transaction for ever.
fn pool(size: u32) -> SqlitePoolOptions {
    let options = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
    options.before_acquire(|connection, _| Box::pin(std::future::ready(Ok(!connection.is_in_transaction()))))
}
