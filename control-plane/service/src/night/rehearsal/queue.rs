//! What is to be done tonight: the runs that go on, the tasks that are to start, and the schedules that will fire.

use std::collections::BTreeMap;

use baton_engine::board::Stage;
use baton_engine::rehearsal::Foresight;
use baton_engine::trigger::Occasion;
use baton_engine::{Object, Revision, Timestamp};
use baton_sop::{Network, TaskType};
use baton_store::Reader;
use baton_store::specs::{Base, Starter};
use baton_store::tasks::Recipe;

use crate::access::Right;
use crate::night::LIVE_RUNS_READ;
use crate::recipes::{role_to_start_in, selection_for, selection_of_run};
use crate::runs::Selection;
use crate::storage::remote_of;
use crate::tasks::inputs_for;
use crate::triggers::inputs_of_firing;
use crate::{Result, Run, Task, Trigger};

const FIRINGS_COUNTED: usize = 10_000;

pub(super) enum Queued {
    Task(Box<Task>),
    /// With its task's key.
    Run(Box<Run>, Option<String>),
    /// With how often it will fire.
    Trigger(Box<Trigger>, u32),
}

/// What one of them is, or would be, started with.
pub(super) struct Entry {
    pub selection: Selection,
    pub inputs: Object,
    pub base: Base,
    pub starter: Starter,
    /// The most that its nodes may reach.
    pub network: Option<Network>,
    /// The outermost run whose budget binds it, if there is one yet.
    pub payer: Option<String>,
    /// How many runs it stands for.
    pub times: u32,
}

pub(super) async fn list(db: &mut Reader, project: &str, until: Timestamp, now: Timestamp) -> Result<Vec<Queued>> {
    let mut queue = Vec::new();
    for run in db.live_runs(project, LIVE_RUNS_READ).await? {
        let spec = db.run_spec(&run.id).await?;
        let task = db.task_of_run(&run.id).await?.filter(|task| task.run.as_ref() == Some(&run.id));
        match task {
            _ if !spec.probes.is_empty() => {}
            Some(task) if spec.merge.is_some() => queue.push(Queued::Task(task.into())),
            task => queue.push(Queued::Run(run.into(), task.map(|task| task.key))),
        }
    }
    queue.extend(db.tasks_in(project, Stage::Ready).await?.into_iter().map(|task| Queued::Task(task.into())));
    for trigger in db.triggers(project).await?.into_iter().filter(|trigger| !trigger.is_paused) {
        let firings = firings_of(&trigger.terms.occasion, trigger.due_time.unwrap_or(now), now, until);
        queue.extend((firings > 0).then(|| Queued::Trigger(trigger.into(), firings)));
    }
    Ok(queue)
}

fn firings_of(occasion: &Occasion, due: Timestamp, now: Timestamp, until: Timestamp) -> u32 {
    occasion.times_after(now, due).take_while(|time| *time < until).take(FIRINGS_COUNTED).count() as u32
}

impl Queued {
    pub fn name(&self) -> String {
        match self {
            Self::Task(task) => task.key.clone(),
            Self::Run(run, task) => task.clone().unwrap_or_else(|| format!("run {}", run.id)),
            Self::Trigger(trigger, _) => format!("trigger {}", trigger.name),
        }
    }

    /// Fails as its start would.
    pub async fn open(&self, db: &mut Reader, project: &str) -> Result<Entry> {
        match self {
            Self::Task(task) => {
                let (recipe, remedy) = (db.recipe(&task.key).await?, "`baton task start` starts it in your name");
                let entry = Entry::of_recipe(db, project, recipe.clone(), task.brief.r#type, remedy).await?;
                Ok(Entry { inputs: inputs_for(&entry.selection.procedure.sop, &recipe, &task.brief)?, ..entry })
            }
            Self::Trigger(trigger, times) => {
                let remedy = "a maintainer must add the trigger again";
                let entry = Entry::of_recipe(db, project, trigger.recipe.clone(), TaskType::default(), remedy).await?;
                let inputs = inputs_of_firing(&entry.selection.procedure.sop, trigger, Object::new())?;
                Ok(Entry { inputs, times: *times, ..entry })
            }
            Self::Run(run, _) => Entry::of_run(db, run).await,
        }
    }
}

impl Entry {
    /// `outputs` are those of its openers.
    pub fn foresight<'a>(&'a self, project: &'a str, outputs: &'a BTreeMap<String, Object>) -> Foresight<'a> {
        let Self { selection, inputs, base, starter, .. } = self;
        let is_by_maintainer = starter.permissions.is_none() && Right::ApplyDefinitions.is_had_by(starter.role);
        Foresight { procedure: &selection.procedure, project, inputs, homes: &base.homes, is_by_maintainer, outputs }
    }

    /// Without its inputs.
    async fn of_recipe(
        db: &mut Reader,
        project: &str,
        mut recipe: Recipe,
        kind: TaskType,
        remedy: &str,
    ) -> Result<Self> {
        let role = role_to_start_in(db, project, &recipe, remedy).await?;
        let selection = selection_for(db, project, &recipe, kind).await?;
        // Only a fetch tells the branch, and the deliveries are checked against it before that.
        for home in recipe.base.homes.values_mut().filter(|home| home.branch.is_none()) {
            home.branch = match &home.fetched {
                Some(Revision::DefaultBranch) => Some(remote_of(db, project, home).await?.default_branch),
                Some(Revision::Named(name)) => Some(name.clone()),
                Some(Revision::PullRequest { .. }) | None => None,
            };
        }
        let starter = Starter { role, ..recipe.starter };
        let network = selection.network(db, &starter, project).await?;
        let payer = starter.sponsors.first().cloned();
        Ok(Self { selection, inputs: Object::new(), base: recipe.base, starter, network, payer, times: 1 })
    }

    async fn of_run(db: &mut Reader, run: &Run) -> Result<Self> {
        let spec = db.run_spec(&run.id).await?;
        Ok(Self {
            selection: selection_of_run(db, run, &spec).await?,
            base: spec.to_start_another_from(),
            starter: Starter {
                name: run.started_by.clone(),
                role: spec.starter_role,
                permissions: spec.permissions.clone(),
                ..Starter::default()
            },
            payer: spec.payers(&run.id).into_iter().next(),
            inputs: spec.inputs,
            network: spec.network,
            times: 1,
        })
    }
}
