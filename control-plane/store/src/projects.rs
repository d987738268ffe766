//! Projects.

use baton_engine::Timestamp;

use crate::database::int;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct Project {
    pub name: String,
    pub created_by: String,
    pub create_time: Timestamp,
}

from_row!(Project { name, created_by, create_time });

impl Reader {
    pub async fn projects_after(&mut self, name: &str, limit: usize) -> Result<Vec<Project>> {
        Ok(rows!(self, fetch_all, "SELECT * FROM projects WHERE name > $1 ORDER BY name LIMIT $2", name, int(limit)))
    }

    pub async fn project(&mut self, name: &str) -> Result<Option<Project>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM projects WHERE name = $1", name))
    }

    /// The kinds of thing that it has, and that would be lost with it.
    pub async fn contents_of_project(&mut self, name: &str) -> Result<Vec<String>> {
        let sql = "SELECT 'runs' WHERE EXISTS (SELECT 1 FROM runs WHERE project = $1 AND started_by <> '')
            UNION ALL SELECT 'repositories' WHERE EXISTS (SELECT 1 FROM remotes WHERE project = $1)
            UNION ALL SELECT 'triggers' WHERE EXISTS (SELECT 1 FROM triggers WHERE project = $1)
            UNION ALL SELECT 'notifiers' WHERE EXISTS (SELECT 1 FROM notifiers WHERE project = $1)
            UNION ALL SELECT 'tasks' WHERE EXISTS (SELECT 1 FROM tasks WHERE project = $1)
            UNION ALL SELECT 'definitions' WHERE EXISTS (SELECT 1 FROM definition_versions WHERE project = $1)
            UNION ALL SELECT 'lessons' WHERE EXISTS (SELECT 1 FROM lessons WHERE project = $1)
            UNION ALL SELECT 'accounts' WHERE EXISTS (SELECT 1 FROM accounts WHERE project = $1)
            UNION ALL SELECT 'secrets' WHERE EXISTS (SELECT 1 FROM secrets WHERE project = $1)";
        Ok(rows!(self, fetch_all, sql, name))
    }
}

impl Writer {
    /// Returns false if there is one of that name.
    pub async fn insert_project(&mut self, Project { name, created_by, create_time }: &Project) -> Result<bool> {
        let sql = "INSERT INTO projects (name, created_by, create_time) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        Ok(execute!(self, sql, name, created_by, create_time) == 1)
    }

    /// With its members, its quota, its budget, its limits and its stop. Returns whether there was one.
    pub async fn delete_project(&mut self, name: &str) -> Result<bool> {
        execute!(self, "DELETE FROM members WHERE project = $1", name);
        execute!(self, "DELETE FROM quotas WHERE project = $1", name);
        execute!(self, "DELETE FROM project_budgets WHERE project = $1", name);
        execute!(self, "DELETE FROM board_limits WHERE project = $1", name);
        execute!(self, "DELETE FROM stops WHERE project = $1", name);
        Ok(execute!(self, "DELETE FROM projects WHERE name = $1", name) == 1)
    }
}
