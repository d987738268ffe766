//! A task that was frozen from a run, to be tried again.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_sop::{Sandbox, Script};
use serde::{Deserialize, Serialize};

use crate::{Ancestor, Artifact, Assignment, ProcessJob, Program, PromptSection, Workspace};

const HIDDEN: &str = "(hidden)";
/// A shorter value could be any word of a prompt.
const SHORTEST_HIDDEN: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FrozenTask {
    /// Without the commands.
    pub prompt: String,
    /// What lessons are found by.
    pub subject: String,
    pub base: Workspace,
    /// The earlier nodes that left artifacts.
    pub ancestors: Vec<Ancestor>,
    pub attachments: Vec<Artifact>,
    pub surroundings: Surroundings,
    pub commands: Vec<Command>,
    /// Files that the commands have passed. The tests come from these, and else from the base.
    pub solution: Option<Workspace>,
    /// Globs of further files that the agent's changes are undone in.
    pub protected: Vec<String>,
}

/// One that judges the work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub script: Script,
    pub surroundings: Surroundings,
}

/// All of a job that is neither its program nor its files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Surroundings {
    pub setup: Option<Script>,
    pub env: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    pub sandbox: Sandbox,
    pub runs_on: BTreeMap<String, String>,
    pub timeout: Duration,
}

impl Surroundings {
    pub fn of(job: &ProcessJob) -> Self {
        let ProcessJob { setup, env, secrets, sandbox, runs_on, timeout, .. } = job.clone();
        Self { setup, env, secrets, sandbox, runs_on, timeout }
    }

    /// Without a cache, through which one trial could help the next.
    pub fn put_into(&self, job: &mut ProcessJob) {
        let Self { setup, env, secrets, sandbox, runs_on, timeout } = self.clone();
        *job = ProcessJob { setup, env, secrets, sandbox, runs_on, timeout, cache: Vec::new(), ..job.clone() };
    }
}

impl Command {
    /// `None` for an agent's job.
    pub fn of(job: &ProcessJob) -> Option<Self> {
        let Program::Script(script) = &job.program else { return None };
        Some(Self { script: script.clone(), surroundings: Surroundings::of(job) })
    }

    /// Its script, and the variables that that names.
    pub fn text(&self) -> String {
        let variables = self.variables().map(|(name, value)| format!("{name}={value}\n"));
        variables.chain([self.script.text.trim().to_owned()]).collect()
    }

    fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.surroundings.env.iter().filter(|(name, _)| uses(&self.script, name))
    }
}

impl FrozenTask {
    /// `job` is the agent's first. What of the commands it was told is taken out, but for what its own `setup` needs.
    pub fn new(job: &ProcessJob, assignment: &Assignment, criteria: &[String], commands: Vec<Command>) -> Self {
        let mut surroundings = Surroundings::of(job);
        let is_needed = |name: &str| job.setup.as_ref().is_some_and(|setup| uses(setup, name));
        let variables = commands.iter().flat_map(Command::variables).filter(|(name, _)| !is_needed(name));
        let scripts = commands.iter().map(|command| &command.script.text);
        let mut hidden: Vec<_> = scripts.chain(variables.map(|(_, value)| value)).map(|text| text.trim()).collect();
        hidden.retain(|text| text.len() >= SHORTEST_HIDDEN);
        let without_commands = |text: &str| hidden.iter().fold(text.to_owned(), |text, it| text.replace(it, HIDDEN));
        surroundings.env.retain(|name, value| is_needed(name) || without_commands(value) == *value);
        Self {
            prompt: without_commands(&prompt_of(assignment, criteria)),
            subject: without_commands(&assignment.subject),
            base: job.input.clone(),
            ancestors: job.ancestors.iter().filter(|ancestor| !ancestor.artifacts.is_empty()).cloned().collect(),
            attachments: Vec::new(),
            surroundings,
            commands,
            solution: None,
            protected: Vec::new(),
        }
    }
}

fn prompt_of(assignment: &Assignment, criteria: &[String]) -> String {
    let Some((task, others)) = assignment.prompt.split_first() else { return String::new() };
    let mut prompt = task.text.trim_end().to_owned();
    for PromptSection { title, text, .. } in others {
        prompt += &format!("\n\n# {title}\n\n{}", text.trim_end());
    }
    if !criteria.is_empty() {
        prompt += &format!("\n\n# Acceptance criteria\n\n- {}", criteria.join("\n- "));
    }
    prompt
}

fn uses(script: &Script, variable: &str) -> bool {
    script.text.split(|character: char| !character.is_alphanumeric() && character != '_').any(|word| word == variable)
}
