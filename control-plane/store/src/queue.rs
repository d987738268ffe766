//! Attempts that wait for a runner. Those with equal demands form one queue, so that a scheduler
//! reads only the heads, however long the queues are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use baton_engine::NodeKey;
use baton_engine::lease::Hold;
use baton_engine::placement::{Demand, Pick};

use crate::attempts::Attempt;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

/// How many attempts with one demand and one pick a runner has or was offered.
#[derive(Debug, Clone, PartialEq)]
pub struct Load {
    pub runner: String,
    pub demand: Arc<Demand>,
    pub pick: Option<Pick>,
    pub attempts: u32,
}

impl Reader {
    /// Each outermost run that has a job in a queue, with that queue.
    pub async fn queued_families(&mut self, project: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT DISTINCT family, queue FROM attempts WHERE phase = 'queued' AND project = $1";
        Ok(rows!(self, fetch_all, sql, project))
    }

    /// The key and the demand of each queue that is not empty.
    pub async fn queues(&mut self) -> Result<Vec<(String, Demand)>> {
        // DISTINCT would read every row. This hops along the index from one queue to the next.
        let sql = "SELECT queue, demand FROM attempts WHERE phase = 'queued' AND queue > $1 ORDER BY queue LIMIT 1";
        let mut queues: Vec<(String, Demand)> = Vec::new();
        loop {
            let last = queues.last().map_or("", |(key, _)| key);
            let next: Option<(String, String)> = rows!(self, fetch_optional, sql, last);
            let Some((key, demand)) = next else { return Ok(queues) };
            queues.push((key, serde_json::from_str(&demand)?));
        }
    }

    pub async fn demand_of(&mut self, attempt: &str) -> Result<Demand> {
        let demand: String = rows!(self, fetch_one, "SELECT demand FROM attempts WHERE id = $1", attempt);
        Ok(serde_json::from_str(&demand)?)
    }

    /// By key.
    pub async fn queue_lengths(&mut self) -> Result<Vec<(String, u32)>> {
        Ok(rows!(self, fetch_slowly, "SELECT queue, COUNT(*) FROM attempts WHERE phase = 'queued' GROUP BY queue"))
    }

    pub async fn head_of_queue(&mut self, queue: &str, limit: u32) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE phase = 'queued' AND queue = $1 ORDER BY since, run, node LIMIT $2";
        Ok(rows!(self, fetch_all, sql, queue, int(limit)))
    }

    /// The attempts of these nodes that no runner has accepted yet, by node.
    pub async fn unaccepted_attempts(
        &mut self,
        run: &str,
        nodes: RangeInclusive<NodeKey>,
        limit: usize,
    ) -> Result<Vec<Attempt>> {
        let sql = "SELECT * FROM attempts WHERE run = $1 AND node BETWEEN $2 AND $3 AND phase IN ('queued', 'offered')
            ORDER BY node LIMIT $4";
        Ok(rows!(self, fetch_all, sql, run, nodes.start(), nodes.end(), int(limit)))
    }

    pub async fn loads(&mut self) -> Result<Vec<Load>> {
        let sql = "SELECT runner, demand, COALESCE(CAST(pick AS TEXT), 'null'), COUNT(*) FROM attempts
            WHERE phase IN ('offered', 'running', 'stopping') GROUP BY 1, 2, 3";
        let counts: Vec<(String, String, String, i64)> = rows!(self, fetch_all, sql);
        // A fleet has many runners, and few demands.
        let mut demands = HashMap::<String, Arc<Demand>>::new();
        let load = |(runner, text, pick, attempts): (_, String, String, _)| {
            let demand = match demands.entry(text) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => {
                    let demand = Arc::new(serde_json::from_str(new.key())?);
                    new.insert(demand).clone()
                }
            };
            let pick = serde_json::from_str(&pick)?;
            Ok(Load { runner, demand, pick, attempts: attempts as u32 })
        };
        counts.into_iter().map(load).collect()
    }

    /// Offers to runners that have since left, or take no more.
    pub async fn stray_offers(&mut self) -> Result<Vec<Attempt>> {
        // The first condition on the phase lets the query use the index.
        let sql = "SELECT attempts.* FROM attempts JOIN runners ON runners.id = attempts.runner
            WHERE phase IN ('offered', 'running', 'stopping') AND phase = 'offered' AND (NOT connected OR draining)";
        Ok(rows!(self, fetch_all, sql))
    }
}

impl Writer {
    /// Changes who has an attempt, without its run's lock. Does nothing if the attempt has changed since
    /// it was read, or is being changed: so it never waits, and can be part of no deadlock.
    pub async fn swap_hold(&mut self, attempt: &Attempt, next: &Hold, pick: Option<&Pick>) -> Result<bool> {
        let sql = skipping_locked!(
            self,
            "UPDATE attempts SET phase = $4, runner = $5, fence = $6, pick = $7
            WHERE id IN (SELECT id FROM attempts WHERE id = $1 AND phase = $2 AND fence = $3",
            ")"
        );
        let (before, after): (&str, &str) = (attempt.hold.phase.into(), next.phase.into());
        let (old_fence, fence) = (int(attempt.hold.fence), int(next.fence));
        Ok(execute!(self, sql, &attempt.id, before, old_fence, after, &next.runner, fence, pick.map(Json)) == 1)
    }
}
