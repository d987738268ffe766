//! Runs and their nodes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use baton_engine::placement::{Owner, Priority};
use baton_engine::{NodeKey, NodeState, RunState, Timestamp};

use crate::blobs::digest_of;
use crate::database::{Json, int};
use crate::specs::RunSpec;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub id: String,
    pub project: String,
    pub sop: String,
    pub sop_digest: String,
    pub started_by: String,
    /// The run that called it.
    pub caller: Option<String>,
    /// The outermost run above it, or itself.
    pub family: String,
    pub priority: Priority,
    pub create_time: Timestamp,
    pub state: RunState,
    /// The number of its latest event.
    pub sequence: u64,
    /// Its work up to this event was fetched or given up.
    pub released_sequence: u64,
    /// How often its family's logs were removed.
    pub log_epoch: i64,
    pub snapshots_removed: bool,
}

from_row! {
    Run { id, project, sop, sop_digest, started_by, caller, family, create_time, sequence, released_sequence,
        log_epoch, snapshots_removed }
    json { priority, state }
}

impl Run {
    pub fn owner(&self) -> Owner {
        Owner { project: self.project.clone(), person: self.started_by.clone() }
    }

    /// Nobody starts the run that a registered repository's fetches are attempts of, and nobody sees it.
    pub fn is_keeper(&self) -> bool {
        self.started_by.is_empty()
    }

    /// Of an outermost run. A retry after retention has acted gets a folder that is not in the trash.
    pub fn log_folder(&self) -> String {
        format!("logs/{}/{}-{}", self.project, self.id, self.log_epoch)
    }
}

impl Reader {
    pub async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM runs WHERE id = $1", id))
    }

    pub async fn run_of_request(&mut self, project: &str, request_id: &str) -> Result<Option<Run>> {
        let sql = "SELECT * FROM runs WHERE project = $1 AND request_digest = $2";
        Ok(rows!(self, fetch_optional, sql, project, digest_of(request_id.as_bytes())))
    }

    /// Newest first, from the one after `last`. Those of chats are left out. `sop` is empty for any.
    pub async fn runs_before(
        &mut self,
        project: &str,
        sop: &str,
        last: Option<&Run>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE project = $1 AND (create_time, id) < ($2, $3) AND started_by <> ''
            AND $5 IN ('', sop) AND NOT EXISTS (SELECT 1 FROM chat_turns WHERE chat_turns.run = runs.family)
            ORDER BY create_time DESC, id DESC LIMIT $4";
        let (time, id) = last.map_or((i64::MAX, ""), |run| (run.create_time.0, &run.id));
        Ok(rows!(self, fetch_all, sql, project, time, id, int(limit), sop))
    }

    /// The outermost that have not ended, oldest first. Those of chats are left out.
    pub async fn live_runs(&mut self, project: &str, limit: usize) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE project = $1 AND caller IS NULL AND end_time IS NULL AND started_by <> ''
            AND NOT EXISTS (SELECT 1 FROM chat_turns WHERE chat_turns.run = runs.id) ORDER BY create_time, id LIMIT $2";
        Ok(rows!(self, fetch_slowly, sql, project, int(limit)))
    }

    /// The same for those that have ended since that time, and have failed, delivered or deployed. Newest first.
    pub async fn notable_runs(&mut self, project: &str, since: Timestamp, limit: usize) -> Result<Vec<Run>> {
        let sql = "SELECT * FROM runs WHERE project = $1 AND caller IS NULL AND end_time >= $2
            AND (status = 'failed' OR (status = 'succeeded' AND (EXISTS (SELECT 1 FROM deliveries WHERE run = runs.id)
                OR EXISTS (SELECT 1 FROM deployments JOIN runs AS own ON own.id = run WHERE own.family = runs.id))))
            AND NOT EXISTS (SELECT 1 FROM chat_turns WHERE chat_turns.run = runs.id) ORDER BY end_time DESC, id LIMIT $3";
        Ok(rows!(self, fetch_slowly, sql, project, since, int(limit)))
    }

    /// How many each project has.
    pub async fn waiting_runs(&mut self) -> Result<Vec<(String, u32)>> {
        Ok(rows!(self, fetch_all, "SELECT project, COUNT(*) FROM runs WHERE status = 'waiting' GROUP BY project"))
    }

    pub async fn run_spec(&mut self, run: &str) -> Result<RunSpec> {
        let Json(spec) = rows!(self, fetch_one, "SELECT spec FROM run_specs WHERE run = $1", run);
        Ok(spec)
    }

    pub async fn node(&mut self, run: &str, key: NodeKey) -> Result<Option<NodeState>> {
        Ok(self.nodes(run, key..=key, 1).await?.pop().map(|(_, state)| state))
    }

    /// With their instances.
    pub async fn all_nodes(&mut self, run: &str) -> Result<BTreeMap<NodeKey, NodeState>> {
        Ok(self.nodes(run, NodeKey::ALL, 1).await?.into_iter().collect())
    }

    /// Those in the range whose key is a multiple of `step`, in order.
    pub async fn nodes(
        &mut self,
        run: &str,
        keys: RangeInclusive<NodeKey>,
        step: i64,
    ) -> Result<Vec<(NodeKey, NodeState)>> {
        let sql =
            "SELECT node, state FROM nodes WHERE run = $1 AND node BETWEEN $2 AND $3 AND node % $4 = 0 ORDER BY node";
        Ok(keyed(rows!(self, fetch_all, sql, run, keys.start(), keys.end(), step)))
    }

    /// The first of those that are under way or have failed.
    pub async fn current_nodes(&mut self, run: &str, limit: usize) -> Result<Vec<(NodeKey, NodeState)>> {
        let sql = "SELECT node, state FROM nodes
            WHERE run = $1 AND status IN ('queued', 'running', 'waiting', 'parked', 'failed') ORDER BY node LIMIT $2";
        Ok(keyed(rows!(self, fetch_all, sql, run, int(limit))))
    }

    /// With their runs' ids.
    pub async fn waiting_nodes(&mut self, project: &str, limit: usize) -> Result<Vec<(String, NodeKey, NodeState)>> {
        let sql = "SELECT run, node, state FROM nodes WHERE project = $1 AND status = 'waiting' LIMIT $2";
        let rows: Vec<(String, NodeKey, Json<NodeState>)> = rows!(self, fetch_all, sql, project, int(limit));
        Ok(rows.into_iter().map(|(run, key, Json(state))| (run, key, state)).collect())
    }

    /// Nodes and instances, in order.
    pub async fn nodes_after(
        &mut self,
        run: &str,
        last: Option<NodeKey>,
        limit: usize,
    ) -> Result<Vec<(NodeKey, NodeState)>> {
        let sql = "SELECT node, state FROM nodes WHERE run = $1 AND node > $2 ORDER BY node LIMIT $3";
        Ok(keyed(rows!(self, fetch_all, sql, run, last.map_or(-1, |last| last.0), int(limit))))
    }
}

