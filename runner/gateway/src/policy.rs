//! Where a sandbox may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The default reaches nothing.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    /// Every public address.
    pub open: bool,
    pub hosts: Vec<HostRule>,
}

#[derive(Debug, Clone)]
pub struct HostRule {
    /// In lower case.
    pub host: String,
    /// For the names below `host`, and not for `host` itself.
    pub subdomains: bool,
    /// `None` for any.
    pub port: Option<u16>,
}

/// Which of a host's addresses may be dialled, from the fewest to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Public,
    /// Private networks too.
    Private,
    /// The runner's own machine and its link too, where cloud metadata services are.
    Local,
}

impl Policy {
    /// `None` if the host is refused. Then it is not even looked up, since a lookup carries data out.
    pub(crate) fn reach(&self, host: &str, port: u16) -> Option<Reach> {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        let listed = self.hosts.iter().filter_map(|rule| rule.reach(&host, port));
        listed.chain(self.open.then_some(Reach::Public)).max()
    }
}

impl HostRule {
    fn reach(&self, host: &str, port: u16) -> Option<Reach> {
        if self.port.is_some_and(|allowed| allowed != port) {
            return None;
        }
        if !self.subdomains {
            return (host == self.host).then_some(Reach::Local);
        }
        // Whoever controls one name under the wildcard must not be able to point it at the runner.
        let is_below = host.strip_suffix(&self.host).is_some_and(|prefix| prefix.ends_with('.'));
        (is_below && host.parse::<IpAddr>().is_err()).then_some(Reach::Private)
    }
}

impl Reach {
    pub fn covers(self, address: IpAddr) -> bool {
        let needed = match address.to_canonical() {
            IpAddr::V4(address) => reach_of_v4(address),
            IpAddr::V6(address) => reach_of_v6(address),
        };
        needed <= self
    }
}

fn reach_of_v4(address: Ipv4Addr) -> Reach {
    match address.octets() {
        // "This network", loopback, link-local, protocol assignments, multicast and reserved.
        [0 | 127, ..] | [169, 254, ..] | [192, 0, 0, _] | [224..=255, ..] => Reach::Local,
        // Private, carrier-grade NAT, and benchmarking.
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] | [198, 18..=19, ..] => Reach::Private,
        _ => Reach::Public,
    }
}

fn reach_of_v6(address: Ipv6Addr) -> Reach {
    let embedded = |high: u16, low: u16| reach_of_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address within.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2000..=0x3fff, ..] => Reach::Public,
        [0xfc00..=0xfdff, ..] => Reach::Private,
        _ => Reach::Local,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(host: &str, subdomains: bool, port: Option<u16>) -> Policy {
        Policy { open: false, hosts: vec![HostRule { host: host.into(), subdomains, port }] }
    }

    #[test]
    fn open_means_public_addresses_only() {
        let reach = Policy { open: true, hosts: Vec::new() }.reach("example.test", 443).unwrap();
        for public in ["8.8.8.8", "172.32.0.1", "100.128.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"] {
            assert!(reach.covers(public.parse().unwrap()), "{public}");
        }
        #[rustfmt::skip]
        let others = [
            "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1", "224.0.0.1",
            "255.255.255.255", "::1", "::", "fe80::1", "fd00::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::",
        ];
        for other in others {
            assert!(!reach.covers(other.parse().unwrap()), "{other}");
        }
    }

    #[test]
    fn nothing_is_reached_by_default() {
        assert_eq!(Policy::default().reach("example.test", 443), None);
    }

    #[test]
    fn a_listed_host_is_reached_on_its_port_whatever_its_address() {
        let policy = listing("db.example.test", false, Some(5432));
        assert_eq!(policy.reach("DB.example.test.", 5432), Some(Reach::Local));
        assert_eq!(policy.reach("db.example.test", 22), None);
        assert_eq!(policy.reach("x.db.example.test", 5432), None);
    }

    #[test]
    fn a_wildcard_covers_names_below_it_and_never_the_runner() {
        let policy = listing("example.test", true, None);
        let reach = policy.reach("a.b.example.test", 80).unwrap();
        assert!(reach.covers("10.0.0.1".parse().unwrap()) && !reach.covers("127.0.0.1".parse().unwrap()));
        assert_eq!(policy.reach("example.test", 80), None);
        assert_eq!(policy.reach("badexample.test", 80), None);
    }
}
