//! Which version went to which environment, and what came of that.

use baton_engine::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Deployment {
    pub serial: u64,
    pub project: String,
    pub run: String,
    pub environment: String,
    pub commit: String,
    pub contents: Contents,
    pub state: DeploymentState,
    /// Its run had applied definitions only, or was a maintainer's.
    pub is_trusted: bool,
    pub update_time: Timestamp,
}

from_row! {
    Deployment { serial, project, run, environment, commit = "commit_id", state, is_trusted, update_time }
    json { contents }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub version: String,
    pub notes: String,
    pub tasks: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum DeploymentState {
    #[default]
    Deploying,
    Verified,
    RolledBack,
    /// Nobody knows what the environment runs now.
    Failed,
}

stored_as_word!(DeploymentState);

/// Which of a project's to list.
#[derive(Clone, Copy)]
pub struct DeploymentQuery<'a> {
    pub project: &'a str,
    /// Empty for all.
    pub environment: &'a str,
    pub only_trusted: bool,
}

impl Reader {
    pub async fn is_deploying(&mut self, run: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM deployments WHERE run = $1 AND state = 'deploying')";
        Ok(rows!(self, fetch_one, sql, run))
    }

    /// Those that were verified, oldest first.
    pub async fn deployments_of_family(&mut self, family: &str) -> Result<Vec<Deployment>> {
        let sql =
            "SELECT * FROM deployments WHERE run IN (SELECT id FROM runs WHERE family = $1) AND state = 'verified'
            ORDER BY serial";
        Ok(rows!(self, fetch_all, sql, family))
    }

    /// Newest first.
    pub async fn deployments_before(
        &mut self,
        query: DeploymentQuery<'_>,
        serial: u64,
        limit: usize,
    ) -> Result<Vec<Deployment>> {
        let sql = "SELECT * FROM deployments
            WHERE project = $1 AND ($2 = '' OR environment = $2) AND (is_trusted OR NOT $3) AND serial < $4
            ORDER BY serial DESC LIMIT $5";
        let DeploymentQuery { project, environment, only_trusted } = query;
        Ok(rows!(self, fetch_all, sql, project, environment, only_trusted, int(serial), int(limit)))
    }
}

impl Writer {
    /// It takes the place of its run's earlier one for the same environment. Hold the run's lock.
    pub async fn put_deployment(&mut self, deployment: &Deployment) -> Result<()> {
        let Deployment { project, run, environment, commit, contents, is_trusted, update_time, .. } = deployment;
        execute!(self, "DELETE FROM deployments WHERE run = $1 AND environment = $2", run, environment);
        let sql =
            "INSERT INTO deployments (project, run, environment, commit_id, contents, state, is_trusted, update_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
        let state = deployment.state;
        execute!(self, sql, project, run, environment, commit, Json(contents), state, is_trusted, update_time);
        Ok(())
    }
}
