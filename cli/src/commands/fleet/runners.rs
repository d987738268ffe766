//! `baton fleet list`, `drain`, `resume` and `remove`.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_proto::derived::RunnerState;
use baton_proto::v1::{self, DrainRunnerRequest, RemoveRunnerRequest, ResumeRunnerRequest};
use bytesize::ByteSize;
use serde::Serialize;

use super::{cell, pairs};
use crate::client::Client;
use crate::context::Context;
use crate::{print, view};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Serialize)]
struct Runner {
    id: String,
    name: String,
    state: RunnerState,
    connected: bool,
    seen_time: Option<String>,
    slots: u32,
    busy: u32,
    cpus: f64,
    memory_bytes: u64,
    free_disk_bytes: u64,
    projects: Vec<String>,
    labels: BTreeMap<String, String>,
    /// Versions by name. One that is not known is empty.
    runtimes: BTreeMap<String, String>,
    limits: Vec<String>,
}

pub async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let runners: Vec<_> = client.runners().await?.into_iter().map(Runner::from).collect();
    let row = |runner: Runner| {
        [
            runner.name,
            runner.state.to_string(),
            format!("{}/{}", runner.busy, runner.slots),
            runner.cpus.to_string(),
            ByteSize(runner.memory_bytes).to_string(),
            ByteSize(runner.free_disk_bytes).to_string(),
            cell(&runner.runtimes.iter().map(with_version).collect::<Vec<_>>(), "-"),
            cell(&runner.limits, "-"),
            cell(&runner.projects, "all"),
            cell(&pairs(&runner.labels), "-"),
        ]
    };
    let header = ["NAME", "STATE", "BUSY", "CPUS", "MEMORY", "FREE DISK", "RUNTIMES", "LIMITS", "PROJECTS", "LABELS"];
    let if_none = "No runner has joined. `baton fleet invite` prints a token for `baton runner --join`.";
    print::list(context.json, runners, if_none, header, row)
}

pub async fn drain(client: &Client, name: &str, wait: bool) -> anyhow::Result<()> {
    client.fleet().drain_runner(DrainRunnerRequest { name: name.to_owned() }).await?;
    note!("`{name}` is given no more work, until `baton fleet resume {name}`.");
    if !wait {
        return Ok(());
    }
    loop {
        let runner = client.runners().await?.into_iter().find(|runner| runner.name == name);
        match runner.as_ref().map_or(RunnerState::Drained, v1::Runner::state) {
            RunnerState::Drained => break,
            RunnerState::Draining => tokio::time::sleep(POLL_INTERVAL).await,
            RunnerState::Connected | RunnerState::Away => anyhow::bail!("someone has resumed `{name}`"),
        }
    }
    note!("`{name}` has finished its work.");
    Ok(())
}

pub async fn resume(client: &Client, name: &str) -> anyhow::Result<()> {
    client.fleet().resume_runner(ResumeRunnerRequest { name: name.to_owned() }).await?;
    note!("`{name}` is given work again.");
    Ok(())
}

pub async fn remove(client: &Client, name: &str) -> anyhow::Result<()> {
    client.fleet().remove_runner(RemoveRunnerRequest { name: name.to_owned() }).await?;
    note!("Removed `{name}`. Its certificate no longer works.");
    Ok(())
}

fn with_version((name, version): (&String, &String)) -> String {
    if version.is_empty() { name.clone() } else { format!("{name}@{version}") }
}

impl From<v1::Runner> for Runner {
    fn from(runner: v1::Runner) -> Self {
        let state = runner.state();
        let v1::Capabilities { runtimes, limits } = runner.capabilities.unwrap_or_default();
        let v1::Resources { cpu_millis, memory_bytes } = runner.resources.unwrap_or_default();
        Self {
            id: runner.id,
            name: runner.name,
            state,
            connected: runner.connected,
            seen_time: view::rfc3339(runner.seen_time),
            slots: runner.slots,
            busy: runner.busy,
            cpus: cpu_millis as f64 / 1000.0,
            memory_bytes,
            free_disk_bytes: runner.disk.unwrap_or_default().free_bytes,
            projects: runner.projects,
            labels: runner.labels,
            runtimes: runtimes.into_iter().map(|runtime| (runtime.name, runtime.version)).collect(),
            limits,
        }
    }
}
