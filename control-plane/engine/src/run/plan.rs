//! Turns a node and its input into a job.

use std::collections::BTreeMap;

use baton_sop::{Access, Agent, Deliver, NodeKind, Process, RUNTIMES, RenderError, Scope, Template, names};

use super::step::{Step, Stepped};
use crate::{Ancestor, Assignment, Job, NodeIndex, NodeState, ProcessJob, Program, PromptSection, Workspace};

/// The kernel's limit for one variable, less room for its name.
const MAX_VARIABLE_BYTES: usize = 127 << 10;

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
    #[error("an approval has no work for a runner")]
    Approval,
}

struct Planner<'a> {
    step: &'a Step<'a>,
    node: NodeIndex,
    state: &'a NodeState,
    scope: Scope<'a>,
    ancestors: Vec<Ancestor>,
}

impl Step<'_> {
    pub fn plan(&self, node: NodeIndex, input: Workspace) -> Stepped<Result<Job, PlanError>> {
        let procedure = self.run.procedure;
        self.require(procedure.needed_to_start(node))?;
        let ancestors = match self.sop.node(node).process() {
            Some(_) => self.ancestors(procedure.visible_ancestors(node))?,
            None => Vec::new(),
        };
        let scope = self.scope(procedure.read_by_node(node))?;
        Ok(Planner { step: self, node, state: self.node(node)?, scope, ancestors }.job(input))
    }

    pub fn ancestors(&self, nodes: impl IntoIterator<Item = NodeIndex> + Clone) -> Stepped<Vec<Ancestor>> {
        self.require(nodes.clone())?;
        let mut ancestors = Vec::new();
        for node in nodes {
            ancestors.extend(self.node(node)?.result.iter().map(|result| Ancestor {
                node: self.sop.id(node).to_owned(),
                workspace: result.workspace.clone(),
                artifacts: result.artifacts.clone(),
            }));
        }
        Ok(ancestors)
    }
}

impl Planner<'_> {
    fn job(self, input: Workspace) -> Result<Job, PlanError> {
        match &self.step.sop.node(self.node).kind {
            NodeKind::Run { script, process } => self.process(input, Program::Script(script.clone()), process),
            NodeKind::Agent { agent, process } => {
                let program = Program::Agent(self.assignment(agent)?);
                self.process(input, program, process)
            }
            NodeKind::Deliver(deliver) => self.delivery(input, deliver),
            NodeKind::Approval { .. } => Err(PlanError::Approval),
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
            timeout: self.step.sop.node(self.node).timeout.unwrap_or_default(),
            keep_changes: process.workspace == Access::Write,
            artifacts: process.artifacts.clone(),
            feedback: self.feedback(),
            conflicts: self.state.conflicts.clone(),
            ancestors: self.ancestors,
        })))
    }

    fn feedback(&self) -> String {
        let Some(rework) = &self.state.rework else { return String::new() };
        let verdict = format!("`{}` sent the work back: {}\n", self.step.sop.id(rework.from), rework.reason);
        match rework.log_tail.trim_end() {
            "" => verdict,
            log_tail => format!("{verdict}\nThe end of its output:\n\n{log_tail}\n"),
        }
    }

    fn assignment(&self, agent: &Agent) -> Result<Assignment, PlanError> {
        let roles = &self.step.run.procedure.roles;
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
        })
    }

    fn prompt(&self, agent: &Agent) -> Result<Vec<PromptSection>, PlanError> {
        let task = self.render(&agent.prompt)?.unwrap_or_else(|| self.default_task());
        let sections = [
            ("Task", task, 0),
            ("Merge conflicts", self.conflicts(), 0),
            ("Files from earlier steps", self.artifact_paths(), 2),
            ("Feedback on your last try", self.feedback(), 1),
        ];
        let present = sections.into_iter().filter(|(_, text, _)| !text.is_empty());
        Ok(present.map(|(title, text, rank)| PromptSection { title: title.to_owned(), text, rank }).collect())
    }

    /// For a node without a `prompt`, the role says what to do, and the inputs say to what end.
    fn default_task(&self) -> String {
        let sop = self.step.sop;
        let mut task = format!("Do the step `{}` of `{}`, as your role describes.", sop.id(self.node), sop.name);
        for (name, value) in self.step.run.inputs {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            task += &format!("\n\n{name}: {text}");
        }
        task
    }

    fn conflicts(&self) -> String {
        match &self.state.conflicts[..] {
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
        let sop = self.step.sop;
        let branch = self.render(&deliver.branch)?.unwrap_or_else(|| format!("baton/{}", self.step.run.id));
        let branch = branch.trim().to_owned();
        if !names::is_branch(&branch) {
            return Err(PlanError::Branch(branch));
        }
        let message = self.render(&deliver.message)?.unwrap_or_else(|| format!("Deliver the work of {}", sop.name));
        Ok(Job::Deliver { input, branch, message, timeout: sop.node(self.node).timeout.unwrap_or_default() })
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
