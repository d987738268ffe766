//! The real binary, end to end: real daemons, kernel, git and agent. Only the model is scripted.
//!
//! Each test has a folder, a `BATON_HOME` and loopback ports of its own.

#![allow(clippy::unwrap_used)]

mod harness;
#[path = "../services/mod.rs"]
mod services;

mod agent;
mod api;
mod backup;
mod board;
mod caches;
mod catalog;
mod checks;
mod cluster;
mod commands;
mod console;
mod containment;
mod definitions;
mod delivery;
mod ending;
mod faults;
mod fleet;
mod following;
mod forges;
mod images;
mod kernels;
mod language;
mod learning;
mod leases;
mod local;
mod loops;
mod manual;
mod mcp;
mod merges;
mod network;
mod night;
mod recovery;
mod replicas;
mod retention;
mod runs;
mod scheduling;
mod secrets;
mod shell;
mod soak;
mod store;
mod team;
mod telemetry;
mod toolchains;
mod workspace;
