//! Orders to do no work.

use baton_engine::Timestamp;
use baton_engine::placement::Stop;

use crate::{Reader, Result, Writer};

impl Reader {
    /// That of all projects first, then by project.
    pub async fn stops(&mut self) -> Result<Vec<Stop>> {
        let sql = "SELECT NULLIF(project, ''), created_by, reason, create_time FROM stops WHERE lift_time IS NULL
            ORDER BY project";
        let rows: Vec<(Option<String>, String, String, Timestamp)> = rows!(self, fetch_all, sql);
        let stop = |(project, created_by, reason, create_time)| Stop { project, created_by, reason, create_time };
        Ok(rows.into_iter().map(stop).collect())
    }

    /// The latest time up to now at which a stop held in the project.
    pub async fn last_stopped(&mut self, project: &str, now: Timestamp) -> Result<Option<Timestamp>> {
        let sql = "SELECT MAX(COALESCE(lift_time, $2)) FROM stops WHERE project IN ('', $1)";
        Ok(rows!(self, fetch_one, sql, project, now))
    }
}

impl Writer {
    /// It takes the place of an earlier one.
    pub async fn put_stop(&mut self, Stop { project, created_by, reason, create_time }: &Stop) -> Result<()> {
        let sql = "INSERT INTO stops (project, created_by, reason, create_time) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project) DO UPDATE SET created_by = $2, reason = $3, create_time = $4, lift_time = NULL";
        execute!(self, sql, project.as_deref().unwrap_or_default(), created_by, reason, create_time);
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn lift_stop(&mut self, project: Option<&str>, now: Timestamp) -> Result<bool> {
        let sql = "UPDATE stops SET lift_time = $2 WHERE project = $1 AND lift_time IS NULL";
        Ok(execute!(self, sql, project.unwrap_or_default(), now) == 1)
    }
}
