//! The real binary, end to end: real daemons, kernel, git and agent. Only the model is scripted.
//!
//! Each test has a folder, a `BATON_HOME` and loopback ports of its own.

#![allow(clippy::unwrap_used)]

mod harness;

mod agent;
mod api;
mod commands;
mod delivery;
mod fleet;
mod following;
mod runs;
mod sandbox;
mod workspace;
