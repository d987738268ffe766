//! Runners, and the invites that let them in.

use baton_engine::Timestamp;
use baton_engine::placement::Profile;
use sqlx::types::Json;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Runner {
    pub id: String,
    pub name: String,
    /// Of the public key that it joined with.
    pub key_digest: String,
    #[sqlx(json)]
    pub profile: Profile,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Invite {
    pub expire_time: i64,
    /// The id of the runner that joined with it.
    pub used_by: Option<String>,
}

impl Reader {
    pub async fn runner(&mut self, id: &str) -> Result<Option<Runner>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM runners WHERE id = $1", id))
    }

    pub async fn runners_after(&mut self, name: &str, limit: usize) -> Result<Vec<Runner>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM runners WHERE name > $1 ORDER BY name LIMIT $2", name, int(limit)))
    }

    pub async fn invite(&mut self, hash: &str) -> Result<Option<Invite>> {
        Ok(rows!(self, fetch_optional, "SELECT expire_time, used_by FROM invites WHERE hash = $1", hash))
    }

    /// The heartbeat counter of each runner that holds a lease or an offer.
    pub async fn beats_of_leaseholders(&mut self) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT id, beats FROM runners
            WHERE id IN (SELECT runner FROM attempts WHERE phase IN ('offered', 'running', 'stopping'))";
        let counters: Vec<(String, i64)> = rows!(self, fetch_all, sql);
        Ok(counters.into_iter().map(|(id, beats)| (id, beats.unsigned_abs())).collect())
    }
}

impl Writer {
    /// An invite that is there already stays as it is.
    pub async fn insert_invite(&mut self, hash: &str, created_by: &str, expires: Timestamp) -> Result<()> {
        let sql = "INSERT INTO invites (hash, created_by, expire_time) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, hash, created_by, expires.0);
        Ok(())
    }

    /// Returns false if the invite was used before.
    pub async fn use_invite(&mut self, hash: &str, runner: &str) -> Result<bool> {
        Ok(execute!(self, "UPDATE invites SET used_by = $2 WHERE hash = $1 AND used_by IS NULL", hash, runner) == 1)
    }

    /// Returns false if the name is taken.
    pub async fn insert_runner(&mut self, runner: &Runner, now: Timestamp) -> Result<bool> {
        let sql = "INSERT INTO runners (id, name, key_digest, profile, create_time) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT DO NOTHING";
        Ok(execute!(self, sql, &runner.id, &runner.name, &runner.key_digest, Json(&runner.profile), now.0) == 1)
    }

    pub async fn set_profile(&mut self, runner: &str, profile: &Profile) -> Result<()> {
        execute!(self, "UPDATE runners SET profile = $2 WHERE id = $1", runner, Json(profile));
        Ok(())
    }

    pub async fn count_beat(&mut self, runner: &str) -> Result<()> {
        execute!(self, "UPDATE runners SET beats = beats + 1 WHERE id = $1", runner);
        Ok(())
    }
}
