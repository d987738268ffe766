//! Roles: Markdown files with optional front matter, then the prompt.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Diagnostic, Loaded, Problems, Report, Span};
use crate::read::{Fields, fields, scalars};
use crate::{Choice, Evolution, McpServer, Targets, ToolKind, choice, front_matter, source, tools, yaml};

/// The keys that change what an agent runs on, or may do.
const SETTINGS: [&str; 10] =
    ["runtime", "model", "effort", "account", "fallbacks", "skills", "mcp", "tools", "must_execute", "evolve"];
const LOCKED: &str = "locked";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Role {
    pub description: String,
    pub choice: Choice,
    pub fallbacks: Vec<Choice>,
    pub rules: Vec<Rule>,
    /// `None` for all of the project's, for which [`Role::ALL_SKILLS`] stands in a list.
    pub skills: Option<Vec<String>>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub denied_tools: BTreeSet<ToolKind>,
    /// Its pass counts only from an attempt that has run a command.
    pub must_execute: bool,
    pub targets: Targets,
    pub evolution: Option<Evolution>,
    pub prompt: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    pub text: String,
    /// Evolution leaves it alone.
    pub is_locked: bool,
}

impl Role {
    pub const ALL_SKILLS: &str = "*";

    /// `path` is for messages only.
    pub fn load(path: &str, bytes: &[u8]) -> Result<Loaded<Self>, Report> {
        source::load(path, bytes, read)
    }

    /// What an agent tries, in order. `own` and `fallbacks` are its node's.
    pub fn choices(&self, own: Choice, fallbacks: Option<&[Choice]>) -> Vec<Choice> {
        let first = own.over(&self.choice);
        let later = fallbacks.unwrap_or(&self.fallbacks).iter().map(|fallback| fallback.clone().after(&first));
        [first.clone()].into_iter().chain(later).collect()
    }
}

fn read(text: &str, problems: &Problems) -> Option<Role> {
    let (front_matter, prompt) = problems.keep(front_matter::split(text))?;
    if prompt.trim().is_empty() {
        let remedy = "below the front matter, tell the agent who it is and how it works";
        problems.add(Diagnostic::error(Span::default(), "this role has no prompt", remedy));
    }
    if let Some(span) = front_matter.is_empty().then(|| front_matter::misplaced(text, &SETTINGS)).flatten() {
        let remedy = "start the file with a line of `---`, with nothing above it";
        problems.add(Diagnostic::error(span, "this looks like front matter, and would be read as the prompt", remedy));
    }
    let document = problems.keep(yaml::parse(front_matter))?;
    let mut fields = Fields::of(&document, "a role's front matter", problems)?;
    // Other tools' agent files have a name. Here the file's name is the role's.
    fields.optional("name", scalars::text);
    let role = Role {
        description: fields.optional("description", scalars::text).unwrap_or_default(),
        choice: Choice::read(&mut fields),
        fallbacks: choice::read_fallbacks(&mut fields).unwrap_or_default(),
        rules: fields.list("rules", rule),
        skills: fields.optional("skills", |value| fields::items(value).iter().map(skill_name).collect()),
        mcp_servers: tools::read_servers(&mut fields),
        denied_tools: tools::read_denied(&mut fields).unwrap_or_default(),
        must_execute: fields.optional("must_execute", scalars::boolean).unwrap_or(false),
        targets: fields.take("targets").and_then(|value| Targets::read(value, problems)).unwrap_or_default(),
        evolution: fields.take("evolve").and_then(|value| Evolution::read(value, problems)),
        prompt: prompt.trim().to_owned(),
    };
    fields.finish();
    Some(role)
}

fn rule(value: &yaml::Value) -> Result<Rule, Diagnostic> {
    let (value, is_locked) = match &value.content {
        yaml::Content::Map(entries) if entries.len() == 1 && &*entries[0].key == LOCKED => (&entries[0].value, true),
        _ => (value, false),
    };
    let text = scalars::text(value)?.trim().to_owned();
    if is_locked && (text.is_empty() || scalars::boolean(value).is_ok()) {
        return Err(Diagnostic::error(value.span, "this locks no rule", "write it like `- locked: Never edit dist/.`"));
    }
    Ok(Rule { text, is_locked })
}

fn skill_name(value: &yaml::Value) -> Result<String, Diagnostic> {
    let name = scalars::text(value)?;
    if name == Role::ALL_SKILLS { Ok(name) } else { scalars::name(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(front_matter: &str) -> Result<Role, String> {
        let loaded = Role::load("role.md", format!("---\n{front_matter}\n---\nYou work.").as_bytes());
        loaded.map(|loaded| loaded.value).map_err(|report| report.to_string())
    }

    #[test]
    fn front_matter_that_does_not_come_first_is_refused() {
        let is_refused = |text: &str| Role::load("role.md", text.as_bytes()).is_err();
        assert!(
            is_refused("<!-- Ours -->\n---\ntools: []\n---\nYou work.") && is_refused("model: big\n---\nYou work.")
        );
        assert!(!is_refused("You work.\n\nmodel: the one in src/\n\n---\nMore."));
    }

    #[test]
    fn a_list_of_tools_denies_all_others() {
        let denied = |policy| Vec::from_iter(load(policy).unwrap().denied_tools);
        assert_eq!(denied("tools: [read, shell, edit, ask, comment, plan]"), [ToolKind::Web, ToolKind::Subagents]);
        assert_eq!(denied("tools: { deny: web }"), [ToolKind::Web]);
        assert_eq!(denied("tools: []").len(), 7);
    }

    #[test]
    fn what_would_be_misread_is_refused_with_its_remedy() {
        let mistakes = [
            ("tools: Read, Grep", "`shell`"),
            ("fallbacks: [codex]", "`{ runtime: codex }`"),
            ("mcp: { docs: { command: npx docs } }", "list its words"),
            ("mcp: { baton: { command: other } }", "another name"),
            ("mcp: { docs: { url: 'https://docs.test', token: a-b.c } }", "baton secret set"),
            ("effort: extreme", "`max`"),
            ("targets: { first_pass: 80 }", "80% or 0.8"),
            ("evolve: { trails: 3 }", "`trials`"),
            ("rules: [Be brief., { locked: true }]", "locks no rule"),
        ];
        for (front_matter, remedy) in mistakes {
            assert!(load(front_matter).unwrap_err().contains(remedy), "{front_matter}");
        }
    }
}
