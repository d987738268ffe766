//! Repositories, the bundles that hold their commits, and what runs delivered to them.

use baton_engine::Timestamp;

use crate::blobs::digest_of;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Bundle {
    pub repository: String,
    pub commit: String,
    pub tree: String,
    pub digest: String,
    /// Commits whose bundles come first.
    pub requires: Vec<String>,
    pub shallow: Vec<String>,
}

from_row!(Bundle { repository, commit = "commit_id", tree, digest } json { requires, shallow });

/// A bundle with its holder: its repository if a client sent it, or else the family that made it.
#[derive(Debug, Clone, PartialEq)]
pub struct HeldBundle {
    pub holder: String,
    pub bundle: Bundle,
}

from_row!(HeldBundle { holder } nested { bundle });

#[derive(Debug, Clone, PartialEq)]
pub struct Delivery {
    pub repository: String,
    pub branch: String,
    /// The commit whose files were delivered.
    pub snapshot: String,
    /// The commit that was made for the branch.
    pub commit: String,
    pub published: bool,
}

from_row!(Delivery { repository, branch, snapshot, commit = "commit_id", published });

impl Reader {
    /// The outermost run that delivered this commit first, or whose pull request became it.
    pub async fn family_behind(&mut self, project: &str, commit: &str) -> Result<Option<String>> {
        let sql = "SELECT family FROM runs WHERE project = $1 AND id IN (
                SELECT run FROM deliveries WHERE commit_id = $2
                UNION ALL SELECT run FROM pull_requests WHERE merge_commit = $2 AND state = 'merged')
            ORDER BY create_time LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, commit))
    }

    /// Whichever holder has one. The repository's own comes first: it requires only others of its own. Last come
    /// those of other repositories, since a task may build on work that was done in another person's clone.
    pub async fn bundle_of_project(
        &mut self,
        project: &str,
        repository: &str,
        commit: &str,
    ) -> Result<Option<HeldBundle>> {
        let sql = "SELECT * FROM bundles WHERE project = $1 AND commit_id = $3
            ORDER BY repository = $2 DESC, holder = $2 DESC, create_time LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, repository, commit))
    }

    /// The same among those that a family or a repository reaches.
    pub async fn bundle_in_reach(
        &mut self,
        project: &str,
        holder: &str,
        repository: &str,
        commit: &str,
    ) -> Result<Option<Bundle>> {
        let sql = "SELECT * FROM bundles WHERE project = $4 AND commit_id = $3
            AND holder IN (SELECT holder FROM run_holds WHERE run = $1 UNION ALL SELECT $1)
            ORDER BY repository = $2 DESC, holder = $2 DESC, create_time LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, holder, repository, commit, project))
    }

    /// Newest first.
    pub async fn commits_from_clients(&mut self, repository: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT commit_id FROM bundles WHERE holder = $1 ORDER BY create_time DESC LIMIT $2";
        Ok(rows!(self, fetch_all, sql, repository, int(limit)))
    }

    /// Oldest first.
    pub async fn deliveries(&mut self, run: &str) -> Result<Vec<Delivery>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM deliveries WHERE run = $1 ORDER BY serial", run))
    }
}

impl Writer {
    /// Returns the id of the key's repository, which is `new_id` if it had none.
    pub async fn ensure_repository(
        &mut self,
        project: &str,
        key: &str,
        new_id: &str,
        keep_until: Timestamp,
    ) -> Result<String> {
        let sql = "INSERT INTO repositories (project, key_digest, id, keep_until) VALUES ($1, $2, $3, $4)
            ON CONFLICT (project, key_digest) DO UPDATE SET keep_until = excluded.keep_until RETURNING id";
        Ok(rows!(self, fetch_one, sql, project, digest_of(key.as_bytes()), new_id, keep_until))
    }

    /// Returns until when it is kept without a run, or `None` if there is no such repository.
    pub async fn lock_repository(&mut self, project: &str, id: &str) -> Result<Option<Timestamp>> {
        let sql = locking!(self, "SELECT keep_until FROM repositories WHERE project = $1 AND id = $2");
        let keep_until: Option<i64> = rows!(self, fetch_optional, sql, project, id);
        Ok(keep_until.map(Timestamp))
    }

    /// From now on only the holds of runs keep it. Locks it, and returns false if there is no such repository.
    pub async fn leave_repository_to_runs(&mut self, project: &str, id: &str) -> Result<bool> {
        Ok(execute!(self, "UPDATE repositories SET keep_until = 0 WHERE project = $1 AND id = $2", project, id) == 1)
    }

    /// A holder's first bundle of a commit stays, so what a bundle requires is always older than it.
    pub async fn insert_bundle(&mut self, project: &str, holder: &str, bundle: &Bundle, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO bundles
            (project, holder, repository, commit_id, tree, digest, requires, shallow, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        let Bundle { repository, commit, tree, digest, requires, shallow } = bundle;
        execute!(self, sql, project, holder, repository, commit, tree, digest, Json(requires), Json(shallow), now);
        Ok(())
    }

    pub async fn insert_delivery(&mut self, project: &str, run: &str, delivery: &Delivery) -> Result<()> {
        let sql = "INSERT INTO deliveries (project, run, repository, branch, snapshot, commit_id, published)
            VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let Delivery { repository, branch, snapshot, commit, published } = delivery;
        execute!(self, sql, project, run, repository, branch, snapshot, commit, published);
        Ok(())
    }
}
