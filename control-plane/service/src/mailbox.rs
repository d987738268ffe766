//! Applies the events that wait in runs' mailboxes: timers, granted locks, and news from other runs.

use std::time::Duration;

use baton_engine::{Event, Principal, Timestamp};

use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Result};

/// Before every clock, so that one which is set back cannot change the order.
const AT_ONCE: Timestamp = Timestamp(0);
const RUNS_PER_LOOK: usize = 256;
const LETTERS_PER_TRANSACTION: usize = 64;
/// No hint tells that a run is free again.
const PAUSE_FOR_BUSY_RUNS: Duration = Duration::from_millis(10);

impl ControlPlane {
    pub(crate) async fn deliver_mail(&self) {
        self.keep(Topic::Mail, "apply the events that are due", || self.deliver_due_mail()).await;
    }

    /// Returns how long it is until the next.
    async fn deliver_due_mail(&self) -> Result<Duration> {
        loop {
            let (mut db, now) = (self.store.read().await?, self.store.now());
            let runs = db.runs_with_mail(now, RUNS_PER_LOOK).await?;
            if runs.is_empty() {
                return Ok(db.next_letter_time(now).await?.map_or(Duration::MAX, |due| due.since(now)));
            }
            drop(db);

            // A run that cannot take its mail must not hold up the others'.
            let (mut has_delivered, mut outcome) = (false, Ok(()));
            for run in runs {
                match self.begin().await?.deliver_to(&run).await {
                    Ok(was_free) => has_delivered |= was_free,
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
            outcome?;
            if !has_delivered {
                return Ok(PAUSE_FOR_BUSY_RUNS);
            }
        }
    }
}

impl Work<'_> {
    /// Returns false if another transaction has the run.
    async fn deliver_to(mut self, run: &str) -> Result<bool> {
        let Some(mut run) = self.try_lock_run(run).await? else { return Ok(false) };
        for letter in self.db.take_due_letters(&run.row.id, self.now, LETTERS_PER_TRANSACTION).await? {
            if let Some(later) = self.timeout_after_stop(&run, &letter.event).await? {
                self.post_at(&run.row.project, &run.row.id, later, &letter.event).await?;
                continue;
            }
            match self.apply(&mut run, letter.principal, letter.event).await {
                // A child run may have ended before its caller's word reached it.
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.commit().await.map(|()| true)
    }

    pub(crate) async fn post_at(&mut self, project: &str, run: &str, time: Timestamp, event: &Event) -> Result<()> {
        self.raise(Topic::Mail);
        Ok(self.db.post(project, run, time, &Principal::System, event).await?)
    }

    pub(crate) async fn post(&mut self, project: &str, run: &str, principal: &Principal, event: &Event) -> Result<()> {
        self.raise(Topic::Mail);
        Ok(self.db.post(project, run, AT_ONCE, principal, event).await?)
    }
}
