//! A project's golden suite.

use baton_engine::Timestamp;
use baton_engine::learning::FrozenTask;

use crate::database::Json;
use crate::specs::SourceExtras;
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, PartialEq)]
pub struct GoldenTask {
    pub project: String,
    pub name: String,
    /// That of the agent which did it.
    pub role: String,
    /// Where it was frozen from.
    pub family: String,
    /// The run that holds its commits.
    pub keeper: String,
    pub task: FrozenTask,
    pub extras: SourceExtras,
    /// What a lesson's scope may call its repositories.
    pub repositories: Vec<String>,
    pub added_by: String,
    pub add_time: Timestamp,
}

from_row! {
    GoldenTask { project, name, role, family, keeper, added_by, add_time } json { task, extras, repositories }
}

impl Reader {
    pub async fn golden_task(&mut self, project: &str, name: &str) -> Result<Option<GoldenTask>> {
        Ok(rows!(self, fetch_optional, "SELECT * FROM golden_tasks WHERE project = $1 AND name = $2", project, name))
    }

    /// Newest first.
    pub async fn golden_tasks(&mut self, project: &str) -> Result<Vec<GoldenTask>> {
        Ok(rows!(
            self,
            fetch_all,
            "SELECT * FROM golden_tasks WHERE project = $1 ORDER BY add_time DESC, name",
            project
        ))
    }
}

impl Writer {
    pub async fn insert_golden_task(&mut self, golden: &GoldenTask) -> Result<()> {
        let sql = "INSERT INTO golden_tasks (project, name, role, family, keeper, task, extras, repositories, added_by, add_time)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let GoldenTask { project, name, role, family, keeper, added_by, add_time, .. } = golden;
        let (task, extras, repositories) = (Json(&golden.task), Json(&golden.extras), Json(&golden.repositories));
        execute!(self, sql, project, name, role, family, keeper, task, extras, repositories, added_by, add_time);
        Ok(())
    }

    pub async fn delete_golden_task(&mut self, GoldenTask { project, name, keeper, .. }: &GoldenTask) -> Result<()> {
        execute!(self, "DELETE FROM golden_tasks WHERE project = $1 AND name = $2", project, name);
        self.release_keeper(keeper).await
    }
}
