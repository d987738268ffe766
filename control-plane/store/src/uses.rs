//! Which attempts were given which lessons and playbooks.

use baton_engine::learning::Performance;

use crate::database::int;
use crate::pull_requests::Pull;
use crate::{Reader, Result, Writer};

pub struct Use {
    pub serial: u64,
    pub performance: Performance,
}

from_row!(Use { serial = "use_serial" } nested { performance });

pub fn of_lesson(id: &str) -> String {
    format!("lesson/{id}")
}

pub fn of_playbook(project: &str, role: &str, version: u32) -> String {
    format!("playbook/{project}/{role}/{version}")
}

impl Reader {
    /// Oldest first.
    pub async fn uses_after(&mut self, source: &str, serial: u64, limit: usize) -> Result<Vec<Use>> {
        let sql = "SELECT uses.serial AS use_serial, performances.* FROM uses JOIN performances USING (attempt)
            WHERE source = $1 AND uses.serial > $2 ORDER BY uses.serial LIMIT $3";
        Ok(rows!(self, fetch_all, sql, source, int(serial), int(limit)))
    }

    /// Newest first.
    pub async fn latest_uses(&mut self, source: &str, limit: usize) -> Result<Vec<Performance>> {
        let sql = "SELECT performances.* FROM uses JOIN performances USING (attempt)
            WHERE source = $1 ORDER BY uses.serial DESC LIMIT $2";
        Ok(rows!(self, fetch_all, sql, source, int(limit)))
    }

    pub async fn projects_using(&mut self, source: &str) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT DISTINCT project FROM uses WHERE source = $1 ORDER BY project", source))
    }

    /// Their keys.
    pub async fn open_tasks_using(&mut self, project: &str, source: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM tasks WHERE project = $1 AND end_time IS NULL
            AND id IN (SELECT task FROM uses JOIN performances USING (attempt) WHERE source = $2) ORDER BY number";
        Ok(rows!(self, fetch_all, sql, project, source))
    }

    /// One that several runs pushed to comes once for each.
    pub async fn open_pulls_using(&mut self, project: &str, source: &str) -> Result<Vec<Pull>> {
        let sql = "SELECT * FROM pull_requests WHERE project = $1 AND state = 'open'
            AND family IN (SELECT family FROM uses JOIN performances USING (attempt) WHERE source = $2) ORDER BY url";
        Ok(rows!(self, fetch_all, sql, project, source))
    }
}

impl Writer {
    /// Does nothing for a script's attempt.
    pub async fn insert_use(&mut self, source: &str, attempt: &str) -> Result<()> {
        let sql = "INSERT INTO uses (project, source, attempt) SELECT project, $1, attempt FROM performances
            WHERE attempt = $2 ON CONFLICT DO NOTHING";
        execute!(self, sql, source, attempt);
        Ok(())
    }
}
