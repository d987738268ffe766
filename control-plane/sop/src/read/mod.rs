//! From the YAML tree to the model.

mod body;
mod calls;
pub(crate) mod declarations;
mod defaults;
mod delivery;
mod doubts;
pub(crate) mod fields;
mod flow;
pub(crate) mod kinds;
pub(crate) mod network;
mod node;
mod process;
mod references;
pub(crate) mod release;
mod sandbox;
pub(crate) mod scalars;
mod sop;

pub(crate) use self::process::stopping_at_errors;
pub(crate) use defaults::Defaults;
pub(crate) use fields::Fields;
pub use sop::{Known, Lookup};
