//! Reads a delivery, and a wait for a pull request.

use std::time::Duration;

use super::{Fields, scalars};
use crate::diagnostic::{Diagnostic, Problems};
use crate::yaml::{Entry, Value};
use crate::{Checks, Deliver, Destination, Template, Until, names};

pub(super) const CHECKS_KEYS: [&str; 3] = ["checks", "grace", "until"];

const DEFAULT_GRACE: Duration = Duration::from_secs(60);

pub(super) fn read(fields: &mut Fields<'_>) -> Option<Deliver> {
    let to: Option<Destination> = fields.required("deliver", "pull_request", scalars::word);
    let (branch, into) = (fields.optional("branch", branch), fields.optional("into", branch));
    let message = fields.optional("message", scalars::template);
    let to = to?;
    Some(Deliver { to, branch, into: into.filter(|_| to.has_target()), message })
}

/// `own` are the node's keys without its defaults, which may well be meant for other deliveries.
pub(super) fn refuse_unused_keys(to: Destination, own: &[Entry], problems: &Problems) {
    for entry in own {
        let remedy = match &*entry.key {
            "into" if !to.has_target() => "remove it, or use `deliver: pull_request` or `deliver: merge`",
            "branch" if to == Destination::Review => "remove it",
            "branch" if to == Destination::Merge && own.iter().all(|other| &*other.key != "into") => {
                let message =
                    "a merge goes into the branch that the run started from, and `branch` does not change that";
                problems.add(Diagnostic::warning(entry.key_span, message, "name the target with `into`"));
                continue;
            }
            _ => continue,
        };
        problems.add(Diagnostic::error(entry.key_span, format!("`deliver: {to}` takes no `{}`", entry.key), remedy));
    }
}

pub(super) fn read_checks(fields: &mut Fields<'_>) -> Option<Checks> {
    let subject = fields.required("checks", "pull_request", |value| scalars::choice(value, &[("pull_request", ())]));
    let grace = fields.optional("grace", scalars::duration).unwrap_or(DEFAULT_GRACE);
    let until = fields.optional("until", scalars::word).unwrap_or(Until::Green);
    subject.map(|()| Checks { grace, until })
}

fn branch(value: &Value) -> Result<Template, Diagnostic> {
    let template = scalars::template(value)?;
    match template.literal() {
        Some(name) if !names::is_branch(name) => {
            let remedy = "use letters, digits, `-`, `_` and `/`, as in `fix/iso-weeks`";
            Err(Diagnostic::error(value.span, format!("git allows no branch named `{name}`"), remedy))
        }
        _ => Ok(template),
    }
}
