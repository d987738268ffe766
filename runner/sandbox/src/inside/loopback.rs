//! The sandbox's only network interface.
//!
//! A socket belongs to the namespace that it was made in, whoever holds it. So init listens here and
//! hands the sockets to the runner, and no process inside has to forward anything.

use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};

use crate::error::{Result, Step};

pub(super) fn listen(ports: &[u16]) -> Result<Vec<OwnedFd>> {
    bring_up().step("bring up its loopback")?;
    let listen =
        |&port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).step(format_args!("listen on port {port}"));
    ports.iter().map(|port| listen(port).map(OwnedFd::from)).collect()
}

fn bring_up() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    let mut ifr_name = [0; libc::IFNAMSIZ];
    ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short };
    let request = libc::ifreq { ifr_name, ifr_ifru };
    // SAFETY: the request outlives the call, and SIOCSIFFLAGS uses only its name and its flags.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
