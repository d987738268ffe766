//! A run's append-only records: its events and its verdicts.

use std::ops::RangeInclusive;

use baton_engine::{Entry, NodeKey, NodeStatus, OpenQuestion, RunStatus, Spend, Verdict};
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::runs::Run;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Logged {
    pub sequence: u64,
    pub entry: Entry,
    pub summary: Summary,
}

from_row!(Logged { sequence } json { entry, summary });

/// What an event did, for those who follow a run without replaying it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub status: RunStatus,
    pub changes: Vec<NodeChange>,
    /// What a person did; empty for other events.
    pub act: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeChange {
    pub id: String,
    pub status: NodeStatus,
    pub reason: String,
    pub attempts: u32,
    pub spend: Spend,
    pub question: Option<OpenQuestion>,
}

impl Reader {
    pub async fn events_after(&mut self, run: &str, sequence: u64, limit: usize) -> Result<Vec<Logged>> {
        let sql = "SELECT * FROM events WHERE run = $1 AND sequence > $2 ORDER BY sequence LIMIT $3";
        Ok(rows!(self, fetch_all, sql, run, int(sequence), int(limit)))
    }

    /// By node, then oldest first.
    pub async fn verdicts(&mut self, run: &str, nodes: RangeInclusive<NodeKey>) -> Result<Vec<Verdict>> {
        let sql = "SELECT verdict FROM verdicts WHERE run = $1 AND node BETWEEN $2 AND $3 ORDER BY node, sequence";
        let verdicts: Vec<Json<Verdict>> = rows!(self, fetch_all, sql, run, nodes.start(), nodes.end());
        Ok(verdicts.into_iter().map(|Json(verdict)| verdict).collect())
    }
}

impl Writer {
    /// Logs the event that brought the run to its present sequence number.
    pub async fn insert_event(&mut self, run: &Run, entry: &Entry, summary: &Summary) -> Result<()> {
        let sql = "INSERT INTO events (project, run, sequence, entry, summary) VALUES ($1, $2, $3, $4, $5)";
        execute!(self, sql, &run.project, &run.id, int(run.sequence), Json(entry), Json(summary));
        Ok(())
    }

    /// Records a verdict as part of the run's latest event.
    pub async fn insert_verdict(&mut self, run: &Run, verdict: &Verdict) -> Result<()> {
        let sql = "INSERT INTO verdicts (project, run, node, sequence, verdict) VALUES ($1, $2, $3, $4, $5)";
        execute!(self, sql, &run.project, &run.id, verdict.node, int(run.sequence), Json(verdict));
        Ok(())
    }
}
