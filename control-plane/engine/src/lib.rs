//! Runs, placement and leases as pure functions of state, event and time.
//!
//! Nothing here reads a clock, a database or a socket. What should happen next comes back as data,
//! which the caller commits together with the new state.

mod account;
pub mod as_base64;
pub mod board;
mod bulletin;
mod delivery;
mod event;
mod family;
mod forge;
mod job;
mod key;
pub mod learning;
pub mod lease;
mod ledger;
mod memory;
mod node;
mod pace;
pub mod placement;
mod procedure;
pub mod rehearsal;
mod report;
mod run;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;
pub mod trigger;
mod verdict;
mod wait;

pub use account::{Account, AccountHold, Provider, Rebuff, Trouble};
pub use baton_sop::Object;
pub use bulletin::{Bulletin, BulletinKind, Interest, Troubled, WaitingNode};
pub use delivery::*;
pub use event::*;
pub use family::*;
pub use forge::*;
pub use job::*;
pub use key::NodeKey;
pub use ledger::{Ledger, Payment, ProjectBudget, Shortage};
pub use memory::Memory;
pub use node::*;
pub use pace::{Night, Pace, UsageWindow};
pub use procedure::Procedure;
pub use report::*;
pub use run::{Effect, Halt, Nodes, Refusal, Run, Transition};
pub use snapshot::*;
pub use state::*;
pub use verdict::*;
pub(crate) use wait::*;
