//! Secrets. The store only ever sees them sealed.

use baton_engine::Timestamp;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone)]
pub struct Secret {
    pub name: String,
    /// Only applied definitions may use it.
    pub protected: bool,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row!(Secret { name, protected, set_by, set_time });

pub struct SealedSecret {
    pub project: String,
    pub secret: Secret,
    pub sealed_value: Vec<u8>,
}

from_row!(SealedSecret { project, sealed_value } nested { secret });

impl Reader {
    pub async fn sealed_secret(&mut self, project: &str, name: &str) -> Result<Option<SealedSecret>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM secrets WHERE project = $1 AND name = $2", project, name))
    }

    /// Of every project.
    pub async fn all_secrets(&mut self) -> Result<Vec<SealedSecret>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM secrets"))
    }

    pub async fn secrets_after(&mut self, project: &str, name: &str, limit: usize) -> Result<Vec<Secret>> {
        let sql = "SELECT name, protected, set_by, set_time FROM secrets WHERE project = $1 AND name > $2 ORDER BY name LIMIT $3";
        Ok(rows!(self, fetch_all, sql, project, name, int(limit)))
    }
}

impl Writer {
    pub async fn put_secret(&mut self, SealedSecret { project, secret, sealed_value }: &SealedSecret) -> Result<()> {
        let sql = "INSERT INTO secrets (project, name, sealed_value, protected, set_by, set_time)
            VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (project, name) DO UPDATE SET sealed_value = excluded.sealed_value,
                protected = excluded.protected, set_by = excluded.set_by, set_time = excluded.set_time";
        execute!(self, sql, project, &secret.name, sealed_value, secret.protected, &secret.set_by, secret.set_time);
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn delete_secret(&mut self, project: &str, name: &str) -> Result<bool> {
        Ok(execute!(self, "DELETE FROM secrets WHERE project = $1 AND name = $2", project, name) == 1)
    }
}
