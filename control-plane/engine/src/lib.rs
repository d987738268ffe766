//! Runs, placement and leases as pure functions of state, event and time.
//!
//! Nothing here reads a clock, a database or a socket. What should happen next comes back as data,
//! which the caller commits together with the new state.

mod event;
mod job;
pub mod lease;
pub mod placement;
mod procedure;
mod run;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;

pub use baton_sop::{NodeIndex, Object};
pub use event::*;
pub use job::*;
pub use procedure::Procedure;
pub use run::{Effect, Halt, Nodes, Refusal, Run, Transition};
pub use snapshot::*;
pub use state::*;
