//! Going back to a version, and revoking one.

use baton_store::uses;

use super::{PlaybookView, Step, version_of};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, PlaybookVersion, Recall, Result};

const STEER: Right = Right::Maintain("restore or revoke a playbook");

impl ControlPlane {
    /// Returns the version that is then in force.
    pub async fn restore_playbook(
        &self,
        caller: &Caller,
        named: (&str, &str),
        number: u32,
        reason: &str,
    ) -> Result<PlaybookView> {
        let (mut work, old) = self.lock_playbook(caller, named, number).await?;
        let PlaybookVersion { project, role, content, .. } = old;
        let mut latest = version_of(&mut work.db, (&project, &role), None).await?;
        if latest.content != content || latest.revocation.is_some() {
            let reason = format!("Restores version {number}. {reason}");
            let step = Step { author: caller.name(), reason: &reason, experiment: None };
            latest = work.put_in_force((&project, &role), content, step).await?;
            work.record(caller, &project, Act::PlaybookRestored, &role, &reason).await?;
        }
        let view = PlaybookView::of(&mut work.db, latest).await?;
        work.commit().await.map(|()| view)
    }

    /// Also returns the version that is then in force.
    pub async fn revoke_playbook(
        &self,
        caller: &Caller,
        named: (&str, &str),
        number: u32,
        reason: &str,
    ) -> Result<(Recall, PlaybookView)> {
        let (mut work, version) = self.lock_playbook(caller, named, number).await?;
        let (project, role) = (&version.project, &version.role);
        if version.revocation.is_none() {
            work.revoke_version(&version, caller.name(), reason).await?;
            work.record(caller, project, Act::PlaybookRevoked, role, &format!("version {number} {reason}")).await?;
        }
        let recall = Recall::of(&mut work.db, &uses::of_playbook(project, role, number)).await?;
        let latest = version_of(&mut work.db, (project, role), None).await?;
        let view = PlaybookView::of(&mut work.db, latest).await?;
        work.commit().await.map(|()| (recall, view))
    }

    async fn lock_playbook(
        &self,
        caller: &Caller,
        named: (&str, &str),
        number: u32,
    ) -> Result<(Work<'_>, PlaybookVersion)> {
        let (project, role) = (project_or_default(named.0), named.1);
        caller.authorize(Action::In(project, STEER))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let version = version_of(&mut work.db, (project, role), Some(number)).await?;
        Ok((work, version))
    }
}

impl Work<'_> {
    /// If it is in force, the latest other one that stands takes its place.
    pub(super) async fn revoke_version(&mut self, version: &PlaybookVersion, by: &str, reason: &str) -> Result<()> {
        let PlaybookVersion { project, role, version: number, content, .. } = version;
        let all = self.db.playbooks(project, role, u32::MAX, usize::MAX).await?;
        if all.first().is_some_and(|latest| latest.content == *content) {
            let stands = |other: &&PlaybookVersion| {
                let is_tainted = |it: &PlaybookVersion| it.content == other.content && it.revocation.is_some();
                other.content != *content && !all.iter().any(is_tainted)
            };
            let none =
                || Error::Refused(format!("`{role}` has no other version to go back to: first apply a mended file"));
            let earlier = all.iter().find(stands).ok_or_else(none)?;
            let reason = format!("Restores version {}, since version {number} is revoked. {reason}", earlier.version);
            let step = Step { author: by, reason: &reason, experiment: None };
            self.put_in_force((project, role), earlier.content.clone(), step).await?;
        }
        let revocation = Some(format!("By {by}. {reason:.1000}").trim_end().to_owned());
        self.db.put_playbook(&PlaybookVersion { revocation, ..version.clone() }).await?;
        let what = format!("version {number} of the playbook of `{role}`");
        self.begin_recall(&uses::of_playbook(project, role, *number), &what, (by, reason)).await
    }
}
