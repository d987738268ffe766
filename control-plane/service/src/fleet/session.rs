//! The control plane's end of a runner's stream.
//!
//! A session reads its runner's offers and stops from the store, and one task drives it, so a stop
//! can never overtake the grant that it is about.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baton_engine::lease::heartbeat_interval;
use baton_engine::placement::{Candidate, Load, Profile};
use baton_store::attempts::Phase;
use tokio_util::sync::CancellationToken;

use crate::access::Action;
use crate::signals::{Subscription, Topic, lock};
use crate::{Caller, ControlPlane, Error, Grant, Lease, Result};

/// What a runner is told without having asked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Order {
    Offer(Lease),
    Cancel(Lease),
}

pub struct Session {
    plane: Arc<ControlPlane>,
    caller: Caller,
    runner: String,
    closed: CancellationToken,
    changes: Subscription,
    sent: HashSet<Order>,
}

/// The runners that are connected, by id.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<BTreeMap<String, Connected>>);

struct Connected {
    profile: Profile,
    closed: CancellationToken,
}

impl Sessions {
    pub fn is_connected(&self, runner: &str) -> bool {
        lock(&self.0).contains_key(runner)
    }

    /// Their loads are for the caller to fill in.
    pub fn candidates(&self) -> Vec<Candidate> {
        let candidate = |(id, connected): (&String, &Connected)| Candidate {
            id: id.clone(),
            profile: connected.profile.clone(),
            load: Load::default(),
        };
        lock(&self.0).iter().map(candidate).collect()
    }

    pub fn close(&self, runner: &str) {
        if let Some(connected) = lock(&self.0).remove(runner) {
            connected.closed.cancel();
        }
    }

    fn open(&self, runner: &str, profile: Profile) -> CancellationToken {
        let closed = CancellationToken::new();
        if let Some(replaced) = lock(&self.0).insert(runner.to_owned(), Connected { profile, closed: closed.clone() }) {
            replaced.closed.cancel();
        }
        closed
    }
}

impl ControlPlane {
    /// `held` are the leases that the runner still works on. Those that are current are adopted.
    /// The orders that come with the session cancel the others.
    pub async fn open_session(
        self: Arc<Self>,
        caller: Caller,
        profile: Profile,
        held: Vec<Lease>,
    ) -> Result<(Session, Vec<Order>)> {
        self.authorize(&caller, Action::Execute).await?;
        let runner = caller.runner_id().ok_or(Error::StaleLease)?.to_owned();
        self.sessions.close(&runner);

        let mut work = self.begin().await?;
        work.db.set_profile(&runner, &profile).await?;
        work.db.count_beat(&runner).await?;
        work.db.withdraw_offers(&runner).await?;
        let mut stale: HashSet<_> = held.into_iter().collect();
        for attempt in work.db.attempts_on(&runner).await? {
            if !stale.remove(&Lease::on(&attempt)) {
                let reason = format!("the runner `{}` came back without the attempt", caller.name());
                work.lose_attempt(&attempt.id, &attempt.run, reason).await?;
            }
        }
        work.commit().await?;

        tracing::info!(runner = caller.name(), "connected");
        let changes = self.signals.subscribe(Topic::Runner(runner.clone()));
        // An attempt may have been stopped while the runner was away.
        self.signals.raise(&Topic::Runner(runner.clone()));
        let closed = self.sessions.open(&runner, profile);
        self.signals.raise(&Topic::Queue);
        let session = Session { plane: self, caller, runner, closed, changes, sent: HashSet::new() };
        Ok((session, stale.into_iter().map(Order::Cancel).collect()))
    }
}

impl Session {
    pub fn heartbeat_interval(&self) -> Duration {
        heartbeat_interval(self.plane.lease)
    }

    pub async fn heartbeat(&self) -> Result<()> {
        let mut work = self.plane.begin().await?;
        work.db.count_beat(&self.runner).await?;
        work.commit().await
    }

    /// Returns `None` if there is nothing to start after all.
    pub async fn accept(&self, lease: &Lease) -> Result<Option<Grant>> {
        self.plane.accept(&self.caller, lease).await
    }

    /// Waits until there may be new orders. Returns false once the session is over, because the
    /// runner's leases expired or it opened another.
    pub async fn changed(&mut self) -> bool {
        self.closed.run_until_cancelled(self.changes.changed()).await.is_some()
    }

    /// The orders that this session has not given yet.
    pub async fn new_orders(&mut self) -> Result<Vec<Order>> {
        let attempts = self.plane.store.read().await?.attempts_on(&self.runner).await?;
        let standing = attempts.iter().filter_map(|attempt| match attempt.phase {
            Phase::Offered => Some(Order::Offer(Lease::on(attempt))),
            Phase::Stopping => Some(Order::Cancel(Lease::on(attempt))),
            _ => None,
        });
        let new = standing.clone().filter(|order| !self.sent.contains(order)).collect();
        self.sent = standing.collect();
        Ok(new)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut sessions = lock(&self.plane.sessions.0);
        // A session that was closed has been taken off the list, and a newer one may be on it.
        if !self.closed.is_cancelled() {
            sessions.remove(&self.runner);
            tracing::info!(runner = self.caller.name(), "disconnected");
        }
        drop(sessions);
        self.plane.signals.raise(&Topic::Queue);
    }
}
