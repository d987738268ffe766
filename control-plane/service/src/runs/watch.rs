//! Following a run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_stream::try_stream;
use baton_engine::NodeKey;
use baton_engine::placement::NO_FREE_RUNNER;
use baton_store::attempts::Attempt;
use baton_store::events::Logged;
use futures::StreamExt;
use futures::stream::BoxStream;

use super::run_named;
use crate::signals::Topic;
use crate::{Caller, ControlPlane, Result, fleet};

const EVENTS_PER_READ: usize = 100;
/// Most nodes are queued for a moment only, and a look at the whole fleet has its price.
const LOOK_AT_QUEUE: Duration = Duration::from_secs(1);
const DELAYS_SHOWN: usize = 20;

pub enum RunUpdate {
    Event(Box<Logged>),
    Activity { node: String, last_line: String },
    Delay { node: String, reason: String },
}

/// One look at a run.
struct Glance {
    events: Vec<Logged>,
    running: Vec<Attempt>,
    has_queued: bool,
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
        let (mut lines_sent, mut delays_sent) = (HashMap::new(), HashMap::new());
        let mut looked_at_queue = Instant::now();
        let updates = try_stream! {
            loop {
                let Glance { events, running, has_queued, has_ended } = self.glance(&id, sequence).await?;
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
                if !has_queued {
                    changes.changed().await;
                    looked_at_queue = Instant::now();
                    continue;
                }
                if looked_at_queue.elapsed() >= LOOK_AT_QUEUE {
                    looked_at_queue = Instant::now();
                    for (node, reason) in self.new_delays(&id, &mut delays_sent).await? {
                        yield RunUpdate::Delay { node: view.name(node), reason };
                    }
                }
                let _ = tokio::time::timeout(LOOK_AT_QUEUE, changes.changed()).await;
            }
        };
        Ok(updates.boxed())
    }

    async fn glance(&self, id: &str, sequence: u64) -> Result<Glance> {
        let mut db = self.store.read().await?;
        let has_ended = run_named(&mut db, id).await?.state.status.has_ended();
        let events = db.events_after(id, sequence, EVENTS_PER_READ).await?;
        let has_queued = !db.unaccepted_attempts(id, NodeKey::ALL, 1).await?.is_empty();
        Ok(Glance { events, running: db.running_attempts(id).await?, has_queued, has_ended })
    }

    /// Where the reasons differ from those in `sent`, which are by attempt. Waiting one's turn is no news.
    async fn new_delays(&self, id: &str, sent: &mut HashMap<String, String>) -> Result<Vec<(NodeKey, String)>> {
        let (sent_before, mut news) = (std::mem::take(sent), Vec::new());
        for delay in
            fleet::delays(&mut self.store.read().await?, id, NodeKey::ALL, DELAYS_SHOWN, self.store.now()).await?
        {
            let reason = if delay.is_routine { NO_FREE_RUNNER.to_owned() } else { delay.reason };
            if sent_before.get(&delay.attempt).map_or(NO_FREE_RUNNER, String::as_str) != reason {
                news.push((delay.node, reason.clone()));
            }
            sent.insert(delay.attempt, reason);
        }
        Ok(news)
    }
}
