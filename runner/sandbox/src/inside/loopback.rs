//! The sandbox's only network interface.
//!
//! A socket belongs to the namespace that it was made in, whoever holds it. So init listens here and
//! hands the sockets to the runner, and no process inside has to forward anything.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, SockaddrIn, SockaddrStorage, sockopt};

use crate::error::{Result, Step};

/// The first interface of every network namespace.
const LOOPBACK_INDEX: libc::c_int = 1;

pub(super) fn listen(addresses: &[SocketAddr]) -> Result<Vec<OwnedFd>> {
    let mut listeners = Vec::new();
    for (number, &address) in addresses.iter().enumerate() {
        listeners.push(listen_on(address, number).step(format_args!("listen on {address}"))?);
    }
    Ok(listeners)
}

fn listen_on(address: SocketAddr, number: usize) -> nix::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
    let socket = nix::sys::socket::socket(family, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    let added = match address.ip() {
        ip if ip.is_loopback() => Ok(()),
        IpAddr::V4(ip) => add_v4(&socket, ip, number),
        IpAddr::V6(ip) => add_v6(&socket, ip),
    };
    // It may be there already, for another port.
    added.or_else(|errno| if errno == Errno::EEXIST { Ok(()) } else { Err(errno) })?;
    // A new IPv6 address is tentative for a moment.
    nix::sys::socket::setsockopt(&socket, sockopt::IpFreebind, &true)?;
    nix::sys::socket::bind(socket.as_raw_fd(), &SockaddrStorage::from(address))?;
    nix::sys::socket::listen(&socket, Backlog::MAXCONN)?;
    Ok(socket)
}

pub(super) fn bring_up() -> nix::Result<()> {
    let socket = nix::sys::socket::socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as libc::c_short };
    let request = libc::ifreq { ifr_name: interface_name("lo"), ifr_ifru: flags };
    // SAFETY: the request outlives the call, and SIOCSIFFLAGS uses only its name and its flags.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}

fn add_v4(socket: &OwnedFd, ip: Ipv4Addr, alias: usize) -> nix::Result<()> {
    let address: libc::sockaddr_in = SockaddrIn::from(std::net::SocketAddrV4::new(ip, 0)).into();
    // SAFETY: the two structs have one size and hold only integers. The kernel reads one as the other.
    let ifru_addr = unsafe { std::mem::transmute::<libc::sockaddr_in, libc::sockaddr>(address) };
    let ifr_ifru = libc::__c_anonymous_ifr_ifru { ifru_addr };
    let request = libc::ifreq { ifr_name: interface_name(&format!("lo:{alias}")), ifr_ifru };
    // SAFETY: the request outlives the call, and SIOCSIFADDR uses only its name and its address.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &request) }).map(drop)
}

fn add_v6(socket: &OwnedFd, ip: Ipv6Addr) -> nix::Result<()> {
    let ifr6_addr = libc::in6_addr { s6_addr: ip.octets() };
    let request = libc::in6_ifreq { ifr6_addr, ifr6_prefixlen: 128, ifr6_ifindex: LOOPBACK_INDEX };
    // SAFETY: on an IPv6 socket SIOCSIFADDR reads this struct, which outlives the call.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFADDR as _, &request) }).map(drop)
}

fn interface_name(name: &str) -> [libc::c_char; libc::IFNAMSIZ] {
    std::array::from_fn(|index| name.as_bytes().get(index).map_or(0, |&byte| byte as libc::c_char))
}
