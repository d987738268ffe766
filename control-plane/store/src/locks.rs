//! Named locks: one row for each node that holds one or waits for it.
//!
//! Whoever changes a project's claims must have taken the turn for them.

use baton_engine::{NodeKey, Ticket, Timestamp};

use crate::runs::Run;
use crate::{Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Claim {
    pub run: String,
    node: NodeKey,
    ticket: u32,
}

from_row!(Claim { run, node, ticket });

impl Claim {
    pub fn ticket(&self) -> Ticket {
        Ticket { node: self.node, number: self.ticket }
    }
}

impl Writer {
    pub async fn claim_lock(&mut self, run: &Run, ticket: Ticket, digest: &str, now: Timestamp) -> Result<()> {
        let sql =
            "INSERT INTO locks (project, name_digest, run, node, ticket, claim_time) VALUES ($1, $2, $3, $4, $5, $6)";
        execute!(self, sql, &run.project, digest, &run.id, ticket.node, ticket.number, now);
        Ok(())
    }

    /// Gives a free lock to the oldest claim on it, which it returns.
    pub async fn grant_lock(&mut self, project: &str, digest: &str) -> Result<Option<Claim>> {
        let sql = "UPDATE locks SET held = TRUE
            WHERE (run, node, ticket) IN (
                SELECT run, node, ticket FROM locks WHERE project = $1 AND name_digest = $2
                ORDER BY claim_time, node LIMIT 1
            ) AND NOT EXISTS (SELECT 1 FROM locks WHERE project = $1 AND name_digest = $2 AND held)
            RETURNING *";
        Ok(rows!(self, fetch_optional, sql, project, digest))
    }

    pub async fn give_up_lock(&mut self, run: &str, ticket: Ticket) -> Result<()> {
        let sql = "UPDATE locks SET given_up = TRUE WHERE run = $1 AND node = $2 AND ticket = $3";
        execute!(self, sql, run, ticket.node, ticket.number);
        Ok(())
    }

    /// Removes a node's claims that were given up, but for one under which an attempt is still being
    /// stopped. Returns the digests of the locks' names.
    pub async fn free_locks(&mut self, run: &str, node: NodeKey) -> Result<Vec<String>> {
        let sql = "DELETE FROM locks WHERE run = $1 AND node = $2 AND given_up
            AND NOT (held AND EXISTS (SELECT 1 FROM attempts WHERE run = $1 AND node = $2 AND phase = 'stopping'))
            RETURNING name_digest";
        Ok(rows!(self, fetch_all, sql, run, node))
    }
}
