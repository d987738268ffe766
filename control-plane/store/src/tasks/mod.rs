//! Tasks, and the limits of their board.

mod entries;
mod links;
mod recipes;
mod stints;

use baton_engine::board::{Card, Limits, Stage};
use baton_engine::placement::Priority;
use baton_engine::{Artifact, Spend, Timestamp};
use baton_sop::TaskType;
use serde::{Deserialize, Serialize};

pub use self::entries::{Happening, TaskEntry};
pub use self::links::{Link, LinkKind};
pub use self::recipes::{MergedBase, PinnedFile, PinnedShelf, Recipe, SopOfTask};
pub use self::stints::{RoleWork, Shipped};
use crate::blobs::digest_of;
use crate::database::{Json, int};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Task {
    pub key: String,
    pub project: String,
    pub number: u64,
    /// Empty for none.
    pub dedupe: String,
    pub brief: Brief,
    pub priority: Priority,
    pub owner: String,
    pub created_by: String,
    /// The outermost run of the node that added it, if one did.
    pub proposed_in: Option<String>,
    pub sop: String,
    pub stage: Stage,
    /// The one that its card follows.
    pub run: Option<String>,
    pub card: Card,
    /// Whether a node that may change files has started on it.
    pub has_begun: bool,
    pub spend: Spend,
    pub create_time: Timestamp,
    /// When it first left the backlog.
    pub start_time: Option<Timestamp>,
    pub end_time: Option<Timestamp>,
}

from_row! {
    Task { key = "id", project, number, dedupe, owner, created_by, proposed_in, sop, stage, run, has_begun, create_time,
        start_time, end_time }
    json { brief, priority, card, spend }
}
stored_as_word!(Stage);

/// What a task asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub r#type: TaskType,
    pub title: String,
    pub description: String,
    pub criteria: Vec<String>,
    pub attachments: Vec<Artifact>,
    /// The issue or the alert that its title and its description come from, or that they were written after.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueLink>,
    /// A sentence for each revoked lesson or playbook that its work was done with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recalls: Vec<String>,
    pub alert: AlertState,
}

/// What the alert behind an incident has said since it opened that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlertState {
    pub is_resolved: bool,
    pub changes: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IssueLink {
    /// As people say it: `#12`, or `WEB-12`.
    pub name: String,
    /// An alert's may be empty.
    pub url: String,
    pub is_alert: bool,
}

impl Task {
    /// Of its attachments.
    pub fn holder(&self) -> String {
        format!("task-{}", self.key)
    }
}

impl Reader {
    pub async fn task(&mut self, key: &str) -> Result<Option<Task>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM tasks WHERE id = $1", key))
    }

    pub async fn task_of_request(&mut self, project: &str, request_id: &str) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE project = $1 AND request_digest = $2";
        Ok(rows!(self, fetch_optional, sql, project, digest_of(request_id.as_bytes())))
    }

    /// One that is open, or else one that was dropped if those count.
    pub async fn task_with(&mut self, project: &str, dedupe: &str, counts_dropped: bool) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE project = $1 AND dedupe = $2 AND dedupe <> ''
                AND (end_time IS NULL OR (stage = 'dropped' AND $3))
            ORDER BY end_time IS NOT NULL, number LIMIT 1";
        Ok(rows!(self, fetch_optional, sql, project, dedupe, counts_dropped))
    }

    /// Oldest first: those that are open, or have ended since that time.
    pub async fn tasks_after(&mut self, project: &str, since: Timestamp, last: u64, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE project = $1 AND number > $2 AND (end_time IS NULL OR end_time >= $3)
            ORDER BY number LIMIT $4";
        Ok(rows!(self, fetch_slowly, sql, project, int(last), since, int(limit)))
    }

    /// Oldest first.
    pub async fn tasks_in(&mut self, project: &str, stage: Stage) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE stage = $1 AND project = $2 ORDER BY number";
        Ok(rows!(self, fetch_all, sql, stage, project))
    }

    /// Those that have had a run, newest first.
    pub async fn tasks_done_since(&mut self, project: &str, since: Timestamp, limit: usize) -> Result<Vec<Task>> {
        let sql = "SELECT * FROM tasks WHERE stage = 'done' AND project = $1 AND end_time >= $2 AND run IS NOT NULL
            ORDER BY end_time DESC, number LIMIT $3";
        Ok(rows!(self, fetch_slowly, sql, project, since, int(limit)))
    }

    pub async fn count_open_tasks(&mut self, project: &str) -> Result<u64> {
        let sql =
            "SELECT COUNT(*) FROM tasks WHERE stage IN ('backlog', 'ready', 'started', 'finishing') AND project = $1";
        Ok(rows!(self, fetch_one, sql, project))
    }

    pub async fn count_tasks_proposed_in(&mut self, run: &str) -> Result<u64> {
        Ok(rows!(self, fetch_one, "SELECT COUNT(*) FROM tasks WHERE proposed_in = $1", run))
    }

    /// Those with a task that waits for other tasks.
    pub async fn projects_with_waiting_tasks(&mut self) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT DISTINCT project FROM tasks WHERE stage IN ('ready', 'finishing')"))
    }

    /// Oldest first.
    pub async fn runs_of_task(&mut self, key: &str) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT run FROM task_runs WHERE task = $1 ORDER BY serial", key))
    }

    pub async fn task_of_run(&mut self, family: &str) -> Result<Option<Task>> {
        let sql = "SELECT * FROM tasks WHERE id IN (SELECT task FROM task_runs WHERE run = $1)";
        Ok(rows!(self, fetch_optional, sql, family))
    }

    pub async fn board_limits(&mut self, project: &str) -> Result<Limits> {
        let limits: Option<Json<Limits>> =
            rows!(self, fetch_optional, "SELECT limits FROM board_limits WHERE project = $1", project);
        Ok(limits.map(|Json(limits)| limits).unwrap_or_default())
    }
}

