//! Definitions: texts under their digests, and the numbered versions that a project has applied.

use baton_engine::Timestamp;

use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::EnumString, strum::Display,
)]
#[strum(serialize_all = "snake_case")]
pub enum DefinitionKind {
    Project,
    Role,
    Skill,
    Sop,
}

stored_as_word!(DefinitionKind);

#[derive(Debug, Clone, PartialEq)]
pub struct Version {
    pub kind: DefinitionKind,
    pub name: String,
    pub version: u32,
    pub digest: String,
    pub applied_by: String,
    pub apply_time: Timestamp,
    /// The digests of the texts that it has evolved from. A checkout's copy of one of these stands for it.
    pub forebears: Vec<String>,
}

from_row!(Version { kind, name, version, digest, applied_by, apply_time } json { forebears });

impl Reader {
    pub async fn definition(&mut self, project: &str, digest: &str) -> Result<Vec<u8>> {
        let sql = "SELECT content FROM definitions WHERE project = $1 AND digest = $2";
        Ok(rows!(self, fetch_one, sql, project, digest))
    }

    /// By kind and name.
    pub async fn latest_versions(&mut self, project: &str) -> Result<Vec<Version>> {
        let sql = "SELECT * FROM definition_versions WHERE project = $1 AND latest ORDER BY kind, name";
        Ok(rows!(self, fetch_all, sql, project))
    }

    pub async fn version_in_force(
        &mut self,
        project: &str,
        kind: DefinitionKind,
        name: &str,
    ) -> Result<Option<Version>> {
        let sql = "SELECT * FROM definition_versions WHERE project = $1 AND kind = $2 AND name = $3 AND latest";
        Ok(rows!(self, fetch_optional, sql, project, kind, name))
    }

    /// Newest first, from `newest` down.
    pub async fn versions(
        &mut self,
        project: &str,
        kind: DefinitionKind,
        name: &str,
        newest: u32,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let sql = "SELECT * FROM definition_versions WHERE project = $1 AND kind = $2 AND name = $3 AND version <= $4
            ORDER BY version DESC LIMIT $5";
        Ok(rows!(self, fetch_all, sql, project, kind, name, int(newest), int(limit)))
    }
}

impl Writer {
    pub async fn insert_definition(&mut self, project: &str, digest: &str, content: &[u8]) -> Result<()> {
        let sql = "INSERT INTO definitions (project, digest, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, project, digest, content);
        Ok(())
    }

    /// Its versions stay, and none is in force.
    pub async fn retire_definition(&mut self, project: &str, kind: DefinitionKind, name: &str) -> Result<()> {
        let sql =
            "UPDATE definition_versions SET latest = FALSE WHERE project = $1 AND kind = $2 AND name = $3 AND latest";
        execute!(self, sql, project, kind, name);
        Ok(())
    }

    pub async fn insert_version(&mut self, project: &str, new: &Version) -> Result<()> {
        let Version { name, version, digest, applied_by, apply_time, .. } = new;
        self.retire_definition(project, new.kind, name).await?;
        let kind = new.kind;
        let sql =
            "INSERT INTO definition_versions (project, kind, name, version, digest, applied_by, apply_time, forebears, latest)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, TRUE)";
        execute!(self, sql, project, kind, name, int(*version), digest, applied_by, apply_time, Json(&new.forebears));
        Ok(())
    }
}
