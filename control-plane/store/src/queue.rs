//! Attempts that wait for a runner. Those with equal demands form one queue, so that a scheduler
//! reads only the heads, however long the queues are.

use std::collections::HashMap;

use baton_engine::placement::{Demand, Load};

use crate::attempts::Attempt;
use crate::database::int;
use crate::{Reader, Result, Writer};

/// An attempt near the head of its queue.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct Queued {
    pub create_time: i64,
    pub id: String,
}

impl Reader {
    /// The demand of each queue that is not empty.
    pub async fn queues(&mut self) -> Result<Vec<Demand>> {
        // DISTINCT would read every row. This hops along the index from one queue to the next.
        let sql = "SELECT MIN(demand) FROM attempts WHERE phase = 'queued' AND demand > $1";
        let mut demands = Vec::new();
        let mut last = String::new();
        loop {
            let next: Option<String> = values!(self, fetch_one, sql, &last);
            let Some(next) = next else { return Ok(demands) };
            demands.push(serde_json::from_str(&next)?);
            last = next;
        }
    }

    pub async fn head_of_queue(&mut self, demand: &Demand, limit: u32) -> Result<Vec<Queued>> {
        let sql = "SELECT create_time, id FROM attempts WHERE phase = 'queued' AND demand = $1
            ORDER BY create_time, node LIMIT $2";
        Ok(rows!(self, fetch_all, sql, serde_json::to_string(demand)?, int(limit)))
    }

    /// The load of each runner that has any, by its id.
    pub async fn loads(&mut self) -> Result<HashMap<String, Load>> {
        let sql = "SELECT runner, COUNT(*) FILTER (WHERE sandboxed), COUNT(*) FILTER (WHERE NOT sandboxed)
            FROM attempts WHERE phase IN ('offered', 'running', 'stopping') GROUP BY runner";
        let counts: Vec<(String, i64, i64)> = rows!(self, fetch_all, sql);
        let load =
            |(runner, sandboxes, built_in)| (runner, Load { sandboxes: sandboxes as u32, built_in: built_in as u32 });
        Ok(counts.into_iter().map(load).collect())
    }
}

impl Writer {
    /// Notes why a queue does not move; empty if it does. Returns the attempts to which that is news.
    pub async fn set_obstacle(&mut self, demand: &Demand, obstacle: &str) -> Result<Vec<Attempt>> {
        let sql = "UPDATE attempts SET obstacle = $2 WHERE phase = 'queued' AND demand = $1 AND obstacle <> $2
            RETURNING *";
        Ok(rows!(self, fetch_all, sql, serde_json::to_string(demand)?, obstacle))
    }

    /// Offers a queued attempt under a new fence.
    pub async fn offer(&mut self, attempt: &str, runner: &str) -> Result<()> {
        let sql = "UPDATE attempts SET phase = 'offered', runner = $2, fence = fence + 1
            WHERE id = $1 AND phase = 'queued'";
        execute!(self, sql, attempt, runner);
        Ok(())
    }

    /// Puts what a runner has not accepted back in its queue.
    pub async fn withdraw_offers(&mut self, runner: &str) -> Result<()> {
        // The first condition on the phase lets the query use the index.
        let sql = "UPDATE attempts SET phase = 'queued', runner = NULL
            WHERE runner = $1 AND phase IN ('offered', 'running', 'stopping') AND phase = 'offered'";
        execute!(self, sql, runner);
        Ok(())
    }
}
