//! The control plane's memory: a SQL database, and blobs in a folder or a bucket.
//!
//! Every query is portable SQL with `$1` parameters and 64-bit integers, and only [`database`]
//! knows which database runs it. The store makes no decisions: callers own the transactions.

#[macro_use]
mod database;

pub mod accounts;
pub mod attempts;
pub mod audit;
pub mod backups;
pub mod blobs;
pub mod budgets;
pub mod chats;
pub mod definitions;
pub mod deployments;
mod error;
pub mod events;
pub mod experiments;
pub mod golden_tasks;
pub mod holdings;
pub mod inputs;
pub mod installation;
pub mod invites;
pub mod ledgers;
pub mod lessons;
pub mod locks;
pub mod logs;
pub mod mailbox;
pub mod notifiers;
pub mod outbox;
pub mod performances;
pub mod playbooks;
pub mod projects;
pub mod pull_requests;
pub mod queue;
pub mod remotes;
pub mod repositories;
pub mod retention;
mod roster;
pub mod runners;
pub mod runs;
pub mod secrets;
pub mod shares;
mod sign_in;
pub mod specs;
mod stops;
pub mod tasks;
pub mod tokens;
pub mod trackers;
pub mod triggers;
pub mod usage;
pub mod users;
pub mod uses;

pub use database::{Listener, Location, Reader, SCHEMA_VERSION, Store, TABLES, Table, Writer};
pub use error::{Error, Result};
