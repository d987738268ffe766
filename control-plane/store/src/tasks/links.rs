//! Links between tasks.

use crate::{Reader, Result, Writer};

/// It reads as a sentence: `task` is blocked by `other`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub task: String,
    pub kind: LinkKind,
    pub other: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum LinkKind {
    BlockedBy,
    Parent,
    DerivedFrom,
    DiscoveredFrom,
}

from_row!(Link { task, kind, other });
stored_as_word!(LinkKind);

impl Reader {
    /// From either end, by the age of the task at the other.
    pub async fn links_of(&mut self, key: &str) -> Result<Vec<Link>> {
        let sql = "SELECT task, kind, other FROM task_links WHERE task = $1 OR other = $1
            ORDER BY length(task), task, length(other), other, kind";
        Ok(rows!(self, fetch_all, sql, key))
    }
}

impl Writer {
    /// Returns whether it is new.
    pub async fn insert_link(&mut self, project: &str, Link { task, kind, other }: &Link) -> Result<bool> {
        let sql = "INSERT INTO task_links (project, task, kind, other) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        Ok(execute!(self, sql, project, task, kind, other) == 1)
    }

    /// Returns whether there was one.
    pub async fn delete_link(&mut self, Link { task, kind, other }: &Link) -> Result<bool> {
        let sql = "DELETE FROM task_links WHERE task = $1 AND kind = $2 AND other = $3";
        Ok(execute!(self, sql, task, kind, other) == 1)
    }
}
