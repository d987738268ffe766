//! Time, and what goes wrong in it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use strum::IntoEnumIterator;

use crate::checks::{self, Broken};
use crate::database::Database;
use crate::network::{Host, Network};
use crate::plane::Plane;
use crate::runner::Runner;

pub const LEASE: Duration = Duration::from_secs(12);
pub const TICK: Duration = Duration::from_millis(250);
pub const PLANES: usize = 2;
pub const RUNNERS: usize = 3;
const STORM: Duration = Duration::from_secs(120);
/// After the storm, all must be done by then.
const END: Duration = Duration::from_secs(1200);
const RUNS: usize = 8;

/// One can be left out, to show that the checks would miss it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Safeguard {
    Fence,
    Freezing,
    SessionCheck,
}

/// The rare cases that the faults are there to bring about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Case {
    Reported,
    Adopted,
    Expired,
    LostAtHello,
    LateHello,
    StaleAccept,
    RepeatedAccept,
    StaleReport,
    RepeatedReport,
    Stopped,
    Thawed,
    KilledFrozen,
}

#[derive(Default)]
pub struct Tally(BTreeMap<Case, u64>);

/// What every actor has to hand.
pub struct Scene {
    pub now: Duration,
    pub random: Rng,
    pub network: Network,
    pub left_out: Option<Safeguard>,
    pub tally: Tally,
}

/// Wrong by any amount, and fast or slow by up to 3%.
pub struct Clock {
    offset: Duration,
    rate: f64,
}

pub struct World {
    scene: Scene,
    database: Database,
    planes: Vec<Plane>,
    runners: Vec<Runner>,
    /// Until when each process is stopped.
    pauses: BTreeMap<Host, Duration>,
}

impl World {
    pub fn new(seed: u64, left_out: Option<Safeguard>) -> Self {
        let mut random = Rng::with_seed(seed);
        let database = Database::new(&mut random);
        let planes = (0..PLANES).map(|number| Plane::new(number, Clock::new(&mut random))).collect();
        let runners = (0..RUNNERS).map(|number| Runner::new(number, Clock::new(&mut random))).collect();
        let network = Network::new(random.fork());
        let scene = Scene { now: Duration::ZERO, random, network, left_out, tally: Tally::default() };
        Self { scene, database, planes, runners, pauses: BTreeMap::new() }
    }

    pub fn play(mut self) -> Result<Tally, Broken> {
        while self.scene.now < END {
            self.scene.now += TICK;
            self.scene.network.is_stormy = self.scene.now < STORM;
            if self.scene.network.is_stormy {
                self.disturb();
            } else {
                self.database.runners.values_mut().for_each(|runner| runner.draining = false);
            }
            self.tick();
            checks::always(&self.database, &self.runners, self.scene.now)
                .map_err(|broken| format!("after {:?}, {broken}", self.scene.now))?;
            if self.scene.now > STORM && checks::at_rest(&self.database, &self.runners).is_ok() {
                return Ok(self.scene.tally);
            }
        }
        checks::at_rest(&self.database, &self.runners).map(|()| self.scene.tally)
    }

    fn tick(&mut self) {
        let now = self.scene.now;
        let is_awake = |host| self.pauses.get(&host).is_none_or(|until| now >= *until);
        self.database.now = now;
        for (number, plane) in self.planes.iter_mut().enumerate() {
            if is_awake(Host::Plane(number)) {
                plane.tick(&mut self.scene, &mut self.database);
            }
        }
        for (number, runner) in self.runners.iter_mut().enumerate() {
            if is_awake(Host::Runner(number)) {
                runner.tick(&mut self.scene);
            }
            // They are processes of their own, and go on while their runner is stopped.
            runner.run_sandboxes(&mut self.scene);
        }
    }

    fn disturb(&mut self) {
        let Scene { now, random, network, .. } = &mut self.scene;
        let (plane, runner) = (random.usize(..PLANES), random.usize(..RUNNERS));
        let host = if random.bool() { Host::Plane(plane) } else { Host::Runner(runner) };
        let until = *now + LEASE.mul_f64(random.f64() * 2.5);
        if self.database.runs.len() < RUNS && random.u32(..40) == 0 {
            self.database.start_run(random);
        }
        match random.u32(..300) {
            0 | 1 => self.planes[plane].crash(network, *now),
            2 => self.runners[runner].crash(network, *now),
            3..=6 => drop(self.pauses.insert(host, until)),
            7..=10 => network.cut_off(host, until),
            11 => self.database.down_until = until,
            12 => self.database.cancel_a_run(random),
            13..=30 => {
                let row = self.database.runners.values_mut().nth(runner).unwrap();
                row.draining = !row.draining && random.bool();
            }
            _ => {}
        }
    }
}

impl Clock {
    fn new(random: &mut Rng) -> Self {
        Self { offset: Duration::from_secs(random.u64(..1_000_000)), rate: 0.97 + random.f64() * 0.06 }
    }

    pub fn at(&self, now: Duration) -> Duration {
        self.offset + now.mul_f64(self.rate)
    }
}

impl Tally {
    pub fn note(&mut self, case: Case) {
        *self.0.entry(case).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(case, count)| *self.0.entry(case).or_default() += count);
    }

    pub fn never_seen(&self) -> Vec<Case> {
        Case::iter().filter(|case| !self.0.contains_key(case)).collect()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
