//! Repositories, the bundles that hold their commits, and what runs delivered to them.

use baton_engine::Timestamp;
use sqlx::types::Json;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Bundle {
    pub repository: String,
    #[sqlx(rename = "commit_id")]
    pub commit: String,
    pub tree: String,
    pub digest: String,
    /// Commits whose bundles come first.
    #[sqlx(json)]
    pub requires: Vec<String>,
    #[sqlx(json)]
    pub shallow: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct Delivery {
    pub repository: String,
    pub branch: String,
    /// The commit whose files were delivered.
    pub snapshot: String,
    /// The commit that was made for the branch.
    #[sqlx(rename = "commit_id")]
    pub commit: String,
    pub published: bool,
}

impl Reader {
    pub async fn has_repository(&mut self, project: &str, id: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM repositories WHERE project = $1 AND id = $2)";
        Ok(values!(self, fetch_one, sql, project, id))
    }

    pub async fn bundle(&mut self, project: &str, repository: &str, commit: &str) -> Result<Option<Bundle>> {
        let sql = "SELECT * FROM bundles WHERE project = $1 AND repository = $2 AND commit_id = $3";
        Ok(rows!(self, fetch_optional, sql, project, repository, commit))
    }

    /// Newest first.
    pub async fn commits_from_clients(&mut self, project: &str, repository: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT commit_id FROM bundles WHERE project = $1 AND repository = $2 AND from_client
            ORDER BY create_time DESC LIMIT $3";
        Ok(values!(self, fetch_all, sql, project, repository, int(limit)))
    }

    /// Oldest first.
    pub async fn deliveries(&mut self, run: &str) -> Result<Vec<Delivery>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM deliveries WHERE run = $1 ORDER BY serial", run))
    }
}

impl Writer {
    pub async fn ensure_repository(&mut self, project: &str, id: &str, key: &str) -> Result<()> {
        let sql = "INSERT INTO repositories (project, id, client_key) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, project, id, key);
        Ok(())
    }

    /// A commit's first bundle stays, so what a bundle requires is always older than it.
    pub async fn insert_bundle(
        &mut self,
        project: &str,
        bundle: &Bundle,
        from_client: bool,
        now: Timestamp,
    ) -> Result<()> {
        let sql = "INSERT INTO bundles
            (project, repository, commit_id, tree, digest, requires, shallow, from_client, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        let Bundle { repository, commit, tree, digest, requires, shallow } = bundle;
        let (requires, shallow) = (Json(requires), Json(shallow));
        execute!(self, sql, project, repository, commit, tree, digest, requires, shallow, from_client, now.0);
        Ok(())
    }

    pub async fn insert_delivery(&mut self, project: &str, run: &str, delivery: &Delivery) -> Result<()> {
        let sql = "INSERT INTO deliveries (project, run, serial, repository, branch, snapshot, commit_id, published)
            VALUES ($1, $2, (SELECT COUNT(*) + 1 FROM deliveries WHERE run = $2), $3, $4, $5, $6, $7)";
        let Delivery { repository, branch, snapshot, commit, published } = delivery;
        execute!(self, sql, project, run, repository, branch, snapshot, commit, published);
        Ok(())
    }
}
