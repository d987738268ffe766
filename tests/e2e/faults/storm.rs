//! The faults. Two at a time overlap, and each lasts for up to two leases.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal;

use super::LEASE_SECONDS;
use super::load::Progress;
use crate::cluster::{Cluster, PLANES, RUNNERS};

const AT_A_TIME: usize = 2;
const STEP: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill(Role),
    Stop(Role),
    CutOff(Role),
    CrashDatabase,
    StopS3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    ControlPlane,
    Runner,
}

struct Ongoing {
    fault: Fault,
    /// The daemon's position, if the fault is a daemon's.
    daemon: Option<usize>,
    until: Instant,
}

fn all_faults() -> Vec<Fault> {
    let of_daemon = |role| [Fault::Kill(role), Fault::Stop(role), Fault::CutOff(role)];
    [&of_daemon(Role::ControlPlane)[..], &of_daemon(Role::Runner), &[Fault::CrashDatabase, Fault::StopS3]].concat()
}

/// Goes on until the last run is submitted, and says how often each fault came. All are healed at the end.
pub fn rage(cluster: &mut Cluster, seed: u64, progress: &Progress, is_over: impl Fn() -> bool) -> BTreeMap<Fault, u32> {
    let (mut random, mut counts) = (Rng::with_seed(seed), BTreeMap::new());
    let (mut deck, mut ongoing, mut next) = (Vec::new(), Vec::<Ongoing>::new(), Instant::now());
    while !is_over() || !ongoing.is_empty() {
        std::thread::sleep(STEP);
        ongoing.extract_if(.., |fault| Instant::now() >= fault.until).for_each(|over| over.heal(cluster));
        cluster.daemons[PLANES].iter_mut().for_each(|plane| plane.restart_if_it_has_ended(&cluster.world));
        progress.has_seen_every_fault.store(counts.len() == all_faults().len(), Ordering::Relaxed);
        if is_over()
            || progress.is_all_submitted.load(Ordering::Relaxed)
            || ongoing.len() == AT_A_TIME
            || Instant::now() < next
        {
            continue;
        }
        if deck.is_empty() {
            deck = all_faults();
            random.shuffle(&mut deck);
        }
        let fault = deck[deck.len() - 1];
        let daemon = fault.role().map(|role| random.usize(if role == Role::Runner { RUNNERS } else { PLANES }));
        if ongoing.iter().all(|other| other.daemon != daemon) {
            let mut up_to_leases = |leases: f64| Duration::from_secs(LEASE_SECONDS).mul_f64(leases * random.f64());
            ongoing.push(Ongoing { fault, daemon, until: Instant::now() + up_to_leases(2.0) }.begin(cluster));
            next = Instant::now() + up_to_leases(2.0);
            *counts.entry(fault).or_default() += 1;
            deck.pop();
        }
    }
    counts
}

impl Fault {
    fn role(self) -> Option<Role> {
        match self {
            Self::Kill(role) | Self::Stop(role) | Self::CutOff(role) => Some(role),
            Self::CrashDatabase | Self::StopS3 => None,
        }
    }
}

impl Ongoing {
    fn begin(self, cluster: &mut Cluster) -> Self {
        let daemon = &mut cluster.daemons[self.daemon.unwrap_or_default()];
        match self.fault {
            Fault::Kill(_) => daemon.kill(),
            Fault::Stop(_) => daemon.signal(Signal::SIGSTOP),
            Fault::CutOff(_) => daemon.host.set_cut_off(&cluster.world, true),
            Fault::CrashDatabase => cluster.crash_database(),
            Fault::StopS3 => cluster.s3.server.signal(Signal::SIGSTOP),
        }
        self
    }

    fn heal(self, cluster: &mut Cluster) {
        let daemon = &mut cluster.daemons[self.daemon.unwrap_or_default()];
        match self.fault {
            Fault::Kill(_) => daemon.start_again(&cluster.world),
            Fault::Stop(_) => daemon.signal(Signal::SIGCONT),
            Fault::CutOff(_) => daemon.host.set_cut_off(&cluster.world, false),
            Fault::CrashDatabase => cluster.world.database().start_again(),
            Fault::StopS3 => cluster.s3.server.signal(Signal::SIGCONT),
        }
    }
}
