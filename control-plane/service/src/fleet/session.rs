//! The control plane's end of a runner's stream.
//!
//! A session reads its runner's offers and stops from the store, so any control plane can make them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use baton_engine::Report;
use baton_engine::lease::{Disagreement, Lease, Phase};
use baton_engine::placement::{Disk, Profile};
use baton_store::attempts::Attempt;

use crate::access::{Action, REMOVED};
use crate::night::holds_back;
use crate::signals::{Subscription, Topic, lock};
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, Grant, Result, Runner};

const COPIED: &str = "another process has connected as this runner: if its BATON_HOME was copied, \
    remove the folder `runner` from the copy, and join again";

pub struct Hello {
    pub profile: Profile,
    pub disk: Disk,
    /// Those that the runner has accepted and not finished.
    pub leases: Vec<Lease>,
}

/// What a runner is told without having asked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Order {
    Offer(Lease),
    Cancel(Lease),
    /// Interrupt it, and keep what it has done.
    Recall(Lease),
}

/// What comes of a runner's accepting an offer.
pub enum Admission {
    Granted(Box<Grant>),
    /// There is nothing to start after all.
    Revoked,
    /// Another transaction has the run. Nothing has changed, so ask again soon.
    Deferred,
}

pub struct Session {
    plane: Arc<ControlPlane>,
    caller: Caller,
    runner: String,
    number: u64,
    changes: Subscription,
    sent: HashSet<Order>,
}

/// The sessions whose streams have ended and that the store still has as open: their numbers, by runner.
#[derive(Default)]
pub(crate) struct Departures(Mutex<BTreeMap<String, u64>>);

impl ControlPlane {
    /// Ask for this before asking the runner for its Hello.
    pub async fn latest_session(&self, caller: &Caller) -> Result<u64> {
        caller.authorize(Action::Execute)?;
        let runner = self.store.read().await?.runner(caller.runner_id().unwrap_or_default()).await?;
        Ok(member(runner)?.presence.session)
    }

    /// Adopts the leases in `hello` that are current, and returns the others.
    pub async fn open_session(
        self: Arc<Self>,
        caller: Caller,
        latest: u64,
        hello: Hello,
    ) -> Result<(Session, Vec<Lease>)> {
        caller.authorize(Action::Execute)?;
        let mut work = self.begin().await?;
        let mut runner = member(work.db.lock_runner(caller.runner_id().unwrap_or_default()).await?)?;
        let number = runner.presence.open(latest, self.lease).ok_or(Error::SessionOver)?;
        let labels = runner.scope.labels_for(hello.profile.labels.clone()).map_err(Error::Forbidden)?;
        (runner.profile, runner.disk, runner.seen_time) = (Profile { labels, ..hello.profile }, hello.disk, work.now);
        work.db.update_runner(&runner).await?;

        let mut accepted = Vec::new();
        for attempt in work.db.attempts_on(&runner.id).await? {
            match attempt.hold.phase.is_under_way() {
                true => accepted.push(attempt.lease()),
                // The runner may have come back as another kind of machine.
                false => work.withdraw_offer(&attempt).await?,
            }
        }
        let changes = self.signals.subscribe(Topic::Runner(runner.id.clone()));
        // Ends an earlier session, and makes this one look for attempts that were stopped meanwhile.
        work.raise(Topic::Runner(runner.id.clone()));
        work.raise(Topic::Queue);
        work.commit().await?;
        tracing::info!(runner = runner.name, "connected");
        let session = Session { plane: self, caller, runner: runner.id, number, changes, sent: HashSet::new() };

        let Disagreement { lost, revoked } = Disagreement::between(&accepted, &hello.leases);
        let reason = format!("the runner `{}` came back without the attempt", runner.name);
        session.plane.lose_attempts(&session.runner, &lost, &reason).await?;
        Ok((session, revoked))
    }

    pub(super) async fn lose_attempts(&self, runner: &str, leases: &[Lease], reason: &str) -> Result<()> {
        for lease in leases {
            let mut work = self.begin().await?;
            work.lose_attempt(runner, lease, reason.to_owned()).await?;
            work.commit().await?;
        }
        Ok(())
    }

    /// A control plane that has its database to itself knows that no stream outlived its last start.
    pub(crate) async fn close_earlier_sessions(&self) -> Result<()> {
        if !self.store.is_shared() {
            let connected = self.store.read().await?.connected_runners().await?;
            lock(&self.departures.0).extend(connected.into_iter().map(|runner| (runner.id, runner.presence.session)));
            // On a full disk the control plane must still start, and the scheduler tries again.
            let _ = self.note_departures().await;
        }
        Ok(())
    }

    pub(super) async fn note_departures(&self) -> Result<()> {
        let departures = lock(&self.departures.0).clone();
        for (id, session) in departures {
            let mut work = self.begin().await?;
            if let Some(mut runner) = work.db.lock_runner(&id).await?.filter(|runner| runner.presence.is_open(session))
            {
                tracing::info!(runner = runner.name, "disconnected");
                runner.presence.close(session);
                work.db.update_runner(&runner).await?;
            }
            work.commit().await?;
            lock(&self.departures.0).retain(|other, number| (other, *number) != (&id, session));
        }
        Ok(())
    }
}

