//! Which job goes next, which runner takes it, and why the others wait.

mod demand;
mod fit;
mod fleet;
mod obstacle;
mod pick;
mod runner;
mod shares;
mod stop;
#[cfg(test)]
mod tests;

pub use self::demand::{Demand, Lane, Owner, Priority, Resources};
pub use self::fleet::{Fleet, Offer, Placement, Queue, Waiting, Way};
pub use self::obstacle::Obstacle;
pub use self::pick::{Accounts, Pick};
pub use self::runner::{Candidate, Disk, Profile, ProviderUse, Runtime, Scope};
pub use self::shares::Quota;
pub use self::stop::Stop;

/// The reason that a queued job is stored with. What holds it up is worked out when someone asks.
pub const NO_FREE_RUNNER: &str = "waiting for a free runner";
