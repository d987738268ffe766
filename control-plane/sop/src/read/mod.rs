//! From the YAML tree to the model.

mod defaults;
mod fields;
pub(crate) mod network;
mod node;
mod process;
mod references;
mod sandbox;
pub(crate) mod scalars;
mod sop;

pub(crate) use fields::Fields;
