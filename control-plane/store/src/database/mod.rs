//! Connections and transactions: all that depends on which database it is.
//!
//! SQLite has one writer at a time. On PostgreSQL writers run side by side and see each other's
//! commits, so what one decides from must be read under a lock.

mod parameter;
mod postgres;
#[macro_use]
mod row;
mod sqlite;

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_engine::Timestamp;
use sqlx::SqlSafeStr;
use tokio::runtime::{Handle, RuntimeFlavor};

pub(crate) use self::parameter::{Bind, Json, Parameter, int};
pub use self::postgres::Listener;
use self::postgres::Postgres;
pub(crate) use self::row::{Cell, FromCell, FromRow, Row};
pub use self::schema::SCHEMA_VERSION;
use self::sqlite::Sqlite;
pub use self::tables::{TABLES, Table};
use crate::roster::Roster;
use crate::{Error, Result};

/// Runs a statement, and gives the number of rows that it changed.
macro_rules! execute {
    ($db:expr, $sql:expr $(, $parameter:expr)* $(,)?) => {
        rows!($db, execute, $sql $(, $parameter)*)
    };
}

/// Runs a query, and gives its rows. The second word is one of the `fetch` methods of [`Reader`].
macro_rules! rows {
    ($db:expr, $fetch:ident, $sql:expr $(, $parameter:expr)* $(,)?) => {
        {
            let sql = $sql;
            $db.$fetch(sql, &[$($crate::database::Bind::bind(&$parameter)?),*]).await?
        }
    };
}

/// A query that keeps other transactions from its rows until this one ends.
macro_rules! locking {
    ($db:expr, $sql:literal) => {
        if $db.has_row_locks() { concat!($sql, " FOR NO KEY UPDATE") } else { $sql }
    };
}

/// A statement whose query or subquery ends between the two parts, and passes over rows that others have locked.
macro_rules! skipping_locked {
    ($db:expr, $before:literal, $after:literal) => {
        match $db.has_row_locks() {
            true => concat!($before, " FOR NO KEY UPDATE SKIP LOCKED", $after),
            false => concat!($before, $after),
        }
    };
}

// After the macros, which they use.
mod schema;
mod tables;

/// Where a database or a blob store is.
pub enum Location {
    /// A database's file, or an existing folder for blobs.
    Path(PathBuf),
    Url(String),
}

pub struct Store {
    backend: Backend,
    roster: Arc<Roster>,
}

enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

enum Transaction {
    Reading(sqlite::Reading),
    Writing(sqlite::Writing),
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>),
}

/// A consistent view of the database, unless it is part of a [`Writer`].
pub struct Reader {
    transaction: Transaction,
    pub(crate) roster: Arc<Roster>,
}

/// A transaction that may write. Dropping it changes nothing.
pub struct Writer(Reader);

impl Store {
    /// Brings the schema up to date. A transaction that stands still for `stall` is ended, so that a stopped
    /// process blocks no other.
    pub async fn open(location: &Location, stall: Duration) -> Result<Self> {
        let store = Self::connect(location, stall).await?;
        if store.read().await?.schema_version().await? != SCHEMA_VERSION {
            let mut db = store.write().await?;
            db.migrate(SCHEMA_VERSION).await?;
            db.commit().await?;
        }
        Ok(store)
    }

    /// Leaves the schema as it is.
    pub async fn connect(location: &Location, stall: Duration) -> Result<Self> {
        let backend = match location {
            Location::Path(file) => Backend::Sqlite(Sqlite::open_file(file)?),
            Location::Url(url) => match url.split_once(':') {
                Some(("sqlite", rest)) => Backend::Sqlite(Sqlite::open_url(rest)?),
                Some(("postgres" | "postgresql", _)) => Backend::Postgres(Postgres::open(url, stall).await?),
                _ => return Err(Error::UnknownDatabase),
            },
        };
        Ok(Self { backend, roster: Arc::default() })
    }

    pub async fn read(&self) -> Result<Reader> {
        let transaction = match &self.backend {
            Backend::Sqlite(sqlite) => Transaction::Reading(sqlite.read().await?),
            Backend::Postgres(postgres) => Transaction::Postgres(postgres.read().await?),
        };
        Ok(Reader { transaction, roster: self.roster.clone() })
    }

    /// It reads only what is on the disk, so it may be dropped and its findings acted on.
    pub async fn write(&self) -> Result<Writer> {
        self.begin(false).await
    }

    /// It may share a commit with others, and read their changes before that. So nothing that it found may
    /// be acted on until [`Writer::commit`] or [`Writer::abandon`] has succeeded.
    pub async fn write_in_group(&self) -> Result<Writer> {
        self.begin(true).await
    }

