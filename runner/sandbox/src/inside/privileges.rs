//! What init gives up before it runs anything.

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Gid, Uid, setresgid, setresuid, setsid};

use crate::error::{Result, Step};
use crate::plan::UID;

const CAPABILITY_VERSION_3: u32 = 0x2008_0522;

/// Init keeps its capabilities through this, because the namespace has no root to change from.
pub(super) fn become_sandbox_user() -> Result<()> {
    let (uid, gid) = (Uid::from_raw(UID), Gid::from_raw(UID));
    setresgid(gid, gid, gid).step("take its group")?;
    setresuid(uid, uid, uid).step("take its user")?;
    umask(Mode::from_bits_truncate(0o022));
    Ok(())
}

pub(super) fn limit_files(max_bytes: Option<u64>) -> Result<()> {
    let lower = |resource, wanted: u64| {
        let limit = wanted.min(getrlimit(resource)?.1);
        setrlimit(resource, limit, limit)
    };
    // With 0 the kernel would still pipe a crashed process to the host's handler. With 1 it does not.
    lower(Resource::RLIMIT_CORE, 1).step("turn off core dumps")?;
    max_bytes.map_or(Ok(()), |bytes| lower(Resource::RLIMIT_FSIZE, bytes)).step("limit the size of its files")
}

pub(super) fn give_up() -> Result<()> {
    // With no controlling terminal, nothing can type into the runner's.
    setsid().step("leave the runner's session")?;
    drop_capabilities().step("drop its capabilities")?;
    prctl::set_no_new_privs().step("set no_new_privs")?;
    // Commands have init's uid. This keeps them from its memory and its control socket.
    prctl::set_dumpable(false).step("hide its init")
}

fn drop_capabilities() -> nix::Result<()> {
    for capability in 0.. {
        // SAFETY: this prctl takes integers only.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability as libc::c_ulong, 0, 0, 0) }) {
            // Past the last capability that this kernel has.
            Err(Errno::EINVAL) => break,
            result => result?,
        };
    }
    let header = [CAPABILITY_VERSION_3, 0];
    let empty_sets = [0_u32; 6];
    // SAFETY: for version 3 the kernel reads a header of two words and two sets of three words each.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_ptr(), empty_sets.as_ptr()) }).map(drop)
}
