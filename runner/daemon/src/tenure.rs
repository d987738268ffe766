//! A runner's side of its leases, as a pure state machine: messages in, steps out.
//!
//! Times are by the runner's own clock, from any start. A lease is counted from when the runner
//! *asked* for it, so it ends here before a control plane can have watched it run out.

use std::time::Duration;

use baton_proto::v1::attend_response::Message;
use baton_proto::v1::{Grant, Lease, Plan, Renewal, Welcome};

#[derive(Debug, Default)]
pub struct Tenure {
    leases: Vec<(Lease, Stage)>,
    hello_sent: Duration,
    /// How long one renewal lasts.
    length: Duration,
    until: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its grant has not come.
    Accepted,
    /// Nor has it, and a cancel has.
    Cancelled,
    /// Or a recall.
    Recalled,
    Started,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Accept(Lease),
    Start(Lease, Box<Plan>),
    /// Stop it in good order, and report.
    Stop(Lease),
    /// The same, and keep what it has done.
    Recall(Lease),
    /// End it without letting it run again.
    Kill(Lease),
    /// Attempts may run until this time, and are frozen after it.
    RunUntil(Duration),
}

impl Tenure {
    pub fn until(&self) -> Duration {
        self.until
    }

    pub fn leases(&self) -> Vec<Lease> {
        self.leases.iter().map(|(lease, _)| lease.clone()).collect()
    }

    /// The leases for a Hello that is sent now.
    pub fn say_hello(&mut self, now: Duration) -> Vec<Lease> {
        self.hello_sent = now;
        self.leases()
    }

    /// For a Heartbeat that is sent now.
    pub fn stamp(now: Duration) -> u64 {
        now.as_millis().try_into().unwrap_or(u64::MAX)
    }

    /// Call it once an attempt is over, and its report was answered.
    pub fn release(&mut self, lease: &Lease) {
        self.leases.retain(|(held, _)| held != lease);
    }

    /// Takes the messages of the latest stream only. The steps are to be taken in order.
    pub fn hear(&mut self, message: Message) -> Vec<Step> {
        match message {
            Message::Welcome(welcome) => self.welcome(welcome),
            Message::Renewal(Renewal { stamp }) => vec![self.renew(Duration::from_millis(stamp))],
            Message::Offer(lease) if self.stage_of(&lease).is_none() => {
                self.leases.push((lease.clone(), Stage::Accepted));
                vec![Step::Accept(lease)]
            }
            Message::Grant(grant) => self.start(*grant),
            Message::Cancel(lease) => self.end_early(&lease, Stage::Cancelled, Step::Stop),
            Message::Recall(lease) => self.end_early(&lease, Stage::Recalled, Step::Recall),
            Message::Revoke(lease) => self.revoke(lease).into_iter().collect(),
            Message::Offer(_) | Message::Greeting(_) | Message::Certificate(_) => Vec::new(),
        }
    }

    fn welcome(&mut self, Welcome { lease, revoked, .. }: Welcome) -> Vec<Step> {
        let mut steps: Vec<_> = revoked.into_iter().filter_map(|lease| self.revoke(lease)).collect();
        self.length = lease.and_then(|length| length.try_into().ok()).unwrap_or_default();
        steps.push(self.renew(self.hello_sent));
        let ungranted = self.leases.iter().filter(|(_, stage)| *stage != Stage::Started);
        steps.extend(ungranted.map(|(lease, _)| Step::Accept(lease.clone())));
        steps
    }

    fn renew(&mut self, asked: Duration) -> Step {
        self.until = asked + self.length;
        Step::RunUntil(self.until)
    }

    fn start(&mut self, Grant { lease, plan }: Grant) -> Vec<Step> {
        let lease = lease.unwrap_or_default();
        let start = Step::Start(lease.clone(), plan.unwrap_or_default().into());
        match self.stage_of(&lease).map(|stage| std::mem::replace(stage, Stage::Started)) {
            Some(Stage::Accepted) => vec![start],
            Some(Stage::Cancelled) => vec![start, Step::Stop(lease)],
            Some(Stage::Recalled) => vec![start, Step::Recall(lease)],
            Some(Stage::Started) | None => Vec::new(),
        }
    }

    /// If its grant has not come, `noted` says so until then.
    fn end_early(&mut self, lease: &Lease, noted: Stage, step: fn(Lease) -> Step) -> Vec<Step> {
        match self.stage_of(lease) {
            Some(Stage::Started) => return vec![step(lease.clone())],
            Some(stage) => *stage = noted,
            None => {}
        }
        Vec::new()
    }

    fn revoke(&mut self, lease: Lease) -> Option<Step> {
        let has_started = self.stage_of(&lease) == Some(&mut Stage::Started);
        self.release(&lease);
        has_started.then_some(Step::Kill(lease))
    }

    fn stage_of(&mut self, lease: &Lease) -> Option<&mut Stage> {
        self.leases.iter_mut().find(|(held, _)| held == lease).map(|(_, stage)| stage)
    }
}
