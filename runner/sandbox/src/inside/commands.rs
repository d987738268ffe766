//! Init's life once the sandbox is ready: it runs commands, reaps orphans, and ends them all.

use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::time::TimeValLike;
use nix::unistd::{Pid, setpgid, setsid};

use super::freezer::{EVERYONE, Freezer};
use crate::error::{Result, Step};
use crate::wire::{self, Notice, Request};
use crate::{Command, Error, Exit, Usage};

struct Init<'a> {
    control: &'a UnixStream,
    children: SignalFd,
    /// The command whose exit the runner waits for.
    current: Option<Pid>,
    /// Set once the sandbox was told to stop.
    deadline: Option<Instant>,
    freezer: Freezer,
}

/// Returning ends init, and with it the namespace.
pub(super) fn serve(control: &UnixStream) -> Result<()> {
    let child_signal = SigSet::from(Signal::SIGCHLD);
    child_signal.thread_block().step("block SIGCHLD")?;
    let children = SignalFd::with_flags(&child_signal, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK);
    let children = children.step("watch its children")?;
    let mut init = Init { control, children, current: None, deadline: None, freezer: Freezer::default() };
    loop {
        init.freezer.freeze_if_due();
        let has_children = init.reap()?;
        if init.deadline.is_some_and(|deadline| !has_children || Instant::now() >= deadline) {
            return init.end();
        }
        if !init.wait_for_request()? {
            continue;
        }
        match wire::receive(control).step("read a request")? {
            Some((Request::Run(command), streams)) => init.run(command, streams)?,
            Some((Request::Stop { grace }, _)) => {
                // It fails only if nobody is left.
                let _ = kill(EVERYONE, Signal::SIGTERM);
                let deadline = Instant::now() + grace;
                init.deadline = Some(init.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
            }
            // It fails only if the command has just ended.
            Some((Request::EndCommand, _)) => drop(init.current.map(|command| killpg(command, Signal::SIGKILL))),
            Some((Request::FreezeAfter(time), _)) => init.freezer.freeze_after(time),
            None => return Ok(()),
        }
    }
}

impl Init<'_> {
    /// Returns false if it woke for a child or for the time.
    fn wait_for_request(&self) -> Result<bool> {
        let timeout = self.deadline.into_iter().chain(self.freezer.due()).min().map_or(PollTimeout::NONE, |time| {
            PollTimeout::try_from(time.saturating_duration_since(Instant::now())).unwrap_or(PollTimeout::MAX)
        });
        let mut sources = [self.control.as_fd(), self.children.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut sources, timeout) {
            Err(Errno::EINTR) => Ok(false),
            polled => polled.map(|_| sources[0].any().unwrap_or(true)).step("wait"),
        }
    }

    fn run(&mut self, command: Command, streams: Vec<OwnedFd>) -> Result<()> {
        if self.deadline.is_some() {
            return self.tell(&Notice::Exited(Exit::Signal(libc::SIGTERM)));
        }
        match spawn(&command, streams) {
            Ok(pid) => self.current = Some(pid),
            Err(error) => self.tell(&Notice::Failed(error))?,
        }
        Ok(())
    }

    /// Collects the processes that have ended. Returns whether any still run.
    fn reap(&mut self) -> Result<bool> {
        while self.children.read_signal().step("read SIGCHLD")?.is_some() {}
        loop {
            // nix's `waitpid` fails for a process that a real-time signal ended.
            let mut status = 0;
            // SAFETY: `status` is an integer that outlives the call.
            let pid = match Errno::result(unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) }) {
                Ok(0) => return Ok(true),
                Err(Errno::ECHILD) => return Ok(false),
                reaped => Pid::from_raw(reaped.step("reap a process")?),
            };
            if self.current.take_if(|current| *current == pid).is_some() {
                let signalled = libc::WIFSIGNALED(status);
                let exit = if signalled {
                    Exit::Signal(libc::WTERMSIG(status))
                } else {
                    Exit::Code(libc::WEXITSTATUS(status))
                };
                self.tell(&Notice::Exited(exit))?;
            }
        }
    }

    /// Kills what is left. The kernel would too, and would not count what those processes used.
    fn end(&mut self) -> Result<()> {
        while self.reap()? {
            let _ = kill(EVERYONE, Signal::SIGKILL);
            let _ = poll(&mut [PollFd::new(self.children.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
        }
        let used = getrusage(UsageWho::RUSAGE_CHILDREN).step("count what it used")?;
        let cpu_micros = (used.user_time() + used.system_time()).num_microseconds().unsigned_abs();
        let peak_memory_bytes = used.max_rss().unsigned_abs() << 10;
        self.tell(&Notice::Ended(Usage { peak_memory_bytes, cpu_time: Duration::from_micros(cpu_micros) }))
    }

    fn tell(&self, notice: &Notice) -> Result<()> {
        wire::send(self.control, notice, &[]).step("answer the runner")
    }
}

fn spawn(command: &Command, streams: Vec<OwnedFd>) -> Result<Pid> {
    let (Some((program, arguments)), Ok([stdin, stdout, stderr])) =
        (command.argv.split_first(), <[_; 3]>::try_from(streams))
    else {
        return Err(Error::new("run a command", "it came without a program or without its three streams"));
    };
    let mut process = std::process::Command::new(program);
    process.args(arguments).env_clear().envs(&command.env).current_dir(&command.working_folder);
    let leave_init = if stdin.is_terminal() { take_terminal } else { start_process_group };
    process.stdin(stdin).stdout(stdout).stderr(stderr);
    // SAFETY: init has one thread, so the forked child may do anything before it executes.
    unsafe { process.pre_exec(leave_init).pre_exec(reset_signals) };
    let child = process.spawn().step(format_args!("run `{program}`"))?;
    Ok(Pid::from_raw(child.id() as libc::pid_t))
}

fn start_process_group() -> std::io::Result<()> {
    Ok(setpgid(Pid::this(), Pid::this())?)
}

fn take_terminal() -> std::io::Result<()> {
    setsid()?;
    // SAFETY: this ioctl takes an integer only. It fails, as it should, for the terminal of another session.
    unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0) };
    Ok(())
}

/// What init blocks, and what whoever started the runner ignored, would be inherited.
fn reset_signals() -> std::io::Result<()> {
    for signal in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM] {
        // SAFETY: the default action is no handler, so no code runs in a signal's context.
        unsafe { nix::sys::signal::signal(signal, nix::sys::signal::SigHandler::SigDfl) }?;
    }
    Ok(SigSet::empty().thread_set_mask()?)
}
