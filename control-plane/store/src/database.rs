//! Connections, transactions and migrations: all that depends on which database it is.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, SqlSafeStr, Sqlite, SqlitePool, Transaction};

use crate::{Error, Result};

const READERS: u32 = 4;
const MIGRATIONS: &[(&str, &str)] = &[("initial", include_str!("../migrations/0001_initial.sql"))];

/// Runs a statement, and gives the number of rows that it changed.
macro_rules! execute {
    ($db:expr, $sql:expr $(, $parameter:expr)* $(,)?) => {
        sqlx::query($sql)$(.bind($parameter))*.execute(&mut *$db.transaction).await?.rows_affected()
    };
}

/// Runs a query, and gives its rows. The second word is `fetch_all`, `fetch_optional` or `fetch_one`.
macro_rules! rows {
    ($db:expr, $fetch:ident, $sql:expr $(, $parameter:expr)* $(,)?) => {
        sqlx::query_as($sql)$(.bind($parameter))*.$fetch(&mut *$db.transaction).await?
    };
}

/// Like `rows!`, for a query of one column.
macro_rules! values {
    ($db:expr, $fetch:ident, $sql:expr $(, $parameter:expr)* $(,)?) => {
        sqlx::query_scalar($sql)$(.bind($parameter))*.$fetch(&mut *$db.transaction).await?
    };
}

#[derive(Clone)]
pub struct Store {
    /// One connection: SQLite has one writer, and a queue is fairer than its busy handler.
    writer: SqlitePool,
    readers: SqlitePool,
}

/// A consistent view of the database.
pub struct Reader {
    pub(crate) transaction: Transaction<'static, Sqlite>,
}

/// A transaction that may write. Dropping it changes nothing.
pub struct Writer(Reader);

impl Store {
    pub async fn open_file(path: &Path) -> Result<Self> {
        Self::open(SqliteConnectOptions::new().filename(path)).await
    }

    pub async fn open_url(url: &str) -> Result<Self> {
        if !url.starts_with("sqlite:") {
            return Err(Error::UnsupportedDatabase);
        }
        Self::open(url.parse()?).await
    }

    async fn open(options: SqliteConnectOptions) -> Result<Self> {
        // `Full` syncs every commit, so what was acknowledged also survives a power cut.
        let options =
            options.create_if_missing(true).journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let writer = pool(1).connect_with(options.clone()).await?;
        migrator().run(&writer).await?;
        let readers = pool(READERS).connect_with(options.read_only(true)).await?;
        Ok(Self { writer, readers })
    }

    pub async fn read(&self) -> Result<Reader> {
        Ok(Reader { transaction: self.readers.begin().await? })
    }

    pub async fn write(&self) -> Result<Writer> {
        Ok(Writer(Reader { transaction: self.writer.begin_with("BEGIN IMMEDIATE").await? }))
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Writer {
    pub async fn commit(self) -> Result<()> {
        Ok(self.0.transaction.commit().await?)
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.0
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Reader {
        &mut self.0
    }
}

fn migrator() -> Migrator {
    let migration = |(version, (name, template)): (i64, &(&'static str, &str))| {
        let sql = template.replace("{JSON}", "TEXT").replace("{BYTES}", "BLOB");
        Migration::new(version, (*name).into(), MigrationType::Simple, AssertSqlSafe(sql).into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect())
}

/// A count or an offset as a column holds it. One past the column's range matches no row.
pub(crate) fn int(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
