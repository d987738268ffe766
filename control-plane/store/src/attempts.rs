//! Attempts: a job, the lease on it, and how it ended.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use baton_engine::lease::{Hold, Lease};
use baton_engine::placement::{Demand, Pick};
use baton_engine::rehearsal::ProbeResult;
use baton_engine::{Artifact, Ending, Job, NodeKey, Patch, Spend, Ticket, Timestamp};
use serde::{Deserialize, Serialize};

use crate::blobs::digest_of;
use crate::database::{FromRow, Json, Row, int};
use crate::runs::Run;
use crate::{Error, Reader, Result, Writer};

/// What a runner is quicker for having: the worth of each thing, by a key.
pub type Warmth = BTreeMap<String, u32>;

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub id: String,
    pub project: String,
    pub run: String,
    /// The outermost run.
    pub family: String,
    node: Option<NodeKey>,
    ticket: Option<u32>,
    /// `None` for a merge or a diff.
    pub number: Option<u32>,
    pub queue: String,
    pub sandboxed: bool,
    pub warmth: Warmth,
    /// When its run began.
    pub since: Timestamp,
    pub hold: Hold,
    pub pick: Option<Pick>,
    pub payer: Option<Payer>,
    pub last_line: String,
    pub log_removed: bool,
    pub spend: Spend,
    pub result: Option<AttemptResult>,
    pub footprint: Option<Footprint>,
    pub create_time: Timestamp,
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
}

from_row! {
    Attempt { id, project, run, family, node, ticket, number, queue, sandboxed, since, last_line, log_removed,
        create_time, start_time, end_time }
    json { warmth, pick, payer, spend, result, footprint }
    nested { hold }
}

impl FromRow for Hold {
    fn from_row(row: &Row<'_>) -> Result<Self> {
        let phase = row.get::<String>("phase")?.parse().map_err(|_| Error::Unreadable)?;
        Ok(Self { phase, runner: row.get("runner")?, fence: row.get("fence")? })
    }
}

/// Whom an agent's requests count for, as that was when the attempt began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Payer {
    pub account: String,
    /// Of the account.
    pub revision: String,
    pub subscription: bool,
    pub role: String,
    pub person: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptResult {
    pub ending: Ending,
    pub artifacts: Vec<Artifact>,
    /// For a diff. That of a shell has only the workspace.
    pub patch: Option<Patch>,
}

/// What a runner saw of an attempt's sandbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub peak_memory_bytes: u64,
    pub cpu_time: Duration,
    pub refused_hosts: Vec<RefusedHost>,
    pub warnings: Vec<String>,
    pub prompt: Vec<PromptPart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<ProbeResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptPart {
    pub title: String,
    pub tokens: u32,
    pub cut_tokens: u32,
    pub sources: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RefusedHost {
    pub host: String,
    pub remedy: String,
}

/// An attempt of a node's own work, with its runner's name.
#[derive(Debug, Clone, PartialEq)]
pub struct NodeAttempt {
    pub attempt: Attempt,
    pub runner_name: String,
}

from_row!(NodeAttempt { runner_name } nested { attempt });

pub struct NewAttempt<'a> {
    pub id: &'a str,
    /// `None` for a diff, which no node waits for.
    pub ticket: Option<Ticket>,
    pub number: Option<u32>,
    pub job: &'a Job,
    pub demand: &'a Demand,
    pub warmth: &'a Warmth,
}

impl Attempt {
    /// Its latest.
    pub fn lease(&self) -> Lease {
        Lease { attempt: self.id.clone(), fence: self.hold.fence }
    }

    pub fn ticket(&self) -> Option<Ticket> {
        Some(Ticket { node: self.node?, number: self.ticket? })
    }
}

