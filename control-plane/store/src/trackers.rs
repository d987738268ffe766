//! Trackers, and the issues that have become tasks.

use baton_engine::Timestamp;
use baton_integrations::JiraAddress;
use serde::{Deserialize, Serialize};

use crate::database::Json;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Tracker {
    pub project: String,
    pub name: String,
    pub terms: TrackerTerms,
    pub sealed_credentials: Vec<u8>,
    pub progress: TrackerProgress,
    pub set_by: String,
    pub set_time: Timestamp,
}

from_row!(Tracker { project, name, sealed_credentials, set_by, set_time } json { terms, progress });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrackerTerms {
    /// The registered repository that its tasks work on.
    pub remote: String,
    pub label: String,
    pub authors: Vec<String>,
    pub sop: Option<String>,
    /// Without it, the issues are the repository's.
    pub jira: Option<JiraAddress>,
}

/// How far a tracker has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackerProgress {
    /// The latest change that was seen, by the service's clock.
    pub cursor: Option<Timestamp>,
    /// When all open issues were listed last.
    pub list_time: Timestamp,
}

#[derive(Debug, Clone, PartialEq)]
pub struct KnownIssue {
    pub project: String,
    pub source: String,
    pub id: String,
    pub tracker: String,
    pub task: String,
    pub mirrored: Mirrored,
}

from_row!(KnownIssue { project, source, id, tracker, task } json { mirrored });

/// What an issue and its task know of each other.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mirrored {
    pub is_closed: bool,
    /// The text of Baton's status comment.
    pub status: String,
    pub phase: Phase,
    /// The number of the task's last entry that was looked at.
    pub last_entry: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Unstarted,
    Started,
    Done,
    Dropped,
}

impl Reader {
    pub async fn tracker(&mut self, project: &str, name: &str) -> Result<Option<Tracker>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM trackers WHERE project = $1 AND name = $2", project, name))
    }

    /// By name.
    pub async fn trackers(&mut self, project: &str) -> Result<Vec<Tracker>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM trackers WHERE project = $1 ORDER BY name", project))
    }

    /// Of every project.
    pub async fn all_trackers(&mut self) -> Result<Vec<Tracker>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM trackers"))
    }

    pub async fn issue(&mut self, project: &str, source: &str, id: &str) -> Result<Option<KnownIssue>> {
        let sql = "SELECT * FROM issues WHERE project = $1 AND source = $2 AND id = $3";
        Ok(rows!(self, fetch_optional, sql, project, source, id))
    }

    pub async fn issue_of_task(&mut self, key: &str) -> Result<Option<KnownIssue>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM issues WHERE task = $1", key))
    }
}

impl Writer {
    pub async fn put_tracker(&mut self, tracker: &Tracker) -> Result<()> {
        let sql = "INSERT INTO trackers (project, name, terms, sealed_credentials, progress, set_by, set_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7)
            ON CONFLICT (project, name) DO UPDATE SET terms = excluded.terms, progress = excluded.progress,
                sealed_credentials = excluded.sealed_credentials, set_by = excluded.set_by, set_time = excluded.set_time";
        let Tracker { project, name, terms, sealed_credentials, progress, set_by, set_time } = tracker;
        execute!(self, sql, project, name, Json(terms), sealed_credentials, Json(progress), set_by, set_time);
        Ok(())
    }

    /// Does nothing if the tracker has been changed since it was read.
    pub async fn note_reading(&mut self, tracker: &Tracker, progress: &TrackerProgress) -> Result<()> {
        let sql = "UPDATE trackers SET progress = $4 WHERE project = $1 AND name = $2 AND set_time = $3";
        execute!(self, sql, &tracker.project, &tracker.name, tracker.set_time, Json(progress));
        Ok(())
    }

    /// Returns whether there was one.
    pub async fn delete_tracker(&mut self, project: &str, name: &str) -> Result<bool> {
        Ok(execute!(self, "DELETE FROM trackers WHERE project = $1 AND name = $2", project, name) == 1)
    }

    pub async fn put_issue(&mut self, issue: &KnownIssue) -> Result<()> {
        let sql = "INSERT INTO issues (project, source, id, tracker, task, mirrored) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (project, source, id) DO UPDATE SET tracker = excluded.tracker, mirrored = excluded.mirrored";
        let KnownIssue { project, source, id, tracker, task, mirrored } = issue;
        execute!(self, sql, project, source, id, tracker, task, Json(mirrored));
        Ok(())
    }
}
