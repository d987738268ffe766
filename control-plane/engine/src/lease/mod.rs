//! Who may execute an attempt, and for how long.
//!
//! A [`Hold`] is the control plane's record of one attempt, and a [`Presence`] that of one runner.
//! Whoever changes either holds its row's lock.

mod hold;
mod presence;
mod watch;

use std::time::Duration;

pub use self::hold::{Acceptance, Finish, Hold, Phase};
pub use self::presence::Presence;
pub use self::watch::{Lapse, LeaseWatch};

/// A runner can miss several heartbeats and keep its leases.
const BEATS_PER_LEASE: u32 = 6;

pub fn heartbeat_interval(lease: Duration) -> Duration {
    lease / BEATS_PER_LEASE
}

/// A runner's right to execute an attempt.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lease {
    pub attempt: String,
    pub fence: u64,
}

/// Where a runner that has just connected and the control plane disagree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Disagreement {
    /// Accepted by the runner, which no longer has them.
    pub lost: Vec<Lease>,
    /// Named by the runner, and no longer its own.
    pub revoked: Vec<Lease>,
}

impl Disagreement {
    /// All other leases are adopted as they are.
    pub fn between(accepted: &[Lease], named_by_runner: &[Lease]) -> Self {
        let only_in =
            |these: &[Lease], not: &[Lease]| these.iter().filter(|lease| !not.contains(lease)).cloned().collect();
        Self { lost: only_in(accepted, named_by_runner), revoked: only_in(named_by_runner, accepted) }
    }
}
