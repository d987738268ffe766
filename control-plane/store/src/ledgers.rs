//! What each run has used of its budget. Apart from the run, because the runs below it write here too.

use baton_engine::Ledger;

use crate::database::Json;
use crate::{Reader, Result, Writer};

impl Reader {
    pub async fn ledger(&mut self, run: &str) -> Result<Ledger> {
        let Json(ledger) = rows!(self, fetch_one, "SELECT ledger FROM ledgers WHERE run = $1", run);
        Ok(ledger)
    }
}

impl Writer {
    pub async fn lock_ledger(&mut self, run: &str) -> Result<Ledger> {
        let Json(ledger) = rows!(self, fetch_one, locking!(self, "SELECT ledger FROM ledgers WHERE run = $1"), run);
        Ok(ledger)
    }

    pub async fn put_ledger(&mut self, project: &str, run: &str, ledger: &Ledger) -> Result<()> {
        let sql = "INSERT INTO ledgers (project, run, ledger) VALUES ($1, $2, $3)
            ON CONFLICT (run) DO UPDATE SET ledger = excluded.ledger";
        execute!(self, sql, project, run, Json(ledger));
        Ok(())
    }
}
