//! Runners: letting them in, talking to them, giving them work, and noticing their silence.

mod delays;
mod expiry;
mod invites;
mod members;
mod quotas;
mod scheduler;
mod session;
mod warmth;

pub(crate) use delays::{Delay, delays, held_families};
pub use invites::NewInvite;
pub use members::RunnerView;
pub use quotas::{QuotaChange, QuotaView};
pub(crate) use scheduler::{plan, read_fleet};
pub(crate) use session::Departures;
pub use session::{Admission, Hello, Order, Session};
pub(crate) use warmth::warmth_for;

use crate::access::Action;

const MANAGE_FLEET: Action<'static> = Action::Administer("manage the fleet");
