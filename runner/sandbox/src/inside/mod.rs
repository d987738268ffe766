//! The launcher and init. Both have one thread, and all here relies on that.

mod commands;
mod freezer;
mod launcher;
mod loopback;
mod privileges;
mod root;
mod seccomp;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use seccompiler::BpfProgram;

use crate::Plan;
use crate::error::{Result, Step};
use crate::wire::{self, Notice};

/// The first argument with which the runner executes itself as a launcher.
pub const LAUNCHER_ARGUMENT: &str = "sandbox-launcher";

const HOST_NAME: &str = "sandbox";

/// Call it first thing in `main`, before any thread exists.
pub fn launcher_main() -> ExitCode {
    // Both the launcher and each init come back here.
    if launcher::serve().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// PID 1 of the new namespaces, with every capability in them and its user mapped.
fn init(control: &UnixStream, filter: &BpfProgram) -> Result<()> {
    nix::unistd::sethostname(HOST_NAME).step("set its host name")?;
    loopback::bring_up().step("bring up its loopback")?;
    wire::send(control, &Notice::Prepared, &[]).step("report that it is prepared")?;

    let Some((plan, doors)) = wire::receive::<Plan>(control).step("read its plan")? else { return Ok(()) };
    launcher::join_cgroup(doors)?;
    // Opened as the runner's user, who can reach them. The sandbox's user may not.
    let sources = root::open_sources(&plan.mounts)?;
    privileges::become_sandbox_user()?;
    root::build_and_enter(&plan.mounts, sources)?;
    let listeners: Vec<OwnedFd> = loopback::listen(&plan.listeners)?;
    privileges::limit_files(plan.max_file_bytes)?;
    privileges::give_up()?;
    seccomp::apply(filter)?;

    let descriptors: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    wire::send(control, &Notice::Ready, &descriptors).step("report that it is ready")?;
    drop(listeners);
    commands::serve(control)
}
