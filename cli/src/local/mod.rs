//! The control plane and the runner that live in this machine's data folder.

mod daemon;
mod start;

pub use self::daemon::Daemon;
pub use self::start::{connect_or_start, start_both};
