//! A task's thread and its history. Nothing changes or removes an entry.

use baton_engine::{Principal, Timestamp};
use serde::{Deserialize, Serialize};

use super::Task;
use crate::blobs::digest_of;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct TaskEntry {
    /// The database gives it.
    pub number: u64,
    pub time: Timestamp,
    pub principal: Principal,
    pub happening: Happening,
}

from_row!(TaskEntry { number = "serial", time = "create_time", principal } json { happening });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    Comment(String),
    Move {
        from: String,
        to: String,
        reason: String,
    },
    /// In words that follow the name of whoever made it.
    Change(String),
}

impl Reader {
    /// Oldest first.
    pub async fn task_entries_after(&mut self, key: &str, last: u64, limit: usize) -> Result<Vec<TaskEntry>> {
        let sql = "SELECT * FROM task_entries WHERE task = $1 AND serial > $2 ORDER BY serial LIMIT $3";
        Ok(rows!(self, fetch_all, sql, key, int(last), int(limit)))
    }

    /// The latest of those after `last`, oldest first.
    pub async fn latest_comments(&mut self, key: &str, last: u64, limit: usize) -> Result<Vec<TaskEntry>> {
        let sql =
            "SELECT * FROM task_entries WHERE task = $1 AND serial > $2 AND is_comment ORDER BY serial DESC LIMIT $3";
        let mut comments: Vec<TaskEntry> = rows!(self, fetch_all, sql, key, int(last), int(limit));
        comments.reverse();
        Ok(comments)
    }

    pub async fn count_comments(&mut self, key: &str) -> Result<u64> {
        Ok(rows!(self, fetch_one, "SELECT COUNT(*) FROM task_entries WHERE task = $1 AND is_comment", key))
    }
}

impl Writer {
    /// Adds nothing if the request has made an entry before. Hold the task's lock, so that numbers commit in order.
    pub async fn insert_task_entry(&mut self, task: &Task, entry: &TaskEntry, request_id: Option<&str>) -> Result<()> {
        let sql =
            "INSERT INTO task_entries (project, task, request_digest, is_comment, principal, happening, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (task, request_digest) DO NOTHING";
        let (request, is_comment) =
            (request_id.map(|id| digest_of(id.as_bytes())), matches!(entry.happening, Happening::Comment(_)));
        let (principal, happening) = (entry.principal.to_string(), Json(&entry.happening));
        execute!(self, sql, &task.project, &task.key, request, is_comment, principal, happening, entry.time);
        Ok(())
    }
}
