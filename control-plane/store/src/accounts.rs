//! Model accounts, and the requests that were made with them.

use baton_engine::Timestamp;
use serde::{Deserialize, Serialize};

use crate::attempts::Attempt;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Provider {
    Anthropic,
}

impl TryFrom<String> for Provider {
    type Error = strum::ParseError;

    fn try_from(name: String) -> std::result::Result<Self, Self::Error> {
        name.parse()
    }
}

#[derive(Clone, sqlx::FromRow)]
pub struct Account {
    pub project: String,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub provider: Provider,
    pub base_url: String,
    pub subscription: bool,
    pub owner: String,
    pub sealed_credential: Vec<u8>,
}

/// The tokens of one model request, by how they are priced.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_long: u64,
}

pub struct ModelRequest {
    /// Counts an attempt's requests from 1.
    pub number: u32,
    pub model: String,
    pub tokens: Tokens,
}

impl Reader {
    /// The named account, or else the oldest, among those that `user` may use.
    pub async fn usable_account(&mut self, project: &str, name: Option<&str>, user: &str) -> Result<Option<Account>> {
        let sql = "SELECT * FROM accounts
            WHERE project = $1 AND name = COALESCE($2, name) AND (NOT subscription OR owner = $3)
            ORDER BY create_time, name LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, name, user))
    }
}

impl Writer {
    /// Returns whether an account of that name was replaced.
    pub async fn put_account(&mut self, account: &Account, now: Timestamp) -> Result<bool> {
        let Account { project, name, provider, base_url, subscription, owner, sealed_credential } = account;
        // A new key keeps the account's place in the order.
        let sql = "DELETE FROM accounts WHERE project = $1 AND name = $2 RETURNING create_time";
        let replaced: Option<i64> = values!(self, fetch_optional, sql, project, name);
        let sql = "INSERT INTO accounts
            (project, name, provider, base_url, subscription, owner, sealed_credential, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let provider: &str = provider.into();
        let create_time = replaced.unwrap_or(now.0);
        execute!(self, sql, project, name, provider, base_url, subscription, owner, sealed_credential, create_time);
        Ok(replaced.is_some())
    }

    /// Returns false if the request was recorded before.
    pub async fn insert_model_request(
        &mut self,
        attempt: &Attempt,
        request: &ModelRequest,
        nano_usd: u64,
        now: Timestamp,
    ) -> Result<bool> {
        let sql = "INSERT INTO model_requests (project, attempt, request, model, tokens, nano_usd, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
        let ModelRequest { number, model, tokens } = request;
        let Attempt { project, id, .. } = attempt;
        Ok(execute!(self, sql, project, id, int(*number), model, Json(tokens), int(nano_usd), now.0) == 1)
    }
}
