//! Runs: starting, reading, following and steering them.

mod create;
mod diff;
mod pins;
mod read;
mod steer;
mod transition;
mod watch;

pub use create::{DefinitionFile, NewRun, SopChoice, Source};
pub(crate) use pins::Pins;
pub use read::{NodeView, RunView};
pub(crate) use transition::LockedRun;
pub use watch::RunUpdate;

use crate::Error;

fn no_run(id: &str) -> Error {
    Error::NotFound(format!("there is no run `{id}`: `baton status` lists them"))
}
