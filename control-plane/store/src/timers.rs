//! Times at which a node wants to be woken.

use baton_engine::{NodeIndex, Ticket, Timestamp};

use crate::database::int;
use crate::runs::Run;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Timer {
    pub run: String,
    #[sqlx(try_from = "i64")]
    node: NodeIndex,
    #[sqlx(try_from = "i64")]
    ticket: u32,
    #[sqlx(try_from = "i64")]
    pub wake_time: Timestamp,
}

impl Timer {
    pub fn ticket(&self) -> Ticket {
        Ticket { node: self.node, number: self.ticket }
    }
}

impl Reader {
    pub async fn earliest_timer(&mut self) -> Result<Option<Timer>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM timers ORDER BY wake_time LIMIT 1"))
    }
}

impl Writer {
    pub async fn insert_timer(&mut self, run: &Run, ticket: Ticket, at: Timestamp) -> Result<()> {
        let sql = "INSERT INTO timers (project, run, node, ticket, wake_time) VALUES ($1, $2, $3, $4, $5)";
        execute!(self, sql, &run.project, &run.id, int(ticket.node), int(ticket.number), at.0);
        Ok(())
    }

    pub async fn delete_timer(&mut self, timer: &Timer) -> Result<()> {
        let sql = "DELETE FROM timers WHERE run = $1 AND node = $2 AND ticket = $3";
        execute!(self, sql, &timer.run, int(timer.node), int(timer.ticket));
        Ok(())
    }
}
