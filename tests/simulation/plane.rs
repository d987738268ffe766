//! A control plane. Each method is one of the service's transactions, and what takes several there
//! is spread over ticks here, so that others come in between.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use baton_engine::Event;
use baton_engine::lease::{Acceptance, Disagreement, Finish, Hold, Lapse, Lease, LeaseWatch, Phase};
use baton_proto::v1;
use baton_proto::v1::attend_request::Message as ToPlane;
use baton_proto::v1::attend_response::Message as ToRunner;

use crate::database::Database;
use crate::network::{Answer, Call, Host, Network, Packet, Stream};
use crate::runner::runner_id;
use crate::world::{Case, Clock, LEASE, Safeguard, Scene};

pub struct Plane {
    host: Host,
    clock: Clock,
    watch: LeaseWatch,
    last_reading: Duration,
    streams: BTreeMap<Stream, Session>,
    /// A stream that was closed is not opened again by a copy of its first packet.
    opened: BTreeSet<Stream>,
    chores: VecDeque<Chore>,
}

enum Session {
    Greeted { latest: u64 },
    Open { number: u64, orders_given: Vec<ToRunner> },
}

enum Chore {
    ActOn(Lapse),
    NoteDeparture { runner: String, session: u64 },
}

impl Plane {
    pub fn new(number: usize, clock: Clock) -> Self {
        let (streams, opened, chores) = Default::default();
        let last_reading = clock.at(Duration::ZERO);
        Self { host: Host::Plane(number), clock, watch: LeaseWatch::new(LEASE), last_reading, streams, opened, chores }
    }

    pub fn crash(&mut self, network: &mut Network, now: Duration) {
        for stream in std::mem::take(&mut self.streams).into_keys() {
            network.send(self.host, Host::Runner(stream.runner), Packet::Close(stream), now);
        }
        self.chores.clear();
        self.watch.start_over();
    }

    pub fn tick(&mut self, scene: &mut Scene, database: &mut Database) {
        while let Some(packet) = scene.network.receive(self.host, scene.now) {
            self.receive(packet, scene, database);
        }
        if !database.is_up() {
            self.watch.start_over();
            return;
        }
        if let Some(chore) = self.chores.pop_front() {
            self.do_chore(chore, scene, database);
        }
        self.read_counters(scene, database);
        // Hints come late, or not at all.
        if scene.random.bool() {
            database.fire_timers();
            database.schedule();
        }
        for stream in self.streams.keys().copied().collect::<Vec<_>>() {
            if scene.random.bool() {
                let orders = self.new_orders(stream, database);
                self.answer(stream, orders, scene);
            }
        }
    }

    fn receive(&mut self, packet: Packet, scene: &mut Scene, database: &mut Database) {
        match packet {
            Packet::Open(stream) if self.opened.insert(stream) => {
                let latest = database.runners[&runner_id(stream.runner)].presence.session;
                self.streams.insert(stream, Session::Greeted { latest });
                self.answer(stream, database.is_up().then(|| vec![ToRunner::Greeting(v1::Greeting {})]), scene);
            }
            Packet::Close(stream) => self.close(stream),
            Packet::Up(stream, message) => {
                let answers = database.is_up().then(|| self.hear(stream, message, scene, database)).flatten();
                self.answer(stream, answers, scene);
            }
            Packet::Call { runner, lease, call } if database.is_up() => {
                let answer = serve(&runner_id(runner), &lease, call, scene, database);
                scene.network.send(self.host, Host::Runner(runner), Packet::Answer { lease, answer }, scene.now);
            }
            _ => {}
        }
    }

    /// `None` ends the stream.
    fn answer(&mut self, stream: Stream, messages: Option<Vec<ToRunner>>, scene: &mut Scene) {
        let packets = match messages {
            Some(messages) => messages.into_iter().map(|message| Packet::Down(stream, message)).collect(),
            None => {
                self.close(stream);
                vec![Packet::Close(stream)]
            }
        };
        packets
            .into_iter()
            .for_each(|packet| scene.network.send(self.host, Host::Runner(stream.runner), packet, scene.now));
    }

    fn close(&mut self, stream: Stream) {
        if let Some(Session::Open { number, .. }) = self.streams.remove(&stream) {
            self.chores.push_back(Chore::NoteDeparture { runner: runner_id(stream.runner), session: number });
        }
    }

    fn hear(
        &mut self,
        stream: Stream,
        message: ToPlane,
        scene: &mut Scene,
        database: &mut Database,
    ) -> Option<Vec<ToRunner>> {
        let runner = runner_id(stream.runner);
        let presence = &mut database.runners.get_mut(&runner)?.presence;
        match (self.streams.get(&stream)?, message) {
            (&Session::Greeted { latest }, ToPlane::Hello(hello)) => {
                let latest = if scene.left_out == Some(Safeguard::SessionCheck) { presence.session } else { latest };
                let Some(number) = presence.open(latest, LEASE) else {
                    scene.tally.note(Case::LateHello);
                    return None;
                };
                self.streams.insert(stream, Session::Open { number, orders_given: Vec::new() });
                Some(vec![welcome(&runner, &hello.leases, scene, database)])
            }
            (&Session::Open { number, .. }, ToPlane::Heartbeat(v1::Heartbeat { stamp, .. })) => {
                presence.beat(number, LEASE).then(|| vec![ToRunner::Renewal(v1::Renewal { stamp })])
            }
            (&Session::Open { number, .. }, ToPlane::Accept(lease)) => {
                presence.is_open(number).then(|| vec![accept(&runner, lease, scene, database)])
            }
            _ => Some(Vec::new()),
        }
    }

