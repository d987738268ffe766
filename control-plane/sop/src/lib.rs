//! Baton's file formats: SOPs and roles are parsed, validated and rendered here. No I/O.
//!
//! A file is read in one pass that collects every problem, each with its place and a remedy.

mod diagnostic;
mod graph;
mod inputs;
mod model;
pub mod names;
mod project;
mod read;
mod role;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod yaml;

pub use diagnostic::{Diagnostic, Loaded, Report, Severity};
pub use graph::{Graph, NodeIndex};
pub use inputs::{Input, InputError, InputType};
pub use model::*;
pub use project::{Fetching, Project};
pub use role::Role;
pub use source::MAX_FILE_BYTES;
pub use template::{NodeReads, RenderError, Scope, Template};

/// A JSON object: inputs, outputs.
pub type Object = serde_json::Map<String, serde_json::Value>;
