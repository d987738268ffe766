//! Each page, with what its forms do.

pub mod artifact;
pub mod board;
pub mod chat;
mod conversation;
pub mod decision;
pub mod designer;
pub mod fleet;
pub mod inbox;
pub mod insights;
pub mod learning;
pub mod log;
pub mod node;
pub mod run;
pub mod runs;
mod scorecard;
pub mod settings;
pub mod sign_in;
pub mod site;
mod source;
pub mod task;
mod task_form;
mod verdicts;
