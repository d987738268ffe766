//! Skills: a `SKILL.md` with a description in its front matter, then instructions.

use crate::diagnostic::{Diagnostic, Loaded, Problems, Report, Span};
use crate::read::{Fields, scalars};
use crate::{front_matter, source, yaml};

/// Each goes to a runner with every attempt of an agent.
const MAX_SKILL_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub struct Skill {
    /// An agent decides by it when the skill applies.
    pub description: String,
    /// Set if it is a part of that role's playbook. No other role then gets it without naming it.
    pub for_role: Option<String>,
    /// Evolution leaves it alone.
    pub is_locked: bool,
    pub instructions: String,
}

impl Skill {
    /// `path` is for messages only.
    pub fn load(path: &str, bytes: &[u8]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, read)
    }
}

/// Other keys are left alone: the format is shared among tools, and each adds its own.
fn read(text: &str, problems: &Problems) -> Option<Skill> {
    if text.len() > MAX_SKILL_BYTES {
        let message = format!("this skill is larger than {} KiB", MAX_SKILL_BYTES >> 10);
        problems.add(Diagnostic::error(Span::default(), message, "move its reference material to files beside it"));
    }
    let (front_matter, instructions) = problems.keep(front_matter::split(text))?;
    let document = problems.keep(yaml::parse(front_matter))?;
    let mut fields = Fields::of(&document, "a skill's front matter", problems)?;
    let description = fields.required("description", "Use when writing a migration", scalars::text)?;
    Some(Skill {
        description,
        for_role: fields.optional("for_role", scalars::name),
        is_locked: fields.optional("locked", scalars::boolean).unwrap_or(false),
        instructions: instructions.trim().to_owned(),
    })
}
