//! `baton events`: a run's log, with who did what.

use baton_proto::v1::watch_run_response::Update;
use baton_proto::v1::{GetRunRequest, NodeChange, RunEvent, WatchRunRequest};
use serde::Serialize;

use super::steer::RunId;
use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{self, Word};

#[derive(Serialize)]
struct Event {
    sequence: u64,
    time: Option<String>,
    by: String,
    /// Empty where the changes say it all.
    act: String,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    node: String,
    status: String,
    reason: String,
}

pub async fn run(context: &Context, RunId { run }: RunId) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let request = GetRunRequest { run: run.clone(), page_size: 1, ..GetRunRequest::default() };
    let last = client.runs().get_run(request).await?.into_inner().run.unwrap_or_default().sequence;
    let mut updates = client.runs().watch_run(WatchRunRequest { run, after_sequence: 0 }).await?.into_inner();
    let mut events = Vec::new();
    while (events.len() as u64) < last
        && let Some(message) = updates.message().await?
    {
        if let Some(Update::Event(event)) = message.update {
            events.push(Event::from(event));
        }
    }
    if context.json {
        return print::json(&events);
    }
    let row = |event: Event| {
        let changes = event.changes.iter().map(|change| format!("{} {}", change.node, change.status));
        let what =
            if event.act.is_empty() { changes.collect::<Vec<_>>().join(", ") } else { print::one_line(&event.act) };
        [event.sequence.to_string(), event.time.unwrap_or_default(), event.by, what]
    };
    Ok(print::table(["EVENT", "TIME", "BY", "WHAT"], events.into_iter().map(row))?)
}

impl From<RunEvent> for Event {
    fn from(event: RunEvent) -> Self {
        let change =
            |change: NodeChange| Change { status: change.status().word(), node: change.node, reason: change.reason };
        let changes = event.changes.into_iter().map(change).collect();
        Self { sequence: event.sequence, time: view::rfc3339(event.time), by: event.principal, act: event.act, changes }
    }
}
