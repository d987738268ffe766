//! Going back to a version, and revoking one.

use baton_store::playbooks::PlaybookVersion;
use baton_store::uses;

use super::{PlaybookView, Step, sources_of, version_of};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::memory::revocation_by;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Recall, Result};

const STEER: Right = Right::Maintain("restore or revoke a playbook");

impl ControlPlane {
    /// Returns the version that is then in force.
    pub async fn restore_playbook(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        number: u32,
        reason: &str,
    ) -> Result<PlaybookView> {
        let (mut work, old) = self.lock_playbook(caller, project, role, number).await?;
        let PlaybookVersion { project, role, content, .. } = old;
        let mut latest = version_of(&mut work.db, &project, &role, None).await?;
        if latest.content != content || latest.revocation.is_some() {
            let reason = format!("Restores version {number}. {reason}");
            let step = Step { author: caller.name(), reason: &reason, experiment: None };
            latest = work.put_in_force(&project, &role, content, step).await?;
            work.record(caller, &project, Act::PlaybookRestored, &role, &reason).await?;
        }
        let view = PlaybookView::of(&mut work.db, latest).await?;
        work.commit().await.map(|()| view)
    }

    /// Also returns the version that is then in force.
    pub async fn revoke_playbook(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        number: u32,
        reason: &str,
    ) -> Result<(Recall, PlaybookView)> {
        let (mut work, version) = self.lock_playbook(caller, project, role, number).await?;
        let (project, role) = (&version.project, &version.role);
        if work.revoke_version(&version, caller.name(), reason).await? {
            work.record(caller, project, Act::PlaybookRevoked, role, &format!("version {number} {reason}")).await?;
        }
        let sources = sources_of(&mut work.db, &version).await?;
        let recall = Recall::of(&mut work.db, &sources).await?;
        let latest = version_of(&mut work.db, project, role, None).await?;
        let view = PlaybookView::of(&mut work.db, latest).await?;
        work.commit().await.map(|()| (recall, view))
    }

    async fn lock_playbook(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        number: u32,
    ) -> Result<(Work<'_>, PlaybookVersion)> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, STEER))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let version = version_of(&mut work.db, project, role, Some(number)).await?;
        Ok((work, version))
    }
}

impl Work<'_> {
    /// With all that have the same content. If it is in force, the latest other one that stands takes its place.
    /// Returns whether any still stood.
    pub(super) async fn revoke_version(&mut self, version: &PlaybookVersion, by: &str, reason: &str) -> Result<bool> {
        let PlaybookVersion { project, role, version: number, content, .. } = version;
        let all = self.db.playbooks(project, role, u32::MAX, usize::MAX).await?;
        let is_in_force = all.first().is_some_and(|latest| latest.content == *content);
        let standing = all.into_iter().filter(|other| other.revocation.is_none());
        let (same, others): (Vec<_>, Vec<_>) = standing.partition(|other| other.content == *content);
        if is_in_force {
            let earlier = others.first().ok_or_else(|| {
                let problem = format!("`{role}` works as in version {number}, and has no other version to go back to");
                Error::Refused(format!("{problem}: first apply a mended file"))
            })?;
            let reason = format!("Restores version {}, since version {number} is revoked. {reason}", earlier.version);
            let step = Step { author: by, reason: &reason, experiment: None };
            self.put_in_force(project, role, earlier.content.clone(), step).await?;
        }
        for version in &same {
            let revocation = Some(revocation_by(by, reason));
            self.db.put_playbook(&PlaybookVersion { revocation, ..version.clone() }).await?;
            let what = format!("version {} of the playbook of `{role}`", version.version);
            self.begin_recall(&uses::of_playbook(project, role, version.version), &what, (by, reason)).await?;
        }
        Ok(!same.is_empty())
    }
}
