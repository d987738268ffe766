//! Connections, transactions and migrations: all that depends on which database it is.
//!
//! SQLite has one writer at a time. On PostgreSQL writers run side by side and see each other's
//! commits, so what one decides from must be read under a lock.

mod json;
pub(crate) mod postgres;
mod sqlite;

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_engine::Timestamp;
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};

pub(crate) use self::json::Json;
pub use self::postgres::Listener;
use self::postgres::Postgres;
use self::sqlite::Sqlite;
use crate::{Error, Result};

const MIGRATIONS: &[(&str, &str)] = &[("initial", include_str!("../../migrations/0001_initial.sql"))];

/// Expands the same query for each database.
macro_rules! on_either {
    ($db:expr, $connection:ident => $query:expr, $answer:ident => $result:expr) => {
        match &mut $db.transaction {
            $crate::database::Transaction::Sqlite(transaction) => {
                let $connection = &mut **transaction;
                let $answer = $query.await?;
                $result
            }
            $crate::database::Transaction::Postgres(transaction) => {
                let $connection = &mut **transaction;
                let $answer = $crate::database::postgres::in_time($query).await?;
                $result
            }
        }
    };
}

/// Runs a statement, and gives the number of rows that it changed.
macro_rules! execute {
    ($db:expr, $sql:expr $(, $parameter:expr)* $(,)?) => {
        on_either!($db, db => sqlx::query($sql)$(.bind($parameter))*.execute(db), done => done.rows_affected())
    };
}

/// Runs a query, and gives its rows. The second word is `fetch_all`, `fetch_optional` or `fetch_one`.
macro_rules! rows {
    ($db:expr, $fetch:ident, $sql:expr $(, $parameter:expr)* $(,)?) => {
        on_either!($db, db => sqlx::query_as($sql)$(.bind($parameter))*.$fetch(db), rows => rows)
    };
}

/// Like `rows!`, for a query of one column.
macro_rules! values {
    ($db:expr, $fetch:ident, $sql:expr $(, $parameter:expr)* $(,)?) => {
        on_either!($db, db => sqlx::query_scalar($sql)$(.bind($parameter))*.$fetch(db), values => values)
    };
}

/// A statement whose subquery ends between the two parts, and passes over rows that others have locked.
macro_rules! skipping_locked {
    ($db:expr, $before:literal, $after:literal) => {
        match $db.transaction {
            $crate::database::Transaction::Sqlite(_) => concat!($before, $after),
            $crate::database::Transaction::Postgres(_) => concat!($before, " FOR NO KEY UPDATE SKIP LOCKED", $after),
        }
    };
}

pub struct Store(Backend);

enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

pub(crate) enum Transaction {
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>),
}

/// A consistent view of the database, unless it is part of a [`Writer`].
pub struct Reader {
    pub(crate) transaction: Transaction,
}

/// A transaction that may write. Dropping it changes nothing.
pub struct Writer(Reader);

impl Store {
    pub async fn open_file(path: &Path) -> Result<Self> {
        Ok(Self(Backend::Sqlite(Sqlite::open_file(path).await?)))
    }

    /// A transaction that stands still for `stall` is ended, so that a stopped process blocks no other.
    pub async fn open_url(url: &str, stall: Duration) -> Result<Self> {
        Ok(Self(match url.split_once(':') {
            Some(("sqlite", _)) => Backend::Sqlite(Sqlite::open_url(url).await?),
            Some(("postgres" | "postgresql", _)) => Backend::Postgres(Postgres::open(url, stall).await?),
            _ => return Err(Error::UnknownDatabase),
        }))
    }

    pub async fn read(&self) -> Result<Reader> {
        let transaction = match &self.0 {
            Backend::Sqlite(sqlite) => Transaction::Sqlite(sqlite.read().await?),
            Backend::Postgres(postgres) => Transaction::Postgres(postgres.read().await?),
        };
        Ok(Reader { transaction })
    }

    pub async fn write(&self) -> Result<Writer> {
        let transaction = match &self.0 {
            Backend::Sqlite(sqlite) => Transaction::Sqlite(sqlite.write().await?),
            Backend::Postgres(postgres) => Transaction::Postgres(postgres.write().await?),
        };
        Ok(Writer(Reader { transaction }))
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
        match &self.0 {
            Backend::Sqlite(sqlite) => sqlite.close().await,
            Backend::Postgres(postgres) => postgres.close().await,
        }
    }

    fn shared(&self) -> Option<&Postgres> {
        match &self.0 {
            Backend::Sqlite(_) => None,
            Backend::Postgres(postgres) => Some(postgres),
        }
    }
}

impl Writer {
    /// Waits until no other transaction has taken a turn of this name, and keeps it to the end.
    pub async fn take_turn(&mut self, name: &str) -> Result<()> {
        if matches!(self.transaction, Transaction::Postgres(_)) {
            execute!(self, "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name);
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self.0.transaction {
            Transaction::Sqlite(transaction) => Ok(transaction.commit().await?),
            Transaction::Postgres(transaction) => postgres::in_time(transaction.commit()).await,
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

/// `spellings` has what a database calls each of the migrations' column types.
fn migrator(spellings: &[(&str, &str)]) -> Migrator {
    let migration = |(version, (name, template)): (i64, &(&'static str, &str))| {
        let sql = spellings.iter().fold(template.to_string(), |sql, (word, spelling)| sql.replace(word, spelling));
        Migration::new(version, (*name).into(), MigrationType::Simple, AssertSqlSafe(sql).into_sql_str(), false)
    };
    Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect())
}

/// A count or an offset as a column holds it. One past the column's range matches no row.
pub(crate) fn int(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
