//! People's access tokens. Only their hashes are kept.

use baton_engine::Timestamp;

use crate::{Reader, Result, Writer};

impl Reader {
    pub async fn user_of_token(&mut self, hash: &str) -> Result<Option<String>> {
        Ok(rows!(self, fetch_optional, "SELECT user_name FROM tokens WHERE hash = $1", hash))
    }
}

impl Writer {
    pub async fn insert_token(&mut self, hash: &str, user: &str, now: Timestamp) -> Result<()> {
        execute!(self, "INSERT INTO tokens (hash, user_name, create_time) VALUES ($1, $2, $3)", hash, user, now.0);
        Ok(())
    }
}
