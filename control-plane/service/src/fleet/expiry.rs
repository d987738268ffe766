//! Closes the sessions of runners that have gone silent, and in the end takes their attempts away.

use std::time::Instant;

use baton_engine::lease::{Lapse, LeaseWatch, Presence};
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
            let elapsed = last_reading.elapsed();
            let outcome = match self.read_presences().await {
                Ok(presences) => self.act_on_all(watch.observe(elapsed, presences)).await,
                Err(error) => {
                    watch.start_over();
                    Err(error)
                }
            };
            match outcome {
                Ok(()) => outage.is_over(),
                Err(error) => outage.goes_on(&error).await,
            }
        }
    }

    async fn read_presences(&self) -> Result<Vec<(String, Presence)>> {
        self.store.set_clock().await?;
        // With a write, which queues behind heartbeats and fails when they would.
        let mut work = self.begin().await?;
        let presences = work.db.presences().await?;
        if !presences.is_empty() {
            work.db.probe().await?;
        }
        work.commit().await.map(|()| presences)
    }

    /// A lapse that cannot be acted on must not hold up the others.
    async fn act_on_all(&self, lapses: Vec<Lapse>) -> Result<()> {
        let mut outcome = Ok(());
        for lapse in lapses {
            outcome = outcome.and(self.act_on(&lapse).await);
        }
        outcome
    }

    async fn act_on(&self, lapse: &Lapse) -> Result<()> {
        while self.act_once_on(lapse).await? {}
        Ok(())
    }

    /// Takes one attempt at a time, since a transaction locks one run. Returns whether there may be more.
    async fn act_once_on(&self, lapse: &Lapse) -> Result<bool> {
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
