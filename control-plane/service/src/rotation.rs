//! Changing the control plane's key.

use crate::audit::Act;
use crate::installation::{SEALED_IN, other_key};
use crate::vault::{Sealed, Vault};
use crate::work::Turn;
use crate::{Ca, ControlPlane, Result};

impl ControlPlane {
    /// In one transaction, so that after a crash all is under one key or the other. Returns the CA's key.
    pub(crate) async fn rotate_key(&self, previous: &Vault) -> Result<String> {
        let mut work = self.begin().await?;
        work.take_turn(Turn::People).await?;
        let Some(installation) = work.db.installation().await? else { return Err(other_key()) };
        // Another control plane may have been quicker.
        let Some(key) = previous.open(SEALED_IN, &installation.sealed_ca_key) else {
            return self.open_ca_key(&installation);
        };
        let ca = Ca { certificate: installation.ca_certificate, key: key.clone() };
        work.db.update_installation(&self.with_ca(installation.id, ca)?).await?;

        let reseal = |place: String, sealed: &mut Vec<u8>| -> Result<()> {
            if let Some(value) = previous.open(&place, sealed) {
                *sealed = self.vault.seal(&place, &value)?;
            }
            Ok(())
        };
        for mut row in work.db.all_secrets().await? {
            reseal(Sealed::Secret.place(&row.project, &row.secret.name), &mut row.sealed_value)?;
            work.db.put_secret(&row).await?;
        }
        for mut row in work.db.all_accounts().await? {
            reseal(Sealed::Account.place(&row.project, &row.terms.name), &mut row.sealed_credential)?;
            work.db.put_account(&row).await?;
        }
        for mut row in work.db.all_remotes().await? {
            reseal(Sealed::Repository.place(&row.project, &row.name), &mut row.sealed_credentials)?;
            work.db.put_remote(&row).await?;
        }
        for mut row in work.db.all_trackers().await? {
            reseal(Sealed::Tracker.place(&row.project, &row.name), &mut row.sealed_credentials)?;
            work.db.put_tracker(&row).await?;
        }
        for mut row in work.db.all_triggers().await? {
            reseal(Sealed::Trigger.place(&row.project, &row.name), &mut row.sealed_secret)?;
            work.db.put_trigger(&row).await?;
        }
        for mut row in work.db.all_notifiers().await? {
            reseal(Sealed::Notifier.place(&row.project, &row.name), &mut row.sealed_recipient)?;
            work.db.put_notifier(&row).await?;
        }
        work.record_own(Act::KeyRotated, "").await?;
        work.commit().await?;
        tracing::info!("all is sealed with the new key: `previous_vault_key` is no longer needed");
        Ok(key)
    }
}
