//! Events that wait to be applied to a run: at a time, or because they come from another run.
//!
//! So no transaction ever locks two runs.

use baton_engine::{Event, Principal, Timestamp};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Letter {
    serial: i64,
    due_time: i64,
    pub principal: Principal,
    pub event: Event,
}

from_row!(Letter { serial, due_time } json { principal, event });

impl Reader {
    /// The run and the time of the letters that are due first.
    pub async fn earliest_letters(&mut self, limit: usize) -> Result<Vec<(String, Timestamp)>> {
        let sql = "SELECT run, due_time FROM mailbox ORDER BY due_time, serial LIMIT $1";
        let letters: Vec<(String, i64)> = rows!(self, fetch_all, sql, int(limit));
        Ok(letters.into_iter().map(|(run, due)| (run, Timestamp(due))).collect())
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
        let sql = "INSERT INTO mailbox (project, run, due_time, principal, event) VALUES ($1, $2, $3, $4, $5)";
        execute!(self, sql, project, run, due.0, Json(principal), Json(event));
        Ok(())
    }

    /// Takes letters out. Those that are due together come in the order in which they were posted.
    /// Hold the run's lock.
    pub async fn take_due_letters(&mut self, run: &str, now: Timestamp, limit: usize) -> Result<Vec<Letter>> {
        let sql = "DELETE FROM mailbox WHERE serial IN (
                SELECT serial FROM mailbox WHERE run = $1 AND due_time <= $2 ORDER BY due_time, serial LIMIT $3
            ) RETURNING *";
        let mut letters: Vec<Letter> = rows!(self, fetch_all, sql, run, now.0, int(limit));
        letters.sort_by_key(|letter| (letter.due_time, letter.serial));
        Ok(letters)
    }
}
