//! What the run of a task, or of a trigger, is to start with.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::{Object, Resumption, Timestamp, Workspace};
use baton_sop::UserRole;
use serde::{Deserialize, Serialize};

use super::Task;
use crate::database::Json;
use crate::specs::{Author, Base, Starter};
use crate::{Reader, Result, Writer};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub sop: SopOfTask,
    pub shelf: PinnedShelf,
    pub inputs: Object,
    pub base: Base,
    /// From when its blockers' work is merged until the task is next in the backlog.
    pub merged: Option<MergedBase>,
    /// That of whoever brought its files. Its run has no higher one, whoever starts it.
    pub highest_role: UserRole,
    pub author: Author,
    /// Whoever added it, and later whoever took it out of the backlog.
    pub starter: Starter,
    /// When it last left the backlog. Its base is no older.
    pub ready_time: Option<Timestamp>,
    /// An agent made it as a part of its own task, so it starts once that one's run has succeeded.
    pub follows_parent: bool,
    /// The work of a chat, which its run starts from.
    pub resumes: Option<Resumption>,
}

/// A base with the work of these tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MergedBase {
    pub tasks: BTreeSet<String>,
    pub workspace: Workspace,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SopOfTask {
    #[default]
    OfItsType,
    Name(String),
    File(PinnedFile),
}

/// The definitions that came with a task. The applied ones join them when its run starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PinnedShelf {
    pub sops: BTreeMap<String, PinnedFile>,
    pub files: Vec<PinnedFile>,
    pub roles: BTreeMap<String, PinnedFile>,
    pub skills: BTreeMap<String, PinnedFile>,
    pub project: Option<PinnedFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PinnedFile {
    pub path: String,
    pub digest: String,
}

impl Recipe {
    /// The paths of the definitions that came with it.
    pub fn own_files(&self) -> Vec<String> {
        let PinnedShelf { sops, files, roles, skills, project } = &self.shelf;
        let own_sop = if let SopOfTask::File(file) = &self.sop { Some(file) } else { None };
        let named = [sops, roles, skills].into_iter().flat_map(BTreeMap::values);
        own_sop.into_iter().chain(files).chain(named).chain(project).map(|file| file.path.clone()).collect()
    }
}

impl Reader {
    pub async fn recipe(&mut self, key: &str) -> Result<Recipe> {
        let Json(recipe) = rows!(self, fetch_one, "SELECT recipe FROM task_recipes WHERE task = $1", key);
        Ok(recipe)
    }

    pub async fn holds_of_task(&mut self, key: &str) -> Result<Vec<String>> {
        Ok(rows!(self, fetch_all, "SELECT holder FROM task_holds WHERE task = $1", key))
    }
}

impl Writer {
    pub async fn put_recipe(&mut self, task: &Task, recipe: &Recipe) -> Result<()> {
        let sql = "INSERT INTO task_recipes (project, task, recipe) VALUES ($1, $2, $3)
            ON CONFLICT (task) DO UPDATE SET recipe = excluded.recipe";
        execute!(self, sql, &task.project, &task.key, Json(recipe));
        Ok(())
    }

    /// It counts while the task is open.
    pub async fn insert_task_hold(&mut self, task: &Task, holder: &str) -> Result<()> {
        let sql = "INSERT INTO task_holds (project, task, holder) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        execute!(self, sql, &task.project, &task.key, holder);
        Ok(())
    }
}
