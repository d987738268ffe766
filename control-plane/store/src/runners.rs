//! Runners. One that was removed keeps its row, because attempts name it.

use std::time::Duration;

use baton_engine::Timestamp;
use baton_engine::lease::Presence;
use baton_engine::placement::{Disk, Profile, Scope};

use crate::database::{FromRow, Json, Row, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Runner {
    pub id: String,
    pub name: String,
    /// Of its public key.
    pub key_digest: String,
    /// The id of the invite that it last joined with.
    pub invite: String,
    pub scope: Scope,
    /// Its invite was reusable, so it may be one of many that come and go.
    pub transient: bool,
    pub profile: Profile,
    pub disk: Disk,
    pub presence: Presence,
    pub draining: bool,
    pub removed: bool,
    /// When it was last heard from. For people to read: no lease depends on it.
    pub seen_time: Timestamp,
}

from_row! {
    Runner { id, name, key_digest, invite, transient, draining, removed, seen_time }
    json { scope, profile, disk }
    nested { presence }
}

struct Watched {
    id: String,
    presence: Presence,
}

from_row!(Watched { id } nested { presence });

impl FromRow for Presence {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        let lease = Duration::from_millis(row.get("lease_millis")?);
        Ok(Self { session: row.get("session")?, connected: row.get("connected")?, beats: row.get("beats")?, lease })
    }
}

impl Reader {
    pub async fn runner(&mut self, id: &str) -> Result<Option<Runner>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM runners WHERE id = $1", id))
    }

    /// `None` if it was removed.
    pub async fn name_of_member(&mut self, id: &str) -> Result<Option<String>> {
        Ok(rows!(self, fetch_optional, "SELECT name FROM runners WHERE id = $1 AND NOT removed", id))
    }

    pub async fn runner_named(&mut self, name: &str) -> Result<Option<Runner>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM runners WHERE name = $1 AND NOT removed", name))
    }

    /// Those that were removed come last.
    pub async fn runners_with_key(&mut self, key_digest: &str) -> Result<Vec<Runner>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM runners WHERE key_digest = $1 ORDER BY removed", key_digest))
    }

    /// By name. Transient runners are left out unless they were heard from after `lately`.
    pub async fn runners_after(&mut self, name: &str, lately: Timestamp, limit: usize) -> Result<Vec<Runner>> {
        let sql = "SELECT * FROM runners WHERE NOT removed AND name > $1 AND (NOT transient OR seen_time > $2)
            ORDER BY name LIMIT $3";
        Ok(rows!(self, fetch_all, sql, name, lately, int(limit)))
    }

    pub async fn connected_runners(&mut self) -> Result<Vec<Runner>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM runners WHERE connected"))
    }

    /// The runners that are connected or have attempts, by id.
    pub async fn presences(&mut self) -> Result<Vec<(String, Presence)>> {
        let sql = "SELECT id, session, connected, beats, lease_millis FROM runners WHERE id IN (
            SELECT id FROM runners WHERE connected
            UNION SELECT runner FROM attempts WHERE phase IN ('offered', 'running', 'stopping'))";
        let watched: Vec<Watched> = rows!(self, fetch_all, sql);
        Ok(watched.into_iter().map(|runner| (runner.id, runner.presence)).collect())
    }
}

impl Writer {
    /// Take this lock before any run's.
    pub async fn lock_runner(&mut self, id: &str) -> Result<Option<Runner>> {
        Ok(rows!(self, fetch_optional, locking!(self, "SELECT * FROM runners WHERE id = $1"), id))
    }

    /// Returns false if the name is taken.
    pub async fn insert_runner(&mut self, runner: &Runner) -> Result<bool> {
        let sql = "INSERT INTO runners (id, name, key_digest, invite, scope, transient, profile, disk, seen_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        let Runner { id, name, key_digest, invite, scope, transient, profile, disk, seen_time, .. } = runner;
        let (scope, profile, disk) = (Json(scope), Json(profile), Json(disk));
        Ok(execute!(self, sql, id, name, key_digest, invite, scope, transient, profile, disk, seen_time) == 1)
    }

    /// Writes back all but its id, name and key. Hold its lock.
    pub async fn update_runner(&mut self, runner: &Runner) -> Result<()> {
        let sql = "UPDATE runners SET invite = $2, scope = $3, transient = $4, profile = $5, disk = $6,
            session = $7, connected = $8, beats = $9, lease_millis = $10, draining = $11, removed = $12, seen_time = $13,
            stamp = $14
            WHERE id = $1";
        let Runner { id, invite, scope, transient, profile, disk, presence, draining, removed, seen_time, .. } = runner;
        let (scope, profile, disk) = (Json(scope), Json(profile), Json(disk));
        let (session, beats, lease) = (int(presence.session), int(presence.beats), int(presence.lease.as_millis()));
        let (connected, seen) = (presence.connected, seen_time);
        let stamp = crate::roster::stamp_of(runner)?;
        execute!(
            self, sql, id, invite, scope, transient, profile, disk, session, connected, beats, lease, draining,
            removed, seen, stamp
        );
        Ok(())
    }
}
