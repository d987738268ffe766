//! Keeps a part of an account for the project's work hours.

use baton_engine::{Account, Pace, Trouble, UsageWindow};
use baton_store::attempts::{Attempt, Payer};

use super::{authorize_change, no_account};
use crate::access::{Action, Right, project_or_default};
use crate::audit::{Act, as_detail};
use crate::night::{check_work_hours, last_night};
use crate::signals::Topic;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Result};

impl ControlPlane {
    pub async fn pace_account(&self, caller: &Caller, project: &str, name: &str, pace: Option<Pace>) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::KeepOwnSubscription))?;
        let mut work = self.begin().await?;
        let mut account = work.db.lock_account(project, name).await?.ok_or_else(|| no_account(project, name))?;
        authorize_change(caller, project, &account.terms)?;
        if let Some(pace) = pace {
            check_pace(pace, account.terms.subscription)?;
            check_work_hours(&mut work.db, project, "pacing").await?;
        }
        account.terms.set_pace(pace);
        work.db.put_account(&account).await?;
        work.record(caller, project, Act::AccountPaced, name, &as_detail(&pace)).await?;
        work.raise(Topic::Queue);
        work.commit().await
    }
}

impl Work<'_> {
    /// After each model request.
    pub(crate) async fn keep_pace(
        &mut self,
        (attempt, payer): (&Attempt, &Payer),
        tokens: u64,
        windows: &[UsageWindow],
    ) -> Result<()> {
        // Most have none, and their requests need not queue for the account's lock.
        if self.db.account(&attempt.project, &payer.account).await?.is_none_or(|account| account.terms.pace.is_none()) {
            return Ok(());
        }
        let night =
            last_night(&mut self.db, &attempt.project, self.now).await?.filter(|night| night.contains(&self.now));
        let Some(night) = night else { return Ok(()) };
        let Some(mut account) = self.lock_own_account(attempt, payer).await? else { return Ok(()) };
        account.terms.keep_pace(night, tokens, windows, self.now);
        Ok(self.db.put_account(&account).await?)
    }
}

/// A new token is no reason to spend the morning's share.
pub(super) fn inherit_pace(account: &mut Account, earlier: &Account) -> Result<()> {
    if earlier.pace.is_some_and(|pace| check_pace(pace, account.subscription).is_err()) {
        let remedy = format!("first give it an allowance, with `baton account pace {} --allowance 5M`", account.name);
        return Err(Error::Refused(format!(
            "its pace is a reserve alone, which would keep nothing of a key: {remedy}"
        )));
    }
    (account.pace, account.night) = (earlier.pace, earlier.night);
    account.hold = earlier.hold.clone().filter(|hold| hold.trouble == Trouble::Paced);
    Ok(())
}

fn check_pace(Pace { reserve, allowance }: Pace, is_subscription: bool) -> Result<()> {
    let mistake = match (reserve, allowance) {
        (None, None) => "a pace needs a reserve, an allowance, or both",
        (Some(share), _) if !(0.0 < share && share < 1.0) => "a reserve is above 0% and below 100%, like 30%",
        (_, Some(0)) => "an allowance is above zero, like 5M",
        (Some(_), None) if !is_subscription => {
            "providers report usage windows for subscriptions only, so a reserve alone would keep nothing: give `--allowance`"
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(mistake.into()))
}
