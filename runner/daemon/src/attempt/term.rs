//! How long an attempt may go on: while its lease holds, and until it is told to stop.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

/// The link's end.
pub(crate) struct Control {
    /// `None` once the lease is revoked.
    until: watch::Sender<Option<Instant>>,
    stop: CancellationToken,
    recall: CancellationToken,
}

/// The attempt's end.
pub(crate) struct Term {
    until: watch::Receiver<Option<Instant>>,
    /// The control plane no longer wants the result.
    pub(super) stop: CancellationToken,
    /// It wants what has been done so far, and nothing more.
    pub(super) recall: CancellationToken,
}

impl Control {
    pub fn new(until: Instant) -> Self {
        Self {
            until: watch::Sender::new(Some(until)),
            stop: CancellationToken::new(),
            recall: CancellationToken::new(),
        }
    }

    pub fn term(&self) -> Term {
        Term { until: self.until.subscribe(), stop: self.stop.clone(), recall: self.recall.clone() }
    }

    pub fn extend(&self, time: Instant) {
        self.until.send_modify(|until| *until = until.and(Some(time)));
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn recall(&self) {
        self.recall.cancel();
    }

    pub fn revoke(&self) {
        self.until.send_replace(None);
        self.stop();
    }
}

impl Term {
    pub(super) fn left(&self) -> Duration {
        self.until.borrow().map_or(Duration::ZERO, |until| until.saturating_duration_since(Instant::now()))
    }

    /// Waits while the lease has run out and may yet be renewed.
    pub(super) async fn until_valid(&self) {
        let is_valid = |until: &Option<Instant>| until.is_some_and(|until| until > Instant::now());
        if self.until.clone().wait_for(is_valid).await.is_err() {
            std::future::pending().await
        }
    }

    /// Like a sleep, whose clock stands while the sandbox is frozen.
    pub(super) async fn sleep(&self, mut time: Duration) {
        while !time.is_zero() {
            self.until_valid().await;
            let stretch = time.min(self.left());
            sleep(stretch).await;
            time -= stretch;
        }
    }

    /// Gives `allow` the time that is left after each renewal, and returns when the lease is revoked.
    pub(super) async fn follow(&self, allow: impl Fn(Duration)) {
        let mut changes = self.until.clone();
        while let Some(until) = { *changes.borrow_and_update() } {
            allow(until.saturating_duration_since(Instant::now()));
            let changed = match timeout_at(until, changes.changed()).await {
                Ok(changed) => changed,
                Err(_) => {
                    tracing::warn!("its sandbox is frozen until the control plane is back");
                    changes.changed().await.inspect(|()| tracing::info!("the control plane is back"))
                }
            };
            if changed.is_err() {
                return;
            }
        }
    }
}
