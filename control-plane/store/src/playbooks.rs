//! The versions of roles' playbooks.

use std::collections::BTreeMap;

use baton_engine::Timestamp;
use serde::{Deserialize, Serialize};

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlaybookContent {
    /// The digest of the role's file.
    pub role: String,
    /// Those of its own skills, by name.
    pub skills: BTreeMap<String, String>,
    /// The ids of the lessons that evolution has added or taken out, with whether each is in.
    pub lessons: BTreeMap<String, bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlaybookVersion {
    pub project: String,
    pub role: String,
    pub version: u32,
    pub content: PlaybookContent,
    pub author: String,
    pub reason: String,
    /// The run that adopted it.
    pub experiment: Option<String>,
    /// Why it was revoked.
    pub revocation: Option<String>,
    pub create_time: Timestamp,
}

from_row! {
    PlaybookVersion { project, role, version, author, reason, experiment, revocation, create_time } json { content }
}

impl Reader {
    /// Newest first, from `newest` down.
    pub async fn playbooks(
        &mut self,
        project: &str,
        role: &str,
        newest: u32,
        limit: usize,
    ) -> Result<Vec<PlaybookVersion>> {
        let sql = "SELECT * FROM playbooks WHERE project = $1 AND role = $2 AND version <= $3
            ORDER BY version DESC LIMIT $4";
        Ok(rows!(self, fetch_all, sql, project, role, int(newest), int(limit)))
    }

    pub async fn latest_playbook(&mut self, project: &str, role: &str) -> Result<Option<PlaybookVersion>> {
        Ok(self.playbooks(project, role, u32::MAX, 1).await?.pop())
    }

    /// By role.
    pub async fn latest_playbooks(&mut self, project: &str) -> Result<Vec<PlaybookVersion>> {
        let sql = "SELECT * FROM playbooks WHERE project = $1 AND (role, version) IN (
            SELECT role, MAX(version) FROM playbooks WHERE project = $1 GROUP BY role) ORDER BY role";
        Ok(rows!(self, fetch_all, sql, project))
    }

    /// Every version of the roles that have a revoked one.
    pub async fn playbooks_of_recalled_roles(&mut self, project: &str) -> Result<Vec<PlaybookVersion>> {
        let sql = "SELECT * FROM playbooks WHERE project = $1
            AND role IN (SELECT role FROM playbooks WHERE project = $1 AND revocation IS NOT NULL)";
        Ok(rows!(self, fetch_all, sql, project))
    }
}

impl Writer {
    /// Only its revocation can change. Hold the turn at the project's settings.
    pub async fn put_playbook(&mut self, playbook: &PlaybookVersion) -> Result<()> {
        let sql = "INSERT INTO playbooks (project, role, version, content, author, reason, experiment, revocation, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (project, role, version) DO UPDATE SET revocation = $8";
        let PlaybookVersion { project, role, author, reason, experiment, revocation, create_time, .. } = playbook;
        let (version, content) = (int(playbook.version), Json(&playbook.content));
        execute!(self, sql, project, role, version, content, author, reason, experiment, revocation, create_time);
        Ok(())
    }
}
