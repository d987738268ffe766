//! The runner's hold on a sandbox.

use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::{Mode, SFlag, fchmod, fstat};
use nix::sys::statfs::{FsType, fstatfs};
use serde::{Deserialize, Serialize};

use crate::error::{Result, Step};
use crate::wire::{self, Notice, Request};
use crate::{Cgroup, Command, Error, Limit, Plan};

const PIPE_FILE_SYSTEM: FsType = FsType(0x5049_5045);

/// A sandbox whose init waits for commands. Dropping it kills every process in it, and returns
/// once they are gone.
pub struct Sandbox {
    /// Dropped first, since a cgroup can be removed only when it is empty.
    processes: Spare,
    cgroup: Cgroup,
}

/// An init with all the namespaces that need no plan. It serves one sandbox.
pub struct Spare {
    control: Arc<Control>,
    /// Init's pidfd, once the launcher has sent it.
    init: Option<OwnedFd>,
}

/// Freezes or ends a sandbox from another thread.
#[derive(Clone)]
pub struct Stopper(Arc<Control>);

struct Control {
    socket: UnixStream,
    /// A message is two writes, which must not interleave with another's.
    sending: Mutex<()>,
}

pub struct Streams {
    pub stdin: OwnedFd,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Without a cgroup that counts it, that of the largest process.
    pub peak_memory_bytes: u64,
    pub cpu_time: Duration,
}

/// What is known of a sandbox once it is empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Aftermath {
    pub usage: Usage,
    /// The limit that the kernel had to enforce, if any.
    pub limit_hit: Option<Limit>,
}

impl Exit {
    /// As a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

impl Spare {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self { control: Arc::new(Control { socket, sending: Mutex::new(()) }), init: None }
    }

    pub fn is_alive(&self) -> bool {
        // A hang-up is reported whatever is asked for.
        poll(&mut [PollFd::new(self.control.socket.as_fd(), PollFlags::empty())], PollTimeout::ZERO) == Ok(0)
    }

    /// Also returns the plan's listeners.
    pub fn start(self, mut plan: Plan, cgroup: Cgroup) -> Result<(Sandbox, Vec<TcpListener>)> {
        plan.mounts.extend(cgroup.mounts());
        let doors = cgroup.doors()?;
        let mut sandbox = Sandbox { processes: self, cgroup };
        sandbox.processes.hear()?;
        let doors: Vec<_> = doors.iter().map(AsFd::as_fd).collect();
        sandbox.processes.control.send(&plan, &doors).step("send its plan")?;
        let listeners = sandbox.processes.hear()?;
        Ok((sandbox, listeners.into_iter().map(TcpListener::from).collect()))
    }

    /// Waits for the next stage of the start.
    fn hear(&mut self) -> Result<Vec<OwnedFd>> {
        loop {
            match wire::receive(&self.control.socket).step("hear from its init")? {
                Some((Notice::Cloned, mut pidfd)) => self.init = pidfd.pop(),
                Some((Notice::Prepared | Notice::Ready, descriptors)) => return Ok(descriptors),
                Some((Notice::Failed(error), _)) => return Err(error),
                _ => return Err(Error::new("start", "its init ended without a word")),
            }
        }
    }

    /// Init ends after all of its namespace.
    fn wait_until_gone(&self) {
        let Some(init) = &self.init else { return };
        while poll(&mut [PollFd::new(init.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) == Err(Errno::EINTR) {}
    }
}

impl Sandbox {
    /// Runs a command to its end. What it leaves in the background lives on until the sandbox ends.
    pub fn run(&mut self, command: Command, streams: Streams) -> Result<Exit> {
        let descriptors = [streams.stdin.as_fd(), streams.stdout.as_fd(), streams.stderr.as_fd()];
        for descriptor in descriptors {
            // Another user's pipe stays as it is, and works all the same.
            let _ = allow_reopening(descriptor);
        }
        // If init is gone, the answer below says so.
        let _ = self.processes.control.send(&Request::Run(command), &descriptors);
        drop(streams);
        match wire::receive(&self.processes.control.socket).step("hear from its init")? {
            Some((Notice::Exited(exit), _)) => Ok(exit),
            Some((Notice::Failed(error), _)) => Err(error),
            _ => Ok(Exit::Signal(libc::SIGKILL)),
        }
    }

    pub fn stopper(&self) -> Stopper {
        Stopper(self.processes.control.clone())
    }

    /// Ends what is left as [`Stopper::stop`] does, and waits until every command's processes are gone. The
    /// kernel takes a while longer to clear the namespaces away, which only dropping the sandbox waits for.
    pub fn finish(&mut self, grace: Duration) -> Aftermath {
        self.stopper().stop(grace);
        let counted_by_init = match wire::receive(&self.processes.control.socket) {
            Ok(Some((Notice::Ended(usage), _))) => usage,
            _ => {
                self.processes.wait_until_gone();
                Usage::default()
            }
        };
        Aftermath { usage: self.cgroup.usage(counted_by_init), limit_hit: self.cgroup.limit_hit() }
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        // It fails only if init has ended already.
        let _ = self.control.socket.shutdown(Shutdown::Both);
        self.wait_until_gone();
    }
}

impl Stopper {
    /// Sends TERM to every process, and kills those that are left after `grace`.
    pub fn stop(&self, grace: Duration) {
        // It fails only if the sandbox has ended already.
        let _ = self.0.send(&Request::Stop { grace }, &[]);
    }

    /// Kills the command that runs, and leaves the sandbox for the next.
    pub fn end_command(&self) {
        // It fails only if the sandbox has ended already.
        let _ = self.0.send(&Request::EndCommand, &[]);
    }

    /// Lets the processes run for this long from now, and no longer. Init keeps the time, so they
    /// are frozen even if the runner itself has stalled.
    pub fn freeze_after(&self, time: Duration) {
        // It fails only if the sandbox has ended already.
        let _ = self.0.send(&Request::FreezeAfter(time), &[]);
    }
}

impl Control {
    fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> std::io::Result<()> {
        let _turn = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        wire::send(&self.socket, message, descriptors)
    }
}

/// `echo > /dev/stderr` opens the pipe anew, and the sandbox's user need not be its owner.
fn allow_reopening(descriptor: BorrowedFd<'_>) -> nix::Result<()> {
    let kind = SFlag::from_bits_truncate(fstat(descriptor)?.st_mode) & SFlag::S_IFMT;
    let is_unnamed_pipe = kind == SFlag::S_IFIFO && fstatfs(descriptor)?.filesystem_type() == PIPE_FILE_SYSTEM;
    if is_unnamed_pipe { fchmod(descriptor, Mode::from_bits_truncate(0o666)) } else { Ok(()) }
}
