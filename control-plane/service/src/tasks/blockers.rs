//! The work that a task builds on: that of its blockers and their parts, and that of its own last run to succeed.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::board::Stage;
use baton_engine::{Checkout, Home, Principal, RunStatus, Workspace};
use baton_store::specs::{Base, BlockersWork};
use baton_store::tasks::Recipe;

use super::links;
use crate::runs::run_named;
use crate::work::Work;
use crate::{Happening, Pull, PullStanding, Result, Run, Task};

impl Work<'_> {
    /// What the recipe's base lacks, whose holders are added. If that was merged before, the merge becomes the base.
    pub(super) async fn work_to_merge(
        &mut self,
        task: &Task,
        recipe: &mut Recipe,
        holders: &mut BTreeSet<String>,
    ) -> Result<Option<BlockersWork>> {
        let runs = self.runs_to_build_on(task, &recipe.base).await?;
        let mut merge = BlockersWork { tasks: runs.keys().cloned().collect(), workspaces: Vec::new() };
        if let Some(merged) = recipe.merged.take().filter(|merged| merged.tasks == merge.tasks) {
            recipe.base.workspace = merged.workspace;
            return Ok(None);
        }
        for (key, id) in runs {
            match self.fitted_work(&key, id.as_deref(), &recipe.base).await? {
                Ok(workspaces) => {
                    merge
                        .workspaces
                        .extend(workspaces.into_iter().filter(|workspace| *workspace != recipe.base.workspace));
                    if let Some(id) = &id {
                        holders.extend(self.db.holders_of_work(id).await?);
                    }
                }
                Err(why) => {
                    let change = Happening::Change(format!("left the work of {key} out of the base: {why}"));
                    self.note(task, &Principal::System, change).await?;
                }
            }
        }
        Ok((!merge.workspaces.is_empty()).then_some(merge))
    }

    /// Its blockers and their parts, as far as they are done.
    pub(super) async fn tasks_to_build_on(&mut self, task: &Task) -> Result<Vec<Task>> {
        let mut keys = BTreeSet::new();
        for blocker in links::next(&self.db.links_of(&task.key).await?, &task.key, links::blocker) {
            keys.extend(links::reach(&mut self.db, &blocker, links::subtask).await?.into_keys().chain([blocker]));
        }
        Ok(self.tasks_named(keys).await?.into_iter().filter(|other| other.stage == Stage::Done).collect())
    }

    /// Oldest first, as far as their files are kept.
    pub(super) async fn runs_that_delivered(&mut self, task: &Task) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for id in self.db.runs_of_task(&task.key).await? {
            if !self.db.deliveries(&id).await?.is_empty() && self.db.run_spec(&id).await?.task.is_some() {
                runs.extend(self.db.run(&id).await?.filter(|run| !run.snapshots_removed));
            }
        }
        Ok(runs)
    }

    /// By task.
    async fn runs_to_build_on(&mut self, task: &Task, base: &Base) -> Result<BTreeMap<String, Option<String>>> {
        let done = self.tasks_to_build_on(task).await?.into_iter();
        let mut runs: BTreeMap<_, _> = done.map(|other| (other.key, other.run)).collect();
        // No gate looks at a base, so the work of a run that has not passed them all stays out of it.
        let own =
            self.runs_that_delivered(task).await?.into_iter().rfind(|run| run.state.status == RunStatus::Succeeded);
        runs.extend(own.map(|run| (task.key.clone(), Some(run.id))));
        for (key, id) in runs.clone() {
            let Some(id) = id else { continue };
            if is_merged_into(base, &self.db.pulls_of_family(&id).await?) {
                runs.remove(&key);
            }
        }
        Ok(runs)
    }

    /// Or else why it cannot be had.
    async fn fitted_work(
        &mut self,
        key: &str,
        run: Option<&str>,
        base: &Base,
    ) -> Result<std::result::Result<Vec<Workspace>, &'static str>> {
        let Some(id) = run else { return Ok(Err("it was closed without a run")) };
        let run = run_named(&mut self.db, id).await?;
        if run.snapshots_removed {
            return Ok(Err("its files were removed long ago"));
        }
        let roots = self.db.recipe(key).await?.base.roots;
        let fitted: Vec<_> =
            self.result_of(&run).await?.iter().filter_map(|result| fit(base, result, &roots)).collect();
        Ok(if fitted.is_empty() { Err("it is in another repository") } else { Ok(fitted) })
    }

    /// What a run delivered, which has a clean history, or else its last snapshots.
    async fn result_of(&mut self, run: &Run) -> Result<Vec<Workspace>> {
        let (pinned, deliveries) = (self.plane.pins.of(&mut self.db, run).await?, self.db.deliveries(&run.id).await?);
        if deliveries.is_empty() {
            return pinned.frontier(&mut self.db, run).await;
        }
        let mut delivered = pinned.spec.base.clone();
        for checkout in &mut delivered.0 {
            let Some(last) = deliveries.iter().rfind(|delivery| delivery.repository == checkout.repository) else {
                continue;
            };
            let held = self.db.bundle_of_project(&run.project, &last.repository, &last.commit).await?;
            (checkout.commit, checkout.tree) =
                (last.commit.clone(), held.map(|held| held.bundle.tree).unwrap_or_default());
        }
        Ok(vec![delivered])
    }
}

/// A forge may have squashed them, and then git cannot tell that the base has their work.
fn is_merged_into(base: &Base, pulls: &[Pull]) -> bool {
    let has_it = |pull: &Pull| {
        let is_its_target =
            |home: &Home| home.remote.as_ref() == Some(&pull.remote) && home.branch.as_ref() == Some(&pull.target);
        pull.state == PullStanding::Merged
            && base.homes.values().any(|home| home.fetched.is_some() && is_its_target(home))
    };
    !pulls.is_empty() && pulls.iter().all(has_it)
}

/// The base, with another task's commits for the repositories that the two share. `None` if they share none.
fn fit(base: &Base, theirs: &Workspace, their_roots: &BTreeMap<String, String>) -> Option<Workspace> {
    let (mut fitted, mut shares_any) = (base.workspace.clone(), false);
    for own in &mut fitted.0 {
        let root = base.roots.get(&own.path).filter(|root| !root.is_empty());
        let is_a_clone = |other: &&Checkout| root.is_some() && their_roots.get(&other.path) == root;
        let same =
            theirs.0.iter().find(|other| other.repository == own.repository).or(theirs.0.iter().find(is_a_clone));
        if let Some(other) = same {
            (own.commit, own.tree, shares_any) = (other.commit.clone(), other.tree.clone(), true);
        }
    }
    shares_any.then_some(fitted)
}