impl Session {
    pub fn lease(&self) -> Duration {
        self.plane.lease
    }

    /// When it returns, the runner's leases are renewed.
    pub async fn heartbeat(&self, disk: Disk) -> Result<()> {
        let mut work = self.plane.begin_in_group().await?;
        let outcome = self.note_beat(&mut work, disk).await;
        work.conclude(outcome).await
    }

    async fn note_beat(&self, work: &mut Work<'_>, disk: Disk) -> Result<()> {
        let mut runner = self.check_open(work.db.lock_runner(&self.runner).await?)?;
        runner.presence.beat(self.number, self.plane.lease);
        if disk.has_room() && !runner.disk.has_room() {
            work.raise(Topic::Queue);
        }
        (runner.disk, runner.seen_time) = (disk, work.now);
        Ok(work.db.update_runner(&runner).await?)
    }

    /// Does not wait for the run, since it holds the row that heartbeats need.
    pub async fn accept(&self, lease: &Lease) -> Result<Admission> {
        let mut work = self.plane.begin_in_group().await?;
        let outcome = self.take_offer(&mut work, lease).await;
        work.conclude(outcome).await
    }

    async fn take_offer(&self, work: &mut Work<'_>, lease: &Lease) -> Result<Admission> {
        // Or a later session's Hello could miss the attempt.
        let runner = self.check_open(work.db.lock_runner(&self.runner).await?)?;
        let Some(run) = work.db.run_of_attempt(&lease.attempt).await? else { return Ok(Admission::Revoked) };
        let Some(run) = work.try_lock_run(&run).await? else {
            let attempt = work.db.attempt(&lease.attempt).await?;
            let is_current = attempt.is_some_and(|it| it.hold.phase_under(&runner.id, lease.fence).is_some());
            return Ok(if is_current { Admission::Deferred } else { Admission::Revoked });
        };
        let Some(attempt) = work.db.lock_attempt(&lease.attempt).await? else { return Ok(Admission::Revoked) };
        if work.refuse_offer(&runner, &attempt, lease).await? {
            return Ok(Admission::Revoked);
        }
        let grant = work.accept(&self.caller, lease, run, attempt).await?;
        Ok(grant.map_or(Admission::Revoked, |grant| Admission::Granted(Box::new(grant))))
    }

    /// For an accepted attempt that cannot be started.
    pub async fn fail(&self, lease: &Lease, reason: String) -> Result<()> {
        self.plane.finish_attempt(&self.caller, lease, Report::Failed { reason, artifacts: Vec::new() }, None).await
    }

    /// Waits until there may be new orders.
    pub async fn changed(&mut self) {
        self.changes.changed().await;
    }

    /// The orders that this session has not given yet.
    pub async fn new_orders(&mut self) -> Result<Vec<Order>> {
        let mut db = self.plane.store.read().await?;
        self.check_open(db.runner(&self.runner).await?)?;
        let attempts = db.attempts_on(&self.runner).await?;
        let standing = attempts.iter().filter_map(|attempt| match attempt.hold.phase {
            Phase::Offered => Some(Order::Offer(attempt.lease())),
            Phase::Stopping => Some(Order::Cancel(attempt.lease())),
            _ => None,
        });
        let recalled = self.plane.to_recall(&mut db, &attempts).await?;
        let standing = standing.chain(recalled.iter().map(|attempt| Order::Recall(attempt.lease())));
        let new = standing.clone().filter(|order| !self.sent.contains(order)).collect();
        self.sent = standing.collect();
        Ok(new)
    }

    fn check_open(&self, runner: Option<Runner>) -> Result<Runner> {
        match member(runner)? {
            runner if runner.presence.is_open(self.number) => Ok(runner),
            // A runner drops one stream before it opens the next, so only a copy of it can hear this.
            runner if runner.presence.session > self.number => Err(Error::Forbidden(COPIED.into())),
            _ => Err(Error::SessionOver),
        }
    }
}

impl Work<'_> {
    /// Withdraws an offer that the scheduler would no longer make: the runner was drained or has joined again
    /// for other projects, the account is held, or work is stopped.
    async fn refuse_offer(&mut self, runner: &Runner, offer: &Attempt, lease: &Lease) -> Result<bool> {
        if offer.hold.phase_under(&runner.id, lease.fence) != Some(Phase::Offered) {
            return Ok(false);
        }
        let is_for_it = !runner.draining && runner.scope.serves(&offer.project);
        if is_for_it && self.payment_of(offer).await?.is_some() && !holds_back(&mut self.db, offer).await? {
            return Ok(false);
        }
        self.withdraw_offer(offer).await.map(|()| true)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let mut departures = lock(&self.plane.departures.0);
        let latest = departures.entry(self.runner.clone()).or_default();
        *latest = self.number.max(*latest);
        self.plane.signals.raise(&Topic::Queue);
    }
}

fn member(runner: Option<Runner>) -> Result<Runner> {
    runner.filter(|runner| !runner.removed).ok_or(Error::Unauthenticated(REMOVED))
}
