//! Wakes nodes when their time has come.

use std::time::Duration;

use baton_engine::{Event, Principal};

use crate::signals::Topic;
use crate::{ControlPlane, Result};

const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);

impl ControlPlane {
    pub(crate) async fn fire_timers(&self) {
        let mut timers = self.signals.subscribe(Topic::Timers);
        loop {
            let pause = self.fire_due_timers().await.unwrap_or_else(|error| {
                tracing::error!(%error, "cannot fire timers");
                PAUSE_AFTER_ERROR
            });
            let _ = tokio::time::timeout(pause, timers.changed()).await;
        }
    }

    /// Returns how long it is until the next.
    async fn fire_due_timers(&self) -> Result<Duration> {
        loop {
            let mut work = self.begin().await?;
            let Some(timer) = work.db.earliest_timer().await? else { return Ok(Duration::MAX) };
            if timer.wake_time > work.now {
                return Ok(Duration::from_millis(timer.wake_time.0.abs_diff(work.now.0)));
            }
            let mut run = work.lock_run(&timer.run).await?;
            work.db.delete_timer(&timer).await?;
            work.apply(&mut run, Principal::System, Event::TimeCame { ticket: timer.ticket() }).await?;
            work.commit().await?;
        }
    }
}
