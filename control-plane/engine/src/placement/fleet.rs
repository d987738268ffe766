//! One pass of the scheduler: the heads of the queues go to runners until none can.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::fit::{Loaded, fitting};
use super::shares::Shares;
use super::{Accounts, Candidate, Demand, Lane, Obstacle, Owner, Pick, Quota, Runtime, Stop};
use crate::Timestamp;

/// The connected runners, and who uses how much of them.
#[derive(Debug, Clone, Default)]
pub struct Fleet {
    /// By id.
    runners: Vec<Loaded>,
    shares: Shares,
    pub accounts: Accounts,
    pub stops: Vec<Stop>,
}

/// A runner that a job may come to, with all that an agent may be given there.
#[derive(Debug, Clone)]
pub struct Way {
    pub runner: Arc<Candidate>,
    pub runtimes: BTreeSet<String>,
    pub accounts: BTreeSet<String>,
}

/// The first jobs with one demand.
#[derive(Debug, Clone)]
pub struct Queue {
    pub key: String,
    pub demand: Demand,
    pub jobs: VecDeque<Waiting>,
}

#[derive(Debug, Clone, Default)]
pub struct Waiting {
    pub attempt: String,
    /// When its run began, so that older runs finish before newer ones get far.
    pub since: Timestamp,
    /// How much each runner has already of what the job needs, by its id.
    pub warmth: BTreeMap<String, u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Placement {
    pub offers: Vec<Offer>,
    /// To be remembered for the next pass.
    pub turns: BTreeMap<Owner, u64>,
    /// Why each queue that still has jobs has stopped, by its key.
    pub obstacles: BTreeMap<String, Obstacle>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    pub attempt: String,
    pub runner: String,
    /// For an agent.
    pub pick: Option<Pick>,
}

impl Fleet {
    pub fn new(
        runners: Vec<impl Into<Arc<Candidate>>>,
        quotas: BTreeMap<String, Quota>,
        turns: &BTreeMap<Owner, u64>,
    ) -> Self {
        let mut runners: Vec<Arc<Candidate>> = runners.into_iter().map(Into::into).collect();
        runners.sort_by(|one, other| one.id.cmp(&other.id));
        let mut shares = Shares::default();
        shares.quotas = quotas;
        turns.iter().for_each(|(owner, turn)| shares.note_turn(owner, *turn));
        Self { runners: runners.into_iter().map(Loaded::idle).collect(), shares, ..Self::default() }
    }

    /// Counts jobs that a runner has or was offered. Those of a runner that is away still count against caps.
    pub fn add_load(&mut self, runner: &str, demand: &Demand, jobs: u32) {
        if let Ok(position) = self.runners.binary_search_by(|loaded| loaded.runner.id.as_str().cmp(runner)) {
            self.runners[position].add(demand, jobs);
        }
        if demand.sandboxed {
            self.shares.add_running(&demand.owner, jobs);
        }
    }

    /// For each runner that could start such a job now, how many at most. An error if none could even when idle.
    pub fn room_for(&self, demand: &Demand) -> Result<Vec<u32>, Obstacle> {
        let runners = fitting(demand, &self.runners)?.into_iter().map(|position| &self.runners[position]);
        Ok(runners.filter(|loaded| loaded.shortage(demand).is_none()).map(|loaded| loaded.free_slots(demand)).collect())
    }

    /// Why such a job could not start even on idle runners, if it could not.
    pub fn check(&self, demand: &Demand) -> Result<(), Obstacle> {
        self.suiting(demand, &fitting(demand, &self.runners)?).map(drop)
    }

    /// Where such a job could start at some time: stops, holds and caps pass, and so play no part.
    pub fn ways_for(&self, demand: &Demand) -> Result<Vec<Way>, Obstacle> {
        let fitting = fitting(demand, &self.runners)?;
        match self.suiting(demand, &fitting) {
            Ok(_) | Err(Obstacle::AccountHeld(_) | Obstacle::AccountCap { .. }) => {}
            Err(obstacle) => return Err(obstacle),
        }
        let way_through = |position: usize| {
            let picks = self.accounts.all_picks(demand, &self.runtimes_on(&[position]));
            Way {
                runner: self.runners[position].runner.clone(),
                accounts: picks.iter().filter_map(|pick| pick.account.clone()).collect(),
                runtimes: picks.into_iter().map(|pick| pick.runtime).collect(),
            }
        };
        Ok(fitting
            .into_iter()
            .map(way_through)
            .filter(|way| demand.choices.is_empty() || !way.runtimes.is_empty())
            .collect())
    }

    pub fn place(mut self, queues: Vec<Queue>) -> Placement {
        let mut placement = Placement::default();
        let mut moving = Vec::new();
        for queue in queues {
            let may_start = self.check_stops(&queue.demand).and_then(|()| self.check(&queue.demand));
            match may_start.and_then(|()| fitting(&queue.demand, &self.runners)) {
                Ok(fitting) => moving.push((queue, fitting)),
                Err(obstacle) => drop(placement.obstacles.insert(queue.key, obstacle)),
            }
        }
        while let Some(next) = self.passed_over(&moving).or_else(|| self.next_among(&moving)) {
            let (Queue { demand, jobs, .. }, fitting) = &mut moving[next];
            let Some(job) = jobs.pop_front() else { break };
            match self.offer(demand, job, fitting) {
                Ok(offer) => {
                    placement.offers.push(offer);
                    if demand.sandboxed {
                        placement.turns.insert(demand.owner.clone(), self.shares.serve(&demand.owner));
                    }
                }
                Err(obstacle) => drop(placement.obstacles.insert(moving.remove(next).0.key, obstacle)),
            }
        }
        placement
    }

