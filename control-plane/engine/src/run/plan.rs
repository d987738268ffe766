//! Turns a node and its input into a job.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{Access, Agent, Deliver, NodeKind, Process, RUNTIMES, RenderError, Scope, Template, names};

use super::step::{Step, Stepped};
use crate::procedure::declares_artifacts;
use crate::{Ancestor, Assignment, Job, NodeKey, NodeState, ProcessJob, Program, PromptSection, Workspace};

/// The kernel's limit for one variable, less room for its name.
const MAX_VARIABLE_BYTES: usize = 127 << 10;
/// Of one ancestor. Each ref costs its runner a fetch.
const INSTANCES_WITH_A_REF: u32 = 100;

/// Why a node's keys do not make a job, now that their templates are filled in.
#[derive(Debug, thiserror::Error)]
pub(super) enum PlanError {
    #[error(transparent)]
    Template(#[from] RenderError),
    #[error("there is no {noun} `{name}`: {suggestion}")]
    Unknown { noun: &'static str, name: String, suggestion: String },
    #[error("git allows no branch named `{0}`")]
    Branch(String),
    #[error("the variable `{0}` has a NUL character or is longer than 127 KiB: pass the value as an artifact")]
    Variable(String),
    #[error("this kind of node has no work for a runner")]
    NoWork,
}

struct Planner<'a> {
    step: &'a Step<'a>,
    key: NodeKey,
    state: &'a NodeState,
    scope: Scope<'a>,
    ancestors: Vec<Ancestor>,
    feedback: String,
}

impl Step<'_> {
    pub fn plan(&self, key: NodeKey, input: Workspace) -> Stepped<Result<Job, PlanError>> {
        self.require(self.procedure.needed_to_start(key))?;
        let ancestors = self.ancestors(&self.procedure.visible_ancestors(key))?;
        let (state, scope, feedback) = (self.node(key)?, self.scope_of(key)?, self.feedback_for(key)?);
        let kept = state.round.checkpoint.as_ref().and_then(|checkpoint| checkpoint.workspace.clone());
        Ok(Planner { step: self, key, state, scope, ancestors, feedback }.job(kept.unwrap_or(input)))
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
                let program = Program::Agent(self.assignment(agent)?);
                self.process(input, program, process)
            }
            NodeKind::Deliver(deliver) => self.delivery(input, deliver),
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
        Ok(Job::Process(Box::new(ProcessJob {
            input,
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
        })))
    }

    fn assignment(&self, agent: &Agent) -> Result<Assignment, PlanError> {
        let roles = &self.step.procedure.roles;
        let role_name = agent.role.render(&self.scope)?;
        let Some(role) = roles.get(&role_name) else {
            return Err(unknown("role", role_name, roles.keys().map(String::as_str)));
        };
        let runtime = self.render(&agent.runtime)?.or(role.runtime.clone()).unwrap_or(RUNTIMES[0].to_owned());
        if !RUNTIMES.contains(&runtime.as_str()) {
            return Err(unknown("runtime", runtime, RUNTIMES.iter().copied()));
        }
        Ok(Assignment {
            runtime,
            model: self.render(&agent.model)?.or(role.model.clone()),
            account: agent.account.clone(),
            role_prompt: role.prompt.clone(),
            prompt: self.prompt(agent)?,
            conversation: self.state.conversation().cloned(),
            owes_verdict: self.step.owes_verdict(self.key),
        })
    }

    fn prompt(&self, agent: &Agent) -> Result<Vec<PromptSection>, PlanError> {
        let task = self.render(&agent.prompt)?.unwrap_or_else(|| self.default_task());
        let interruption = "You were interrupted. The files are as you left them: go on from there.";
        let sections = [
            ("Task", task, 0),
            ("Where you were", self.state.round.checkpoint.iter().map(|_| interruption).collect(), 0),
            ("Merge conflicts", self.conflicts(), 0),
            ("Files from earlier steps", self.artifact_paths(), 2),
            ("Feedback on your last try", self.feedback.clone(), 1),
        ];
        let present = sections.into_iter().filter(|(_, text, _)| !text.is_empty());
        Ok(present.map(|(title, text, rank)| PromptSection { title: title.to_owned(), text, rank }).collect())
    }

    /// For a node without a `prompt`, the role says what to do, and the inputs say to what end.
    fn default_task(&self) -> String {
        let sop = &self.step.procedure.sop;
        let mut task = format!("Do the step `{}` of `{}`, as your role describes.", self.step.name(self.key), sop.name);
        let inputs = self.step.run.inputs.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in inputs.chain(self.scope.instance.map(|(_, item)| ("item", item))) {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            task += &format!("\n\n{name}: {text}");
        }
        task
    }

    fn conflicts(&self) -> String {
        match &self.state.round.conflicts[..] {
            [] => String::new(),
            files => format!("Earlier steps changed the same lines. Resolve the conflicts in:\n\n{}", files.join("\n")),
        }
    }

    fn artifact_paths(&self) -> String {
        let paths = self.ancestors.iter().flat_map(|ancestor| {
            ancestor.artifacts.iter().map(|artifact| format!("- /baton/inputs/{}/{}\n", ancestor.node, artifact.name))
        });
        paths.collect()
    }

    fn delivery(&self, input: Workspace, deliver: &Deliver) -> Result<Job, PlanError> {
        let sop = &self.step.procedure.sop;
        let branch = self.render(&deliver.branch)?.unwrap_or_else(|| format!("baton/{}", self.step.run.id));
        let branch = branch.trim().to_owned();
        if !names::is_branch(&branch) {
            return Err(PlanError::Branch(branch));
        }
        let message = self.render(&deliver.message)?.unwrap_or_else(|| format!("Deliver the work of {}", sop.name));
        Ok(Job::Deliver { input, branch, message, timeout: self.step.spec(self.key).timeout.unwrap_or_default() })
    }

    /// An optional key that renders as nothing counts as absent.
    fn render(&self, template: &Option<Template>) -> Result<Option<String>, RenderError> {
        let text = template.as_ref().map(|template| template.render(&self.scope)).transpose()?;
        Ok(text.filter(|text| !text.trim().is_empty()))
    }
}

fn unknown<'a>(noun: &'static str, name: String, known: impl Iterator<Item = &'a str>) -> PlanError {
    PlanError::Unknown { noun, suggestion: names::suggest(&name, known), name }
}