    fn new_orders(&mut self, stream: Stream, database: &Database) -> Option<Vec<ToRunner>> {
        let Some(Session::Open { number, orders_given }) = self.streams.get_mut(&stream) else {
            return Some(Vec::new());
        };
        let runner = runner_id(stream.runner);
        let order = |(lease, phase)| match phase {
            Phase::Offered => Some(ToRunner::Offer(on_the_wire(lease))),
            Phase::Stopping => Some(ToRunner::Cancel(on_the_wire(lease))),
            _ => None,
        };
        let given_before = std::mem::replace(orders_given, database.leases_of(&runner).filter_map(order).collect());
        let new = orders_given.iter().filter(|order| !given_before.contains(order)).cloned().collect();
        database.runners[&runner].presence.is_open(*number).then_some(new)
    }

    fn read_counters(&mut self, scene: &Scene, database: &Database) {
        let now = self.clock.at(scene.now);
        let elapsed = now - self.last_reading;
        if elapsed >= self.watch.interval() {
            self.last_reading = now;
            let watched = database
                .runners
                .iter()
                .filter(|(id, row)| row.presence.connected || database.leases_of(id).next().is_some());
            let lapses = self.watch.observe(elapsed, watched.map(|(id, row)| (id.clone(), row.presence)));
            self.chores.extend(lapses.into_iter().map(Chore::ActOn));
        }
    }

    fn do_chore(&mut self, chore: Chore, scene: &mut Scene, database: &mut Database) {
        match chore {
            Chore::NoteDeparture { runner, session } => {
                database.runners.get_mut(&runner).unwrap().presence.close(session)
            }
            Chore::ActOn(lapse) => {
                let is_silent = database.runners.get_mut(&lapse.runner).unwrap().presence.fall_silent(lapse.beats);
                let first = database.leases_of(&lapse.runner).find(|(_, phase)| phase.is_under_way());
                if let Some((lease, _)) = first.filter(|_| is_silent && lapse.has_expired) {
                    scene.tally.note(Case::Expired);
                    lose(&lapse.runner, &lease, database);
                    self.chores.push_back(Chore::ActOn(lapse));
                }
            }
        }
    }
}

fn welcome(runner: &str, named: &[v1::Lease], scene: &mut Scene, database: &mut Database) -> ToRunner {
    database.withdraw_offers(|id, _| id == runner);
    let accepted: Vec<_> = database.leases_of(runner).map(|(lease, _)| lease).collect();
    let named: Vec<_> =
        named.iter().map(|lease| Lease { attempt: lease.attempt.clone(), fence: lease.fence }).collect();
    let Disagreement { lost, revoked } = Disagreement::between(&accepted, &named);
    for lease in &accepted {
        scene.tally.note(if lost.contains(lease) { Case::LostAtHello } else { Case::Adopted });
    }
    lost.iter().for_each(|lease| lose(runner, lease, database));
    let revoked = revoked.into_iter().map(on_the_wire).collect();
    ToRunner::Welcome(v1::Welcome { heartbeat_interval: None, lease: LEASE.try_into().ok(), revoked })
}

fn accept(runner: &str, lease: v1::Lease, scene: &mut Scene, database: &mut Database) -> ToRunner {
    let Some(attempt) = database.attempts.get_mut(&lease.attempt) else { return ToRunner::Revoke(lease) };
    let (runner, fence) = claimed(runner, &lease, &attempt.hold, scene);
    match attempt.hold.accept(&runner, fence) {
        Acceptance::First => {
            let (run, ticket) = (attempt.run, attempt.ticket);
            database.apply(run, Event::JobAccepted { ticket, pick: None });
        }
        Acceptance::Repeated => scene.tally.note(Case::RepeatedAccept),
        Acceptance::Stale => {
            scene.tally.note(Case::StaleAccept);
            return ToRunner::Revoke(lease);
        }
    }
    ToRunner::Grant(v1::Grant { lease: Some(lease), plan: None }.into())
}

fn serve(runner: &str, lease: &v1::Lease, call: Call, scene: &mut Scene, database: &mut Database) -> Answer {
    let Some(attempt) = database.attempts.get_mut(&lease.attempt) else { return Answer::Stale };
    let (runner, fence) = claimed(runner, lease, &attempt.hold, scene);
    match call {
        Call::AppendLog { .. } if !attempt.hold.is_held(&runner, fence) => Answer::Stale,
        Call::AppendLog { offset, data } => {
            attempt.log.extend(data.iter().skip(attempt.log.len() - offset));
            Answer::LogLength(attempt.log.len())
        }
        Call::Finish { exit_code } => {
            let finish = attempt.hold.finish(&runner, fence);
            database.end_attempt(&lease.attempt, finish, Some(exit_code));
            scene.tally.note(match finish {
                Finish::Counts => Case::Reported,
                Finish::Stopped => Case::Stopped,
                Finish::Repeated => Case::RepeatedReport,
                Finish::Stale => Case::StaleReport,
            });
            if finish == Finish::Stale { Answer::Stale } else { Answer::Finished }
        }
    }
}

fn lose(runner: &str, lease: &Lease, database: &mut Database) {
    let finish = database.attempts.get_mut(&lease.attempt).unwrap().hold.lose(runner, lease.fence);
    database.end_attempt(&lease.attempt, finish, None);
}

/// Without a fence, whoever speaks is taken to be the holder.
fn claimed(runner: &str, lease: &v1::Lease, hold: &Hold, scene: &Scene) -> (String, u64) {
    match scene.left_out {
        Some(Safeguard::Fence) => (hold.runner.clone().unwrap_or_default(), hold.fence),
        _ => (runner.to_owned(), lease.fence),
    }
}

fn on_the_wire(Lease { attempt, fence }: Lease) -> v1::Lease {
    v1::Lease { attempt, fence }
}
