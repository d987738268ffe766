//! Turns a node and its input into a job.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{Access, Deliver, Destination, NodeKind, Process, RenderError, Scope, Template, names};

use super::step::{Step, Stepped};
use crate::procedure::declares_artifacts;
use crate::{Act, Ancestor, DeliverJob, Job, NodeKey, NodeState, OWN_BRANCH_PREFIX, ProcessJob, Program, Workspace};

/// The kernel's limit for one variable, less room for its name.
const MAX_VARIABLE_BYTES: usize = 127 << 10;
/// Of one ancestor. Each ref costs its runner a fetch.
const INSTANCES_WITH_A_REF: u32 = 100;

/// Why a node's keys do not make a job, now that their templates are filled in.
#[derive(Debug, thiserror::Error)]
pub(super) enum PlanError {
    #[error(transparent)]
    Template(#[from] RenderError),
    #[error("there is no role `{name}`: {suggestion}")]
    UnknownRole { name: String, suggestion: String },
    #[error("git allows no branch named `{0}`")]
    Branch(String),
    #[error("the run did not start from a branch: name the target with `into`")]
    NoTarget,
    #[error("a pull request cannot go from `{0}` into itself: give it another `branch`")]
    OwnTarget(String),
    #[error("the variable `{0}` has a NUL character or is longer than 127 KiB: pass the value as an artifact")]
    Variable(String),
    #[error("{0}")]
    Environment(String),
    #[error("this kind of node has no work for a runner")]
    NoWork,
}

pub(super) struct Planner<'a> {
    pub step: &'a Step<'a>,
    pub key: NodeKey,
    pub state: &'a NodeState,
    pub scope: Scope<'a>,
    pub ancestors: Vec<Ancestor>,
    pub feedback: String,
}

impl Step<'_> {
    pub fn plan(&self, key: NodeKey, input: Workspace) -> Stepped<Result<Job, PlanError>> {
        Ok(self.planner(key)?.job(input))
    }

    pub fn plan_delivery(
        &self,
        key: NodeKey,
        deliver: &Deliver,
        input: Workspace,
    ) -> Stepped<Result<DeliverJob, PlanError>> {
        Ok(self.planner(key)?.delivery(input, deliver))
    }

    fn planner(&self, key: NodeKey) -> Stepped<Planner<'_>> {
        self.require(self.procedure.needed_to_start(key))?;
        let ancestors = self.ancestors_of(key)?;
        let (state, scope, feedback) = (self.node(key)?, self.scope_of(key)?, self.feedback_for(key)?);
        Ok(Planner { step: self, key, state, scope, ancestors, feedback })
    }

    /// Its callers' too, unless a node of this run has the same name.
    pub fn ancestors_of(&self, key: NodeKey) -> Stepped<Vec<Ancestor>> {
        let is_hidden =
            |ancestor: &Ancestor| self.procedure.sop.nodes.contains_key(names::split_instance(&ancestor.node).0);
        let inherited = self.run.inheritance.iter().flat_map(|inheritance| &inheritance.ancestors);
        let mut ancestors: Vec<_> = inherited.filter(|ancestor| !is_hidden(ancestor)).cloned().collect();
        ancestors.extend(self.ancestors(&self.procedure.visible_ancestors(key))?);
        Ok(ancestors)
    }

    /// Those that have ended with one snapshot. A `for_each` node stands for its instances.
    pub fn ancestors(&self, nodes: &BTreeSet<NodeKey>) -> Stepped<Vec<Ancestor>> {
        self.require(nodes.iter().copied())?;
        let mut keys = Vec::new();
        for &key in nodes {
            let limit = if declares_artifacts(self.spec(key)) { u32::MAX } else { INSTANCES_WITH_A_REF };
            match self.node(key)?.instance_count() {
                Some(count) => keys.extend(key.instances(count.min(limit))),
                None => keys.push(key),
            }
        }
        self.require(keys.iter().copied())?;
        let mut ancestors = Vec::new();
        for key in keys {
            let (round, id) = (self.round(key)?, &self.spec(key).id);
            let Some([workspace]) = round.settled.as_ref().map(|settled| &settled.handover.workspaces[..]) else {
                continue;
            };
            ancestors.push(Ancestor {
                node: self.name(key),
                reference: key.position().map_or_else(|| id.clone(), |position| format!("{id}/{position}")),
                workspace: workspace.clone(),
                artifacts: round.artifacts.clone(),
            });
        }
        Ok(ancestors)
    }
}

