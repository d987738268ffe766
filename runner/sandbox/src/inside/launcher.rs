//! Makes init, in its cgroup and its namespaces.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, setgroups};

use crate::error::{Result, Step};
use crate::wire;
use crate::{Error, HostUser, UID};

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWUSER
    .union(CloneFlags::CLONE_NEWPID)
    .union(CloneFlags::CLONE_NEWNET)
    .union(CloneFlags::CLONE_NEWIPC)
    .union(CloneFlags::CLONE_NEWUTS);

/// The runner may itself have been given descriptors that stay open across exec.
pub(super) fn close_inherited_descriptors() {
    // SAFETY: the process has only just started, so no value in it owns a descriptor above 2.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

pub(super) fn launch(control: &UnixStream) -> Result<()> {
    let Some((user, _)) = wire::receive::<HostUser>(control).step("read its user")? else { return Ok(()) };
    // Root's groups would come along otherwise. Nobody else may drop theirs. Where even root may
    // not, in another's user namespace, they give no more than that namespace has.
    if !user.is_the_runner() {
        let _ = setgroups(&[]);
    }

    let (mut mapped, mut announce_mapped) = io::pipe().step("make a pipe")?;
    match fork_into_namespaces()? {
        ForkResult::Child => {
            drop(announce_mapped);
            // With no byte, the launcher has failed and says why.
            if mapped.read_exact(&mut [0]).is_err() {
                return Ok(());
            }
            drop(mapped);
            super::init(control)
        }
        ForkResult::Parent { child } => {
            let outcome = map_user(child, user).and_then(|()| announce_mapped.write_all(&[1]).step("wake its init"));
            drop(announce_mapped);
            waitpid(child, None).step("wait for its init")?;
            outcome
        }
    }
}

/// Only init goes through the doors. Were the launcher in the cgroup it could be killed for memory, and its
/// end would not mean that the sandbox is empty.
pub(super) fn join_cgroup(doors: Vec<OwnedFd>) -> Result<()> {
    for door in doors {
        File::from(door).write_all(b"0").step("join its cgroup")?;
    }
    // Only now, so that the one is rooted there, and the other has the runner's latest mounts.
    unshare(CloneFlags::CLONE_NEWCGROUP | CloneFlags::CLONE_NEWNS).step("create its cgroup and mount namespaces")
}

fn fork_into_namespaces() -> Result<ForkResult> {
    let flags = libc::c_long::from(NAMESPACES.bits() | libc::SIGCHLD);
    // SAFETY: with no stack and no shared memory this is a fork. The launcher has one thread, so the
    // child's copy of the memory has no lock held and nothing half written.
    match Errno::result(unsafe { libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0) }) {
        Ok(0) => Ok(ForkResult::Child),
        Ok(pid) => Ok(ForkResult::Parent { child: Pid::from_raw(pid as libc::pid_t) }),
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
