//! Under systemd a login's cgroup is not ours to divide, so what builds sandboxes asks for its own.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

/// Set for a process that has been given one.
const DELEGATED: &str = "BATON_DELEGATED";

/// This program, in a delegated cgroup if systemd grants one.
pub fn own_program() -> std::io::Result<Command> {
    let program = std::env::current_exe()?;
    if !is_granted() {
        return Ok(Command::new(program));
    }
    let mut command = scope();
    command.arg(program).env(DELEGATED, "1");
    Ok(command)
}

/// Starts this process over in a delegated cgroup. Returns if it has one, or can get none.
pub fn move_into_own_cgroup() -> std::io::Result<()> {
    if std::env::var_os(DELEGATED).is_some() || !is_granted() {
        return Ok(());
    }
    Err(scope().arg(std::env::current_exe()?).args(std::env::args_os().skip(1)).env(DELEGATED, "1").exec())
}

fn is_granted() -> bool {
    let succeeds = |mut command: Command| {
        command.arg("true").stdin(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
    };
    Path::new("/run/systemd/system").exists() && succeeds(scope())
}

fn scope() -> Command {
    let mut command = Command::new("systemd-run");
    command.args((!nix::unistd::geteuid().is_root()).then_some("--user"));
    command.args(["--scope", "--quiet", "--collect", "--no-ask-password", "--property=Delegate=yes"]);
    command
}