fn keyed(rows: Vec<(i64, Json<NodeState>)>) -> Vec<(NodeKey, NodeState)> {
    rows.into_iter().map(|(key, Json(state))| (NodeKey(key), state)).collect()
}

impl Writer {
    /// Reads a run, and keeps other transactions from it until this one ends.
    pub async fn lock_run(&mut self, id: &str) -> Result<Option<Run>> {
        Ok(rows!(self, fetch_optional, locking!(self, "SELECT * FROM runs WHERE id = $1"), id))
    }

    /// The same without waiting: `None` also while another transaction has it.
    pub async fn try_lock_run(&mut self, id: &str) -> Result<Option<Run>> {
        Ok(rows!(self, fetch_optional, skipping_locked!(self, "SELECT * FROM runs WHERE id = $1", ""), id))
    }

    /// Returns false if the request has made a run before.
    pub async fn insert_run(&mut self, run: &Run, spec: &RunSpec, request_id: &str) -> Result<bool> {
        let sql = "INSERT INTO runs (id, project, request_digest, sop, sop_digest, started_by,
                caller, family, priority, create_time, status, state)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
            ON CONFLICT (project, request_digest) DO NOTHING";
        let Run { id, project, sop, sop_digest, started_by, caller, family, .. } = run;
        let (request, time) = (digest_of(request_id.as_bytes()), run.create_time);
        let (priority, status, state): (_, &str, _) = (Json(run.priority), run.state.status.into(), Json(&run.state));
        let inserted = execute!(
            self, sql, id, project, request, sop, sop_digest, started_by, caller, family, priority, time, status, state
        );
        if inserted == 0 {
            return Ok(false);
        }
        execute!(self, "INSERT INTO run_specs (project, run, spec) VALUES ($1, $2, $3)", project, id, Json(spec));
        Ok(true)
    }

    pub async fn update_run(&mut self, run: &Run) -> Result<()> {
        let sql = "UPDATE runs SET status = $2, state = $3, sequence = $4, logs_since = $5, snapshots_since = $5,
            end_time = $6 WHERE id = $1";
        let status: &str = run.state.status.into();
        let end = run.state.end_time;
        let end_of_family = end.filter(|_| run.caller.is_none());
        execute!(self, sql, &run.id, status, Json(&run.state), int(run.sequence), end_of_family, end);
        Ok(())
    }

    pub async fn release_run(&mut self, run: &Run) -> Result<()> {
        execute!(self, "UPDATE runs SET released_sequence = sequence WHERE id = $1", &run.id);
        Ok(())
    }

    pub async fn put_node(&mut self, run: &Run, node: NodeKey, state: &NodeState) -> Result<()> {
        let sql = "INSERT INTO nodes (project, run, node, status, state) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (run, node) DO UPDATE SET status = excluded.status, state = excluded.state";
        let status: &str = state.status.into();
        execute!(self, sql, &run.project, &run.id, node, status, Json(state));
        Ok(())
    }
}
