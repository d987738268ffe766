//! The invites that let runners in. Only the hashes of their secrets are kept.

use baton_engine::Timestamp;
use baton_engine::placement::Scope;

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Invite {
    pub id: String,
    pub created_by: String,
    pub scope: Scope,
    pub reusable: bool,
    /// How many runners have joined with it.
    pub uses: u32,
    pub revoked: bool,
    pub expire_time: Timestamp,
}

from_row!(Invite { id, created_by, reusable, uses, revoked, expire_time } json { scope });

impl Reader {
    /// Those that a new runner could join with, by id.
    pub async fn open_invites_after(&mut self, id: &str, now: Timestamp, limit: usize) -> Result<Vec<Invite>> {
        let sql = "SELECT * FROM invites WHERE id > $1 AND expire_time >= $2 AND NOT revoked AND (reusable OR uses = 0)
            ORDER BY id LIMIT $3";
        Ok(rows!(self, fetch_all, sql, id, now, int(limit)))
    }
}

impl Writer {
    /// Returns the invite that has this hash afterwards, which is an earlier one if there was any.
    pub async fn insert_invite(&mut self, hash: &str, invite: &Invite) -> Result<Invite> {
        let sql = "INSERT INTO invites (hash, id, created_by, scope, reusable, expire_time)
            VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (hash) DO UPDATE SET uses = invites.uses RETURNING *";
        let Invite { id, created_by, scope, reusable, expire_time, .. } = invite;
        Ok(rows!(self, fetch_one, sql, hash, id, created_by, Json(scope), reusable, expire_time))
    }

    pub async fn lock_invite(&mut self, hash: &str) -> Result<Option<Invite>> {
        Ok(rows!(self, fetch_optional, locking!(self, "SELECT * FROM invites WHERE hash = $1"), hash))
    }

    pub async fn count_use(&mut self, invite: &str) -> Result<()> {
        execute!(self, "UPDATE invites SET uses = uses + 1 WHERE id = $1", invite);
        Ok(())
    }

    /// Returns whether there is one with this id.
    pub async fn revoke_invite(&mut self, id: &str) -> Result<bool> {
        Ok(execute!(self, "UPDATE invites SET revoked = TRUE WHERE id = $1", id) == 1)
    }

    pub async fn delete_invites(&mut self, expired_before: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM invites WHERE expire_time < $1", expired_before);
        Ok(())
    }
}
