//! Starts a task's run. The control plane runs no git, so where the base lacks the work of the task's blockers, a run
//! that only merges comes first.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_engine::board::{Cause, Stage};
use baton_engine::{Checkout, Event, Principal};
use baton_sop::TaskFacts;
use baton_store::specs::{Base, RunSpec};
use baton_store::tasks::Recipe;

use super::follow::block;
use super::{links, recipe};
use crate::recipes::role_to_start_in;
use crate::runs::{Selection, Start, owner};
use crate::work::Work;
use crate::{Brief, Error, Result, Task, ids};

/// A card does not show a fetch that is quicker.
const SLOW_FETCH: Duration = Duration::from_secs(5);

impl Work<'_> {
    /// Returns the task with its run, which begins once this is committed, or without while its base is being fetched.
    /// After a refusal, abandon the transaction.
    pub(super) async fn launch(&mut self, task: &Task) -> Result<Task> {
        let (mut task, mut recipe) = (task.clone(), self.db.recipe(&task.key).await?);
        let project = &task.project.clone();
        let remedy = format!("`baton task start {}` starts it in your name", task.key);
        recipe.starter.role = role_to_start_in(&mut self.db, project, &recipe, &remedy).await?;
        let (selection, inputs) = recipe::select(&mut self.db, &mut task, &recipe).await?;
        selection.check_needs(&mut self.db, owner(project, &recipe.starter.name), self.now).await?;
        let mut holders: BTreeSet<_> = self.db.holds_of_task(&task.key).await?.into_iter().collect();
        if let Some(waited) = self.refresh_base(&task, &mut recipe, &mut holders).await? {
            let has_failed = task.card.block.as_ref().is_some_and(|block| block.cause == Cause::Failure);
            if waited > SLOW_FETCH && !has_failed {
                task.card.block = Some(block(Cause::Dependency, "it waits for a runner to fetch its repository"));
            }
            return Ok(task);
        }
        self.check_base(&task, &recipe.base).await?;
        selection.check_deliveries(&mut self.db, project, &recipe.base).await?;
        self.admit_run(project, &recipe.starter.sponsors).await?;

        // A chat's work is done already, on the base that it has.
        let merge = match recipe.resumes {
            Some(_) => None,
            None => self.work_to_merge(&task, &mut recipe, &mut holders).await?,
        };
        let spec = RunSpec { counts_for: Some(task.key.clone()), author: recipe.author, ..RunSpec::default() };
        let spec = RunSpec { resumes: recipe.resumes, ..spec };
        let (selection, spec) = if merge.is_some() {
            let merging = Selection::of_own(&mut self.db, project, "merge-blockers", baton_catalog::MERGE_BLOCKERS);
            (merging.await?, RunSpec { merge, ..spec })
        } else {
            let earlier_runs: Vec<_> = self.runs_that_delivered(&task).await?.into_iter().map(|run| run.id).collect();
            for run in &earlier_runs {
                holders.extend(self.db.holders_of_work(run).await?);
            }
            holders.insert(task.holder());
            (task.card.column, task.card.block) = (task.card.columns[0].clone(), None);
            (selection, RunSpec { inputs, task: Some(self.facts_of(&task).await?), earlier_runs, ..spec })
        };
        let start =
            Start { selection, starter: recipe.starter, base: recipe.base, holders, priority: task.priority, spec };
        let run = self.insert_own_run(project, start, &format!("task/{}", ids::long()?)).await?.row;
        self.post(project, &run.id, &Principal::User(run.started_by), &Event::Started).await?;
        Ok(Task { stage: Stage::Started, run: Some(run.id), ..task })
    }

    /// A registered repository is read when the task starts, so that the base has its blockers' merges. If that is
    /// still going on, returns for how long.
    async fn refresh_base(
        &mut self,
        task: &Task,
        recipe: &mut Recipe,
        holders: &mut BTreeSet<String>,
    ) -> Result<Option<Duration>> {
        let is_fetched = |path: &String| recipe.base.homes.get(path).is_some_and(|home| home.fetched.is_some());
        let paths: Vec<_> = recipe.base.homes.keys().filter(|path| is_fetched(path)).cloned().collect();
        if paths.is_empty() || recipe.merged.is_some() || recipe.resumes.is_some() {
            return Ok(None);
        }
        let ends = self.tasks_to_build_on(task).await?.into_iter().filter_map(|blocker| blocker.end_time);
        let since = ends.chain(recipe.ready_time.or(task.start_time)).max().unwrap_or_default();
        if let Some(asked) = self.fetch_base(&task.project, &mut recipe.base, since).await? {
            return Ok(Some(self.now.since(asked)));
        }
        for checkout in recipe.base.workspace.0.iter_mut().filter(|checkout| paths.contains(&checkout.path)) {
            self.claim_commit(&task.project, checkout, holders).await?;
        }
        self.db.put_recipe(task, recipe).await?;
        Ok(None)
    }

    /// A task that has ended holds nothing, so one that is opened again may have lost its commits.
    async fn check_base(&mut self, task: &Task, base: &Base) -> Result<()> {
        for Checkout { repository, commit, .. } in
            base.workspace.0.iter().filter(|checkout| !checkout.commit.is_empty())
        {
            if self.db.bundle_of_project(&task.project, repository, commit).await?.is_none() {
                let remedy = format!("give it another with `baton task edit {} --ref HEAD`", task.key);
                return Err(Error::NotFound(format!("its commit was removed while it was closed: {remedy}")));
            }
        }
        Ok(())
    }

    async fn facts_of(&mut self, task: &Task) -> Result<TaskFacts> {
        let Brief { r#type, title, description, criteria, .. } = task.brief.clone();
        let parent = links::next(&self.db.links_of(&task.key).await?, &task.key, links::parent).pop();
        let subtasks = self.wanted_parts(&task.key).await?;
        Ok(TaskFacts { key: task.key.clone(), r#type, title, description, criteria, parent, subtasks })
    }
}
