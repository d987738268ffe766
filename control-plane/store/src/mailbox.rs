//! Events that wait to be applied to a run: at a time, or because they come from another run.
//!
//! So no transaction ever locks two runs.

use baton_engine::{Event, Principal, Timestamp};
use sqlx::types::Json;

use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Letter {
    pub run: String,
    serial: i64,
    #[sqlx(try_from = "i64")]
    pub due_time: Timestamp,
    #[sqlx(json)]
    pub principal: Principal,
    #[sqlx(json)]
    pub event: Event,
}

impl Reader {
    /// Those of one run that are due together come in the order in which they were posted.
    pub async fn earliest_letter(&mut self) -> Result<Option<Letter>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM mailbox ORDER BY due_time, serial LIMIT 1"))
    }
}

impl Writer {
    pub async fn post(
        &mut self,
        project: &str,
        run: &str,
        due: Timestamp,
        principal: &Principal,
        event: &Event,
    ) -> Result<()> {
        let sql = "INSERT INTO mailbox (project, run, serial, due_time, principal, event)
            VALUES ($1, $2, (SELECT COALESCE(MAX(serial), 0) + 1 FROM mailbox WHERE run = $2), $3, $4, $5)";
        execute!(self, sql, project, run, due.0, Json(principal), Json(event));
        Ok(())
    }

    pub async fn delete_letter(&mut self, letter: &Letter) -> Result<()> {
        execute!(self, "DELETE FROM mailbox WHERE run = $1 AND serial = $2", &letter.run, letter.serial);
        Ok(())
    }
}