impl Reader {
    pub async fn attempt(&mut self, id: &str) -> Result<Option<Attempt>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM attempts WHERE id = $1", id))
    }

    pub async fn run_of_attempt(&mut self, id: &str) -> Result<Option<String>> {
        Ok(rows!(self, fetch_optional, "SELECT run FROM attempts WHERE id = $1", id))
    }

    pub async fn attempt_of_ticket(&mut self, run: &str, ticket: Ticket) -> Result<Option<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE run = $1 AND node = $2 AND ticket = $3";
        Ok(rows!(self, fetch_optional, sql, run, ticket.node, ticket.number))
    }

    pub async fn job(&mut self, attempt: &str) -> Result<Job> {
        let Json(job) = rows!(self, fetch_one, "SELECT job FROM jobs WHERE attempt = $1", attempt);
        Ok(job)
    }

    /// The accepted attempts of these nodes: by node, then oldest first.
    pub async fn node_attempts(&mut self, run: &str, nodes: RangeInclusive<NodeKey>) -> Result<Vec<NodeAttempt>> {
        let sql = "SELECT attempts.*, runners.name AS runner_name
            FROM attempts JOIN runners ON runners.id = attempts.runner
            WHERE run = $1 AND node BETWEEN $2 AND $3 AND number IS NOT NULL AND start_time IS NOT NULL
            ORDER BY node, ticket";
        Ok(rows!(self, fetch_all, sql, run, nodes.start(), nodes.end()))
    }

    pub async fn running_attempts(&mut self, run: &str) -> Result<Vec<Attempt>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM attempts WHERE run = $1 AND phase = 'running'", run))
    }

    /// What all runners hold or have been offered.
    pub async fn attempts_on_runners(&mut self) -> Result<Vec<Attempt>> {
        Ok(rows!(self, fetch_slowly, "SELECT * FROM attempts WHERE phase IN ('offered', 'running', 'stopping')"))
    }

    /// What a runner holds or has been offered, oldest first.
    pub async fn attempts_on(&mut self, runner: &str) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE runner = $1 AND phase IN ('offered', 'running', 'stopping')
            ORDER BY since, run, node";
        Ok(rows!(self, fetch_all, sql, runner))
    }
}

impl Writer {
    pub async fn insert_attempt(&mut self, run: &Run, new: NewAttempt<'_>, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO attempts (id, project, run, family, node, ticket, number,
                queue, demand, sandboxed, warmth, since, spend, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)";
        let node = new.ticket.map(|ticket| ticket.node);
        let ticket = new.ticket.map(|ticket| ticket.number);
        let (number, spend, warmth) = (new.number, Json(Spend::default()), Json(new.warmth));
        let demand = serde_json::to_string(new.demand)?;
        let (queue, sandboxed) = (digest_of(demand.as_bytes()), new.demand.sandboxed);
        let (Run { project, family, .. }, since) = (run, run.create_time);
        execute!(
            self, sql, new.id, project, &run.id, family, node, ticket, number, queue, demand, sandboxed, warmth, since,
            spend, now
        );
        let sql = "INSERT INTO jobs (project, attempt, job) VALUES ($1, $2, $3)";
        execute!(self, sql, &run.project, new.id, Json(new.job));
        Ok(())
    }

    /// The scheduler changes an offer without its run's lock, so whoever accepts one needs this one too.
    pub async fn lock_attempt(&mut self, id: &str) -> Result<Option<Attempt>> {
        Ok(rows!(self, fetch_optional, locking!(self, "SELECT * FROM attempts WHERE id = $1"), id))
    }

    /// Writes back all that changes once an attempt is accepted. Hold its run's lock.
    pub async fn update_attempt(&mut self, attempt: &Attempt) -> Result<()> {
        let sql = "UPDATE attempts
            SET phase = $2, fence = $3, payer = $4, spend = $5, result = $6, start_time = $7, end_time = $8,
                footprint = $9
            WHERE id = $1";
        let Attempt { id, hold, payer, spend, result, start_time, end_time, footprint, .. } = attempt;
        let (phase, fence): (&str, _) = (hold.phase.into(), int(hold.fence));
        let (payer, result) = (payer.as_ref().map(Json), result.as_ref().map(Json));
        execute!(
            self,
            sql,
            id,
            phase,
            fence,
            payer,
            Json(spend),
            result,
            start_time,
            end_time,
            footprint.as_ref().map(Json)
        );
        Ok(())
    }

    pub async fn set_last_line(&mut self, attempt: &str, line: &str) -> Result<()> {
        execute!(self, "UPDATE attempts SET last_line = $2 WHERE id = $1", attempt, line);
        Ok(())
    }

    /// For an attempt that no runner accepted.
    pub async fn delete_attempt(&mut self, id: &str) -> Result<()> {
        execute!(self, "DELETE FROM attempts WHERE id = $1", id);
        Ok(())
    }
}
