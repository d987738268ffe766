//! Removing what is no longer needed. A transaction drops the rows and puts the blobs' folder in the
//! trash, which is emptied afterwards: so a crash leaves neither a row without its bytes nor bytes for ever.

use baton_engine::Timestamp;

use crate::database::int;
use crate::holdings::folder_of;
use crate::repositories::Bundle;
use crate::runs::Run;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Belongings {
    Logs,
    /// Commits, artifacts, conversations and patches.
    Snapshots,
}

impl Reader {
    /// The outermost runs that had ended by `cutoff` and may still have these: oldest first, after `last`.
    pub async fn ended_runs_with(
        &mut self,
        belongings: Belongings,
        cutoff: Timestamp,
        last: Option<&Run>,
        limit: usize,
    ) -> Result<Vec<Run>> {
        let sql = match belongings {
            Belongings::Logs => {
                "SELECT * FROM runs WHERE logs_since <= $1 AND (logs_since, id) > ($2, $3)
                ORDER BY logs_since, id LIMIT $4"
            }
            Belongings::Snapshots => {
                "SELECT * FROM runs WHERE snapshots_since <= $1 AND (snapshots_since, id) > ($2, $3)
                ORDER BY snapshots_since, id LIMIT $4"
            }
        };
        let (time, id) = last.map_or((i64::MIN, ""), |run| (run.state.end_time.unwrap_or_default().0, &run.id));
        Ok(rows!(self, fetch_all, sql, cutoff, time, id, int(limit)))
    }

    /// Whether a run of the family has not ended, or has an attempt that has not.
    pub async fn is_family_live(&mut self, family: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM runs WHERE family = $1 AND (
            status NOT IN ('succeeded', 'failed', 'cancelled')
            OR EXISTS (SELECT 1 FROM attempts WHERE attempts.run = runs.id AND phase <> 'ended')))";
        Ok(rows!(self, fetch_one, sql, family))
    }

    /// Those of the commits that its runs have made.
    pub async fn bundles_of(&mut self, family: &str) -> Result<Vec<Bundle>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM bundles WHERE holder = $1", family))
    }

    /// The project and id of those that no run or task holds, and that no client is about to start a run from.
    pub async fn unused_repositories(&mut self, now: Timestamp, limit: usize) -> Result<Vec<(String, String)>> {
        let sql = "SELECT project, id FROM repositories
            WHERE keep_until <= $1 AND NOT EXISTS (SELECT 1 FROM run_holds WHERE holder = repositories.id)
            AND NOT EXISTS (
                SELECT 1 FROM task_holds JOIN tasks ON tasks.id = task WHERE holder = repositories.id AND end_time IS NULL)
            LIMIT $2";
        Ok(rows!(self, fetch_all, sql, now, int(limit)))
    }

    pub async fn trash_after(&mut self, last: &str, limit: usize) -> Result<Vec<String>> {
        Ok(rows!(
            self,
            fetch_all,
            "SELECT folder FROM trash WHERE folder > $1 ORDER BY folder LIMIT $2",
            last,
            int(limit)
        ))
    }
}

impl Writer {
    /// Removes up to `limit` chunks of the logs of an outermost run's family, and returns their size.
    /// With 0, they are all gone. Hold the run's lock.
    pub async fn remove_logs(&mut self, run: &Run, limit: usize) -> Result<u64> {
        let sql = "UPDATE attempts SET log_removed = TRUE, last_line = ''
            WHERE run IN (SELECT id FROM runs WHERE family = $1) AND NOT log_removed";
        execute!(self, sql, &run.id);
        let sql = "DELETE FROM log_chunks WHERE (attempt, kind, end_offset) IN (
                SELECT attempt, kind, end_offset FROM log_chunks WHERE attempt IN (
                    SELECT id FROM attempts WHERE run IN (SELECT id FROM runs WHERE family = $1))
                LIMIT $2)
            RETURNING end_offset - start_offset";
        let sizes: Vec<i64> = rows!(self, fetch_all, sql, &run.id, int(limit));
        if sizes.is_empty() {
            execute!(self, "UPDATE runs SET logs_since = NULL, log_epoch = log_epoch + 1 WHERE id = $1", &run.id);
            self.throw_away(&run.project, &run.log_folder()).await?;
        }
        Ok(sizes.into_iter().map(i64::unsigned_abs).sum())
    }

    /// Removes the snapshots of an outermost run's family, and returns their size. Hold its lock.
    pub async fn remove_snapshots(&mut self, run: &Run) -> Result<u64> {
        // A child run may be given a diff meanwhile, under its own lock.
        let sql = "DELETE FROM jobs WHERE attempt IN (
            SELECT id FROM attempts WHERE phase = 'ended' AND run IN (SELECT id FROM runs WHERE family = $1))";
        execute!(self, sql, &run.id);
        execute!(self, "DELETE FROM run_holds WHERE run = $1", &run.id);
        execute!(self, "UPDATE runs SET snapshots_since = NULL, snapshots_removed = TRUE WHERE family = $1", &run.id);
        self.remove_holder(&run.project, &run.id).await
    }

    /// Returns the size of what it held. Hold its lock.
    pub async fn remove_repository(&mut self, project: &str, id: &str) -> Result<u64> {
        execute!(self, "DELETE FROM repositories WHERE id = $1", id);
        self.remove_holder(project, id).await
    }

    pub async fn forget_trash(&mut self, folder: &str) -> Result<()> {
        execute!(self, "DELETE FROM trash WHERE folder = $1", folder);
        Ok(())
    }

    async fn remove_holder(&mut self, project: &str, holder: &str) -> Result<u64> {
        execute!(self, "DELETE FROM bundles WHERE holder = $1", holder);
        let sizes: Vec<i64> = rows!(self, fetch_all, "DELETE FROM blobs WHERE holder = $1 RETURNING size", holder);
        self.throw_away(project, &folder_of(project, holder)).await?;
        Ok(sizes.into_iter().map(i64::unsigned_abs).sum())
    }

    async fn throw_away(&mut self, project: &str, folder: &str) -> Result<()> {
        execute!(self, "INSERT INTO trash (project, folder) VALUES ($1, $2) ON CONFLICT DO NOTHING", project, folder);
        Ok(())
    }
}
