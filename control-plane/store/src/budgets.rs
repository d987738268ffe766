//! A project's caps, what it has spent, and the nodes that wait for more.

use baton_engine::{NodeKey, ProjectBudget, Spend, Ticket, Timestamp};

use crate::database::{Json, int};
use crate::runs::Run;
use crate::{Reader, Result, Writer};

impl Reader {
    pub async fn project_budget(&mut self, project: &str) -> Result<ProjectBudget> {
        let sql = "SELECT budget FROM project_budgets WHERE project = $1";
        let budget: Option<Json<ProjectBudget>> = rows!(self, fetch_optional, sql, project);
        Ok(budget.map(|Json(budget)| budget).unwrap_or_default())
    }

    /// From the start of that time's day on.
    pub async fn spend_since(&mut self, project: &str, time: Timestamp) -> Result<Spend> {
        let sql = "SELECT CAST(COALESCE(SUM(nano_usd), 0) AS BIGINT), CAST(COALESCE(SUM(tokens), 0) AS BIGINT)
            FROM daily_spend WHERE project = $1 AND day >= $2";
        let (nano_usd, tokens): (i64, i64) = rows!(self, fetch_one, sql, project, time.date());
        Ok(Spend { nano_usd: nano_usd.unsigned_abs(), tokens: tokens.unsigned_abs(), unpriced_tokens: 0 })
    }
}

impl Writer {
    pub async fn put_project_budget(&mut self, project: &str, budget: ProjectBudget) -> Result<()> {
        let sql = "INSERT INTO project_budgets (project, budget) VALUES ($1, $2)
            ON CONFLICT (project) DO UPDATE SET budget = excluded.budget";
        execute!(self, sql, project, Json(budget));
        Ok(())
    }

    pub async fn add_daily_spend(&mut self, project: &str, spend: Spend, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO daily_spend (project, day, nano_usd, tokens) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project, day) DO UPDATE
            SET nano_usd = daily_spend.nano_usd + excluded.nano_usd, tokens = daily_spend.tokens + excluded.tokens";
        execute!(self, sql, project, now.date(), int(spend.nano_usd), int(spend.tokens));
        Ok(())
    }

    pub async fn put_budget_wait(&mut self, run: &Run, ticket: Ticket) -> Result<()> {
        let sql = "INSERT INTO budget_waits (project, run, node, ticket) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project, run, node) DO UPDATE SET ticket = excluded.ticket";
        execute!(self, sql, &run.project, &run.id, ticket.node, ticket.number);
        Ok(())
    }

    /// Each with its run. Some of the tickets may be closed by now.
    pub async fn take_budget_waits(&mut self, project: &str) -> Result<Vec<(String, Ticket)>> {
        let sql = "DELETE FROM budget_waits WHERE project = $1 RETURNING run, node, ticket";
        let rows: Vec<(String, i64, i64)> = rows!(self, fetch_all, sql, project);
        Ok(rows
            .into_iter()
            .map(|(run, node, number)| (run, Ticket { node: NodeKey(node), number: number as u32 }))
            .collect())
    }
}
