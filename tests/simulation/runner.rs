//! A runner around the real tenure, with sandboxes that print a byte now and then.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_daemon::tenure::{Step, Tenure};
use baton_engine::lease::heartbeat_interval;
use baton_proto::v1::attend_request::Message as ToPlane;
use baton_proto::v1::attend_response::Message as ToRunner;
use baton_proto::v1::{Heartbeat, Hello, Lease};

use crate::network::{Answer, Call, Host, Network, Packet, Stream};
use crate::world::{Case, Clock, LEASE, PLANES, Safeguard, Scene};

const CALL_PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_WORK_IN_TICKS: u32 = 60;

pub fn runner_id(number: usize) -> String {
    format!("runner-{number}")
}

pub struct Runner {
    number: usize,
    clock: Clock,
    pub tenure: Tenure,
    link: Option<Link>,
    pub sandboxes: Vec<Sandbox>,
    /// What each start of an attempt has printed, through all crashes. Only the checks read it.
    pub starts: BTreeMap<String, Vec<Vec<u8>>>,
}

/// Times are by the runner's clock.
struct Link {
    stream: Stream,
    has_said_hello: bool,
    /// `None` before the Welcome.
    next_heartbeat: Option<Duration>,
    last_heard: Duration,
}

pub struct Sandbox {
    pub lease: Lease,
    ticks_left: u32,
    /// Its init keeps this time.
    until: Duration,
    was_frozen: bool,
    printed: Vec<u8>,
    pub acknowledged: usize,
    next_call: Duration,
    /// The virtual time at which it last did any work.
    pub ran_at: Option<Duration>,
}

impl Runner {
    pub fn new(number: usize, clock: Clock) -> Self {
        Self { number, clock, tenure: Tenure::default(), link: None, sandboxes: Vec::new(), starts: BTreeMap::new() }
    }

    pub fn crash(&mut self, network: &mut Network, now: Duration) {
        self.hang_up(network, now);
        self.tenure = Tenure::default();
        self.sandboxes.clear();
    }

    pub fn tick(&mut self, scene: &mut Scene) {
        while let Some(packet) = scene.network.receive(self.host(), scene.now) {
            let is_current = |stream| self.link.as_ref().is_some_and(|link| link.stream == stream);
            match packet {
                Packet::Down(stream, message) if is_current(stream) => self.hear(message, scene),
                Packet::Close(stream) if is_current(stream) => self.link = None,
                Packet::Answer { lease, answer } => self.take_answer(&lease, answer),
                _ => {}
            }
        }
        self.keep_link(scene);
        self.make_calls(scene);
    }

    pub fn run_sandboxes(&mut self, scene: &mut Scene) {
        let now = self.clock.at(scene.now);
        for sandbox in self.sandboxes.iter_mut().filter(|sandbox| sandbox.ticks_left > 0) {
            let is_frozen = now >= sandbox.until && scene.left_out != Some(Safeguard::Freezing);
            if std::mem::replace(&mut sandbox.was_frozen, is_frozen) && !is_frozen {
                scene.tally.note(Case::Thawed);
            }
            if !is_frozen {
                (sandbox.ticks_left, sandbox.ran_at) = (sandbox.ticks_left - 1, Some(scene.now));
                sandbox.printed.extend(scene.random.bool().then(|| scene.random.u8(..)));
                self.starts.get_mut(&sandbox.lease.attempt).unwrap().last_mut().unwrap().clone_from(&sandbox.printed);
            }
        }
    }

    fn keep_link(&mut self, scene: &mut Scene) {
        let now = self.clock.at(scene.now);
        match &mut self.link {
            None if scene.random.u32(..4) == 0 => {
                let stream = scene.network.new_stream(self.number, scene.random.usize(..PLANES));
                self.link = Some(Link { stream, has_said_hello: false, next_heartbeat: None, last_heard: now });
                scene.network.send(self.host(), Host::Plane(stream.plane), Packet::Open(stream), scene.now);
            }
            Some(link) if now >= link.last_heard + LEASE / 2 => self.hang_up(&mut scene.network, scene.now),
            Some(Link { next_heartbeat: Some(due), .. }) if now >= *due => {
                *due = now + heartbeat_interval(LEASE);
                self.say(ToPlane::Heartbeat(Heartbeat { stamp: Tenure::stamp(now), disk: None }), scene);
            }
            _ => {}
        }
    }

