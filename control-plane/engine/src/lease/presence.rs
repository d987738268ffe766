//! A runner's streams, of which only the latest counts, whichever control plane it goes to.

use std::time::Duration;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Presence {
    /// The number of its latest session.
    pub session: u64,
    pub connected: bool,
    /// Counts its signs of life.
    pub beats: u64,
    /// As the runner was told it. Control planes may be set differently.
    pub lease: Duration,
}

impl Presence {
    /// Returns the new session's number.
    ///
    /// `latest` was read before the runner was asked for its Hello. If another session has opened
    /// since, the Hello is late, and would lose the attempts that were granted after it was sent.
    pub fn open(&mut self, latest: u64, lease: Duration) -> Option<u64> {
        if self.session != latest {
            return None;
        }
        // Until its first heartbeat, the runner may not have heard of a shorter one.
        let lease = lease.max(self.lease);
        *self = Self { session: latest + 1, connected: true, beats: self.beats + 1, lease };
        Some(self.session)
    }

    pub fn is_open(&self, session: u64) -> bool {
        self.connected && self.session == session
    }

    /// Returns whether the leases were renewed. A session that was closed renews none: some may be lost.
    pub fn beat(&mut self, session: u64, lease: Duration) -> bool {
        let is_open = self.is_open(session);
        if is_open {
            (self.beats, self.lease) = (self.beats + 1, lease);
        }
        is_open
    }

    /// Does nothing if a later session has opened.
    pub fn close(&mut self, session: u64) {
        self.connected &= self.session != session;
    }

    /// Closes the session, unless the runner was heard from after its counter stood at `beats`.
    pub fn fall_silent(&mut self, beats: u64) -> bool {
        let is_silent = self.beats == beats;
        self.connected &= !is_silent;
        is_silent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shorter_lease_counts_once_the_runner_has_heard_of_it() {
        let (long, short) = (Duration::from_secs(60), Duration::from_secs(10));
        let mut presence = Presence { lease: long, ..Presence::default() };
        let session = presence.open(0, short).unwrap();
        assert_eq!(presence.lease, long);
        assert!(presence.beat(session, short));
        assert_eq!(presence.lease, short);
    }
}
