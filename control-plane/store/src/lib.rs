//! The control plane's memory: a SQL database, and blobs under their digests.
//!
//! Every query is portable SQL with `$1` parameters and 64-bit integers, and only [`database`]
//! knows which database runs it. The store makes no decisions: callers own the transactions.

#[macro_use]
mod database;

pub mod accounts;
pub mod attempts;
pub mod blobs;
pub mod definitions;
pub mod events;
pub mod fleet;
pub mod ledgers;
pub mod locks;
pub mod logs;
pub mod mailbox;
pub mod queue;
pub mod repositories;
pub mod runs;
pub mod secrets;
#[cfg(test)]
mod tests;
pub mod tokens;

pub use database::{Reader, Store, Writer};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database's schema cannot be brought up to date: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("this version of Baton keeps its data in SQLite only: give a `sqlite://PATH` URL, or none")]
    UnsupportedDatabase,
    #[error("the blob store failed: {0}")]
    Blobs(#[from] object_store::Error),
    #[error("a stored value cannot be read: {0}")]
    Corrupt(#[from] serde_json::Error),
}

impl Error {
    /// Whether the same request may succeed once the disk or the database is well again.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Database(sqlx::Error::Database(error)) => error.kind() == sqlx::error::ErrorKind::Other,
            Self::Database(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed) => true,
            Self::Blobs(error) => !matches!(error, object_store::Error::NotFound { .. }),
            _ => false,
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