impl Planner<'_> {
    fn job(self, input: Workspace) -> Result<Job, PlanError> {
        match &self.step.spec(self.key).kind {
            NodeKind::Run { script, process } => self.process(input, Program::Script(script.clone()), process),
            NodeKind::Agent { agent, process } => {
                let program = Program::Agent(self.assignment(agent)?.into());
                self.process(input, program, process)
            }
            _ => Err(PlanError::NoWork),
        }
    }

    fn process(self, input: Workspace, program: Program, process: &Process) -> Result<Job, PlanError> {
        let mut env = BTreeMap::new();
        for (name, template) in &process.env {
            let value = template.render(&self.scope)?;
            if value.contains('\0') || value.len() > MAX_VARIABLE_BYTES {
                return Err(PlanError::Variable(name.clone()));
            }
            env.insert(name.clone(), value);
        }
        let kept = self.state.round.checkpoint.as_ref().and_then(|checkpoint| checkpoint.workspace.clone());
        let environment = self.step.procedure.project.environment_of(self.step.spec(self.key), &self.scope);
        let mut job = ProcessJob {
            head: kept.is_some().then(|| input.clone()),
            input: kept.unwrap_or(input),
            program,
            setup: process.setup.clone(),
            env,
            secrets: process.secrets.clone(),
            cache: process.cache.clone(),
            sandbox: process.sandbox.clone(),
            runs_on: process.runs_on.clone(),
            timeout: self.step.spec(self.key).timeout.unwrap_or_default(),
            keep_changes: self.step.spec(self.key).workspace == Access::Write,
            artifacts: process.artifacts.clone(),
            outputs: self.step.spec(self.key).outputs.clone().into_iter().collect(),
            feedback: self.feedback,
            conflicts: self.state.round.conflicts.clone(),
            ancestors: self.ancestors,
            terminal: None,
        };
        if let Some(environment) = environment.map_err(PlanError::Environment)? {
            job.move_into(environment);
        }
        Ok(Job::Process(job.into()))
    }

    fn delivery(&self, input: Workspace, deliver: &Deliver) -> Result<DeliverJob, PlanError> {
        let sop = &self.step.procedure.sop;
        let task = self.step.run.task;
        let name = task.map_or(self.step.run.id, |task| &task.key);
        let branch = self.branch(&deliver.branch)?.unwrap_or_else(|| format!("{OWN_BRANCH_PREFIX}{name}"));
        let message = self.render(&deliver.message)?.or(task.map(|task| task.title.clone()));
        let message = message.unwrap_or_else(|| format!("Deliver the work of {}", sop.name));
        let (spec, targets) = (self.step.spec(self.key), self.targets(&input, deliver)?);
        let act = match deliver.to {
            Destination::PullRequest if targets.values().any(|target| *target == branch) => {
                return Err(PlanError::OwnTarget(branch));
            }
            Destination::PullRequest => Act::Propose { minds_conflicts: spec.on_reject.is_some() },
            Destination::Merge => Act::Merge { verified: None },
            Destination::Branch | Destination::Review => Act::Push,
        };
        Ok(DeliverJob { input, act, branch, targets, message, timeout: spec.timeout.unwrap_or_default() })
    }

    fn targets(&self, input: &Workspace, deliver: &Deliver) -> Result<BTreeMap<String, String>, PlanError> {
        let (into, mut targets) = (self.branch(&deliver.into)?, BTreeMap::new());
        for checkout in input.0.iter().filter(|_| deliver.to.has_target()) {
            let start = self.step.run.homes.get(&checkout.path).and_then(|home| home.branch.clone());
            targets.insert(checkout.path.clone(), into.clone().or(start).ok_or(PlanError::NoTarget)?);
        }
        Ok(targets)
    }

    fn branch(&self, template: &Option<Template>) -> Result<Option<String>, PlanError> {
        match self.render(template)?.map(|name| name.trim().to_owned()) {
            Some(name) if !names::is_branch(&name) => Err(PlanError::Branch(name)),
            name => Ok(name),
        }
    }

    /// An optional key that renders as nothing counts as absent.
    pub fn render(&self, template: &Option<Template>) -> Result<Option<String>, RenderError> {
        let text = template.as_ref().map(|template| template.render(&self.scope)).transpose()?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }
}
