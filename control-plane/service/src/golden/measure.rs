//! Plans the trials of one playbook, runtime and model.

use baton_sop::{Role, Suite, names};
use baton_store::experiments::{Arm, Experiment, Plan};

use super::{own_family, task_named};
use crate::access::{Action, Right, project_or_default};
use crate::playbooks::{Shelved, version_of};
use crate::words::check_name;
use crate::work::Work;
use crate::{Caller, ControlPlane, Error, ExperimentView, Result, Shelf};

/// What is left empty is the role's own.
#[derive(Default)]
pub struct Measurement {
    /// Empty for that of the golden tasks, if they have only one.
    pub role: String,
    pub version: Option<u32>,
    /// A role file to try in place of the version's.
    pub candidate: String,
    pub runtime: String,
    pub model: String,
    /// Empty for the role's newest.
    pub tasks: Vec<String>,
    /// 0 for the usual number.
    pub trials: u32,
}

impl ControlPlane {
    /// With `validate_only` it only checks the wish, and may be called from outside a run.
    pub async fn plan_measurement(
        &self,
        caller: &Caller,
        project: &str,
        wish: Measurement,
        validate_only: bool,
    ) -> Result<ExperimentView> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::StartRuns))?;
        let mut work = self.begin().await?;
        let (role, plan) = work.plan_for(project, wish).await?;
        let mut experiment = work.new_experiment(project, role, plan);
        if validate_only {
            return ExperimentView::of(&mut work.db, experiment).await;
        }
        experiment.run = work.lock_run(own_family(caller)?).await?.row.id;
        let view = work.begin_trials(experiment).await?;
        work.commit().await.map(|()| view)
    }
}

impl Work<'_> {
    async fn plan_for(&mut self, project: &str, wish: Measurement) -> Result<(String, Plan)> {
        let trials = if wish.trials == 0 { Suite::default().trials } else { wish.trials };
        if !Suite::TRIALS.contains(&trials) || wish.tasks.len() > Suite::MOST_TASKS as usize {
            let (tasks, trials) = (Suite::MOST_TASKS, Suite::TRIALS.end());
            return Err(Error::Invalid(format!("one run tries up to {tasks} tasks, each up to {trials} times")));
        }
        let mut suite = Vec::new();
        for name in &wish.tasks {
            suite.push(task_named(&mut self.db, project, name).await?);
        }
        if suite.is_empty() {
            suite = self.db.golden_tasks(project).await?;
            // A new role is measured on the work of the others.
            if suite.iter().any(|task| task.role == wish.role) {
                suite.retain(|task| task.role == wish.role);
            }
        }
        let role = match (&suite[..], wish.role.as_str()) {
            ([], _) => {
                return Err(Error::Refused("there is no golden task yet: `baton golden add RUN` makes one".into()));
            }
            ([first, ..], "") if suite.iter().all(|task| task.role == first.role) => first.role.clone(),
            (_, "") => return Err(Error::Invalid("the golden tasks are of several roles: name one".into())),
            _ => wish.role.clone(),
        };
        let shelved = Shelved::in_project(&mut self.db, project).await?;
        let arm = self.arm_for(project, &role, &wish, &shelved).await?;
        let mut tasks: Vec<_> = suite.into_iter().take(Suite::MOST_TASKS as usize).map(|task| task.name).collect();
        tasks.sort();
        tasks.dedup();
        let (Measurement { runtime, model, .. }, foreign_skills) = (wish, shelved.foreign_skills(&role));
        Ok((role, Plan { arms: vec![arm], tasks, trials, foreign_skills, runtime, model, proposal: None }))
    }

    async fn arm_for(&mut self, project: &str, role: &str, wish: &Measurement, shelved: &Shelved) -> Result<Arm> {
        check_name("a role", role)?;
        let arm = match wish.version {
            Some(_) => {
                let version = version_of(&mut self.db, project, role, wish.version).await?;
                Some(Arm { version: version.version, content: version.content })
            }
            None => self.arm_in_force(project, role, shelved).await?,
        };
        if !wish.candidate.is_empty() {
            Role::load("the candidate", wish.candidate.as_bytes())?;
            let mut content = arm.unwrap_or_default().content;
            content.role = self.pin(project, wish.candidate.as_bytes()).await?;
            return Ok(Arm { version: 0, content });
        }
        let known = Shelf::default().complete(&mut self.db, project).await?.roles;
        let suggestion = || names::suggest(role, known.keys().map(String::as_str));
        arm.ok_or_else(|| {
            Error::NotFound(format!("no role `{role}` is applied or built in: pass its `--file`, or {}", suggestion()))
        })
    }

    pub(super) async fn arm_in_force(&mut self, project: &str, role: &str, shelved: &Shelved) -> Result<Option<Arm>> {
        let version = self.db.latest_playbook(project, role).await?.map_or(0, |latest| latest.version);
        Ok(self.playbook_in_force(project, role, shelved).await?.map(|content| Arm { version, content }))
    }

    /// It has no run yet.
    pub(super) fn new_experiment(&self, project: &str, role: String, plan: Plan) -> Experiment {
        let (serial, run, conclusion) = Default::default();
        Experiment { serial, project: project.to_owned(), run, role, plan, conclusion, create_time: self.now }
    }

    /// Forgets those of an earlier plan, and lets the run reach the commits of its tasks. Hold its lock.
    pub(super) async fn begin_trials(&mut self, experiment: Experiment) -> Result<ExperimentView> {
        let Experiment { project, run, plan, .. } = &experiment;
        if self.db.experiment(run).await?.and_then(|earlier| earlier.conclusion?.adopted_as).is_some() {
            return Err(Error::Refused(
                "this run's change was adopted, and its trials are the evidence: start another".into(),
            ));
        }
        self.db.put_experiment(&experiment).await?;
        self.db.delete_trials(run).await?;
        for name in &plan.tasks {
            let keeper = task_named(&mut self.db, project, name).await?.keeper;
            for holder in self.db.holds_of(&keeper).await? {
                self.db.insert_hold(project, run, &holder).await?;
            }
        }
        ExperimentView::of(&mut self.db, experiment).await
    }
}
