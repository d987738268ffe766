//! Reading tasks.

use std::collections::BTreeMap;

use baton_engine::board::{Cause, Stage};
use baton_engine::{NodeKey, Timestamp, Workspace};
use baton_store::Reader;

use super::follow::block;
use crate::access::{Action, Right, project_or_default};
use crate::runs::run_named;
use crate::{Caller, ControlPlane, Link, Page, PageRequest, Pull, Result, Task, fleet};

pub struct TaskView {
    pub task: Task,
    pub links: Vec<Link>,
    pub runs: Vec<String>,
    pub criteria: Vec<CriterionStanding>,
    pub base: Workspace,
    pub pull_requests: Vec<Pull>,
}

#[derive(Default)]
pub struct CriterionStanding {
    pub criterion: String,
    /// `None` while no review has judged the present files.
    pub met: Option<bool>,
    pub node: String,
    pub evidence: String,
}

impl ControlPlane {
    pub async fn task(&self, caller: &Caller, key: &str) -> Result<TaskView> {
        let mut task = self.task_for(caller, key, Right::ReadTasks).await?;
        let mut db = self.store.read().await?;
        self.show_held_accounts(&mut db, std::slice::from_mut(&mut task)).await?;
        let pulls = db.pulls_of_task(&task.key).await?.into_iter();
        let latest: BTreeMap<_, _> = pulls.map(|pull| ((pull.remote.clone(), pull.number), pull)).collect();
        Ok(TaskView {
            pull_requests: latest.into_values().collect(),
            links: db.links_of(&task.key).await?,
            runs: db.runs_of_task(&task.key).await?,
            criteria: self.standing_of_criteria(&mut db, &task).await?,
            base: db.recipe(&task.key).await?.base.workspace,
            task,
        })
    }

    /// Without those that ended before `since`.
    pub async fn tasks(
        &self,
        caller: &Caller,
        project: &str,
        since: Timestamp,
        page: PageRequest,
    ) -> Result<Page<Task>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadTasks))?;
        let mut db = self.store.read().await?;
        let mut tasks = db.tasks_after(project, since, page.number()?, page.limit() + 1).await?;
        self.show_held_accounts(&mut db, &mut tasks).await?;
        Ok(page.cut(tasks, |task| task.number.to_string()))
    }

    /// Why a node is queued is stored nowhere, so only the card whose own agent met the limit knows of it.
    async fn show_held_accounts(&self, db: &mut Reader, tasks: &mut [Task]) -> Result<()> {
        let is_idle =
            |task: &&mut Task| task.stage == Stage::Started && task.card.block.is_none() && !task.card.is_running;
        let idle: Vec<_> = tasks.iter_mut().filter(is_idle).collect();
        let Some(first) = idle.first() else { return Ok(()) };
        let held = fleet::held_families(db, &first.project, self.store.now()).await?;
        for task in idle {
            task.card.block =
                task.run.as_ref().and_then(|run| held.get(run)).map(|reason| block(Cause::UsageLimit, reason));
        }
        Ok(())
    }

    /// Only the reviews' latest verdicts count, and only while they are about the run's present files. One that
    /// finds a criterion unmet outweighs the others.
    pub(crate) async fn standing_of_criteria(&self, db: &mut Reader, task: &Task) -> Result<Vec<CriterionStanding>> {
        let unjudged = |criterion: &String| CriterionStanding { criterion: criterion.clone(), ..Default::default() };
        let mut standings: Vec<_> = task.brief.criteria.iter().map(unjudged).collect();
        let Some(id) = task.run.as_ref().filter(|_| !standings.is_empty()) else { return Ok(standings) };
        let run = run_named(db, id).await?;
        let pinned = self.pins.of(db, &run).await?;
        let present = pinned.frontier(db, &run).await?;

        let verdicts = db.verdicts(id, NodeKey::ALL).await?.into_iter();
        let reviews = verdicts.filter(|verdict| pinned.procedure.node(verdict.node).checks_criteria());
        for (node, verdict) in reviews.map(|verdict| (verdict.node, verdict)).collect::<BTreeMap<_, _>>() {
            if !present.iter().all(|files| files.same_files(&verdict.workspace)) {
                continue;
            }
            for judged in verdict.opinion.criteria {
                let is_open = |it: &&mut CriterionStanding| it.criterion == judged.criterion && it.met != Some(false);
                if let Some(standing) = standings.iter_mut().find(is_open) {
                    (standing.met, standing.node, standing.evidence) =
                        (Some(judged.met), pinned.procedure.name(node), judged.evidence);
                }
            }
        }
        Ok(standings)
    }
}
