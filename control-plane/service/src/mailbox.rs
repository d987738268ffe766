//! Applies the events that wait in runs' mailboxes: timers, granted locks, and news from other runs.

use std::collections::HashSet;
use std::time::Duration;

use baton_engine::{Event, Principal, Timestamp};

use crate::outage::Outage;
use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Result};

/// Before every clock, so that one which is set back cannot change the order.
const AT_ONCE: Timestamp = Timestamp(0);
const LETTERS_PER_LOOK: usize = 256;
const LETTERS_PER_TRANSACTION: usize = 64;

impl ControlPlane {
    pub(crate) async fn deliver_mail(&self) {
        let mut mail = self.signals.subscribe(Topic::Mail);
        let mut outage = Outage::of("apply the events that are due");
        loop {
            match self.deliver_due_mail().await {
                Ok(pause) => {
                    outage.is_over();
                    let _ = tokio::time::timeout(pause, mail.changed()).await;
                }
                Err(error) => outage.goes_on(&error).await,
            }
        }
    }

    /// Returns how long it is until the next.
    async fn deliver_due_mail(&self) -> Result<Duration> {
        loop {
            let (letters, now) = (self.store.read().await?.earliest_letters(LETTERS_PER_LOOK).await?, self.store.now());
            match letters.first() {
                None => return Ok(Duration::MAX),
                Some((_, due)) if *due > now => return Ok(Duration::from_millis(due.0.abs_diff(now.0))),
                Some(_) => {}
            }
            let (mut served, mut outcome) = (HashSet::new(), Ok(()));
            for (run, due) in letters {
                if due <= now && served.insert(run.clone()) {
                    match self.deliver_to(&run).await {
                        Err(Error::Store(error)) if error.is_transient() => return Err(error.into()),
                        // A run that cannot take its mail must not hold up the others'.
                        delivered => outcome = outcome.and(delivered),
                    }
                }
            }
            outcome?;
        }
    }

    async fn deliver_to(&self, run: &str) -> Result<()> {
        let mut work = self.begin().await?;
        let mut run = work.lock_run(run).await?;
        for letter in work.db.take_due_letters(&run.row.id, work.now, LETTERS_PER_TRANSACTION).await? {
            match work.apply(&mut run, letter.principal, letter.event).await {
                // A child run may have ended before its caller's word reached it.
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        work.commit().await
    }
}

impl Work<'_> {
    pub(crate) async fn post(&mut self, project: &str, run: &str, principal: &Principal, event: &Event) -> Result<()> {
        self.raise(Topic::Mail);
        Ok(self.db.post(project, run, AT_ONCE, principal, event).await?)
    }
}
