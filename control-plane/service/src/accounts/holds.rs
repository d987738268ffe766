//! A provider's refusal holds an account for the whole fleet, until a canary or a person opens it.

use baton_engine::Rebuff;
use baton_engine::lease::Lease;
use baton_store::accounts::Account;
use baton_store::attempts::{Attempt, Payer};

use super::{authorize_change, no_account};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::signals::Topic;
use crate::words::on_one_line;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Result, attempts};

const MAX_WORDS_CHARS: usize = 200;

impl ControlPlane {
    /// Returns the sentence that says why the attempt must stop.
    pub async fn hold_account(&self, caller: &Caller, lease: &Lease, mut rebuff: Rebuff) -> Result<String> {
        caller.authorize(Action::Execute)?;
        rebuff.words = on_one_line(&rebuff.words, MAX_WORDS_CHARS);
        let mut work = self.begin().await?;
        let attempt = attempts::held(&mut work.db, caller, lease).await?;
        let payer = attempts::payer_of(&attempt)?;
        let Some(mut account) = work.lock_own_account(&attempt, payer).await? else { return Ok(replaced(payer)) };
        let is_news = account.terms.close(rebuff, work.now);
        work.db.put_account(&account).await?;
        work.raise(Topic::Queue);
        work.commit().await?;

        let sentence = account.terms.hold_sentence().unwrap_or_default();
        if is_news {
            tracing::warn!(project = account.project, "{sentence}");
        }
        Ok(sentence)
    }

    /// Returns whether it was held.
    pub async fn resume_account(&self, caller: &Caller, project: &str, name: &str) -> Result<bool> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::KeepOwnSubscription))?;
        let mut work = self.begin().await?;
        let mut account = work.db.lock_account(project, name).await?.ok_or_else(|| no_account(project, name))?;
        authorize_change(caller, project, &account.terms)?;
        work.record(caller, project, Act::AccountResumed, name, "").await?;
        let was_held = account.terms.resume();
        work.open_account(account).await?;
        work.commit().await.map(|()| was_held)
    }
}

impl Work<'_> {
    /// For an attempt that has had an answer from its model.
    pub(crate) async fn end_canary(&mut self, attempt: &Attempt, payer: &Payer) -> Result<()> {
        let Some(canary) = attempt.pick.as_ref().and_then(|pick| pick.canary) else { return Ok(()) };
        match self.lock_own_account(attempt, payer).await? {
            Some(account) if account.terms.hold.is_some() && account.terms.admits(Some(canary)) => {
                self.open_account(account).await
            }
            _ => Ok(()),
        }
    }

    async fn open_account(&mut self, mut account: Account) -> Result<()> {
        account.terms.hold = None;
        self.raise(Topic::Queue);
        Ok(self.db.put_account(&account).await?)
    }

    /// `None` if it has another credential by now, of which the attempt knows nothing.
    pub(super) async fn lock_own_account(&mut self, attempt: &Attempt, payer: &Payer) -> Result<Option<Account>> {
        let account = self.db.lock_account(&attempt.project, &payer.account).await?;
        Ok(account.filter(|account| account.revision == payer.revision))
    }
}

/// `account` is the one of the payer's name, as it is now.
pub(crate) fn check_open(account: Option<Account>, attempt: &Attempt, payer: &Payer) -> Result<()> {
    let canary = attempt.pick.as_ref().and_then(|pick| pick.canary);
    match account.filter(|account| account.revision == payer.revision) {
        Some(account) if account.terms.admits(canary) => Ok(()),
        Some(account) => Err(Error::AccountHeld(account.terms.hold_sentence().unwrap_or_default())),
        None => Err(Error::AccountHeld(replaced(payer))),
    }
}

fn replaced(payer: &Payer) -> String {
    format!("the account `{}` was replaced or removed", payer.account)
}
