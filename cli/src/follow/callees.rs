//! The questions of the runs that a followed run has called. Its own events do not tell of them.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use baton_proto::v1::{Node, NodeKind, NodeStatus};

use super::table::NodeTable;
use crate::asking::{Asking, with_awaited_runs};
use crate::client::Client;

const INTERVAL: Duration = Duration::from_secs(2);

pub struct Callees {
    are_possible: bool,
    last_look: Instant,
    open: Vec<Asking>,
    asked: HashSet<(String, String, u32)>,
}

impl Callees {
    pub fn new(nodes: &[Node]) -> Self {
        let are_possible = nodes.iter().any(|node| node.kind() == NodeKind::Call);
        Self { are_possible, last_look: Instant::now(), open: Vec::new(), asked: HashSet::new() }
    }

    pub async fn look(&mut self, client: &Client, table: &NodeTable) {
        if !self.are_possible || !table.rows.iter().any(|row| row.node.status() == NodeStatus::Waiting) {
            return self.open.clear();
        }
        if self.last_look.elapsed() >= INTERVAL {
            // The run's own stream tells of an outage.
            if let Ok(runs) = with_awaited_runs(client, &table.run).await {
                self.open = runs.iter().skip(1).flat_map(|(callee, nodes)| Asking::all_in(callee, nodes)).collect();
            }
            self.last_look = Instant::now();
        }
    }

    pub fn is_open(&self, asking: &Asking) -> bool {
        self.open.iter().any(|open| identity(open) == identity(asking))
    }

    pub fn take_new_question(&mut self) -> Option<Asking> {
        self.open.iter().find(|asking| self.asked.insert(identity(asking))).cloned()
    }
}

fn identity(Asking { run, node, question }: &Asking) -> (String, String, u32) {
    (run.clone(), node.clone(), question.number)
}
