//! Offers queued attempts to runners. One control plane does so at a time, for the whole fleet.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use baton_engine::Timestamp;
use baton_engine::placement::{Accounts, Demand, Fleet, Offer, Placement, Queue, Waiting};
use baton_store::Reader;
use baton_store::attempts::Attempt;

use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{ControlPlane, Result};

/// More wait for the next pass, which follows at once.
const MAX_HEADS_PER_QUEUE: u32 = 256;

/// What a pass would do now.
#[derive(Default)]
pub(crate) struct Plan {
    pub placement: Placement,
    /// The attempts that it looked at, by id.
    heads: HashMap<String, Attempt>,
    is_partial: bool,
    /// When an account's hold ends next.
    next_reset: Option<Timestamp>,
}

impl ControlPlane {
    pub(crate) async fn schedule(&self) {
        self.keep(Topic::Queue, "place attempts", || self.place_attempts()).await;
    }

    /// Returns how long it is until time alone allows more.
    async fn place_attempts(&self) -> Result<Duration> {
        self.note_departures().await?;
        let mut work = self.begin_in_group().await?;
        work.take_turn(Turn::Scheduler).await?;
        for attempt in work.db.stray_offers().await? {
            work.withdraw_offer(&attempt).await?;
        }
        let Plan { placement, heads, is_partial, next_reset } = plan(&mut work.db, work.now).await?;
        for Offer { attempt, runner, pick } in placement.offers {
            let attempt = &heads[&attempt];
            if let Some(offered) = attempt.hold.offered_to(&runner)
                && work.db.swap_hold(attempt, &offered, pick.as_ref()).await?
            {
                work.raise(Topic::Runner(runner));
            }
        }
        for (owner, turn) in &placement.turns {
            work.db.put_turn(owner, *turn).await?;
        }
        if is_partial {
            work.raise(Topic::Queue);
        }
        let pause = next_reset.map_or(Duration::MAX, |reset| reset.since(work.now));
        work.commit().await.map(|()| pause)
    }
}

impl Work<'_> {
    /// Does nothing unless the attempt is on offer.
    pub(super) async fn withdraw_offer(&mut self, attempt: &Attempt) -> Result<()> {
        if let Some(queued) = attempt.hold.withdrawn()
            && self.db.swap_hold(attempt, &queued, None).await?
        {
            self.raise(Topic::Queue);
        }
        Ok(())
    }
}

pub(crate) async fn plan(db: &mut Reader, now: Timestamp) -> Result<Plan> {
    let (mut plan, demands) = (Plan::default(), db.queues().await?);
    if demands.is_empty() {
        return Ok(plan);
    }
    let with_agents = demands.iter().filter(|(_, demand)| !demand.choices.is_empty());
    let fleet = read_fleet(db, with_agents.map(|(_, demand)| demand.owner.project.clone()).collect(), now).await?;
    let (mut queues, mut warm) = (Vec::new(), WarmRunners::default());
    for (key, demand) in demands {
        let demand = without_lost_origin(db, demand).await?;
        let room = fleet.room_for(&demand).unwrap_or_default();
        // One more than can start, to learn what stops the queue.
        let wanted = room.iter().fold(1_u32, |sum, slots| sum.saturating_add(*slots)).min(MAX_HEADS_PER_QUEUE);
        let mut queue = Queue { key, demand, jobs: Default::default() };
        for attempt in db.head_of_queue(&queue.key, wanted).await? {
            let warmth = if room.len() > 1 { warm.for_attempt(db, &attempt).await? } else { BTreeMap::new() };
            queue.jobs.push_back(Waiting { attempt: attempt.id.clone(), since: attempt.since, warmth });
            plan.heads.insert(attempt.id.clone(), attempt);
        }
        queues.push(queue);
    }
    plan.next_reset = fleet.accounts.next_reset();
    plan.placement = fleet.place(queues);
    plan.is_partial = plan.placement.offers.len() >= MAX_HEADS_PER_QUEUE as usize;
    Ok(plan)
}

/// With the accounts of these projects.
pub(crate) async fn read_fleet(db: &mut Reader, projects: BTreeSet<String>, now: Timestamp) -> Result<Fleet> {
    let runners = db.candidates().await?.to_vec();
    let mut fleet = Fleet::new(runners, db.quotas().await?, &db.turns().await?);
    (fleet.accounts, fleet.stops) = (Accounts::at(now), db.stops().await?);
    for project in projects {
        fleet.accounts.add_project(&project, db.accounts(&project).await?.into_iter().map(|account| account.terms));
    }
    for load in db.loads().await? {
        fleet.add_load(&load.runner, &load.demand, load.attempts);
        if let Some(pick) = &load.pick {
            fleet.accounts.add_use(&load.demand.owner.project, pick, load.attempts);
        }
    }
    Ok(fleet)
}

/// A delivery whose runner can never take it goes to any, and leaves its branch for `baton pull`.
async fn without_lost_origin(db: &mut Reader, mut demand: Demand) -> Result<Demand> {
    if let Some(origin) = &demand.runner {
        let runner = db.runner(origin).await?;
        if runner.is_none_or(|runner| runner.removed || !runner.scope.serves(&demand.owner.project)) {
            demand.runner = None;
        }
    }
    Ok(demand)
}

/// By project and key. Neighbours in a queue mostly need the same things.
#[derive(Default)]
struct WarmRunners(HashMap<(String, String), Vec<String>>);

impl WarmRunners {
    async fn for_attempt(&mut self, db: &mut Reader, attempt: &Attempt) -> Result<BTreeMap<String, u32>> {
        let mut warmth = BTreeMap::new();
        for (key, worth) in &attempt.warmth {
            let place = (attempt.project.clone(), key.clone());
            if !self.0.contains_key(&place) {
                self.0.insert(place.clone(), db.warm_runners(&attempt.project, key).await?);
            }
            self.0[&place].iter().for_each(|runner| *warmth.entry(runner.clone()).or_default() += worth);
        }
        Ok(warmth)
    }
}
