//! Baton's file formats: SOPs, roles, skills and project files are parsed, validated and rendered here. No I/O.
//!
//! A file is read in one pass that collects every problem, each with its place and a remedy.

mod board;
mod budget;
mod call;
mod choice;
mod cron;
mod declared;
mod delivery;
mod diagnostic;
mod flow;
mod front_matter;
mod graph;
mod hours;
mod learning;
mod model;
pub mod names;
mod outline;
mod people;
mod playbook;
mod project;
mod read;
mod release;
mod rewrite;
mod role;
pub mod schema;
mod scope;
mod skill;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod tools;
mod untrusted;
mod yaml;

pub use board::{BACKLOG, BLOCKED, Columns, DONE, DROPPED, TaskFacts, TaskSops, TaskType, is_same_column};
pub use budget::{Budget, Caps, parse_dollars, parse_tokens};
pub use call::{Callee, SOP_EXTENSIONS, has_extension, is_path};
pub use choice::{Choice, Effort};
pub use cron::{Cron, CronError};
pub use declared::{Declared, InputError, OutputError, ValueType};
pub use delivery::{Checks, Deliver, Destination, Until};
pub use diagnostic::{Diagnostic, Loaded, Report, Severity};
pub use flow::*;
pub use graph::{Graph, NodeIndex};
pub use hours::{Hours, Week};
pub use learning::{Evolution, MemorySettings, Suite, Targets};
pub use model::*;
pub use outline::{Outline, OutlinedNode};
pub use people::{Approver, Panel, Permission, UserRole, Voter};
pub use playbook::{ChangeSet, Playbook, SkillText};
pub use project::{Fetching, Project};
pub use read::kinds::Kind;
pub use read::scalars::{parse_duration, parse_share, parse_size};
pub use read::{Known, Lookup};
pub use release::{Component, Environment, Release, SmokeCheck, Stage, When};
pub use rewrite::{Edit, EditError};
pub use role::{Role, Rule};
pub use scope::{NodeFacts, Outputs, RunFacts, Scope};
pub use skill::Skill;
pub use source::{MAX_FILE_BYTES, decode_text, one_line};
pub use template::{NOT_DEFINED, NodeReads, RenderError, Template};
pub use tools::{McpServer, ToolKind};
pub use untrusted::untrusted;

/// A JSON object: inputs, outputs.
pub type Object = serde_json::Map<String, serde_json::Value>;
