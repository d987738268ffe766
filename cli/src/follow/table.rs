//! A run's nodes as its events have left them.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use baton_proto::readable::elapsed;
use baton_proto::v1::{Activity, Delay, Node, NodeChange, NodeStatus, RunEvent};
use prost_types::Timestamp;

use crate::asking::Asking;

pub struct NodeTable {
    pub run: String,
    pub rows: Vec<Row>,
    /// The last event applied.
    pub sequence: u64,
    positions: HashMap<String, usize>,
    /// Questions that nobody here has been told of.
    unasked: VecDeque<Asking>,
}

#[derive(Default)]
pub struct Row {
    pub node: NodeChange,
    pub last_line: String,
    /// When it last began to run, and when it stopped.
    started: Option<Timestamp>,
    stopped: Option<Timestamp>,
}

/// A node's change that is worth a line.
pub struct News {
    pub position: usize,
    /// The node tries again or sent the work back, which its row will soon not show any more.
    pub is_setback: bool,
}

impl NodeTable {
    /// As before the first event.
    pub fn new(run: &str, nodes: &[Node]) -> Self {
        let pending = |node: &Node| NodeChange {
            node: node.id.clone(),
            status: NodeStatus::Pending.into(),
            ..NodeChange::default()
        };
        Self {
            run: run.to_owned(),
            rows: nodes.iter().map(|node| Row { node: pending(node), ..Row::default() }).collect(),
            sequence: 0,
            positions: nodes.iter().enumerate().map(|(position, node)| (node.id.clone(), position)).collect(),
            unasked: VecDeque::new(),
        }
    }

    pub fn apply(&mut self, event: RunEvent) -> Vec<News> {
        self.sequence = event.sequence;
        let mut news = Vec::new();
        for change in event.changes {
            let position = self.position_of(&change.node);
            if let Some(question) = &change.question {
                let (run, node) = (self.run.clone(), change.node.clone());
                self.unasked.push_back(Asking { run, node, question: question.clone() });
            }
            let row = &mut self.rows[position];
            let before = std::mem::replace(&mut row.node, change);
            row.keep_time(before.status(), event.time);
            if (before.status, &before.reason) != (row.node.status, &row.node.reason) && row.is_remarkable() {
                let was_active = matches!(before.status(), NodeStatus::Running | NodeStatus::Waiting);
                let is_back_in_line = row.node.status() == NodeStatus::Pending || row.is_in_line();
                news.push(News { position, is_setback: was_active && is_back_in_line });
            }
        }
        // The end of a node comes before the starts that it causes.
        news.sort_by_key(|news| !news.is_setback && self.rows[news.position].stopped.is_none());
        news
    }

    /// An instance gets its row when it is first heard of.
    fn position_of(&mut self, node: &str) -> usize {
        *self.positions.entry(node.to_owned()).or_insert_with(|| {
            self.rows.push(Row::default());
            self.rows.len() - 1
        })
    }

    /// Puts an instance after its node.
    pub fn rank_of(&self, row: &Row) -> (Option<usize>, Option<u32>) {
        let (id, index) = baton_sop::names::split_instance(&row.node.node);
        (self.positions.get(id).copied(), index)
    }

    pub fn note_activity(&mut self, Activity { node, last_line }: Activity) {
        if let Some(&position) = self.positions.get(&node) {
            self.rows[position].last_line = last_line;
        }
    }

    pub fn note_delay(&mut self, Delay { node, reason }: Delay) -> Option<News> {
        let position = *self.positions.get(&node)?;
        let row = Some(&mut self.rows[position]).filter(|row| row.is_in_line())?;
        let before = std::mem::replace(&mut row.node.reason, reason);
        (before != row.node.reason && row.is_remarkable()).then_some(News { position, is_setback: false })
    }

    pub fn is_open(&self, asking: &Asking) -> bool {
        let open = self.positions.get(&asking.node).and_then(|&position| self.rows[position].node.question.as_ref());
        asking.run == self.run && open.is_some_and(|open| open.number == asking.question.number)
    }

    pub fn take_new_question(&mut self) -> Option<Asking> {
        while let Some(asking) = self.unasked.pop_front() {
            if self.is_open(&asking) {
                return Some(asking);
            }
        }
        None
    }
}

impl Row {
    /// How long its latest attempt has run.
    pub fn time(&self) -> Option<Duration> {
        self.started.filter(|_| self.node.attempts > 0).map(|started| elapsed(Some(started), self.stopped))
    }

    fn is_in_line(&self) -> bool {
        matches!(self.node.status(), NodeStatus::Queued | NodeStatus::Parked)
    }

    fn keep_time(&mut self, before: NodeStatus, now: Option<Timestamp>) {
        match (before, self.node.status()) {
            (NodeStatus::Running, NodeStatus::Running) => {}
            (_, NodeStatus::Running) => (self.started, self.stopped, self.last_line) = (now, None, String::new()),
            (_, NodeStatus::Pending | NodeStatus::Queued) => (self.started, self.stopped) = (None, None),
            (_, _) => self.stopped = now,
        }
    }

    /// Every node passes through these two states, and nearly always at once.
    fn is_remarkable(&self) -> bool {
        match self.node.status() {
            NodeStatus::Pending => !self.node.reason.is_empty(),
            NodeStatus::Queued => self.node.reason != baton_engine::placement::NO_FREE_RUNNER,
            _ => true,
        }
    }
}
