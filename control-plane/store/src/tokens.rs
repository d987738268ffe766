//! People's tokens. Only the hashes of their secrets are kept.

use baton_engine::Timestamp;
use baton_sop::UserRole;
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub id: String,
    pub user: String,
    pub kind: TokenKind,
    pub label: String,
    pub scope: Option<TokenScope>,
    /// An invite also is once it has been used.
    pub revoked: bool,
    pub create_time: Timestamp,
    pub expire_time: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum TokenKind {
    /// Good for one login, and for nothing else.
    Invite,
    Login,
    Program,
}

/// The most that a token may do.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TokenScope {
    pub project: String,
    pub role: UserRole,
}

from_row!(Token { id, user = "user_name", kind, label, revoked, create_time, expire_time } json { scope });
stored_as_word!(TokenKind);

impl Token {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expire_time.is_some_and(|time| time <= now)
    }
}

impl Reader {
    pub async fn token_with_hash(&mut self, hash: &str) -> Result<Option<Token>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM tokens WHERE hash = $1", hash))
    }

    pub async fn token(&mut self, id: &str) -> Result<Option<Token>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM tokens WHERE id = $1", id))
    }

    /// Those that still work, by id.
    pub async fn tokens_after(&mut self, user: &str, id: &str, now: Timestamp, limit: usize) -> Result<Vec<Token>> {
        let sql = "SELECT * FROM tokens
            WHERE user_name = $1 AND id > $2 AND NOT revoked AND (expire_time IS NULL OR expire_time > $3)
            ORDER BY id LIMIT $4";
        Ok(rows!(self, fetch_all, sql, user, id, now, int(limit)))
    }
}

impl Writer {
    pub async fn insert_token(&mut self, hash: &str, token: &Token) -> Result<()> {
        let sql = "INSERT INTO tokens (hash, id, user_name, kind, label, scope, revoked, create_time, expire_time)
            VALUES ($1, $2, $3, $4, $5, $6, FALSE, $7, $8)";
        let (kind, scope) = (token.kind, token.scope.as_ref().map(Json));
        let expire_time = token.expire_time;
        execute!(self, sql, hash, &token.id, &token.user, kind, &token.label, scope, token.create_time, expire_time);
        Ok(())
    }

    pub async fn revoke_token(&mut self, id: &str) -> Result<()> {
        execute!(self, "UPDATE tokens SET revoked = TRUE WHERE id = $1", id);
        Ok(())
    }

    pub async fn revoke_tokens_of(&mut self, user: &str) -> Result<()> {
        execute!(self, "UPDATE tokens SET revoked = TRUE WHERE user_name = $1", user);
        Ok(())
    }

    pub async fn revoke_tokens_limited_to(&mut self, project: &str) -> Result<()> {
        execute!(self, "UPDATE tokens SET revoked = TRUE WHERE scope ->> 'project' = $1", project);
        Ok(())
    }

    pub async fn delete_tokens(&mut self, expired_before: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM tokens WHERE expire_time < $1", expired_before);
        Ok(())
    }
}
