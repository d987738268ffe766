//! The audit log. Nothing changes or removes an entry.

use baton_engine::Timestamp;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AuditEntry {
    /// The database gives it.
    pub number: u64,
    pub project: String,
    pub time: Timestamp,
    pub principal: String,
    pub user: String,
    pub token: String,
    pub action: String,
    pub subject: String,
    pub detail: String,
}

from_row! {
    AuditEntry { number = "serial", project, time = "create_time", principal, user = "user_name", token, action, subject,
        detail }
}

#[derive(Debug, Default)]
pub struct AuditQuery {
    /// `None` for every entry.
    pub project: Option<String>,
    /// Empty for anyone.
    pub user: String,
    pub since: Timestamp,
}

impl Reader {
    /// Newest first.
    pub async fn audit_before(&mut self, query: &AuditQuery, number: u64, limit: usize) -> Result<Vec<AuditEntry>> {
        let sql = match query.project {
            Some(_) => {
                "SELECT * FROM audit WHERE project = $1 AND serial < $2 AND $3 IN ('', user_name) AND create_time >= $4
                ORDER BY serial DESC LIMIT $5"
            }
            None => {
                "SELECT * FROM audit WHERE $1 = '' AND serial < $2 AND $3 IN ('', user_name) AND create_time >= $4
                ORDER BY serial DESC LIMIT $5"
            }
        };
        let project = query.project.as_deref().unwrap_or_default();
        Ok(rows!(self, fetch_slowly, sql, project, int(number), &query.user, query.since, int(limit)))
    }
}

impl Writer {
    pub async fn insert_audit_entry(&mut self, entry: &AuditEntry) -> Result<()> {
        let sql = "INSERT INTO audit (project, create_time, principal, user_name, token, action, subject, detail)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let AuditEntry { project, time, principal, user, token, action, subject, detail, .. } = entry;
        execute!(self, sql, project, time, principal, user, token, action, subject, detail);
        Ok(())
    }
}
