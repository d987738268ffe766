//! The runner's hold on the process that makes its sandboxes.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Mutex, PoisonError};

use crate::error::{Result, Step};
use crate::{HostUser, LAUNCHER_ARGUMENT, Spare, wire};

/// Its process is started at the first use, and again if it has died. No sandbox depends on its life.
pub struct Launcher {
    program: PathBuf,
    user: HostUser,
    process: Mutex<Option<Process>>,
}

struct Process {
    child: Child,
    orders: UnixStream,
}

impl Launcher {
    /// `program` must call [`crate::launcher_main`] when its first argument is [`LAUNCHER_ARGUMENT`].
    pub fn new(program: impl Into<PathBuf>, user: HostUser) -> Self {
        Self { program: program.into(), user, process: Mutex::default() }
    }

    /// Returns at once, and the rest is done meanwhile.
    pub fn prepare(&self) -> Result<Spare> {
        let (ours, theirs) = UnixStream::pair().step("make its control socket")?;
        let order = |process: &Process| wire::send(&process.orders, &self.user, &[theirs.as_fd()]);
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        if process.as_ref().is_none_or(|running| order(running).is_err()) {
            let started = process.insert(Process::start(&self.program).step("start its launcher")?);
            order(started).step("reach its launcher")?;
        }
        Ok(Spare::new(ours))
    }
}

impl Process {
    fn start(program: &Path) -> io::Result<Self> {
        let (orders, theirs) = UnixStream::pair()?;
        let child = std::process::Command::new(program)
            .arg0("baton")
            .arg(LAUNCHER_ARGUMENT)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // A Ctrl-C at the runner's terminal is for the runner to act on.
            .process_group(0)
            .spawn()?;
        Ok(Self { child, orders })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
