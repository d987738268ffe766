//! When a silent runner loses its attempts.
//!
//! No two clocks are ever compared. Heartbeats advance a counter, and a lease ends only after this
//! control plane has itself watched that counter stand still for the lease's whole length.

use std::collections::HashMap;
use std::time::Duration;

/// A runner can miss several heartbeats and keep its leases.
const BEATS_PER_LEASE: u32 = 6;

pub fn heartbeat_interval(lease: Duration) -> Duration {
    lease / BEATS_PER_LEASE
}

pub struct LeaseWatch {
    lease: Duration,
    silences: HashMap<String, Silence>,
}

#[derive(Clone, Copy)]
struct Silence {
    beats: u64,
    length: Duration,
}

impl LeaseWatch {
    pub fn new(lease: Duration) -> Self {
        Self { lease, silences: HashMap::new() }
    }

    /// Takes the heartbeat counter of each runner that holds leases, read `elapsed` after the last
    /// reading. Returns the runners whose leases have expired.
    pub fn observe(&mut self, elapsed: Duration, counters: impl IntoIterator<Item = (String, u64)>) -> Vec<String> {
        // A long gap means that the control plane was not running, and could not have heard anyone.
        let watched = elapsed.min(heartbeat_interval(self.lease));
        let silence_of = |(runner, beats): (String, u64)| {
            let ongoing = self.silences.get(&runner).filter(|silence| silence.beats == beats);
            let length = ongoing.map_or(Duration::ZERO, |silence| silence.length + watched);
            (runner, Silence { beats, length })
        };
        self.silences = counters.into_iter().map(silence_of).collect();
        let expired = self.silences.iter().filter(|(_, silence)| silence.length >= self.lease);
        expired.map(|(runner, _)| runner.clone()).collect()
    }

    /// Call when the counters could not be read: heartbeats could not be recorded either.
    pub fn start_over(&mut self) {
        self.silences.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEASE: Duration = Duration::from_secs(60);
    const TICK: Duration = Duration::from_secs(10);

    /// How many more readings of a counter that stands at `beats` it takes to expire.
    fn readings_to_expiry(watch: &mut LeaseWatch, elapsed: Duration, beats: u64) -> usize {
        (1..).find(|_| !watch.observe(elapsed, [("runner".to_owned(), beats)]).is_empty()).unwrap()
    }

    #[test]
    fn a_lease_ends_after_a_whole_lease_of_observed_silence() {
        assert_eq!(readings_to_expiry(&mut LeaseWatch::new(LEASE), TICK, 1), 7);
    }

    #[test]
    fn a_control_plane_that_slept_expires_nothing_sooner() {
        assert_eq!(readings_to_expiry(&mut LeaseWatch::new(LEASE), Duration::from_secs(3600), 1), 7);
    }

    #[test]
    fn a_heartbeat_or_a_database_outage_starts_the_count_again() {
        let mut watch = LeaseWatch::new(LEASE);
        readings_to_expiry(&mut watch, TICK, 1);
        assert_eq!(readings_to_expiry(&mut watch, TICK, 2), 7);
        watch.start_over();
        assert_eq!(readings_to_expiry(&mut watch, TICK, 2), 7);
    }
}
