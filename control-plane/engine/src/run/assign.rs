//! What an agent is told, and what it may run on.

use baton_sop::{Agent, Choice, Role, names};

use super::plan::{PlanError, Planner};
use crate::{Assignment, Conversation, NodeKey, PromptSection, Reply};

const INTERRUPTED: &str = "Your last attempt ended early, and you go on in a new sandbox. /baton/out is as you left it. \
    Ignored files, /tmp and your processes are gone, and a verdict must be given again. Go on from where you were.";
const MAX_SUBJECT_CHARS: usize = 8000;

impl Planner<'_> {
    pub fn assignment(&self, agent: &Agent) -> Result<Assignment, PlanError> {
        let roles = &self.step.procedure.roles;
        let name = agent.role.render(&self.scope)?;
        let Some(role) = roles.get(&name) else {
            let suggestion = names::suggest(&name, roles.keys().map(String::as_str));
            return Err(PlanError::UnknownRole { name, suggestion });
        };
        let task = self.render(&agent.prompt)?.unwrap_or_else(|| self.default_task());
        Ok(Assignment {
            choices: self.choices(agent, role)?,
            role: name,
            role_prompt: self.role_prompt(role),
            skills: role.skills.clone(),
            mcp_servers: role.mcp_servers.clone(),
            denied_tools: role.denied_tools.clone(),
            silence: agent.silence,
            subject: self.subject(&task),
            has_criteria: self.step.task().is_some_and(|task| !task.criteria.is_empty()),
            prompt: self.prompt(task),
            conversation: self.conversation().cloned(),
            owes_verdict: self.step.owes_verdict(self.key) || role.must_execute,
            criteria: self.step.criteria_for(self.key),
            must_execute: role.must_execute,
        })
    }

    fn conversation(&self) -> Option<&Conversation> {
        let earlier = self.step.run.resumes.filter(|_| self.key == NodeKey::FIRST);
        self.state.conversation().or(earlier.and_then(|earlier| earlier.conversation.as_ref()))
    }

    fn choices(&self, agent: &Agent, role: &Role) -> Result<Vec<Choice>, PlanError> {
        let (runtime, model) = (self.render(&agent.runtime)?, self.render(&agent.model)?);
        let mut choices = role.choices(Choice { runtime, model, ..agent.choice.clone() }, agent.fallbacks.as_deref());
        // No other runtime could resume its conversation, so that one comes first.
        if let (Some(last), Some(conversation)) = (&self.state.pick, self.state.conversation())
            && last.runtime == conversation.runtime
            && choices[0].runtime.as_ref() != Some(&last.runtime)
        {
            choices.insert(0, Choice { runtime: Some(last.runtime.clone()), ..last.choice.clone() });
        }
        Ok(choices)
    }

    fn role_prompt(&self, role: &Role) -> String {
        let rules = self.step.procedure.project.rules.iter().chain(role.rules.iter().map(|rule| &rule.text));
        match rules.map(|rule| format!("\n- {}", rule.trim())).collect::<String>() {
            rules if rules.is_empty() => role.prompt.clone(),
            rules => format!("{}\n\n# Rules\n{rules}", role.prompt),
        }
    }

    /// An instance has its own part of the goal, which only its prompt says.
    fn subject(&self, task: &str) -> String {
        let goal = self.step.run.inputs.get("goal").and_then(|goal| goal.as_str()).map(str::trim);
        let goal = goal.filter(|goal| !goal.is_empty() && task.contains(goal) && self.scope.instance.is_none());
        format!("{:.MAX_SUBJECT_CHARS$}", goal.unwrap_or(task))
    }

    fn prompt(&self, task: String) -> Vec<PromptSection> {
        let sections = [
            ("Task", task, 0),
            ("Where you were", self.whereabouts(), 0),
            ("Answers to your questions", self.replies(), 0),
            ("Merge conflicts", self.conflicts(), 0),
            ("Files from earlier steps", self.artifact_paths(), 2),
            ("Feedback on your last try", self.feedback.clone(), 1),
        ];
        let present = sections.into_iter().filter(|(_, text, _)| !text.is_empty());
        present.map(|(title, text, rank)| PromptSection { title: title.to_owned(), text, rank }).collect()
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

    fn whereabouts(&self) -> String {
        match self.state.round.checkpoint.as_ref().map(|checkpoint| checkpoint.workspace.is_some()) {
            None => String::new(),
            Some(true) => format!("{INTERRUPTED} Your changes in /workspace are there, uncommitted."),
            Some(false) => format!("{INTERRUPTED} Any change that you made in /workspace is undone."),
        }
    }

    fn replies(&self) -> String {
        let exchange =
            |Reply { question, by, text }: &Reply| format!("You asked: {question}\n\n{by} answered: {text}\n\n");
        self.state.round.replies.iter().map(exchange).collect()
    }

    fn conflicts(&self) -> String {
        match &self.state.round.conflicts[..] {
            [] => String::new(),
            files => {
                format!("Two changes to the same lines were merged. Resolve the conflicts in:\n\n{}", files.join("\n"))
            }
        }
    }

    fn artifact_paths(&self) -> String {
        let paths = self.ancestors.iter().flat_map(|ancestor| {
            ancestor.artifacts.iter().map(|artifact| format!("- /baton/inputs/{}/{}\n", ancestor.node, artifact.name))
        });
        paths.collect()
    }
}
