//! Runs: starting, reading, following and steering them.

mod applied;
mod approvers;
mod child;
mod create;
mod deliveries;
mod diff;
mod effects;
mod failure;
mod pins;
mod read;
mod selection;
mod steer;
mod summary;
mod transition;
mod watch;

use baton_store::Reader;

pub(crate) use self::applied::{DETOUR, is_any_protected, is_by_maintainer};
pub(crate) use self::create::{Start, checked_inputs, owner};
pub(crate) use self::selection::{Selection, no_skill};
pub use create::NewRun;
pub(crate) use deliveries::default_branch_objection;
pub(crate) use failure::why_it_failed;
pub(crate) use pins::{Pinned, Pins};
pub use read::{NodeView, RunView};
pub use selection::SopChoice;
pub use steer::Decided;
pub(crate) use transition::LockedRun;
pub use watch::RunUpdate;

use crate::{Error, Result, Run};

pub(crate) async fn run_named(db: &mut Reader, id: &str) -> Result<Run> {
    db.run(id).await?.ok_or_else(|| no_run(id))
}

pub(crate) fn no_run(id: &str) -> Error {
    // Only a task's key has a hyphen.
    let remedy = if id.contains('-') {
        format!("`baton task show {id}` names the task's runs")
    } else {
        "`baton status` lists them".into()
    };
    Error::NotFound(format!("there is no run `{id}`: {remedy}"))
}
