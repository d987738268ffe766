//! The life of an attempt under its lease: accepted, stopped, finished or lost.

mod agent;
mod delivery;
mod ending;
mod grant;

use baton_engine::lease::Lease;
use baton_store::Reader;
use baton_store::attempts::{Attempt, Payer};

pub use self::agent::{AgentSetting, AgentTask};
pub use self::delivery::{DeliveryTarget, Destination};
pub(crate) use self::grant::cache_key;
pub use self::grant::{Grant, GrantedJob, SandboxSetting};
use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Caller, Error, Result};

/// The attempt, if the caller has accepted it under this lease and not finished it.
pub(crate) async fn held(db: &mut Reader, caller: &Caller, lease: &Lease) -> Result<Attempt> {
    let attempt = db.attempt(&lease.attempt).await?;
    attempt.filter(|attempt| is_held(attempt, caller, lease)).ok_or(Error::StaleLease)
}

pub(crate) fn payer_of(attempt: &Attempt) -> Result<&Payer> {
    attempt.payer.as_ref().ok_or_else(|| Error::Invalid("this attempt has no model account".into()))
}

fn is_held(attempt: &Attempt, caller: &Caller, lease: &Lease) -> bool {
    caller.runner_id().is_some_and(|runner| attempt.hold.is_held(runner, lease.fence))
}

impl Work<'_> {
    /// Like [`held`], and it stays true until the commit.
    pub(crate) async fn lock_lease(&mut self, caller: &Caller, lease: &Lease) -> Result<(LockedRun, Attempt)> {
        let locked = self.lock_attempt(&lease.attempt).await?;
        locked.filter(|(_, attempt)| is_held(attempt, caller, lease)).ok_or(Error::StaleLease)
    }

    pub(crate) async fn lock_attempt(&mut self, id: &str) -> Result<Option<(LockedRun, Attempt)>> {
        let Some(run) = self.db.run_of_attempt(id).await? else { return Ok(None) };
        let run = self.lock_run(&run).await?;
        Ok(self.db.lock_attempt(id).await?.map(|attempt| (run, attempt)))
    }
}
