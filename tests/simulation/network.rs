//! Messages that are lost, repeated, late and out of order.
//!
//! A stream keeps its order, as TCP does: once it has lost a message it is silent for good, and neither
//! side is told. Calls, and different streams, overtake each other freely.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use baton_proto::v1::Lease;
use baton_proto::v1::attend_request::Message as ToPlane;
use baton_proto::v1::attend_response::Message as ToRunner;
use fastrand::Rng;

use crate::world::{LEASE, TICK};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Host {
    Plane(usize),
    Runner(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub number: u64,
    pub runner: usize,
    pub plane: usize,
}

#[derive(Debug, Clone)]
pub enum Packet {
    Open(Stream),
    Close(Stream),
    Up(Stream, ToPlane),
    Down(Stream, ToRunner),
    Call { runner: usize, lease: Lease, call: Call },
    Answer { lease: Lease, answer: Answer },
}

#[derive(Debug, Clone)]
pub enum Call {
    AppendLog { offset: usize, data: Vec<u8> },
    Finish { exit_code: i32 },
}

#[derive(Debug, Clone)]
pub enum Answer {
    LogLength(usize),
    Finished,
    Stale,
}

pub struct Network {
    pub is_stormy: bool,
    random: Rng,
    /// For each host, by arrival and then by the order of sending.
    inboxes: BTreeMap<Host, BTreeMap<(Duration, u64), Packet>>,
    sent: u64,
    latest_arrival: BTreeMap<(Stream, Host), Duration>,
    silent: BTreeSet<(Stream, Host)>,
    cut_until: BTreeMap<Host, Duration>,
}

impl Network {
    pub fn new(random: Rng) -> Self {
        let (inboxes, latest_arrival, silent, cut_until) = Default::default();
        Self { is_stormy: true, random, inboxes, sent: 0, latest_arrival, silent, cut_until }
    }

    pub fn new_stream(&mut self, runner: usize, plane: usize) -> Stream {
        self.sent += 1;
        Stream { number: self.sent, runner, plane }
    }

    pub fn cut_off(&mut self, host: Host, until: Duration) {
        self.cut_until.insert(host, until);
    }

    pub fn send(&mut self, from: Host, to: Host, packet: Packet, now: Duration) {
        let way = packet.stream().map(|stream| (stream, to));
        let is_cut = [from, to].iter().any(|host| self.cut_until.get(host).is_some_and(|until| now < *until));
        if is_cut || self.happens(if way.is_some() { 1 } else { 10 }) {
            self.silent.extend(way);
            return;
        }
        if way.is_some_and(|way| self.silent.contains(&way)) {
            return;
        }
        for _ in 0..1 + usize::from(self.happens(5)) {
            let longest = if self.happens(6) { LEASE * 2 } else { TICK * 3 };
            let mut arrival = now + longest.mul_f64(self.random.f64());
            if let Some(way) = way {
                arrival = arrival.max(self.latest_arrival.get(&way).copied().unwrap_or_default());
                self.latest_arrival.insert(way, arrival);
            }
            self.sent += 1;
            self.inboxes.entry(to).or_default().insert((arrival, self.sent), packet.clone());
        }
    }

    pub fn receive(&mut self, host: Host, now: Duration) -> Option<Packet> {
        let first = self.inboxes.get_mut(&host)?.first_entry()?;
        (first.key().0 <= now).then(|| first.remove())
    }

    fn happens(&mut self, percent: u32) -> bool {
        self.is_stormy && self.random.u32(..100) < percent
    }
}

impl Packet {
    fn stream(&self) -> Option<Stream> {
        match self {
            Self::Open(stream) | Self::Close(stream) | Self::Up(stream, _) | Self::Down(stream, _) => Some(*stream),
            Self::Call { .. } | Self::Answer { .. } => None,
        }
    }
}
