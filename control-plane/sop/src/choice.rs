//! What an agent runs on: a runtime, a model and an account, and what it falls back on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::diagnostic::{Diagnostic, Problems};
use crate::names;
use crate::read::{Fields, fields, scalars};
use crate::yaml::Value;

/// Only to catch a slip of the pen: it is the runners that say which runtimes there are.
const USUAL_RUNTIMES: [&str; 7] = ["claude", "codex", "opencode", "gemini", "cursor", "antigravity", "api"];
const MAX_FALLBACKS: usize = 10;

/// What is not named is left to the scheduler, or to the runtime.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Choice {
    pub runtime: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// Accounts and pools, in order.
    pub accounts: Vec<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effort {
    Low,
    Medium,
    High,
    Max,
}

impl Choice {
    /// Fills what it leaves open from the other. Another runtime's model and accounts would not suit it.
    pub fn over(self, lower: &Self) -> Self {
        let effort = self.effort.or(lower.effort);
        if self.runtime.is_some() && lower.runtime.is_some() && self.runtime != lower.runtime {
            return Self { effort, ..self };
        }
        Self {
            runtime: self.runtime.or(lower.runtime.clone()),
            model: self.model.or(lower.model.clone()),
            effort,
            accounts: if self.accounts.is_empty() { lower.accounts.clone() } else { self.accounts },
        }
    }

    /// As a fallback of `first`. One that names a runtime is a change of runtime, unless `first` names the same.
    pub fn after(self, first: &Self) -> Self {
        match self.runtime.is_some() && self.runtime != first.runtime {
            true => Self { effort: self.effort.or(first.effort), ..self },
            false => self.over(first),
        }
    }

    pub(crate) fn read(fields: &mut Fields<'_>) -> Self {
        let problems = fields.problems;
        Self {
            runtime: fields.optional("runtime", |value| runtime(value, problems)),
            model: fields.optional("model", scalars::text),
            ..Self::read_untemplated(fields)
        }
    }

    /// The keys that a node reads as a role does.
    pub(crate) fn read_untemplated(fields: &mut Fields<'_>) -> Self {
        let effort = fields.optional("effort", scalars::word);
        Self { effort, accounts: fields.list("account", scalars::name), ..Self::default() }
    }
}

/// `None` if the key is absent, so that an empty list can take a role's away.
pub(crate) fn read_fallbacks(fields: &mut Fields<'_>) -> Option<Vec<Choice>> {
    let (list, problems) = (fields.take("fallbacks")?, fields.problems);
    if fields::items(list).len() > MAX_FALLBACKS {
        problems.add(Diagnostic::error(list.span, "these are too many fallbacks", format!("keep {MAX_FALLBACKS}")));
    }
    Some(fields::items(list).iter().filter_map(|item| fallback(item, problems)).collect())
}

fn fallback(value: &Value, problems: &Problems) -> Option<Choice> {
    if let Ok(word) = scalars::text(value) {
        let remedy = format!("write `{{ runtime: {word} }}` or `{{ account: {word} }}`");
        problems.add(Diagnostic::error(value.span, "a fallback must be a map", remedy));
        return None;
    }
    let mut fields = Fields::of(value, "a fallback", problems)?;
    let choice = Choice::read(&mut fields);
    fields.finish();
    Some(choice)
}

pub(crate) fn runtime(value: &Value, problems: &Problems) -> Result<String, Diagnostic> {
    let name = scalars::name(value)?;
    let is_near = |usual: &&str| strsim::damerau_levenshtein(&name.to_lowercase(), usual) <= usual.len() / 4;
    if !USUAL_RUNTIMES.contains(&name.as_str()) && USUAL_RUNTIMES.iter().any(is_near) {
        let message = format!("`{name}` is no built-in runtime, so a runner's baton.toml must define it");
        problems.add(Diagnostic::warning(value.span, message, names::suggest(&name, USUAL_RUNTIMES)));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(runtime: &str, model: &str, account: &str) -> Choice {
        let named = |name: &str| Some(name.to_owned()).filter(|name| !name.is_empty());
        Choice { runtime: named(runtime), model: named(model), effort: None, accounts: Vec::from_iter(named(account)) }
    }

    #[test]
    fn a_model_and_an_account_do_not_carry_over_to_another_runtime() {
        let role = choice("claude", "opus", "work");
        assert_eq!(choice("", "haiku", "").over(&role), choice("claude", "haiku", "work"));
        assert_eq!(choice("codex", "", "").over(&role), choice("codex", "", ""));
        assert_eq!(choice("", "", "spare").after(&role), choice("claude", "opus", "spare"));
        assert_eq!(choice("codex", "", "").after(&choice("", "opus", "work")), choice("codex", "", ""));
    }
}
