//! Following a run.

use std::collections::HashMap;
use std::sync::Arc;

use async_stream::try_stream;
use baton_store::attempts::Attempt;
use futures::StreamExt;
use futures::stream::BoxStream;

use super::no_run;
use crate::signals::Topic;
use crate::{Caller, ControlPlane, Logged, Result};

const EVENTS_PER_READ: usize = 100;

pub enum RunUpdate {
    Event(Box<Logged>),
    Activity { node: String, last_line: String },
}

/// One look at a run.
struct Glance {
    events: Vec<Logged>,
    running: Vec<Attempt>,
    has_ended: bool,
}

impl ControlPlane {
    /// The events after `sequence`, as they come, until the run has ended.
    pub async fn watch_run(
        self: Arc<Self>,
        caller: &Caller,
        id: String,
        mut sequence: u64,
    ) -> Result<BoxStream<'static, Result<RunUpdate>>> {
        let mut changes = self.signals.subscribe(Topic::Run(id.clone()));
        let view = self.readable_run(caller, &id).await?;
        let mut lines_sent = HashMap::new();
        let updates = try_stream! {
            loop {
                let Glance { events, running, has_ended } = self.glance(&id, sequence).await?;
                let is_caught_up = events.len() < EVENTS_PER_READ;
                for event in events {
                    sequence = event.sequence;
                    yield RunUpdate::Event(Box::new(event));
                }
                if !is_caught_up {
                    continue;
                }
                if has_ended {
                    break;
                }
                let sent_before = std::mem::take(&mut lines_sent);
                for attempt in running.into_iter().filter(|attempt| !attempt.last_line.is_empty()) {
                    if let Some(ticket) = attempt.ticket().filter(|_| sent_before.get(&attempt.id) != Some(&attempt.last_line)) {
                        let node = view.name(ticket.node);
                        yield RunUpdate::Activity { node, last_line: attempt.last_line.clone() };
                    }
                    lines_sent.insert(attempt.id, attempt.last_line);
                }
                changes.changed().await;
            }
        };
        Ok(updates.boxed())
    }

    async fn glance(&self, id: &str, sequence: u64) -> Result<Glance> {
        let mut db = self.store.read().await?;
        let has_ended = db.run(id).await?.ok_or_else(|| no_run(id))?.state.status.has_ended();
        let events = db.events_after(id, sequence, EVENTS_PER_READ).await?;
        Ok(Glance { events, running: db.running_attempts(id).await?, has_ended })
    }
}