    async fn begin(&self, joins_group: bool) -> Result<Writer> {
        let transaction = match &self.backend {
            Backend::Sqlite(sqlite) => Transaction::Writing(sqlite.write(joins_group).await?),
            Backend::Postgres(postgres) => Transaction::Postgres(postgres.write().await?),
        };
        Ok(Writer(Reader { transaction, roster: self.roster.clone() }))
    }

    /// Whether other control planes may use the database too.
    pub fn is_shared(&self) -> bool {
        self.shared().is_some()
    }

    /// By the database's clock, so that all control planes agree.
    pub fn now(&self) -> Timestamp {
        let here = || Timestamp::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.shared().map_or_else(here, Postgres::now)
    }

    /// Call it now and then, so that [`Self::now`] does not drift.
    pub async fn set_clock(&self) -> Result<()> {
        match self.shared() {
            Some(postgres) => postgres.set_clock().await,
            None => Ok(()),
        }
    }

    /// Sends a short text to every [`Listener`]. It may be lost.
    pub async fn announce(&self, text: &str) -> Result<()> {
        match self.shared() {
            Some(postgres) => postgres.announce(text).await,
            None => Ok(()),
        }
    }

    /// `None` if the database is not shared.
    pub async fn listen(&self) -> Result<Option<Listener>> {
        match self.shared() {
            Some(postgres) => postgres.listen().await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn close(&self) {
        match &self.backend {
            Backend::Sqlite(sqlite) => sqlite.close().await,
            Backend::Postgres(postgres) => postgres.close().await,
        }
    }

    fn shared(&self) -> Option<&Postgres> {
        match &self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(postgres) => Some(postgres),
        }
    }
}

impl Reader {
    pub(crate) fn has_row_locks(&self) -> bool {
        matches!(self.transaction, Transaction::Postgres(_))
    }

    pub(crate) async fn execute(&mut self, sql: impl SqlSafeStr, parameters: &[Parameter<'_>]) -> Result<u64> {
        let sql = sql.into_sql_str();
        match &mut self.transaction {
            Transaction::Reading(reading) => sqlite::execute(reading.connection()?, sql.as_str(), parameters),
            Transaction::Writing(writing) => sqlite::execute(writing.connection()?, sql.as_str(), parameters),
            Transaction::Postgres(transaction) => postgres::execute(transaction, sql, parameters).await,
        }
    }

    pub(crate) async fn fetch_all<T: FromRow>(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<T>> {
        match &mut self.transaction {
            Transaction::Reading(reading) => sqlite::fetch(reading.connection()?, sql, parameters),
            Transaction::Writing(writing) => sqlite::fetch(writing.connection()?, sql, parameters),
            Transaction::Postgres(transaction) => postgres::fetch(transaction, sql, parameters).await,
        }
    }

    /// For a query that reads much, and must not keep this thread's other tasks waiting.
    pub(crate) async fn fetch_slowly<T: FromRow>(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<T>> {
        match &mut self.transaction {
            Transaction::Reading(reading) => slowly(|| sqlite::fetch(reading.connection()?, sql, parameters)),
            _ => self.fetch_all(sql, parameters).await,
        }
    }

    /// For more rows than memory holds. It takes as long as it takes.
    pub(crate) async fn each_row(
        &mut self,
        sql: String,
        visit: impl FnMut(&Row<'_>) -> Result<()> + Send,
    ) -> Result<()> {
        match &mut self.transaction {
            Transaction::Reading(reading) => slowly(|| sqlite::each_row(reading.connection()?, &sql, &[], visit)),
            Transaction::Writing(writing) => sqlite::each_row(writing.connection()?, &sql, &[], visit),
            Transaction::Postgres(transaction) => postgres::each_row(transaction, sql, visit).await,
        }
    }

    pub(crate) async fn fetch_optional<T: FromRow>(
        &mut self,
        sql: &'static str,
        parameters: &[Parameter<'_>],
    ) -> Result<Option<T>> {
        Ok(self.fetch_all(sql, parameters).await?.into_iter().next())
    }

    pub(crate) async fn fetch_one<T: FromRow>(&mut self, sql: &'static str, parameters: &[Parameter<'_>]) -> Result<T> {
        Ok(self.fetch_optional(sql, parameters).await?.ok_or(sqlx::Error::RowNotFound)?)
    }
}

impl Writer {
    /// Waits until no other transaction has taken a turn of this name, and keeps it to the end.
    pub async fn take_turn(&mut self, name: &str) -> Result<()> {
        if self.has_row_locks() {
            execute!(self, "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name);
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self.0.transaction {
            Transaction::Reading(_) => Ok(()),
            Transaction::Writing(writing) => writing.commit().await,
            Transaction::Postgres(transaction) => postgres::in_time(transaction.commit()).await,
        }
    }

    /// Changes nothing.
    pub async fn abandon(self) -> Result<()> {
        match self.0.transaction {
            Transaction::Writing(writing) => writing.abandon().await,
            Transaction::Reading(_) | Transaction::Postgres(_) => Ok(()),
        }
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

fn slowly<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}
