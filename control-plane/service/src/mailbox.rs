//! Applies the events that wait in runs' mailboxes: timers, granted locks, and news from other runs.

use std::time::Duration;

use baton_engine::{Event, Principal, Timestamp};

use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Result};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
/// Before every clock, so that one which is set back cannot change the order.
const AT_ONCE: Timestamp = Timestamp(0);

impl ControlPlane {
    pub(crate) async fn deliver_mail(&self) {
        let mut mail = self.signals.subscribe(Topic::Mail);
        loop {
            let pause = self.deliver_due_mail().await.unwrap_or_else(|error| {
                tracing::error!(%error, "cannot apply the events that are due");
                PAUSE_AFTER_ERROR
            });
            let _ = tokio::time::timeout(pause, mail.changed()).await;
        }
    }

    /// Returns how long it is until the next.
    async fn deliver_due_mail(&self) -> Result<Duration> {
        loop {
            let mut work = self.begin().await?;
            let Some(letter) = work.db.earliest_letter().await? else { return Ok(Duration::MAX) };
            if letter.due_time > work.now {
                return Ok(Duration::from_millis(letter.due_time.0.abs_diff(work.now.0)));
            }
            let mut run = work.lock_run(&letter.run).await?;
            work.db.delete_letter(&letter).await?;
            match work.apply(&mut run, letter.principal, letter.event).await {
                // A child run may have ended before its caller's word reached it.
                Ok(_) | Err(Error::Refused(_)) => work.commit().await?,
                Err(error) => return Err(error),
            }
        }
    }
}

impl Work<'_> {
    pub(crate) async fn post(&mut self, project: &str, run: &str, principal: &Principal, event: &Event) -> Result<()> {
        self.raise(Topic::Mail);
        Ok(self.db.post(project, run, AT_ONCE, principal, event).await?)
    }
}
