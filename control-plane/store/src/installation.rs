//! The one row that all control planes on a database share.

use crate::{Reader, Result, Writer};

#[derive(Clone, PartialEq)]
pub struct Installation {
    pub id: String,
    pub ca_certificate: String,
    pub sealed_ca_key: Vec<u8>,
}

from_row!(Installation { id, ca_certificate, sealed_ca_key });

impl Reader {
    pub async fn installation(&mut self) -> Result<Option<Installation>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM installation"))
    }
}

impl Writer {
    /// Returns the one that the database has afterwards. Another control plane may have been quicker.
    pub async fn insert_installation(&mut self, new: &Installation) -> Result<Installation> {
        let sql = "INSERT INTO installation (one, id, ca_certificate, sealed_ca_key) VALUES (1, $1, $2, $3)
            ON CONFLICT (one) DO UPDATE SET test_writes = installation.test_writes RETURNING *";
        Ok(rows!(self, fetch_one, sql, &new.id, &new.ca_certificate, &new.sealed_ca_key))
    }

    pub async fn update_installation(&mut self, installation: &Installation) -> Result<()> {
        let sql = "UPDATE installation SET ca_certificate = $1, sealed_ca_key = $2";
        execute!(self, sql, &installation.ca_certificate, &installation.sealed_ca_key);
        Ok(())
    }

    /// Every token and every runner's certificate is bound to the CA.
    pub async fn revoke_all_credentials(&mut self) -> Result<()> {
        execute!(self, "UPDATE tokens SET revoked = TRUE");
        execute!(self, "UPDATE invites SET revoked = TRUE");
        execute!(self, "UPDATE runners SET removed = TRUE");
        Ok(())
    }

    /// A real write, so that the commit fails when a heartbeat's would.
    pub async fn probe(&mut self) -> Result<()> {
        execute!(self, "UPDATE installation SET test_writes = test_writes + 1");
        Ok(())
    }
}
