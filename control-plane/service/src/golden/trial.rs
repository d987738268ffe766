//! Turns a run of the catalog's `golden-trial` into a try at one golden task.

use std::collections::BTreeSet;

use baton_engine::learning::FrozenTask;
use baton_engine::{Ancestor, Inheritance, Job, NodeKey, ProcessJob, Program};
use baton_sop::{Role, ToolKind};
use baton_store::experiments::Experiment;
use baton_store::specs::{CalledBy, RunSpec, Trial};
use serde_json::json;

use super::task_named;
use crate::runs::{LockedRun, Pinned, checked_inputs};
use crate::work::Work;
use crate::{Error, GoldenTask, Result, Run};

const TRIAL_SOP: &str = "golden-trial";
/// Its input, and its nodes.
const NUMBER: &str = "trial";
pub(super) const WORK: &str = "work";
pub(super) const PROTECT: &str = "protect";
const JUDGE: &str = "judge";
const SOLUTION: &str = "solution";

impl Work<'_> {
    /// Returns its number, if the child that `caller` is about to start is a trial. The SOP is then the built-in one,
    /// whatever a project has under that name.
    pub(crate) async fn make_trial(
        &mut self,
        caller: &Run,
        child: &mut Pinned,
        digest: &mut String,
    ) -> Result<Option<u32>> {
        let Some(sop) =
            baton_catalog::sops().find(|sop| sop.name == TRIAL_SOP && child.procedure.sop.name == TRIAL_SOP)
        else {
            return Ok(None);
        };
        let number = child.spec.inputs.get(NUMBER).and_then(|number| number.as_f64()).map_or(u32::MAX, |it| it as u32);
        let experiment = self.db.experiment(&caller.family).await?;
        let Some((slot, Experiment { project, role, plan, .. })) =
            experiment.and_then(|it| Some((it.plan.slot_of(number)?, it)))
        else {
            return Err(Error::Refused("no such trial is planned: `baton golden run` plans and starts them".into()));
        };
        let GoldenTask { task, family, extras, repositories, .. } =
            task_named(&mut self.db, &project, &plan.tasks[slot.task]).await?;
        let playbook = plan.arms[slot.arm].content.clone();
        let inputs = json!({
            NUMBER: number, "role": role, "runtime": plan.runtime, "model": plan.model,
            "task": task.prompt, "commands": task.commands.len(),
        });
        let alone =
            |called_by| CalledBy { first_base: task.base.clone(), inheritance: Inheritance::default(), ..called_by };
        let mut spec = RunSpec {
            called_by: child.spec.called_by.clone().map(alone),
            roles: [(role.clone(), playbook.role.clone())].into(),
            skills: plan.foreign_skills.into_iter().chain(playbook.skills.clone()).collect(),
            base: task.base.clone(),
            extras,
            permissions: Some(BTreeSet::new()),
            trial: Some(Box::new(Trial { task, source: family, repositories, playbook: playbook.clone() })),
            origin: None,
            homes: Default::default(),
            task: None,
            ..child.spec.clone()
        };
        let named = Role::load(&role, &self.db.definition(&project, &playbook.role).await?)?.value.skills;
        for skill in named.iter().flatten().filter_map(|name| baton_catalog::skill(name)) {
            spec.built_in_skills.insert(skill.name.to_owned(), self.pin(&project, skill.content).await?);
        }
        *digest = self.pin(&project, sop.content).await?;
        *child = Pinned::load(&mut self.db, &project, digest, spec).await?;
        child.spec.inputs = checked_inputs(&child.procedure.sop, &serde_json::from_value(inputs).unwrap_or_default())?;
        Ok(Some(number))
    }

    /// Gives a job what no SOP can: a frozen task's sandbox and commands, or a judge's model.
    pub(crate) async fn fit_to_experiment(&mut self, run: &LockedRun, node: NodeKey, job: &mut Job) -> Result<()> {
        let Job::Process(job) = job else { return Ok(()) };
        match (&run.pinned.spec.trial, &mut job.program) {
            (Some(trial), _) => fit_to_task(&trial.task, &run.pinned.procedure.node(node).id, node.position(), job),
            (None, Program::Agent(assignment)) => self.prefer_another_model(run, assignment).await?,
            (None, Program::Script(_) | Program::Probe(_)) => {}
        }
        Ok(())
    }
}

fn fit_to_task(task: &FrozenTask, node: &str, position: Option<u32>, job: &mut ProcessJob) {
    match (node, position.and_then(|position| task.commands.get(position as usize))) {
        (WORK, _) => {
            task.surroundings.put_into(job);
            job.ancestors.clone_from(&task.ancestors);
            if let Program::Agent(assignment) = &mut job.program {
                assignment.subject.clone_from(&task.subject);
                // Nobody would answer dozens of trials.
                assignment.denied_tools.insert(ToolKind::Ask);
            }
        }
        (PROTECT, _) => {
            let commands: Vec<_> = task.commands.iter().map(|command| command.text()).collect();
            job.env.insert("COMMANDS".to_owned(), commands.join("\n"));
            job.env.insert("PROTECTED".to_owned(), task.protected.join("\n"));
            let solution = |workspace| Ancestor {
                node: SOLUTION.into(),
                reference: SOLUTION.into(),
                workspace,
                artifacts: Vec::new(),
            };
            job.ancestors.extend(task.solution.clone().map(solution));
        }
        (JUDGE, Some(command)) => {
            command.surroundings.put_into(job);
            (job.program, job.ancestors) = (Program::Script(command.script.clone()), task.ancestors.clone());
        }
        _ => {}
    }
}
