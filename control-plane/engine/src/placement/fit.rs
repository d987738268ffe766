//! Whether a job fits a runner at all, and whether it does now.

use std::sync::Arc;

use super::obstacle::Shortage;
use super::runner::label_list;
use super::{Candidate, Demand, Lane, Obstacle, Resources};

/// Built-in jobs are short and take no slot, so that a diff never waits behind an agent.
const BUILT_IN_JOBS_PER_RUNNER: u32 = 4;

/// A runner with the jobs that it holds or has been offered.
#[derive(Debug, Clone, Default)]
pub(super) struct Loaded {
    pub runner: Arc<Candidate>,
    sandboxes: u32,
    built_in: u32,
    taken: Resources,
    /// Kept free for jobs that are next in line and too large to start yet.
    promised: Resources,
}

impl Loaded {
    pub fn idle(runner: Arc<Candidate>) -> Self {
        Self { runner, ..Self::default() }
    }

    pub fn add(&mut self, demand: &Demand, jobs: u32) {
        *if demand.sandboxed { &mut self.sandboxes } else { &mut self.built_in } += jobs;
        self.taken.add(demand.resources, jobs);
    }

    pub fn promise(&mut self, demand: &Demand) {
        self.promised.add(demand.resources, 1);
    }

    pub fn free_slots(&self, demand: &Demand) -> u32 {
        let spare = u32::from(demand.lane == Lane::Probe);
        match demand.sandboxed {
            true => self.runner.profile.slots.saturating_add(spare).saturating_sub(self.sandboxes),
            false => BUILT_IN_JOBS_PER_RUNNER.saturating_sub(self.built_in),
        }
    }

    pub fn taken(&self) -> Resources {
        self.taken
    }

    /// What keeps the job from starting here now, if anything does.
    pub fn shortage(&self, demand: &Demand) -> Option<Shortage> {
        if self.free_slots(demand) == 0 {
            return Some(if demand.sandboxed { Shortage::Slots } else { Shortage::BuiltInSlots });
        }
        let mut with_promises = self.taken;
        with_promises.add(self.promised, 1);
        let promised_away = || self.shortage_beside(with_promises, demand).map(|_| Shortage::Promised);
        self.shortage_beside(self.taken, demand).or_else(promised_away)
    }

    fn shortage_beside(&self, others: Resources, demand: &Demand) -> Option<Shortage> {
        let Candidate { profile, disk, .. } = &*self.runner;
        let spare_disk = disk.free_bytes.saturating_sub(disk.reserve_bytes);
        let wanted = demand.resources;
        [
            (Shortage::Cpu, wanted.cpu_millis, profile.cpu_millis.saturating_sub(others.cpu_millis)),
            (Shortage::Memory, wanted.memory_bytes, profile.memory_bytes.saturating_sub(others.memory_bytes)),
            (Shortage::Disk, wanted.disk_bytes, spare_disk.saturating_sub(others.disk_bytes)),
        ]
        .into_iter()
        .find_map(|(shortage, wanted, free)| (wanted > free).then_some(shortage))
    }
}

/// The runners that pass every test so far, by position.
struct Sieve<'a> {
    runners: &'a [Loaded],
    left: Vec<usize>,
}

impl<'a> Sieve<'a> {
    /// If the test would leave none, `obstacle` is given the runners that failed it.
    fn keep(
        &mut self,
        test: impl Fn(&Candidate) -> bool,
        obstacle: impl FnOnce(Vec<&'a Candidate>) -> Obstacle,
    ) -> Result<(), Obstacle> {
        let runner = |position: &usize| &*self.runners[*position].runner;
        if !self.left.iter().map(runner).any(&test) {
            return Err(obstacle(self.left.iter().map(runner).collect()));
        }
        self.left.retain(|position| test(runner(position)));
        Ok(())
    }
}

/// The positions of the runners that could take such a job if they had no other.
pub(super) fn fitting(demand: &Demand, runners: &[Loaded]) -> Result<Vec<usize>, Obstacle> {
    let mut sieve = Sieve { runners, left: (0..runners.len()).collect() };
    let Demand { owner, labels, resources, .. } = demand;
    match &demand.runner {
        Some(origin) => sieve.keep(|runner| runner.id == *origin, |_| Obstacle::OriginAway)?,
        None => sieve.keep(|_| true, |_| Obstacle::NoRunner)?,
    }
    sieve.keep(|runner| runner.scope.serves(&owner.project), |_| Obstacle::Project(owner.project.clone()))?;
    sieve.keep(
        |runner| labels.iter().all(|(key, value)| runner.profile.labels.get(key) == Some(value)),
        |_| Obstacle::Labels(label_list(labels)),
    )?;
    for limit in &demand.limits {
        sieve.keep(|runner| runner.profile.limits.contains(limit), |_| Obstacle::Limit(limit.clone()))?;
    }

    let most = |runners: Vec<&Candidate>, of: fn(&Candidate) -> u64| runners.into_iter().map(of).max().unwrap_or(0);
    let names = |runners: Vec<&Candidate>| runners.iter().map(|runner| runner.name.clone()).collect();
    sieve.keep(
        |runner| runner.profile.cpu_millis >= resources.cpu_millis,
        |small| Obstacle::Cpu { wanted: resources.cpu_millis, most: most(small, |runner| runner.profile.cpu_millis) },
    )?;
    sieve.keep(
        |runner| runner.profile.memory_bytes >= resources.memory_bytes,
        |small| Obstacle::Memory {
            wanted: resources.memory_bytes,
            most: most(small, |runner| runner.profile.memory_bytes),
        },
    )?;
    sieve.keep(
        |runner| !runner.draining,
        |drained| match demand.runner {
            Some(_) => Obstacle::OriginDrained(drained[0].name.clone()),
            None => Obstacle::Draining(names(drained)),
        },
    )?;
    let disk_for = |runner: &Candidate| runner.disk.reserve_bytes.saturating_add(resources.disk_bytes);
    sieve.keep(
        |runner| runner.disk.free_bytes >= disk_for(runner),
        |full| {
            let best = full.into_iter().max_by_key(|runner| runner.disk.free_bytes).cloned().unwrap_or_default();
            Obstacle::Disk { wanted: disk_for(&best), free: best.disk.free_bytes, runner: best.name }
        },
    )?;
    sieve.keep(|runner| runner.disk.free_inodes >= runner.disk.reserve_inodes, |full| Obstacle::Inodes(names(full)))?;
    Ok(sieve.left)
}
