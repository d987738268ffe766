//! Why a job has no runner, in a sentence.

use std::collections::BTreeMap;

use bytesize::ByteSize;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("{0}")]
    Stopped(String),
    #[error("no runner is connected: see `baton fleet list`, and start one with `baton up` or `baton runner`")]
    NoRunner,
    #[error("the runner that can reach the repository is not connected: run `baton up` where the run was started")]
    OriginAway,
    #[error("the runner that can reach the repository is drained: `baton fleet resume {0}` lets it take work again")]
    OriginDrained(String),
    #[error("no connected runner serves the project `{0}`: invite one with `baton fleet invite --project {0}`")]
    Project(String),
    #[error("no connected runner of the project has the labels {0}: start one with `--label`, or change `runs_on`")]
    Labels(String),
    #[error("no fitting runner has the agent runtime `{0}`: `baton fleet list` shows those that they have")]
    Runtime(String),
    #[error("no fitting runner has a runtime for {0}: install one, or see `baton account list`")]
    NoRuntimeFor(String),
    #[error("the runtime `{runtime}` cannot use {accounts}: it takes {takes}. See `baton account add --help`")]
    Unpaired { runtime: String, accounts: String, takes: String },
    #[error("the project has no account or pool `{0}` that the run's starter may use: see `baton account list`")]
    NoAccount(String),
    #[error("{0}")]
    AccountHeld(String),
    #[error("the account `{account}` is at its cap of {cap} agents at once")]
    AccountCap { account: String, cap: u32 },
    #[error("no fitting runner enforces the limit `{0}`: run `baton doctor` there, or drop the limit")]
    Limit(String),
    #[error("it needs {} CPUs, and the largest fitting runner has {}: lower `sandbox.cpu`", cores(*.wanted), cores(*.most))]
    Cpu { wanted: u64, most: u64 },
    #[error(
        "it needs {} of memory, and the largest fitting runner has {}: lower `sandbox.memory`",
        ByteSize(*.wanted),
        ByteSize(*.most)
    )]
    Memory { wanted: u64, most: u64 },
    #[error("every fitting runner is drained ({}): `baton fleet resume` lets one take work again", named(.0))]
    Draining(Vec<String>),
    #[error(
        "no fitting runner has enough free disk: `{runner}` has {}, and needs {} with its reserve. Make room there",
        ByteSize(*.free),
        ByteSize(*.wanted)
    )]
    Disk { runner: String, free: u64, wanted: u64 },
    #[error("every fitting runner's disk is short of inodes ({}): remove some files there", named(.0))]
    Inodes(Vec<String>),
    #[error("the project `{project}` is at its cap of {cap} running at once: see `baton fleet quota`")]
    ProjectCap { project: String, cap: u32 },
    #[error("`{person}` is at the project's cap of {cap} running at once for each person: see `baton fleet quota`")]
    PersonCap { person: String, cap: u32 },
    /// The names of the fitting runners, by what they lack.
    #[error("waiting its turn: {}", shortages(.0))]
    Busy(BTreeMap<Shortage, Vec<String>>),
}

/// What a runner lacks only until some of its jobs have ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Shortage {
    #[strum(to_string = "every slot is taken")]
    Slots,
    #[strum(to_string = "other merges, diffs and deliveries are under way")]
    BuiltInSlots,
    #[strum(to_string = "other nodes have the CPUs that it needs")]
    Cpu,
    #[strum(to_string = "other nodes have the memory that it needs")]
    Memory,
    #[strum(to_string = "other nodes have the disk space that it needs")]
    Disk,
    #[strum(to_string = "room is kept for a larger node ahead of it")]
    Promised,
}

fn cores(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

fn named(runners: &[String]) -> String {
    crate::run::listed(&runners.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>())
}

fn shortages(runners: &BTreeMap<Shortage, Vec<String>>) -> String {
    let clauses: Vec<_> = runners.iter().map(|(shortage, names)| format!("{shortage} on {}", named(names))).collect();
    clauses.join("; ")
}
