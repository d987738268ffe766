//! What people do to a run.

use baton_engine::{Decision, Event};

use crate::{Caller, ControlPlane, Error, Result, RunView};

const MAX_REASON_BYTES: usize = 64 << 10;

impl ControlPlane {
    pub async fn cancel_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        self.readable_run(caller, id).await?;
        self.steer(caller, id, Event::Cancelled).await
    }

    /// With `question`, the decision counts only if that is still what the node asks.
    pub async fn decide(
        &self,
        caller: &Caller,
        id: &str,
        node: &str,
        question: Option<u32>,
        decision: Decision,
        reason: String,
    ) -> Result<RunView> {
        let node = self.readable_run(caller, id).await?.pinned.index_of(node)?;
        if reason.len() > MAX_REASON_BYTES {
            return Err(Error::Invalid(format!("a reason may be {} KiB long", MAX_REASON_BYTES >> 10)));
        }
        self.steer(caller, id, Event::Decided { node, question, decision, reason }).await
    }

    async fn steer(&self, caller: &Caller, id: &str, event: Event) -> Result<RunView> {
        let mut work = self.begin().await?;
        let mut run = work.lock_run(id).await?;
        work.apply(&mut run, caller.principal(), event).await?;
        work.commit().await?;
        Ok(run.into())
    }
}