    fn check_stops(&self, demand: &Demand) -> Result<(), Obstacle> {
        let stop = self.stops.iter().find(|stop| demand.lane == Lane::Work && stop.covers(&demand.owner.project));
        stop.map_or(Ok(()), |stop| Err(Obstacle::Stopped(stop.to_string())))
    }

    /// By rank.
    fn runtimes_on(&self, positions: &[usize]) -> Vec<&Runtime> {
        let runners = positions.iter().map(|&position| &self.runners[position].runner);
        let mut runtimes: Vec<_> = runners.flat_map(|runner| &runner.profile.runtimes).collect();
        runtimes.sort_by_key(|runtime| (runtime.rank, &runtime.name));
        runtimes.dedup();
        runtimes
    }

    /// The queue that was served longest ago, if it has no room. Its room is kept first, or those who run
    /// less would take each bit that comes free.
    fn passed_over(&self, queues: &[(Queue, Vec<usize>)]) -> Option<usize> {
        let heads = queues.iter().enumerate().filter_map(|(position, (queue, _))| {
            self.shares.check_caps(&queue.demand.owner).ok().filter(|()| queue.demand.sandboxed)?;
            Some((self.shares.seniority(&queue.demand), queue.jobs.front()?.since, position))
        });
        let (.., position) = heads.min()?;
        let (queue, fitting) = &queues[position];
        fitting.iter().all(|&runner| self.runners[runner].shortage(&queue.demand).is_some()).then_some(position)
    }

    fn next_among(&self, queues: &[(Queue, Vec<usize>)]) -> Option<usize> {
        let heads = queues.iter().enumerate().filter_map(|(position, (queue, _))| {
            Some((self.shares.rank(&queue.demand), queue.jobs.front()?.since, position))
        });
        heads.min().map(|(.., position)| position)
    }

    fn offer(&mut self, demand: &Demand, job: Waiting, fitting: &[usize]) -> Result<Offer, Obstacle> {
        let (suiting, mut pick) = self.suiting(demand, fitting)?;
        let position = self.choose_runner(demand, &job, &suiting)?;
        let chosen = &mut self.runners[position];
        chosen.add(demand, 1);
        if let Some(pick) = &mut pick {
            let own = chosen.runner.profile.runtimes.iter().find(|runtime| runtime.name == pick.runtime);
            pick.version = own.map(|runtime| runtime.version.clone()).unwrap_or_default();
            self.accounts.add_use(&demand.owner.project, pick, 1);
        }
        Ok(Offer { attempt: job.attempt, runner: chosen.runner.id.clone(), pick })
    }

    /// For an agent, what it would run on now, and those of the runners that have that.
    fn suiting(&self, demand: &Demand, fitting: &[usize]) -> Result<(Vec<usize>, Option<Pick>), Obstacle> {
        if demand.choices.is_empty() {
            return Ok((fitting.to_vec(), None));
        }
        let runtimes_of = |&position: &usize| self.runners[position].runner.profile.runtimes.iter();
        let (pick, account) = self.accounts.pick(demand, &self.runtimes_on(fitting))?;
        let suits = |runtime: &Runtime| {
            runtime.name == pick.runtime
                && account.map_or(runtime.providers.is_empty(), |account| runtime.way_to_use(account).is_some())
        };
        Ok((fitting.iter().copied().filter(|position| runtimes_of(position).any(suits)).collect(), Some(pick)))
    }

    /// The warmest that has room, and among those the emptiest.
    fn choose_runner(&mut self, demand: &Demand, job: &Waiting, fitting: &[usize]) -> Result<usize, Obstacle> {
        if demand.sandboxed && demand.lane != Lane::Probe {
            self.shares.check_caps(&demand.owner)?;
        }
        let with_room = fitting.iter().copied().filter(|&position| self.runners[position].shortage(demand).is_none());
        let merit = |&position: &usize| {
            let loaded = &self.runners[position];
            (job.warmth.get(&loaded.runner.id), loaded.free_slots(demand), Reverse(position))
        };
        with_room.max_by_key(merit).ok_or_else(|| self.wait_for_room(demand, fitting))
    }

    /// Keeps room on the emptiest runner, or smaller jobs would take each bit as it comes free.
    fn wait_for_room(&mut self, demand: &Demand, fitting: &[usize]) -> Obstacle {
        let mut shortages = BTreeMap::<_, Vec<_>>::new();
        for loaded in fitting.iter().map(|&position| &self.runners[position]) {
            if let Some(shortage) = loaded.shortage(demand) {
                shortages.entry(shortage).or_default().push(loaded.runner.name.clone());
            }
        }
        shortages.values_mut().for_each(|names| names.sort());
        if let Some(&emptiest) = fitting.iter().min_by_key(|&&position| self.runners[position].taken()) {
            self.runners[emptiest].promise(demand);
        }
        Obstacle::Busy(shortages)
    }
}
