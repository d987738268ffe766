//! Closes the sessions of runners that have gone silent, and in the end takes their attempts away.

use std::time::{Duration, Instant};

use baton_engine::lease::{Lapse, LeaseWatch};
use humantime::format_duration;

use crate::outage::Outage;
use crate::signals::Topic;
use crate::{ControlPlane, Result};

impl ControlPlane {
    pub(crate) async fn expire_leases(&self) {
        let (mut watch, mut outage) = (LeaseWatch::new(self.lease), Outage::of("check leases"));
        loop {
            let last_reading = Instant::now();
            tokio::time::sleep(watch.interval()).await;
            match self.check_leases(&mut watch, last_reading.elapsed()).await {
                Ok(()) => outage.is_over(),
                Err(error) => {
                    watch.start_over();
                    outage.goes_on(&error).await;
                }
            }
        }
    }

    async fn check_leases(&self, watch: &mut LeaseWatch, elapsed: Duration) -> Result<()> {
        self.store.set_clock().await?;
        // With a write, which queues behind heartbeats and fails when they would.
        let mut work = self.begin().await?;
        let presences = work.db.presences().await?;
        if !presences.is_empty() {
            work.db.probe().await?;
        }
        work.commit().await?;
        for lapse in watch.observe(elapsed, presences) {
            while self.act_on(&lapse).await? {}
        }
        Ok(())
    }

    /// Takes one attempt at a time, since a transaction locks one run. Returns whether there may be more.
    async fn act_on(&self, lapse: &Lapse) -> Result<bool> {
        let mut work = self.begin().await?;
        let Some(mut runner) = work.db.lock_runner(&lapse.runner).await? else { return Ok(false) };
        let was_connected = runner.presence.connected;
        if !runner.presence.fall_silent(lapse.beats) {
            return Ok(false);
        }
        if was_connected {
            tracing::warn!(runner = runner.name, "its stream has gone silent");
            work.db.update_runner(&runner).await?;
            work.raise(Topic::Runner(runner.id.clone()));
            work.raise(Topic::Queue);
        }
        let attempts = work.db.attempts_on(&runner.id).await?;
        let lost = attempts.iter().find(|attempt| lapse.has_expired && attempt.hold.phase.is_under_way());
        if let Some(attempt) = lost {
            tracing::warn!(runner = runner.name, run = attempt.run, "a lease has expired");
            let reason =
                format!("the runner `{}` was silent for {}", runner.name, format_duration(runner.presence.lease));
            work.lose_attempt(&runner.id, &attempt.lease(), reason).await?;
        }
        work.commit().await?;
        Ok(lost.is_some())
    }
}
