//! Takes attempts away from runners that have gone silent.

use std::time::{Duration, Instant};

use baton_engine::lease::{LeaseWatch, heartbeat_interval};
use humantime::format_duration;

use crate::signals::Topic;
use crate::{ControlPlane, Result};

impl ControlPlane {
    pub(crate) async fn expire_leases(&self) {
        let mut watch = LeaseWatch::new(self.lease);
        loop {
            let last_reading = Instant::now();
            tokio::time::sleep(heartbeat_interval(self.lease)).await;
            if let Err(error) = self.expire_silent_runners(&mut watch, last_reading.elapsed()).await {
                tracing::error!(%error, "cannot check leases");
                watch.start_over();
            }
        }
    }

    /// Reads in a write transaction: it queues behind heartbeats, and fails when they would.
    async fn expire_silent_runners(&self, watch: &mut LeaseWatch, elapsed: Duration) -> Result<()> {
        let mut work = self.begin().await?;
        for id in watch.observe(elapsed, work.db.beats_of_leaseholders().await?) {
            let name = work.db.runner(&id).await?.map(|runner| runner.name).unwrap_or_default();
            tracing::warn!(runner = name, "its leases have expired");
            // Its stream may look open still, and must get no more offers.
            self.sessions.close(&id);
            work.db.withdraw_offers(&id).await?;
            for attempt in work.db.attempts_on(&id).await? {
                let reason = format!("the runner `{name}` was silent for {}", format_duration(self.lease));
                work.lose_attempt(&attempt.id, &attempt.run, reason).await?;
            }
            work.raise(Topic::Queue);
        }
        work.commit().await
    }
}
