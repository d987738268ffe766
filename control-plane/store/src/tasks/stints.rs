//! Who worked on tasks, and how often the work came back to them.

use baton_engine::{NodeKey, Spend, Timestamp};

use crate::database::int;
use crate::runs::Run;
use crate::{Reader, Result, Writer};

/// A task that is done.
#[derive(Debug, Clone, PartialEq)]
pub struct Shipped {
    pub key: String,
    pub sop: String,
    pub lead_millis: u64,
    pub send_backs: u64,
    pub spend: Spend,
}

from_row!(Shipped { key = "id", sop, lead_millis, send_backs } json { spend });

/// One role's part in such a task.
#[derive(Debug, Clone, PartialEq)]
pub struct RoleWork {
    pub task: String,
    pub role: String,
    pub send_backs: u64,
    pub nano_usd: u64,
}

from_row!(RoleWork { task, role, send_backs, nano_usd });

impl Reader {
    /// The latest that have had a run, and were done since that time.
    pub async fn shipped_since(&mut self, project: &str, since: Timestamp, limit: usize) -> Result<Vec<Shipped>> {
        let sql = "SELECT id, sop, spend,
                CASE WHEN end_time > start_time THEN end_time - start_time ELSE 0 END AS lead_millis,
                (SELECT CAST(COALESCE(SUM(send_backs), 0) AS BIGINT) FROM stints WHERE task = tasks.id) AS send_backs
            FROM tasks WHERE stage = 'done' AND project = $1 AND end_time >= $2 AND run IS NOT NULL
            ORDER BY end_time DESC LIMIT $3";
        Ok(rows!(self, fetch_slowly, sql, project, since, int(limit)))
    }

    pub async fn role_work_since(&mut self, project: &str, since: Timestamp) -> Result<Vec<RoleWork>> {
        let sql = "WITH done AS (SELECT id FROM tasks WHERE stage = 'done' AND project = $1 AND end_time >= $2)
            SELECT task, role, CAST(SUM(send_backs) AS BIGINT) AS send_backs, CAST(SUM(nano_usd) AS BIGINT) AS nano_usd
            FROM (
                SELECT task, role, send_backs, 0 AS nano_usd FROM stints WHERE task IN (SELECT id FROM done) AND role <> ''
                UNION ALL
                SELECT task, role, 0, nano_usd FROM model_requests JOIN task_runs ON run = family
                WHERE model_requests.project = $1 AND task IN (SELECT id FROM done)
            ) AS parts GROUP BY task, role";
        Ok(rows!(self, fetch_slowly, sql, project, since))
    }
}

impl Writer {
    pub async fn note_role(&mut self, task: &str, run: &Run, node: NodeKey, role: &str) -> Result<()> {
        let sql = "INSERT INTO stints (project, task, run, node, role, send_backs) VALUES ($1, $2, $3, $4, $5, 0)
            ON CONFLICT (run, node) DO UPDATE SET role = excluded.role";
        execute!(self, sql, &run.project, task, &run.id, node, role);
        Ok(())
    }

    pub async fn note_send_back(&mut self, task: &str, run: &Run, node: NodeKey) -> Result<()> {
        let sql = "INSERT INTO stints (project, task, run, node, role, send_backs) VALUES ($1, $2, $3, $4, '', 1)
            ON CONFLICT (run, node) DO UPDATE SET send_backs = stints.send_backs + 1";
        execute!(self, sql, &run.project, task, &run.id, node);
        Ok(())
    }
}
