//! `baton events`: a run's log, with who did what.

use std::collections::HashMap;

use baton_engine::placement::NO_FREE_RUNNER;
use baton_proto::v1::watch_run_response::Update;
use baton_proto::v1::{NodeChange, RunEvent, WatchRunRequest};
use serde::Serialize;

use super::steer::RunId;
use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{self, Word};

const REASON_WIDTH: usize = 100;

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
    let last = client.run_without_nodes(&run).await?.sequence;
    let mut updates = client.runs().watch_run(WatchRunRequest { run, after_sequence: 0 }).await?.into_inner();
    let mut events = Vec::new();
    while (events.len() as u64) < last
        && let Some(message) = updates.message().await?
    {
        if let Some(Update::Event(event)) = message.update {
            events.push(event);
        }
    }
    if context.json {
        return print::json(&events.into_iter().map(Event::from).collect::<Vec<_>>());
    }
    let mut narrator = Narrator::default();
    let row = |event: RunEvent| {
        let what = narrator.tell(&event);
        [event.sequence.to_string(), view::rfc3339(event.time).unwrap_or_default(), event.principal, what]
    };
    Ok(print::table(["EVENT", "TIME", "BY", "WHAT"], events.into_iter().map(row))?)
}

/// An event has only the state that it left, so what happened is found by comparing that with the state before.
#[derive(Default)]
struct Narrator {
    nodes: HashMap<String, NodeChange>,
}

impl Narrator {
    /// Takes a run's events in their order.
    fn tell(&mut self, event: &RunEvent) -> String {
        let mut clauses = Vec::new();
        for after in &event.changes {
            let before = self.nodes.insert(after.node.clone(), after.clone()).unwrap_or_default();
            clauses.push(clause(&before, after));
        }
        if !event.act.is_empty() {
            print::one_line(&event.act)
        } else if clauses.is_empty() {
            "no node changed".to_owned()
        } else {
            clauses.join("; ")
        }
    }
}

fn clause(before: &NodeChange, after: &NodeChange) -> String {
    let (node, status) = (&after.node, after.status().word());
    let has_moved = (before.status, before.attempts) != (after.status, after.attempts);
    let has_new_reason = before.reason != after.reason;
    match (reason_of(before), reason_of(after)) {
        (_, Some(reason)) if has_moved || has_new_reason => format!("{node} {status}: {reason}"),
        (Some(ended), None) if !has_moved => format!("{node} goes on (before: {ended})"),
        _ if has_moved || has_new_reason => format!("{node} {status}"),
        _ if before.question != after.question => format!("{node} asks again"),
        _ if after.usd > before.usd => {
            format!("{node} made a model request, for {}", print::usd(after.usd - before.usd))
        }
        // Its tokens are all that a change does not show.
        _ => format!("{node} made a model request"),
    }
}

/// Its start. Nearly every node waits for a runner for a moment, so that one says nothing.
fn reason_of(node: &NodeChange) -> Option<String> {
    let line = node.reason.lines().next().filter(|line| *line != NO_FREE_RUNNER)?;
    Some(console::truncate_str(&print::one_line(line), REASON_WIDTH, "…").into_owned())
}

impl From<RunEvent> for Event {
    fn from(event: RunEvent) -> Self {
        let change =
            |change: NodeChange| Change { status: change.status().word(), node: change.node, reason: change.reason };
        let changes = event.changes.into_iter().map(change).collect();
        Self { sequence: event.sequence, time: view::rfc3339(event.time), by: event.principal, act: event.act, changes }
    }
}
