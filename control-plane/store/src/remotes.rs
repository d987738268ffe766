//! Registered repositories, and what was fetched from them.

use baton_engine::{Fetched, Timestamp, Wanted};
use baton_integrations::ForgeAddress;
use serde::{Deserialize, Serialize};

use crate::blobs::digest_of;
use crate::database::Json;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Remote {
    pub project: String,
    pub name: String,
    /// The id of its history, and of the run that keeps that.
    pub repository: String,
    pub url: String,
    pub forge: Option<ForgeAddress>,
    /// Whether the project's definitions are those on its default branch.
    pub follows: bool,
    pub sealed_credentials: Vec<u8>,
    /// This and the next three are empty until they are known.
    pub host_key: String,
    pub default_branch: String,
    pub followed_commit: String,
    /// Why it could not be read, or its definitions not be applied.
    pub problem: String,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row! {
    Remote { project, name, repository, url, follows, sealed_credentials, host_key, default_branch, followed_commit,
        problem, set_by, set_time }
    json { forge }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub last: Option<EndedFetch>,
    /// Since when one has been queued or running.
    pub pending_since: Option<Timestamp>,
    /// Someone waits for one that begins at this time or later.
    pub wanted_since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EndedFetch {
    pub begin_time: Timestamp,
    pub end_time: Timestamp,
    pub outcome: FetchOutcome,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FetchOutcome {
    Fetched(Box<Fetched>),
    Failed { reason: String },
}

impl Reader {
    pub async fn remote(&mut self, project: &str, name: &str) -> Result<Option<Remote>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM remotes WHERE project = $1 AND name = $2", project, name))
    }

    pub async fn remote_kept_by(&mut self, repository: &str) -> Result<Option<Remote>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM remotes WHERE repository = $1", repository))
    }

    /// By name.
    pub async fn remotes(&mut self, project: &str) -> Result<Vec<Remote>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM remotes WHERE project = $1 ORDER BY name", project))
    }

    /// Of every project.
    pub async fn all_remotes(&mut self) -> Result<Vec<Remote>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM remotes"))
    }

    pub async fn fetch_of(&mut self, repository: &str, wanted: &Wanted) -> Result<Fetch> {
        let sql = "SELECT state FROM fetches WHERE repository = $1 AND wanted_digest = $2";
        let found: Option<Json<Fetch>> = rows!(self, fetch_optional, sql, repository, key_of(wanted)?);
        Ok(found.map(|Json(fetch)| fetch).unwrap_or_default())
    }
}

impl Writer {
    pub async fn put_remote(&mut self, remote: &Remote) -> Result<()> {
        let Remote { project, name, repository, url, follows, sealed_credentials: sealed, .. } = remote;
        let Remote { host_key, default_branch, followed_commit, problem, set_by, .. } = remote;
        let (forge, time) = (remote.forge.as_ref().map(Json), remote.set_time);
        self.delete_remote(project, name).await?;
        let sql = "INSERT INTO remotes (project, name, repository, url, forge, follows, sealed_credentials, host_key,
                default_branch, followed_commit, problem, set_by, set_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        #[rustfmt::skip]
        execute!(
            self, sql, project, name, repository, url, forge, follows, sealed, host_key, default_branch, followed_commit,
            problem, set_by, time
        );
        Ok(())
    }

    pub async fn delete_remote(&mut self, project: &str, name: &str) -> Result<()> {
        execute!(self, "DELETE FROM remotes WHERE project = $1 AND name = $2", project, name);
        Ok(())
    }

    /// From now on only the runs that started from it keep its history.
    pub async fn release_keeper(&mut self, repository: &str) -> Result<()> {
        execute!(self, "DELETE FROM run_holds WHERE run = $1", repository);
        Ok(())
    }

    /// Hold the keeper's lock.
    pub async fn put_fetch(&mut self, remote: &Remote, wanted: &Wanted, fetch: &Fetch) -> Result<()> {
        let sql = "INSERT INTO fetches (project, repository, wanted_digest, state) VALUES ($1, $2, $3, $4)
            ON CONFLICT (repository, wanted_digest) DO UPDATE SET state = excluded.state";
        execute!(self, sql, &remote.project, &remote.repository, key_of(wanted)?, Json(fetch));
        Ok(())
    }

    /// A keeper never ends, so retention would not come to them. Hold its lock.
    pub async fn delete_fetch_attempts(&mut self, repository: &str, ended_before: Timestamp) -> Result<()> {
        execute!(self, "DELETE FROM attempts WHERE run = $1 AND end_time < $2", repository, ended_before);
        Ok(())
    }
}

fn key_of(wanted: &Wanted) -> Result<String> {
    Ok(digest_of(&serde_json::to_vec(wanted)?))
}
