//! Runs: starting, reading, following and steering them.

mod child;
mod create;
mod deliveries;
mod diff;
mod effects;
mod gates;
mod pins;
mod read;
mod selection;
mod steer;
mod transition;
mod watch;

pub(crate) use self::create::{Start, checked_inputs, owner};
pub(crate) use self::gates::{DETOUR, is_any_protected, is_by_maintainer};
pub(crate) use self::selection::{Selection, no_skill};
pub use create::NewRun;
pub(crate) use deliveries::default_branch_objection;
pub(crate) use pins::{Pinned, Pins};
pub use read::{NodeView, RunView};
pub use selection::SopChoice;
pub use steer::Decided;
pub(crate) use transition::LockedRun;
pub use watch::RunUpdate;

use crate::Error;

pub(crate) fn no_run(id: &str) -> Error {
    // Only a task's key has a hyphen.
    let remedy = if id.contains('-') {
        format!("`baton task show {id}` names a task's")
    } else {
        "`baton status` lists them".into()
    };
    Error::NotFound(format!("there is no run `{id}`: {remedy}"))
}
