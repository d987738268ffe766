//! The attempts that a runner holds. They outlive its streams, and each Hello names them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use baton_proto::v1::Lease;
use baton_proto::v1::attend_response::Message;
use tokio::task::{self, JoinSet};
use tokio::time::Instant;

use crate::attempt::{Attempt, Control, Surroundings};
use crate::tenure::{Step, Tenure};

pub(super) struct Attempts {
    surroundings: Arc<Surroundings>,
    tenure: Tenure,
    /// Where the tenure's times count from.
    epoch: Instant,
    tasks: JoinSet<bool>,
    started: HashMap<task::Id, (Lease, Control)>,
}

impl Attempts {
    pub fn new(surroundings: Arc<Surroundings>) -> Self {
        let (tenure, tasks, started) = Default::default();
        Self { surroundings, tenure, epoch: Instant::now(), tasks, started }
    }

    pub fn say_hello(&mut self) -> Vec<Lease> {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.forget(ended);
        }
        self.tenure.say_hello(self.now())
    }

    pub fn stamp(&self) -> u64 {
        Tenure::stamp(self.now())
    }

    /// Returns the offers to accept.
    pub fn hear(&mut self, message: Message) -> Vec<Lease> {
        let mut accepted = Vec::new();
        for step in self.tenure.hear(message) {
            match step {
                Step::Accept(lease) => accepted.push(lease),
                Step::Start(lease, plan) => {
                    let control = Control::new(self.epoch + self.tenure.until());
                    let attempt = Attempt::new(self.surroundings.clone(), lease.clone(), *plan, control.term());
                    self.started.insert(self.tasks.spawn(attempt.run()).id(), (lease, control));
                }
                Step::Stop(lease) => self.controls_of(&lease).for_each(Control::stop),
                Step::Recall(lease) => self.controls_of(&lease).for_each(Control::recall),
                Step::Kill(lease) => self.controls_of(&lease).for_each(Control::revoke),
                Step::RunUntil(time) => {
                    self.started.values().for_each(|(_, control)| control.extend(self.epoch + time))
                }
            }
        }
        accepted
    }

    /// Returns when an attempt has ended without the control plane's knowing. Only a new Hello tells it.
    pub async fn until_one_is_dropped(&mut self) {
        while let Some(ended) = self.tasks.join_next_with_id().await {
            if !self.forget(ended) {
                return;
            }
        }
        std::future::pending().await
    }

    /// Waits for them to hand themselves back, and returns the leases whose work had not begun.
    pub async fn leave(mut self) -> Vec<Lease> {
        self.surroundings.leaving.cancel();
        while let Some(ended) = self.tasks.join_next_with_id().await {
            self.forget(ended);
        }
        self.tenure.leases()
    }

    /// Returns whether the control plane knows that the attempt is over.
    fn forget(&mut self, ended: Result<(task::Id, bool), task::JoinError>) -> bool {
        let (id, is_settled) = ended.unwrap_or_else(|panic| (panic.id(), false));
        if let Some((lease, _)) = self.started.remove(&id) {
            self.tenure.release(&lease);
        }
        is_settled
    }

    fn controls_of(&self, lease: &Lease) -> impl Iterator<Item = &Control> {
        self.started.values().filter(move |(held, _)| held == lease).map(|(_, control)| control)
    }

    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }
}
