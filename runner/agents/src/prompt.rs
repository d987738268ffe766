//! The system prompt, and the sections that a runner adds to a prompt.

use baton_proto::v1::{Agent, DeclaredOutput, Skill};

use crate::Summary;
use crate::brief::{Section, Span};
use crate::events::shorten;

pub const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
pub const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const VERDICT_BY_FILE: &str = concat!(
    r#"Before you finish, write JSON such as {"decision": "pass", "reason": "…"} "#,
    "to the file that the variable BATON_VERDICT names. The decision is `pass`, `reject` or `fail`."
);

fn section(title: &str, text: String, rank: u32) -> Section {
    Section { title: title.to_owned(), text, rank, holds_for: Span::Attempt, sources: Vec::new() }
}

pub fn skill_path(skill: &Skill) -> String {
    format!("/baton/skills/{}/SKILL.md", skill.name)
}

/// `ask` is what the runtime calls that tool, if the agent has it.
pub fn system_prompt(role_prompt: &str, skills: &[Skill], ask: Option<&str>) -> String {
    let mut prompt = role_prompt.to_owned();
    if let Some(tool) = ask {
        prompt += &format!(
            "\n\n# Questions\n\nIf you cannot go on without a person's answer, call the tool `{tool}`. \
            The answer may take hours."
        );
    }
    if !skills.is_empty() {
        prompt += "\n\n# Skills\n\nWhen one of these applies, read its file first and follow it. Other files that it \
            names are in .baton/skills/NAME/ in the workspace.\n";
    }
    for skill in skills {
        prompt += &format!("\n- {}: {}", skill_path(skill), skill.description.trim());
    }
    prompt
}

/// To follow a system prompt.
pub fn instructions(file: &str, text: &str) -> String {
    format!("\n\n# The repository's {file}\n\n{}", shorten(text.trim(), MAX_INSTRUCTION_BYTES))
}

pub fn role_section(system_prompt: &str) -> Section {
    Section { holds_for: Span::ManyTasks, ..section("Your role", system_prompt.to_owned(), 0) }
}

pub fn summary_section(summary: &Summary) -> Section {
    let text = format!("Your earlier conversation could not be resumed. These were its last steps:\n\n{}", summary.0);
    section("What you have done so far", text, 1)
}

/// Names the tool, since a runtime may keep MCP tools out of sight until they are asked for.
pub fn verdict_section(tool: Option<&str>, agent: &Agent, outputs: &[DeclaredOutput]) -> Section {
    let mut text = match tool {
        Some(tool) => format!("Before you finish, call the tool `{tool}` with your decision and your reason."),
        None => VERDICT_BY_FILE.to_owned(),
    };
    if !agent.criteria.is_empty() {
        text += " In `criteria`, judge each of the task's acceptance criteria: its number as `criterion`, `met`, and \
            the `evidence`. A pass that leaves one out is refused.";
    }
    if agent.must_execute {
        text += " A pass is also refused until you have run a command.";
    }
    if !outputs.is_empty() {
        text += " With a pass, give these `outputs`:\n";
    }
    for DeclaredOutput { name, json_type, description, required } in outputs {
        let optional = if *required { "" } else { ", optional" };
        text += format!("\n- `{name}` ({json_type}{optional}) {description}").trim_end();
    }
    section("Your verdict", text, 0)
}

/// `tools` are what the runtime calls those that the agent has for its task.
pub fn task_tools_section(tools: &[String]) -> Section {
    let text = format!("For your card on the board you have these tools: `{}`.", tools.join("`, `"));
    section("The board", text, 0)
}

pub fn memory_tools_section(tools: &[String]) -> Section {
    let text = format!("To find lessons, and to keep one that cost you time, you have `{}`.", tools.join("` and `"));
    section("Memory", text, 0)
}

pub fn comments_section(comments: &str, owes_verdict: bool) -> Section {
    let again = if owes_verdict { " Then give your verdict again, if it has changed." } else { "" };
    let text = format!("These came while you worked. Act on what concerns your step.{again}\n\n{comments}");
    section("New comments on your task", text, 0)
}

pub fn reminder_section(tool: &str) -> Section {
    let text = format!("You have given no verdict, and this step cannot end without one. Call the tool `{tool}` now.");
    section("Reminder", text, 0)
}