impl Writer {
    pub async fn lock_task(&mut self, key: &str) -> Result<Option<Task>> {
        Ok(rows!(self, fetch_optional, locking!(self, "SELECT * FROM tasks WHERE id = $1"), key))
    }

    pub async fn next_task_number(&mut self, prefix: &str) -> Result<u64> {
        let sql = "INSERT INTO task_numbers (prefix, last) VALUES ($1, 1)
            ON CONFLICT (prefix) DO UPDATE SET last = task_numbers.last + 1 RETURNING last";
        Ok(rows!(self, fetch_one, sql, prefix))
    }

    pub async fn insert_task(&mut self, task: &Task, request_id: &str) -> Result<()> {
        let sql = "INSERT INTO tasks (project, id, number, request_digest, dedupe, brief, priority, owner, created_by,
                proposed_in, sop, stage, card, has_begun, spend, create_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, FALSE, $14, $15)";
        let Task { project, key, dedupe, owner, created_by, proposed_in, sop, .. } = task;
        let (number, request, time) = (int(task.number), digest_of(request_id.as_bytes()), task.create_time);
        let (brief, priority, card, spend) =
            (Json(&task.brief), Json(task.priority), Json(&task.card), Json(task.spend));
        let stage = task.stage;
        execute!(
            self,
            sql,
            project,
            key,
            number,
            request,
            dedupe,
            brief,
            priority,
            owner,
            created_by,
            proposed_in,
            sop,
            stage,
            card,
            spend,
            time
        );
        Ok(())
    }

    /// What people write. Hold its lock.
    pub async fn update_brief(&mut self, task: &Task) -> Result<()> {
        let sql = "UPDATE tasks SET brief = $2, priority = $3, owner = $4 WHERE id = $1";
        execute!(self, sql, &task.key, Json(&task.brief), Json(task.priority), &task.owner);
        Ok(())
    }

    /// What comes of its runs. Hold its lock.
    pub async fn update_progress(&mut self, task: &Task) -> Result<()> {
        let sql = "UPDATE tasks SET sop = $2, stage = $3, run = $4, card = $5, has_begun = $6, spend = $7,
            start_time = $8, end_time = $9 WHERE id = $1";
        let Task { key, sop, run, card, has_begun, spend, .. } = task;
        let [start, end] = [task.start_time, task.end_time];
        execute!(self, sql, key, sop, task.stage, run, Json(card), has_begun, Json(spend), start, end);
        Ok(())
    }

    pub async fn insert_task_run(&mut self, project: &str, key: &str, run: &str) -> Result<()> {
        execute!(self, "INSERT INTO task_runs (project, task, run) VALUES ($1, $2, $3)", project, key, run);
        Ok(())
    }

    pub async fn put_board_limits(&mut self, project: &str, limits: &Limits) -> Result<()> {
        let sql = "INSERT INTO board_limits (project, limits) VALUES ($1, $2)
            ON CONFLICT (project) DO UPDATE SET limits = excluded.limits";
        execute!(self, sql, project, Json(limits));
        Ok(())
    }
}
