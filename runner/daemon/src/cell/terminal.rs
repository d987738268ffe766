//! A new terminal for a sandbox.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{OpenOptionsExt, fchown};

use baton_sandbox::HostUser;
use nix::fcntl::OFlag;
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};

/// Its outer side, and the one for a sandbox of this user.
pub(crate) fn open_terminal(user: HostUser) -> std::io::Result<(OwnedFd, OwnedFd)> {
    // Not `openpty`: a git that another attempt starts just then would inherit both sides, and keep them open.
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let slave =
        File::options().read(true).write(true).custom_flags(OFlag::O_NOCTTY.bits()).open(ptsname_r(&master)?)?;
    // `echo > /dev/stderr` opens it anew.
    fchown(&slave, Some(user.ids().0), None)?;
    Ok((master.into(), slave.into()))
}
