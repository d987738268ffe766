//! Migrations. They run in the caller's transaction, so a database has all of them or none.

use super::{Transaction, postgres, sqlite};
use crate::{Error, Reader, Result, Writer};

/// Add to the end, and change none that was released.
const MIGRATIONS: &[&str] = &[include_str!("../../migrations/0001_initial.sql")];

pub const SCHEMA_VERSION: u32 = MIGRATIONS.len() as u32;

const FIRST_STEP: &str = "CREATE TABLE schema_version (version BIGINT NOT NULL); INSERT INTO schema_version VALUES (0)";

impl Reader {
    /// How many migrations the database has had. Fails if that is more than this program knows.
    pub async fn schema_version(&mut self) -> Result<u32> {
        if self.table("schema_version").await?.is_none() {
            return Ok(0);
        }
        match rows!(self, fetch_one, "SELECT version FROM schema_version") {
            version if version > SCHEMA_VERSION => Err(Error::NewerSchema(version)),
            version => Ok(version),
        }
    }
}

impl Writer {
    /// Applies those of the first `version` migrations that the database lacks.
    pub async fn migrate(&mut self, version: u32) -> Result<()> {
        if self.has_row_locks() {
            // Another control plane may be at it, for as long as that takes.
            self.run_script("SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(0)").await?;
        }
        let applied = self.schema_version().await?;
        if applied == 0 {
            self.run_script(FIRST_STEP).await?;
        }
        for migration in MIGRATIONS.iter().take(version as usize).skip(applied as usize) {
            self.run_script(migration).await?;
            execute!(self, "UPDATE schema_version SET version = version + 1");
        }
        Ok(())
    }

    /// Statements whose column types are words in braces.
    pub(super) async fn run_script(&mut self, script: &str) -> Result<()> {
        let spelt = |spellings: &[(&str, &str)]| {
            spellings.iter().fold(script.to_owned(), |sql, (word, spelling)| sql.replace(word, spelling))
        };
        match &mut self.0.transaction {
            Transaction::Reading(_) => Ok(()),
            Transaction::Writing(writing) => Ok(writing.connection()?.execute_batch(&spelt(sqlite::SPELLINGS))?),
            Transaction::Postgres(transaction) => postgres::run_script(transaction, spelt(postgres::SPELLINGS)).await,
        }
    }
}
