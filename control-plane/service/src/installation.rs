//! What all control planes on one database must agree on: the CA, the key, and where the blobs are.

use baton_store::installation::Installation;

use crate::vault::Vault;
use crate::{ControlPlane, Error, KEY_BYTES, Result, ids};

pub(crate) const SEALED_IN: &str = "installation/ca";

/// The installation's certificate authority, as PEM.
pub struct Ca {
    pub certificate: String,
    pub key: String,
}

impl ControlPlane {
    /// Returns the installation's CA, which is `new` if the database has none yet. Fails unless this control
    /// plane has the same key and the same blobs as the first. What `previous_vault_key` has sealed is sealed anew.
    pub async fn join_installation(&self, new: Ca, previous_vault_key: Option<&[u8; KEY_BYTES]>) -> Result<Ca> {
        let found = self.store.read().await?.installation().await?;
        let installation = match found {
            Some(installation) => installation,
            None => self.found_installation(new).await?,
        };
        let key = match (self.open_ca_key(&installation), previous_vault_key) {
            (Err(_), Some(previous)) => self.rotate_key(&Vault::new(previous)?).await?,
            (key, _) => key?,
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

    async fn found_installation(&self, ca: Ca) -> Result<Installation> {
        let new = self.with_ca(ids::short()?, ca)?;
        self.mark_blobs(&new).await?;
        let mut work = self.begin().await?;
        let installation = work.db.insert_installation(&new).await?;
        work.commit().await?;
        Ok(installation)
    }

    pub(crate) fn with_ca(&self, id: String, Ca { certificate, key }: Ca) -> Result<Installation> {
        Ok(Installation { id, ca_certificate: certificate, sealed_ca_key: self.vault.seal(SEALED_IN, &key)? })
    }

    pub(crate) async fn mark_blobs(&self, installation: &Installation) -> Result<()> {
        let text = "Marks the blob store of a Baton installation.\n";
        Ok(self.blobs.put(&marker_of(&installation.id), text.into()).await?)
    }

    pub(crate) fn open_ca_key(&self, installation: &Installation) -> Result<String> {
        self.vault.open(SEALED_IN, &installation.sealed_ca_key).ok_or_else(other_key)
    }
}

pub(crate) fn other_key() -> Error {
    let remedy = "set BATON_VAULT_KEY to the text of server/vault.key in the first control plane's BATON_HOME, or \
        to change the key, give the old one as BATON_PREVIOUS_VAULT_KEY";
    Error::OtherKey(format!("the database was set up with another key: {remedy}"))
}

fn marker_of(installation: &str) -> String {
    format!("installation-{installation}")
}
