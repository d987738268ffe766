//! How a role learns: its `targets` and `evolve`, and a project's `memory`.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Problems};
use crate::read::{Fields, scalars};
use crate::yaml::{Content, Value};

/// What a role's work is to reach.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Targets {
    /// The least share of its work that passes the first time.
    pub first_pass: f64,
    /// The most for each piece of work.
    pub send_backs: f64,
    /// The greatest share of its work in which a fault gets through.
    pub escapes: f64,
}

/// A role has this once it has opted in.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Evolution {
    pub suite: Suite,
}

/// How much of the golden suite is run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    /// At most so many, the newest first.
    pub tasks: u32,
    /// For each task.
    pub trials: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MemorySettings {
    /// What lessons may take of a prompt.
    pub tokens: u32,
    /// Whether an agent with a network still counts as having read no outside text.
    pub trusts_network: bool,
}

impl Default for Targets {
    fn default() -> Self {
        Self { first_pass: 0.7, send_backs: 0.5, escapes: 0.1 }
    }
}

impl Default for Suite {
    fn default() -> Self {
        Self { tasks: 12, trials: 3 }
    }
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { tokens: 1500, trusts_network: false }
    }
}

impl Suite {
    /// Fewer are too little evidence, however often they are tried.
    pub const FEWEST_TASKS: u32 = 3;
    pub const MOST_TASKS: u32 = 50;
    pub const TRIALS: RangeInclusive<u32> = 1..=10;
}

impl Targets {
    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let (mut fields, usual) = (Fields::of(value, "`targets`", problems)?, Self::default());
        let targets = Self {
            first_pass: fields.optional("first_pass", share).unwrap_or(usual.first_pass),
            send_backs: fields.optional("send_backs", rate).unwrap_or(usual.send_backs),
            escapes: fields.optional("escapes", share).unwrap_or(usual.escapes),
        };
        fields.finish();
        Some(targets)
    }
}

impl Evolution {
    /// `true`, `false` or a map.
    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        if !matches!(value.content, Content::Map(_)) {
            return problems.keep(scalars::boolean(value))?.then(Self::default);
        }
        let (mut fields, usual) = (Fields::of(value, "`evolve`", problems)?, Suite::default());
        let tasks = fields.optional("tasks", |value| scalars::count(value, Suite::FEWEST_TASKS..=Suite::MOST_TASKS));
        let trials = fields.optional("trials", |value| scalars::count(value, Suite::TRIALS));
        fields.finish();
        Some(Self { suite: Suite { tasks: tasks.unwrap_or(usual.tasks), trials: trials.unwrap_or(usual.trials) } })
    }
}

impl MemorySettings {
    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let (mut fields, usual) = (Fields::of(value, "`memory`", problems)?, Self::default());
        let settings = Self {
            tokens: fields.optional("tokens", |value| scalars::count(value, 0..=20_000)).unwrap_or(usual.tokens),
            trusts_network: fields.optional("trust_network", scalars::boolean).unwrap_or(usual.trusts_network),
        };
        fields.finish();
        Some(settings)
    }
}

fn share(value: &Value) -> Result<f64, Diagnostic> {
    let text = scalars::text(value)?;
    let mistake =
        || Diagnostic::error(value.span, format!("`{text}` is no share"), "write one up to 100%, like 80% or 0.8");
    scalars::parse_share(&text).ok_or_else(mistake)
}

fn rate(value: &Value) -> Result<f64, Diagnostic> {
    let text = scalars::text(value)?;
    let mistake = || Diagnostic::error(value.span, format!("`{text}` is no rate"), "write a number from 0, like 0.5");
    text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0).ok_or_else(mistake)
}
