//! The messages between the runner and init: JSON behind its length, with descriptors attached.
//!
//! An order to the launcher is the host's user, with the new sandbox's socket. The first message on that is the
//! plan, with the files that join its cgroup.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Command, Error, Exit, Usage};

/// The most descriptors that the kernel passes in one message.
pub const MAX_LISTENERS: usize = 253;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Comes with stdin, stdout and stderr.
    Run(Command),
    /// TERM for every process, and the end of the sandbox once they are gone or the time is up.
    Stop { grace: Duration },
    /// KILL for the command that runs, and its process group.
    EndCommand,
    /// Thaws every process, and freezes them all after this time unless another such request comes first.
    FreezeAfter(Duration),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Notice {
    /// From the launcher, with init's pidfd.
    Cloned,
    /// It has its namespaces, and waits for a plan.
    Prepared,
    /// Comes with a listening socket for each of the plan's listeners.
    Ready,
    Exited(Exit),
    Failed(Error),
    /// Init's last word: what all of its processes used.
    Ended(Usage),
}

pub(crate) fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = body.len().to_ne_bytes();
    let raw: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&raw)];
    let control = if raw.is_empty() { &[][..] } else { &rights };
    retrying(|| sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&length)], control, MsgFlags::MSG_NOSIGNAL, None))?;
    socket.write_all(&body)
}

/// `None` once the other side has gone.
pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let mut length = [0; size_of::<usize>()];
    let (received, descriptors) = match retrying(|| receive_header(socket, &mut length)) {
        // The other side closed with a message of ours unread.
        Err(Errno::ECONNRESET) | Ok((0, _)) => return Ok(None),
        header => header?,
    };
    socket.read_exact(&mut length[received..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok(Some((serde_json::from_slice(&body)?, descriptors)))
}

fn receive_header(socket: &UnixStream, header: &mut [u8]) -> nix::Result<(usize, Vec<OwnedFd>)> {
    let mut space = nix::cmsg_space!([RawFd; MAX_LISTENERS]);
    let mut buffers = [IoSliceMut::new(header)];
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    let mut descriptors = Vec::new();
    for control in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(raw) = control {
            // SAFETY: the kernel has just made these descriptors for this call, so nothing else owns them.
            descriptors.extend(raw.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        }
    }
    Ok((message.bytes, descriptors))
}

fn retrying<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            result => return result,
        }
    }
}
