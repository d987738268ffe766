//! The one binary: the admin's commands, and both daemons.

#[macro_use(all_pages, first_items)]
extern crate baton_proto;

#[macro_use]
mod print;

mod arguments;
mod asking;
mod change;
mod client;
mod commands;
mod context;
mod definitions;
mod delegation;
mod draft;
mod exit;
mod fetching;
mod files;
mod follow;
mod hidden_input;
mod keyboard;
mod leftovers;
mod lifeline;
mod local;
mod login;
mod progress;
mod sentences;
mod settings;
mod stack;
mod step;
mod telemetry;
mod view;
mod webhook;

use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;

/// For a runner's sandboxes to be cleared away.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    match std::env::args_os().nth(1).as_ref().and_then(|argument| argument.to_str()) {
        Some(baton_sandbox::LAUNCHER_ARGUMENT) => return baton_sandbox::launcher_main(),
        Some(baton_driver::ARGUMENT) => return baton_driver::main(&std::env::args().skip(2).collect::<Vec<_>>()),
        _ => {}
    }
    exit::code_for(run(arguments::Arguments::parse()))
}

fn run(arguments: arguments::Arguments) -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    if matches!(arguments.command, arguments::Command::Runner(_)) {
        baton_daemon::take_own_mounts();
    }
    let mut builder = match arguments.command.is_daemon() {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(commands::dispatch(arguments));
    runtime.shutdown_timeout(SHUTDOWN_PATIENCE);
    outcome
}
