//! Events that wait to be applied to a run: at a time, or because they come from another run.
//!
//! So a transaction that applies an event to one run need not lock another.

use baton_engine::{Event, Principal, Timestamp};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Letter {
    serial: i64,
    due_time: Timestamp,
    pub principal: Principal,
    pub event: Event,
}

from_row!(Letter { serial, due_time, principal } json { event });

impl Reader {
    /// Those whose letters are due, with the longest due first.
    pub async fn runs_with_mail(&mut self, now: Timestamp, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT run FROM mailbox WHERE due_time <= $1
            GROUP BY run ORDER BY MIN(due_time), MIN(serial) LIMIT $2";
        Ok(rows!(self, fetch_all, sql, now, int(limit)))
    }

    pub async fn next_letter_time(&mut self, after: Timestamp) -> Result<Option<Timestamp>> {
        Ok(rows!(self, fetch_one, "SELECT MIN(due_time) FROM mailbox WHERE due_time > $1", after))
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
        execute!(self, sql, project, run, due, principal.to_string(), Json(event));
        Ok(())
    }

    /// Takes letters out. Those that are due together come in the order in which they were posted.
    /// Hold the run's lock.
    pub async fn take_due_letters(&mut self, run: &str, now: Timestamp, limit: usize) -> Result<Vec<Letter>> {
        let sql = "DELETE FROM mailbox WHERE serial IN (
                SELECT serial FROM mailbox WHERE run = $1 AND due_time <= $2 ORDER BY due_time, serial LIMIT $3
            ) RETURNING *";
        let mut letters: Vec<Letter> = rows!(self, fetch_all, sql, run, now, int(limit));
        letters.sort_by_key(|letter| (letter.due_time, letter.serial));
        Ok(letters)
    }
}
