//! The index of blobs, and who needs them.
//!
//! Each blob and bundle has one holder: the repository that a client sent it to, the task that it is attached to, or
//! the family of runs that made it. A family reaches its own, and those of the holders that it has a hold on.

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Blob {
    pub project: String,
    pub holder: String,
    pub digest: String,
    pub size: u64,
    /// A bundle or an LFS file, which every job of a family may need.
    pub history: bool,
}

from_row!(Blob { project, holder, digest, size, history });

impl Blob {
    pub fn key(&self) -> String {
        format!("{}/{}", folder_of(&self.project, &self.holder), self.digest)
    }
}

pub(crate) fn folder_of(project: &str, holder: &str) -> String {
    format!("files/{project}/{holder}")
}

impl Reader {
    /// Whichever holder has it.
    pub async fn blob_of_project(&mut self, project: &str, digest: &str) -> Result<Option<Blob>> {
        let sql = "SELECT * FROM blobs WHERE project = $1 AND digest = $2 LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, digest))
    }

    /// Among those that a family or a repository reaches. One that is history comes first.
    pub async fn blob_in_reach(&mut self, holder: &str, digest: &str) -> Result<Option<Blob>> {
        let sql = "SELECT * FROM blobs
            WHERE digest = $2 AND holder IN (SELECT holder FROM run_holds WHERE run = $1 UNION ALL SELECT $1)
            ORDER BY history DESC LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, holder, digest))
    }

    pub async fn holds_of(&mut self, family: &str) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT holder FROM run_holds WHERE run = $1", family))
    }

    /// The holders of all that a family has had and made: its holds, and itself.
    pub async fn holders_of_work(&mut self, family: &str) -> Result<Vec<String>> {
        let mut holders = self.holds_of(family).await?;
        holders.push(family.to_owned());
        Ok(holders)
    }

    /// By a run or an open task, or as the work that a task which has not started is to build on.
    pub async fn is_held(&mut self, holder: &str) -> Result<bool> {
        let sql = "WITH RECURSIVE wholes (key) AS (
                SELECT task FROM task_runs WHERE run = $1
                UNION SELECT other FROM task_links JOIN wholes ON task = wholes.key WHERE kind = 'parent')
            SELECT EXISTS (SELECT 1 FROM run_holds WHERE holder = $1)
            OR EXISTS (SELECT 1 FROM task_holds JOIN tasks ON id = task WHERE holder = $1 AND end_time IS NULL)
            OR EXISTS (
                SELECT 1 FROM task_links JOIN tasks ON id = task
                WHERE kind = 'blocked_by' AND stage IN ('backlog', 'ready') AND other IN (SELECT key FROM wholes))";
        Ok(rows!(self, fetch_one, sql, holder))
    }
}

impl Writer {
    /// Call it once the bytes are stored.
    pub async fn insert_blob(&mut self, blob: &Blob) -> Result<()> {
        let sql = "INSERT INTO blobs (project, holder, digest, size, history) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (holder, digest) DO UPDATE SET history = blobs.history OR excluded.history";
        execute!(self, sql, &blob.project, &blob.holder, &blob.digest, int(blob.size), blob.history);
        Ok(())
    }

    /// Hold the holder's lock.
    pub async fn insert_hold(&mut self, project: &str, family: &str, holder: &str) -> Result<()> {
        let sql = "INSERT INTO run_holds (project, run, holder) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, project, family, holder);
        Ok(())
    }
}
