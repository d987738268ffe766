//! Makes an init for each order, in its namespaces. It never sees a plan, so no init inherits another's.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::wait::wait;
use nix::unistd::{Pid, dup2_stdin, setgroups};

use super::seccomp;
use crate::error::{Result, Step};
use crate::plan::UID;
use crate::wire::{self, Notice};
use crate::{Error, HostUser};

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWUSER
    .union(CloneFlags::CLONE_NEWPID)
    .union(CloneFlags::CLONE_NEWNET)
    .union(CloneFlags::CLONE_NEWIPC)
    .union(CloneFlags::CLONE_NEWUTS);

/// Which of the two processes has returned.
enum Side {
    Launcher,
    Init,
}

/// Returns in the launcher when the runner and all its sandboxes are gone, and in each init at its end.
pub(super) fn serve() -> Result<()> {
    let orders = take_orders().step("take its launcher's socket")?;
    let filter = seccomp::compile();
    // So the kernel reaps each init. The runner learns of its end from the pidfd.
    set_child_signal(SigHandler::SigIgn)?;
    while let Some((user, mut sockets)) = wire::receive::<HostUser>(&orders).step("read an order")? {
        let Some(control) = sockets.pop().map(UnixStream::from) else { continue };
        match launch(&control, user) {
            Ok(Side::Launcher) => {}
            Ok(Side::Init) => {
                drop(orders);
                let life = set_child_signal(SigHandler::SigDfl).and(filter);
                return life
                    .and_then(|filter| super::init(&control, &filter))
                    .inspect_err(|error| tell(&control, error));
            }
            Err(error) => tell(&control, &error),
        }
    }
    // With SIGCHLD ignored, this returns once no child is left.
    let _ = wait();
    Ok(())
}

/// Leaves no other descriptor that an init could inherit. The runner may itself have been given some.
fn take_orders() -> io::Result<UnixStream> {
    // SAFETY: the process has only just started, so no value in it owns a descriptor above 2.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    let orders = io::stdin().as_fd().try_clone_to_owned()?;
    dup2_stdin(File::open("/dev/null")?)?;
    Ok(orders.into())
}

fn set_child_signal(action: SigHandler) -> Result<()> {
    // SAFETY: callers pass no handler, so no code runs in a signal's context.
    unsafe { signal(Signal::SIGCHLD, action) }.map(drop).step("set what SIGCHLD does")
}

fn tell(control: &UnixStream, error: &Error) {
    // If the runner is gone, there is nobody to tell.
    let _ = wire::send(control, &Notice::Failed(error.clone()), &[]);
}

fn launch(control: &UnixStream, user: HostUser) -> Result<Side> {
    // Root's groups would come along otherwise. Nobody else may drop theirs. Where even root may
    // not, in another's user namespace, they give no more than that namespace has.
    if !user.is_the_runner() {
        let _ = setgroups(&[]);
    }

    let (mut mapped, mut announce_mapped) = io::pipe().step("make a pipe")?;
    let Some((init, pidfd)) = fork_into_namespaces()? else {
        drop(announce_mapped);
        // With no byte, the launcher has failed and says why.
        if mapped.read_exact(&mut [0]).is_err() {
            std::process::exit(1);
        }
        return Ok(Side::Init);
    };
    wire::send(control, &Notice::Cloned, &[pidfd.as_fd()]).step("hand over its init")?;
    map_user(init, user)?;
    announce_mapped.write_all(&[1]).step("wake its init")?;
    Ok(Side::Launcher)
}

pub(super) fn join_cgroup(doors: Vec<OwnedFd>) -> Result<()> {
    for door in doors {
        File::from(door).write_all(b"0").step("join its cgroup")?;
    }
    // Only now, so that the one is rooted there, and the other has the runner's latest mounts.
    unshare(CloneFlags::CLONE_NEWCGROUP | CloneFlags::CLONE_NEWNS).step("create its cgroup and mount namespaces")
}

/// Returns the child's id and pidfd, and `None` in the child.
fn fork_into_namespaces() -> Result<Option<(Pid, OwnedFd)>> {
    let flags = libc::c_long::from(NAMESPACES.bits() | libc::CLONE_PIDFD | libc::SIGCHLD);
    let mut pidfd: RawFd = -1;
    // SAFETY: with no stack and no shared memory this is a fork. The launcher has one thread, so the
    // child's copy of the memory has no lock held and nothing half written. `pidfd` outlives the call.
    match Errno::result(unsafe { libc::syscall(libc::SYS_clone, flags, 0, &raw mut pidfd, 0, 0) }) {
        Ok(0) => Ok(None),
        // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
        Ok(pid) => Ok(Some((Pid::from_raw(pid as libc::pid_t), unsafe { OwnedFd::from_raw_fd(pidfd) }))),
        Err(errno) => Err(Error::new("create its namespaces", errno)),
    }
}

/// One id, and no root: nothing in the sandbox can be uid 0.
fn map_user(init: Pid, user: HostUser) -> Result<()> {
    let write = |file: &str, content: String| {
        fs::write(format!("/proc/{init}/{file}"), content).step(format_args!("write its {file}"))
    };
    // The kernel lets an unprivileged process map a group only after this.
    write("setgroups", "deny".to_owned())?;
    write("uid_map", format!("{UID} {} 1", user.uid))?;
    write("gid_map", format!("{UID} {} 1", user.gid))
}
