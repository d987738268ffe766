//! Roles: Markdown files with optional front matter, then the prompt.

use crate::diagnostic::{Diagnostic, Loaded, Problems, Report, Span};
use crate::read::{Fields, scalars};
use crate::{front_matter, source, yaml};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Role {
    pub description: String,
    pub runtime: Option<String>,
    pub model: Option<String>,
    pub prompt: String,
}

impl Role {
    /// `path` is for messages only.
    pub fn load(path: &str, bytes: &[u8]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, read)
    }
}

fn read(text: &str, problems: &Problems) -> Option<Role> {
    let (front_matter, prompt) = problems.keep(front_matter::split(text))?;
    if prompt.trim().is_empty() {
        let remedy = "below the front matter, tell the agent who it is and how it works";
        problems.add(Diagnostic::error(Span::default(), "this role has no prompt", remedy));
    }
    let document = problems.keep(yaml::parse(front_matter))?;
    let mut fields = Fields::of(&document, "a role's front matter", problems)?;
    // Other tools' agent files have a name. Here the file's name is the role's.
    fields.optional("name", scalars::text);
    let role = Role {
        description: fields.optional("description", scalars::text).unwrap_or_default(),
        runtime: fields.optional("runtime", scalars::runtime),
        model: fields.optional("model", scalars::text),
        prompt: prompt.trim().to_owned(),
    };
    fields.finish();
    Some(role)
}
