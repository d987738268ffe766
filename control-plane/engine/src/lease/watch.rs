//! When a silent runner loses its attempts.
//!
//! No two clocks are ever compared. Heartbeats advance a counter, and a lease ends only after this
//! control plane has itself watched that counter stand still for the lease's whole length.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Presence;

const READINGS_PER_LEASE: u32 = 12;

pub struct LeaseWatch {
    interval: Duration,
    silences: BTreeMap<String, Silence>,
}

#[derive(Clone, Copy)]
struct Silence {
    beats: u64,
    length: Duration,
}

/// A runner that has been silent for half its lease or more. Its stream may look open, and is dead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lapse {
    pub runner: String,
    /// Where its counter stands.
    pub beats: u64,
    /// Its attempts are lost too.
    pub has_expired: bool,
}

impl LeaseWatch {
    pub fn new(lease: Duration) -> Self {
        Self { interval: lease / READINGS_PER_LEASE, silences: BTreeMap::new() }
    }

    /// The time to leave between two readings.
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// Takes the runners that are connected or have attempts, read `elapsed` after the last reading.
    pub fn observe(&mut self, elapsed: Duration, runners: impl IntoIterator<Item = (String, Presence)>) -> Vec<Lapse> {
        // A long gap means that the control plane was not running, and could not have heard anyone.
        let watched = elapsed.min(self.interval);
        let before = std::mem::take(&mut self.silences);
        let mut lapses = Vec::new();
        for (runner, Presence { beats, lease, connected, .. }) in runners {
            let ongoing = before.get(&runner).filter(|silence| silence.beats == beats);
            let length = ongoing.map_or(Duration::ZERO, |silence| silence.length + watched);
            // The margin lets a runner whose clock is slow by a thirteenth still freeze first.
            let has_expired = length >= lease + lease / READINGS_PER_LEASE;
            if has_expired || (connected && length >= lease / 2) {
                lapses.push(Lapse { runner: runner.clone(), beats, has_expired });
            }
            self.silences.insert(runner, Silence { beats, length });
        }
        lapses
    }

    /// Call when the database could not be written to: heartbeats could not be recorded either.
    pub fn start_over(&mut self) {
        self.silences.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(60);
    const TICK: Duration = Duration::from_secs(5);

    fn at(beats: u64) -> Presence {
        Presence { session: 1, connected: true, beats, lease: LEASE }
    }

    /// How many more readings it takes until the runner counts as away, and until its leases expire.
    fn readings(watch: &mut LeaseWatch, elapsed: Duration, runner: Presence) -> (usize, usize) {
        let lapses: Vec<_> = (0..100).map(|_| watch.observe(elapsed, [("runner".to_owned(), runner)]).pop()).collect();
        let away = lapses.iter().position(Option::is_some);
        let expired = lapses.iter().position(|lapse| lapse.as_ref().is_some_and(|lapse| lapse.has_expired));
        (away.unwrap(), expired.unwrap())
    }

    #[test]
    fn a_lease_ends_after_a_whole_lease_of_observed_silence() {
        assert_eq!(readings(&mut LeaseWatch::new(LEASE), TICK, at(1)), (6, 13));
    }

    #[test]
    fn a_control_plane_that_slept_expires_nothing_sooner() {
        assert_eq!(readings(&mut LeaseWatch::new(LEASE), Duration::from_secs(3600), at(1)), (6, 13));
    }

    #[test]
    fn a_heartbeat_or_a_database_outage_starts_the_count_again() {
        let mut watch = LeaseWatch::new(LEASE);
        readings(&mut watch, TICK, at(1));
        assert_eq!(readings(&mut watch, TICK, at(2)), (6, 13));
        watch.start_over();
        assert_eq!(readings(&mut watch, TICK, at(2)), (6, 13));
    }

    #[test]
    fn a_runner_keeps_the_lease_that_another_control_plane_gave_it() {
        assert_eq!(readings(&mut LeaseWatch::new(LEASE), TICK, Presence { lease: LEASE * 2, ..at(1) }), (12, 26));
    }
}
