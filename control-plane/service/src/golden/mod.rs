//! Golden tasks, and the experiments that try a playbook on them.
//!
//! An experiment is an ordinary run. One of its nodes plans it here, and another calls a run for each trial. So its
//! budget, its pause and its end bind the trials as they do any child.

mod evolution;
mod freeze;
mod judging;
mod measure;
mod results;
mod trial;

use baton_sop::names;
use baton_store::Reader;
use baton_store::experiments::Experiment;

pub use self::freeze::NewGoldenTask;
pub use self::judging::{Comparison, Preference};
pub use self::measure::Measurement;
pub use self::results::ExperimentView;
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::work::Turn;
use crate::{Caller, ControlPlane, Error, GoldenTask, Page, PageRequest, Result};

const KEEP_SUITE: Right = Right::Maintain("add or remove a golden task");

impl ControlPlane {
    /// By name. No node may read them, so that no agent learns their commands.
    pub async fn golden_tasks(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<GoldenTask>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut tasks = self.store.read().await?.golden_tasks(project).await?;
        tasks.retain(|task| task.name > page.token);
        tasks.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(page.cut(tasks, |last| last.name.clone()))
    }

    pub async fn remove_golden_task(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, KEEP_SUITE))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let task = task_named(&mut work.db, project, name).await?;
        work.db.delete_golden_task(&task).await?;
        work.record(caller, project, Act::GoldenTaskRemoved, name, "").await?;
        work.commit().await
    }
}

async fn task_named(db: &mut Reader, project: &str, name: &str) -> Result<GoldenTask> {
    if let Some(task) = db.golden_task(project, name).await? {
        return Ok(task);
    }
    let suite = db.golden_tasks(project).await?;
    let remedy = match suite.is_empty() {
        true => "`baton golden add RUN` makes one".to_owned(),
        false => names::suggest(name, suite.iter().map(|task| task.name.as_str())),
    };
    Err(Error::NotFound(format!("there is no golden task `{name:.80}`: {remedy}")))
}

async fn evolution_of(db: &mut Reader, family: &str) -> Result<Experiment> {
    let evolution = db.experiment(family).await?.filter(|experiment| experiment.plan.proposal.is_some());
    evolution
        .ok_or_else(|| Error::Refused("this run has begun no evolution: `baton playbook evolve` starts one".into()))
}

/// That of the node which calls.
fn own_family(caller: &Caller) -> Result<&str> {
    let remedy = "`baton golden run` and `baton playbook evolve` start such runs";
    caller
        .family()
        .ok_or_else(|| Error::Refused(format!("only a node of an experiment's own run makes this call: {remedy}")))
}
