//! What a job asks of its runner.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::Choice;
use serde::{Deserialize, Serialize};

use crate::{Job, Program};

/// Jobs with equal demands form one queue.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Demand {
    pub owner: Owner,
    pub priority: Priority,
    pub sandboxed: bool,
    pub lane: Lane,
    /// The one runner that can reach the repository, or that a probe is for.
    pub runner: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// An agent's. Any other job has none.
    pub choices: Vec<Choice>,
    pub limits: BTreeSet<String>,
    pub resources: Resources,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    #[default]
    Work,
    /// No stop holds it: a diff, a shell or a fetch, which people need meanwhile, or a step of a rollout that has begun.
    Aside,
    /// No stop and no cap holds it either, and a full runner takes one more. Or it would wait for the night's work.
    Probe,
}

/// Whose share a job counts against.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Owner {
    pub project: String,
    pub person: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Urgent,
}

/// What is set aside for jobs while they run: the limits that they name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Resources {
    pub cpu_millis: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl Demand {
    /// `origin` is the one runner that can reach the job's repository, if not all can.
    pub fn of(job: &Job, owner: Owner, priority: Priority, origin: Option<&str>) -> Self {
        let built_in = Self { owner, priority, ..Self::default() };
        match job {
            Job::Process(process) => {
                let sandbox = &process.sandbox;
                let limits = [
                    sandbox.cpu_millis.map(|_| "cpu"),
                    sandbox.memory_bytes.map(|_| "memory"),
                    sandbox.pids.map(|_| "pids"),
                    sandbox.disk_bytes.map(|_| "disk"),
                ];
                let (lane, runner) = match (&process.program, &process.terminal) {
                    (Program::Probe(probe), _) => (Lane::Probe, Some(probe.runner.clone())),
                    (_, Some(_)) => (Lane::Aside, None),
                    (_, None) => (Lane::Work, None),
                };
                Self {
                    sandboxed: true,
                    lane,
                    runner,
                    labels: process.runs_on.clone(),
                    choices: job.assignment().map(|assignment| assignment.choices.clone()).unwrap_or_default(),
                    limits: limits.into_iter().flatten().map(str::to_owned).collect(),
                    resources: Resources {
                        cpu_millis: sandbox.cpu_millis.unwrap_or(0).into(),
                        memory_bytes: sandbox.memory_bytes.unwrap_or(0),
                        disk_bytes: sandbox.disk_bytes.unwrap_or(0),
                    },
                    ..built_in
                }
            }
            Job::Deliver(_) => Self { runner: origin.map(str::to_owned), ..built_in },
            Job::Merge { .. } => built_in,
            Job::Diff { .. } | Job::Fetch(_) => Self { lane: Lane::Aside, ..built_in },
        }
    }
}

impl Resources {
    pub(super) fn add(&mut self, other: Self, times: u32) {
        let sum = |own: u64, other: u64| own.saturating_add(other.saturating_mul(times.into()));
        self.cpu_millis = sum(self.cpu_millis, other.cpu_millis);
        self.memory_bytes = sum(self.memory_bytes, other.memory_bytes);
        self.disk_bytes = sum(self.disk_bytes, other.disk_bytes);
    }
}
