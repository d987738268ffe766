//! Runners: letting them in, talking to them, giving them work, and noticing their silence.

mod expiry;
mod members;
mod scheduler;
mod session;

pub use members::{Invite, RunnerView};
pub(crate) use session::Sessions;
pub use session::{Order, Session};