    fn hear(&mut self, message: ToRunner, scene: &mut Scene) {
        let (now, link) = (self.clock.at(scene.now), self.link.as_mut().unwrap());
        link.last_heard = now;
        match &message {
            ToRunner::Greeting(_) if !std::mem::replace(&mut link.has_said_hello, true) => {
                let leases = self.tenure.say_hello(now);
                self.say(ToPlane::Hello(Hello { leases, ..Hello::default() }), scene);
            }
            ToRunner::Welcome(_) => link.next_heartbeat = Some(now),
            _ => {}
        }
        for step in self.tenure.hear(message) {
            self.take_step(step, scene);
        }
    }

    fn take_step(&mut self, step: Step, scene: &mut Scene) {
        match step {
            Step::Accept(lease) => self.say(ToPlane::Accept(lease), scene),
            Step::Start(lease, _) => {
                self.starts.entry(lease.attempt.clone()).or_default().push(Vec::new());
                let (ticks_left, until) = (scene.random.u32(1..LONGEST_WORK_IN_TICKS), self.tenure.until());
                let (was_frozen, printed, acknowledged, next_call, ran_at) = Default::default();
                self.sandboxes.push(Sandbox {
                    lease,
                    ticks_left,
                    until,
                    was_frozen,
                    printed,
                    acknowledged,
                    next_call,
                    ran_at,
                });
            }
            Step::Stop(lease) | Step::Recall(lease) => {
                self.sandboxes
                    .iter_mut()
                    .filter(|sandbox| sandbox.lease == lease)
                    .for_each(|sandbox| sandbox.ticks_left = 0);
            }
            Step::Kill(lease) => {
                if self.sandboxes.extract_if(.., |sandbox| sandbox.lease == lease).any(|killed| killed.was_frozen) {
                    scene.tally.note(Case::KilledFrozen);
                }
            }
            Step::RunUntil(time) => self.sandboxes.iter_mut().for_each(|sandbox| sandbox.until = time),
        }
    }

    /// The whole log first, and then the report. Each call is repeated until it is answered.
    fn make_calls(&mut self, scene: &mut Scene) {
        let (host, now) = (self.host(), self.clock.at(scene.now));
        for sandbox in self.sandboxes.iter_mut().filter(|sandbox| now >= sandbox.next_call) {
            let call = match &sandbox.printed[sandbox.acknowledged..] {
                [] if sandbox.ticks_left > 0 => continue,
                [] => Call::Finish { exit_code: i32::from(sandbox.printed.last().is_some_and(|byte| *byte < 20)) },
                unsent => Call::AppendLog { offset: sandbox.acknowledged, data: unsent.to_vec() },
            };
            sandbox.next_call = now + CALL_PATIENCE;
            let packet = Packet::Call { runner: self.number, lease: sandbox.lease.clone(), call };
            scene.network.send(host, Host::Plane(scene.random.usize(..PLANES)), packet, scene.now);
        }
    }

    fn take_answer(&mut self, lease: &Lease, answer: Answer) {
        let Some(position) = self.sandboxes.iter().position(|sandbox| sandbox.lease == *lease) else { return };
        match answer {
            Answer::LogLength(length) => {
                let sandbox = &mut self.sandboxes[position];
                sandbox.acknowledged = sandbox.acknowledged.max(length).min(sandbox.printed.len());
                sandbox.next_call = Duration::ZERO;
            }
            Answer::Finished | Answer::Stale => {
                self.sandboxes.remove(position);
                self.tenure.release(lease);
            }
        }
    }

    fn say(&self, message: ToPlane, scene: &mut Scene) {
        if let Some(Link { stream, .. }) = self.link {
            scene.network.send(self.host(), Host::Plane(stream.plane), Packet::Up(stream, message), scene.now);
        }
    }

    fn hang_up(&mut self, network: &mut Network, now: Duration) {
        if let Some(Link { stream, .. }) = self.link.take() {
            network.send(self.host(), Host::Plane(stream.plane), Packet::Close(stream), now);
        }
    }

    fn host(&self) -> Host {
        Host::Runner(self.number)
    }
}
