//! Which runner takes a job, and why none can.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Job;

/// The reason of a job that only has to wait its turn.
pub const NO_FREE_RUNNER: &str = "waiting for a free runner";

/// Built-in jobs are short and take no slot, so that a diff never waits behind an agent.
pub const BUILT_IN_JOBS_PER_RUNNER: u32 = 4;

/// What a runner says of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub labels: BTreeMap<String, String>,
    pub slots: u32,
    pub runtimes: BTreeSet<String>,
    /// The sandbox limits that it enforces.
    pub limits: BTreeSet<String>,
}

/// The jobs that a runner holds or has been offered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub sandboxes: u32,
    pub built_in: u32,
}

/// A connected runner.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidate {
    pub id: String,
    pub profile: Profile,
    pub load: Load,
}

/// What a job asks of its runner. Jobs with equal demands form one queue.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Demand {
    pub sandboxed: bool,
    /// The one runner that can reach the repository.
    pub runner: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub runtime: Option<String>,
    pub limits: BTreeSet<String>,
}

/// Why no runner could take a job even if it were idle.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("no runner is connected: start one with `baton up`, or with `baton runner` on a build host")]
    NoRunner,
    #[error("the runner that can reach the repository is not connected: run `baton up` where the run was started")]
    OriginAway,
    #[error("no connected runner has the labels {0}")]
    Labels(String),
    #[error("no fitting runner has the agent runtime `{0}` on its PATH: install it, and start the runner again")]
    Runtime(String),
    #[error("no fitting runner enforces the limit `{0}`: run `baton doctor` there, or drop the limit")]
    Limit(String),
}

impl Demand {
    /// `origin` is the runner that can reach the run's repository, if one can.
    pub fn of(job: &Job, origin: Option<&str>) -> Self {
        match job {
            Job::Process(process) => {
                let sandbox = &process.sandbox;
                let limits = [
                    sandbox.cpu_millis.map(|_| "cpu"),
                    sandbox.memory_bytes.map(|_| "memory"),
                    sandbox.pids.map(|_| "pids"),
                    sandbox.disk_bytes.map(|_| "disk"),
                ];
                Self {
                    sandboxed: true,
                    runner: None,
                    labels: process.runs_on.clone(),
                    runtime: job.assignment().map(|assignment| assignment.runtime.clone()),
                    limits: limits.into_iter().flatten().map(str::to_owned).collect(),
                }
            }
            Job::Deliver { .. } => Self { runner: origin.map(str::to_owned), ..Self::default() },
            Job::Merge { .. } | Job::Diff { .. } => Self::default(),
        }
    }

    /// The positions of the runners that could take such a job.
    pub fn fitting(&self, runners: &[Candidate]) -> Result<Vec<usize>, Obstacle> {
        let mut fitting: Vec<_> = (0..runners.len()).collect();
        let mut narrow = |fits: &dyn Fn(&Candidate) -> bool, obstacle: &dyn Fn() -> Obstacle| {
            fitting.retain(|&position| fits(&runners[position]));
            if fitting.is_empty() { Err(obstacle()) } else { Ok(()) }
        };
        if let Some(id) = &self.runner {
            narrow(&|runner| runner.id == *id, &|| Obstacle::OriginAway)?;
        }
        narrow(&|_| true, &|| Obstacle::NoRunner)?;
        narrow(&|runner| self.labels_match(&runner.profile), &|| Obstacle::Labels(self.label_list()))?;
        if let Some(runtime) = &self.runtime {
            narrow(&|runner| runner.profile.runtimes.contains(runtime), &|| Obstacle::Runtime(runtime.clone()))?;
        }
        for limit in &self.limits {
            narrow(&|runner| runner.profile.limits.contains(limit), &|| Obstacle::Limit(limit.clone()))?;
        }
        Ok(fitting)
    }

    /// How many more such jobs a runner can take.
    pub fn room_on(&self, runner: &Candidate) -> u32 {
        if self.sandboxed {
            runner.profile.slots.saturating_sub(runner.load.sandboxes)
        } else {
            BUILT_IN_JOBS_PER_RUNNER.saturating_sub(runner.load.built_in)
        }
    }

    /// Takes room on the fitting runner that has most, if any has some.
    pub fn claim<'a>(&self, fitting: &[usize], runners: &'a mut [Candidate]) -> Option<&'a Candidate> {
        let roomiest = *fitting.iter().max_by_key(|&&position| self.room_on(&runners[position]))?;
        let runner = &mut runners[roomiest];
        if self.room_on(runner) == 0 {
            return None;
        }
        if self.sandboxed {
            runner.load.sandboxes += 1;
        } else {
            runner.load.built_in += 1;
        }
        Some(runner)
    }

    fn labels_match(&self, profile: &Profile) -> bool {
        self.labels.iter().all(|(key, value)| profile.labels.get(key) == Some(value))
    }

    fn label_list(&self) -> String {
        self.labels.iter().map(|(key, value)| format!("`{key}={value}`")).collect::<Vec<_>>().join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runner(id: &str, slots: u32) -> Candidate {
        Candidate { id: id.into(), profile: Profile { slots, ..Profile::default() }, load: Load::default() }
    }

    fn script() -> Demand {
        Demand { sandboxed: true, ..Demand::default() }
    }

    #[test]
    fn jobs_spread_over_free_slots_until_there_are_none() {
        let mut runners = [runner("small", 1), runner("large", 3)];
        let fitting = script().fitting(&runners).unwrap();
        let claim = || script().claim(&fitting, &mut runners).map(|runner| runner.id.clone());
        let placed: Vec<_> = std::iter::from_fn(claim).collect();
        assert_eq!(placed, ["large", "large", "large", "small"]);
    }

    #[test]
    fn a_built_in_job_does_not_wait_for_a_slot() {
        let mut runners = [Candidate { load: Load { sandboxes: 1, built_in: 0 }, ..runner("busy", 1) }];
        assert!(script().claim(&[0], &mut runners).is_none());
        assert!(Demand::default().claim(&[0], &mut runners).is_some());
    }

    #[test]
    fn a_limit_is_never_placed_where_it_would_be_ignored() {
        let demand = Demand { limits: ["memory".to_owned()].into(), ..script() };
        let mut runners = vec![runner("loose", 8)];
        assert_eq!(demand.fitting(&runners), Err(Obstacle::Limit("memory".into())));
        runners.push(runner("strict", 1));
        runners[1].profile.limits.insert("memory".into());
        assert_eq!(demand.fitting(&runners), Ok(vec![1]));
    }

    #[test]
    fn each_obstacle_is_named() {
        let runners = [runner("plain", 1)];
        let labelled = Demand { labels: [("zone".into(), "lab".into())].into(), ..script() };
        let agent = Demand { runtime: Some("claude".into()), ..script() };
        let pinned = Demand { runner: Some("laptop".into()), ..Demand::default() };
        assert_eq!(script().fitting(&[]), Err(Obstacle::NoRunner));
        assert_eq!(labelled.fitting(&runners), Err(Obstacle::Labels("`zone=lab`".into())));
        assert_eq!(agent.fitting(&runners), Err(Obstacle::Runtime("claude".into())));
        assert_eq!(pinned.fitting(&runners), Err(Obstacle::OriginAway));
    }
}
