//! Reads the keys that scripts and agents share.

use std::path::{Component, Path};

use super::{Fields, sandbox, scalars};
use crate::diagnostic::{Diagnostic, Problems};
use crate::yaml::{Entry, Value};
use crate::{Permission, Process, Scope, Script, Template};

const ARTIFACT_FOLDERS: [&str; 2] = ["/workspace", "/baton/out"];
const POSIX_SHELLS: [&str; 5] = ["sh", "dash", "ash", "ksh", "zsh"];

/// `shell` is the interpreter that the node named for its script, if any.
pub(super) fn read(fields: &mut Fields<'_>, shell: Option<Vec<String>>) -> Process {
    // A node that asks for `sh` may have no bash, but Python is no language for a set-up script.
    let setup_shell =
        shell.filter(|words| words.first().is_some_and(|word| POSIX_SHELLS.contains(&program_name(word))));
    let problems = fields.problems;
    Process {
        setup: fields.optional("setup", |value| script(value, setup_shell, problems)),
        artifacts: fields.named("artifacts", artifact),
        env: fields.named("env", variable),
        secrets: fields.list("secrets", scalars::variable_name),
        permissions: fields.list("permissions", scalars::word::<Permission>).into_iter().collect(),
        cache: fields.list("cache", cache_pattern),
        sandbox: fields.take("sandbox").and_then(|value| sandbox::read(value, problems)).unwrap_or_default(),
        runs_on: fields.named("runs_on", |entry| scalars::text(&entry.value)),
    }
}

pub(super) fn script(
    value: &Value,
    interpreter: Option<Vec<String>>,
    problems: &Problems,
) -> Result<Script, Diagnostic> {
    let text = scalars::text(value)?;
    if let Some(expression) = template_in(&text) {
        let message = format!("a script is never templated, so it gets `{{{{ {expression} }}}}` as it stands");
        let remedy = format!(r#"add `env: {{ VALUE: "{{{{ {expression} }}}}" }}`, and write `"$VALUE"` in the script"#);
        problems.add(Diagnostic::warning(value.span, message, remedy));
    }
    Ok(Script { text, interpreter: interpreter.unwrap_or_else(|| stopping_at_errors("bash")) })
}

/// Only one that reads Baton's names. Other tools have templates too, as in `docker inspect -f '{{ .Id }}'`.
fn template_in(script: &str) -> Option<&str> {
    let reads_our_names = |expression: &&str| {
        let first = expression.split(|character: char| !character.is_alphanumeric() && character != '_').next();
        first.is_some_and(|name| Scope::NAMES.contains(&name))
    };
    script.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0.trim())).find(reads_our_names)
}

pub(super) fn interpreter(value: &Value) -> Result<Vec<String>, Diagnostic> {
    scalars::parsed(value, "a program", "`sh` or `python3 -u`", |text| {
        match &text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => None,
            [program] => Some(stopping_at_errors(program)),
            words => Some(words.iter().map(ToString::to_string).collect()),
        }
    })
}

/// A shell that is named without flags gets those that make it stop at the first failure.
pub(crate) fn stopping_at_errors(program: &str) -> Vec<String> {
    let flags: &[&str] = match program_name(program) {
        "bash" => &["-eo", "pipefail"],
        name if POSIX_SHELLS.contains(&name) => &["-e"],
        _ => &[],
    };
    [program].iter().chain(flags).map(ToString::to_string).collect()
}

fn program_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn artifact(entry: &Entry) -> Result<String, Diagnostic> {
    scalars::check_name(&entry.key, entry.key_span)?;
    let text = scalars::text(&entry.value)?;
    let path = Path::new(&text);
    let inside = path.is_relative() || ARTIFACT_FOLDERS.iter().any(|folder| path.starts_with(folder));
    if text.is_empty() || !inside || path.components().any(|part| part == Component::ParentDir) {
        let remedy = "name a path in the workspace or in /baton/out, without `..`";
        return Err(Diagnostic::error(entry.value.span, format!("`{text}` cannot be an artifact"), remedy));
    }
    Ok(text)
}

fn cache_pattern(value: &Value) -> Result<String, Diagnostic> {
    let example = "`target`, `\"**/node_modules\"` or `~/.cargo/registry`";
    scalars::parsed(value, "a folder below the workspace or HOME", example, |text| {
        let pattern = text.trim_start_matches("./").trim_end_matches('/');
        let below = pattern.strip_prefix("~/").unwrap_or(pattern);
        let is_below = below.split('/').all(|part| !matches!(part, "" | "." | ".." | "~" | ".git"));
        (is_below && globset::Glob::new(below).is_ok()).then(|| pattern.to_owned())
    })
}

fn variable(entry: &Entry) -> Result<Template, Diagnostic> {
    scalars::check_variable_name(&entry.key, entry.key_span)?;
    scalars::template(&entry.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_in_a_script_is_noticed_if_it_reads_any_of_our_names() {
        assert_eq!(template_in("echo {{ task.title }}"), Some("task.title"));
        assert_eq!(template_in("docker inspect -f '{{ .Id }}'"), None);
    }
}
