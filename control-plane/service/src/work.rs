//! A unit of work: one transaction, and the hints that follow its commit.
//!
//! Locks are taken in one order, so that transactions cannot deadlock: the turn at a chat, that at people, a board,
//! triggers or settings, that at memory, an invite, a runner, one run, the ledgers of its lineage from the outermost in,
//! a turn of its project, its task, an account, the day's spend, a channel, and last the outbox.
//!
//! Three things stand outside that order:
//!
//! - A run's start also locks what holds its base: keepers, then repositories and the runs whose snapshots it builds
//!   on, each in the order of the repositories' ids. A task's start does so after the task. No transaction starts two.
//! - The end of a fetch takes the turn at settings after its keeper, so nothing under that turn may wait for a keeper.
//! - The scheduler, a runner's acceptance and the mail do not wait for a run.

use std::collections::{BTreeMap, HashSet};

use baton_engine::Timestamp;
use baton_store::Writer;

use crate::metrics::Observation;
use crate::outbox::OutboxChange;
use crate::signals::Topic;
use crate::{ControlPlane, Result};

pub(crate) struct Work<'a> {
    pub plane: &'a ControlPlane,
    pub db: Writer,
    pub now: Timestamp,
    /// By project and subject.
    pub outbox_changes: BTreeMap<(String, String), OutboxChange>,
    topics: HashSet<Topic>,
    observations: Vec<Observation>,
}

/// Work that has no one row to lock, and that only one transaction may do at a time.
#[derive(Debug, Clone, Copy, strum::Display)]
pub(crate) enum Turn<'a> {
    #[strum(to_string = "scheduler")]
    Scheduler,
    /// Users, their roles and their tokens.
    #[strum(to_string = "people")]
    People,
    /// By its id, or by the request that makes it.
    #[strum(to_string = "chat/{0}")]
    Chat(&'a str),
    /// Adding, linking and starting a project's tasks.
    #[strum(to_string = "board/{0}")]
    Board(&'a str),
    /// Changing a project's triggers, and starting their runs.
    #[strum(to_string = "triggers/{0}")]
    Triggers(&'a str),
    /// A project's definitions, accounts, secrets, repositories, trackers, notifiers and quota.
    #[strum(to_string = "settings/{0}")]
    Settings(&'a str),
    /// A project's lessons, or the team's.
    #[strum(to_string = "memory/{0}")]
    Memory(&'a str),
    #[strum(to_string = "locks/{0}")]
    NamedLocks(&'a str),
    /// A project's caps, and the nodes that wait for them.
    #[strum(to_string = "budget/{0}")]
    Budget(&'a str),
}

impl ControlPlane {
    pub(crate) async fn begin(&self) -> Result<Work<'_>> {
        Ok(self.work_on(self.store.write().await?))
    }

    /// For the busiest paths. It may read changes that are not on the disk yet, so what it finds, a refusal
    /// too, may be told only after [`Work::commit`] or [`Work::conclude`].
    pub(crate) async fn begin_in_group(&self) -> Result<Work<'_>> {
        Ok(self.work_on(self.store.write_in_group().await?))
    }

    fn work_on(&self, db: Writer) -> Work<'_> {
        let (outbox_changes, topics, observations) = Default::default();
        Work { plane: self, db, now: self.store.now(), outbox_changes, topics, observations }
    }
}

impl Work<'_> {
    pub async fn take_turn(&mut self, turn: Turn<'_>) -> Result<()> {
        Ok(self.db.take_turn(&turn.to_string()).await?)
    }

    pub fn raise(&mut self, topic: Topic) {
        self.topics.insert(topic);
    }

    /// It counts once the work is committed.
    pub fn observe(&mut self, observation: Observation) {
        self.observations.push(observation);
    }

    /// Commits, unless the outcome is an error.
    pub async fn conclude<T>(self, outcome: Result<T>) -> Result<T> {
        match outcome {
            Ok(_) => self.commit().await?,
            Err(_) => self.db.abandon().await?,
        }
        outcome
    }

    pub async fn commit(mut self) -> Result<()> {
        self.change_outbox().await?;
        self.db.commit().await?;
        self.topics.into_iter().for_each(|topic| self.plane.raise(topic));
        self.observations.into_iter().for_each(|observation| self.plane.metrics.count(observation));
        Ok(())
    }
}
