//! Secrets. The store only ever sees them sealed.

use baton_engine::Timestamp;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone)]
pub struct Secret {
    pub name: String,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row!(Secret { name, set_by, set_time });

impl Reader {
    pub async fn sealed_secret(&mut self, project: &str, name: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT sealed_value FROM secrets WHERE project = $1 AND name = $2";
        Ok(rows!(self, fetch_optional, sql, project, name))
    }

    pub async fn secrets_after(&mut self, project: &str, name: &str, limit: usize) -> Result<Vec<Secret>> {
        let sql = "SELECT name, set_by, set_time FROM secrets WHERE project = $1 AND name > $2 ORDER BY name LIMIT $3";
        Ok(rows!(self, fetch_all, sql, project, name, int(limit)))
    }
}

impl Writer {
    pub async fn insert_secret(&mut self, project: &str, secret: &Secret, sealed_value: &[u8]) -> Result<()> {
        let sql = "INSERT INTO secrets (project, name, sealed_value, set_by, set_time) VALUES ($1, $2, $3, $4, $5)";
        execute!(self, sql, project, &secret.name, sealed_value, &secret.set_by, secret.set_time.0);
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn delete_secret(&mut self, project: &str, name: &str) -> Result<bool> {
        Ok(execute!(self, "DELETE FROM secrets WHERE project = $1 AND name = $2", project, name) == 1)
    }
}
