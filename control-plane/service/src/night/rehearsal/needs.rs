//! The checks that need no runner.

use baton_engine::Trouble;
use baton_engine::rehearsal::{Aspect, Foresight};
use baton_store::Reader;

use super::cast::Cast;
use super::findings::{Concern, Findings};
use super::queue::Entry;
use crate::integrations::{check_access, remote_named};
use crate::night::{check_work_hours, standstills};
use crate::runs::owner;
use crate::tasks::Audience;
use crate::{ControlPlane, InboxItem, InboxKind, Result, secrets};

const RUNNERS_READ: usize = 2000;

/// Those of its own SOP that will be made if all goes well.
pub(super) async fn check_deliveries(
    db: &mut Reader,
    Entry { selection, base, .. }: &Entry,
    foresight: Foresight<'_>,
    concern: &mut Concern<'_>,
) -> Result<()> {
    for node in selection.procedure.sop.nodes.values().filter(|node| node.reaches_outside() && foresight.reaches(node))
    {
        concern.note(Aspect::Delivery, selection.check_delivery(db, foresight.project, node, base).await)?;
        concern.checked(Aspect::Delivery, &node.id);
    }
    Ok(())
}

impl ControlPlane {
    /// What stands still as it is, and the runners that will do nothing.
    pub(super) async fn check_project(&self, db: &mut Reader, project: &str, findings: &mut Findings) -> Result<()> {
        for stop in db.stops().await?.iter().filter(|stop| stop.covers(project)) {
            findings.about([]).add(Aspect::Queue.doubt(stop));
        }
        for (name, reason) in standstills(db, project).await? {
            findings.about([name]).add(Aspect::Queue.doubt(reason));
        }
        let waiting = self.waiting_for(db, project, Audience::Team).await?.into_iter();
        for InboxItem { task, run, title, text, .. } in waiting.filter(|item| !matches!(item.kind, InboxKind::Approval))
        {
            let name = task.or(run.map(|run| format!("run {run}"))).unwrap_or(title);
            let cause = text.lines().next().unwrap_or_default();
            findings.about([name]).add(Aspect::Queue.doubt(format!("it waits in someone's `baton inbox`: {cause}")));
        }

        let (runners, connected) =
            (db.runners_after("", self.store.now(), RUNNERS_READ).await?, db.candidates().await?);
        for runner in runners.iter().filter(|runner| runner.scope.serves(project) && !runner.draining) {
            let mut concern = findings.about([]).on(&runner.name);
            if connected.iter().all(|candidate| candidate.id != runner.id) {
                concern.add(Aspect::Sandbox.doubt("it is not connected: start it, or `baton fleet remove` it"));
            } else if !runner.disk.has_room() {
                concern
                    .add(Aspect::Disk.problem("it is short of space or of inodes, and gets no work: make room there"));
            }
        }
        Ok(())
    }

    pub(super) async fn check_needs_of(
        &self,
        db: &mut Reader,
        project: &str,
        Entry { selection, starter, .. }: &Entry,
        concern: &mut Concern<'_>,
    ) -> Result<()> {
        concern.note(Aspect::Queue, selection.check_skills(project))?;
        for name in selection.secrets() {
            let sealed = secrets::usable(db, project, &name, selection.unapplied.as_deref()).await;
            concern.note(Aspect::Secrets, sealed.and_then(|sealed| self.open_secret(sealed)))?;
            concern.checked(Aspect::Secrets, name);
        }
        concern.note(Aspect::Approvers, selection.check_approvers(db, &owner(project, &starter.name)).await)?;
        selection
            .nodes()
            .filter(|node| node.panel().is_some())
            .for_each(|node| concern.checked(Aspect::Approvers, &node.id));
        Ok(())
    }

    /// An account that cannot be opened is taken out, or it would fail its probes as a whole.
    pub(super) async fn check_credentials(
        &self,
        project: &str,
        cast: &mut Cast,
        findings: &mut Findings,
    ) -> Result<()> {
        for (account, concerns) in cast.accounts() {
            if !self.check_account(project, &account, &mut findings.about(concerns)).await? {
                cast.leave_out(&account);
            }
        }
        for (remote, concerns) in &cast.forges {
            self.check_forge(project, remote, &mut findings.about(concerns.clone())).await?;
        }
        Ok(())
    }

    /// Returns whether a runner can be given its credential.
    async fn check_account(&self, project: &str, name: &str, concern: &mut Concern<'_>) -> Result<bool> {
        let Some(account) = self.store.read().await?.account(project, name).await? else { return Ok(false) };
        concern.checked(Aspect::Accounts, name);
        if account.terms.pace.is_some() {
            let need = format!("the pace of `{name}`");
            concern.note(Aspect::Accounts, check_work_hours(&mut self.store.read().await?, project, &need).await)?;
        }
        let hold = account.terms.hold.as_ref().filter(|hold| hold.is_shut(self.store.now()));
        match hold.map(|hold| hold.trouble).zip(account.terms.hold_sentence()) {
            Some((Trouble::BadKey | Trouble::NoCredit, sentence)) => concern.add(Aspect::Accounts.problem(sentence)),
            Some((Trouble::Paced, sentence)) => concern.add(Aspect::Accounts.doubt(sentence)),
            Some((_, sentence)) => {
                concern
                    .add(Aspect::Accounts.doubt(format!("{sentence}: work waits for that, unless it has `fallbacks`")));
            }
            None => {}
        }
        Ok(concern.note(Aspect::Accounts, self.unseal(&account))?.is_some())
    }

    async fn check_forge(&self, project: &str, remote: &str, concern: &mut Concern<'_>) -> Result<()> {
        let remote = remote_named(&mut self.store.read().await?, project, remote).await;
        let answer = async { check_access(&*self.forge_of(&remote?)?).await }.await;
        if let Some(setback) = concern.note(Aspect::Delivery, answer)?.flatten() {
            concern.add(Aspect::Delivery.doubt(format!("{setback}: deliveries wait until the forge answers")));
        }
        Ok(())
    }
}
