//! What all control planes on one database must agree on: the CA, the key, and where the blobs are.

use baton_store::installation::Installation;

use crate::{ControlPlane, Error, Result, ids};

const SEALED_IN: &str = "installation/ca";

/// The installation's certificate authority, as PEM.
pub struct Ca {
    pub certificate: String,
    pub key: String,
}

impl ControlPlane {
    /// Returns the installation's CA, which is `new` if the database has none yet. Fails unless this control
    /// plane has the same key and the same blobs as the first.
    pub async fn join_installation(&self, new: Ca) -> Result<Ca> {
        let found = self.store.read().await?.installation().await?;
        let installation = match found {
            Some(installation) => installation,
            None => self.found_installation(new).await?,
        };
        let Some(key) = self.vault.open(SEALED_IN, &installation.sealed_ca_key) else {
            return Err(Error::Refused(
                "the database was set up with another key: set BATON_KEY to the text of server/vault.key \
                 in the first control plane's BATON_HOME"
                    .into(),
            ));
        };
        if self.blobs.get(&marker_of(&installation.id)).await?.is_none() {
            return Err(Error::Refused(
                "the database's logs and snapshots are in another blob store: give every control plane the same \
                 `--blobs`, and to change it, copy all of the old one into the new"
                    .into(),
            ));
        }
        Ok(Ca { certificate: installation.ca_certificate, key })
    }

    async fn found_installation(&self, Ca { certificate, key }: Ca) -> Result<Installation> {
        let sealed_ca_key = self.vault.seal(SEALED_IN, &key)?;
        let new = Installation { id: ids::short()?, ca_certificate: certificate, sealed_ca_key };
        self.blobs.put(&marker_of(&new.id), "Marks the blob store of a Baton installation.\n".into()).await?;
        let mut work = self.begin().await?;
        let installation = work.db.insert_installation(&new).await?;
        work.commit().await?;
        Ok(installation)
    }
}

fn marker_of(installation: &str) -> String {
    format!("installation-{installation}")
}
