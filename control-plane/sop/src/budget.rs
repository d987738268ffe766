//! What a run and its child runs may use together, and what one node may spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Problems};
use crate::read::{Fields, fields, scalars};
use crate::yaml::Value;

const MAX_DEPTH: u32 = 32;
const MAX_RUNS: u32 = 100_000;

/// A cap that is `None` was not named.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
    /// Counts only while an attempt runs.
    pub time: Option<Duration>,
    /// Levels of runs, counting this one.
    pub depth: Option<u32>,
    /// Runs, counting this one.
    pub runs: Option<u32>,
}

/// For model requests alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Caps {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

impl Budget {
    /// For a run that no other called.
    pub const DEFAULT: Self = Self {
        usd: Some(100.0),
        tokens: Some(200_000_000),
        time: Some(Duration::from_secs(24 * 3600)),
        depth: Some(5),
        runs: Some(100),
    };

    /// These caps, and the other's where there are none.
    pub fn or(self, other: Self) -> Self {
        Self {
            usd: self.usd.or(other.usd),
            tokens: self.tokens.or(other.tokens),
            time: self.time.or(other.time),
            depth: self.depth.or(other.depth),
            runs: self.runs.or(other.runs),
        }
    }

    /// From keys and values as a command line has them.
    pub fn from_options(options: &[(&str, &str)]) -> Result<Self, String> {
        fields::from_options(options, Self::read)
    }

    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let mut fields = Fields::of(value, "`budget`", problems)?;
        let budget = Self {
            usd: fields.optional("usd", dollars),
            tokens: fields.optional("tokens", tokens),
            time: fields.optional("time", scalars::duration),
            depth: fields.optional("depth", |value| scalars::count(value, 1..=MAX_DEPTH)),
            runs: fields.optional("runs", |value| scalars::count(value, 1..=MAX_RUNS)),
        };
        fields.finish();
        Some(budget)
    }
}

impl Caps {
    /// From keys and values as a command line has them.
    pub fn from_options(options: &[(&str, &str)]) -> Result<Self, String> {
        fields::from_options(options, Self::read)
    }

    pub fn or(self, other: Self) -> Self {
        Self { usd: self.usd.or(other.usd), tokens: self.tokens.or(other.tokens) }
    }

    pub(crate) fn read(value: &Value, problems: &Problems) -> Option<Self> {
        let mut fields = Fields::of(value, "a node's `budget`", problems)?;
        let caps = Self { usd: fields.optional("usd", dollars), tokens: fields.optional("tokens", tokens) };
        fields.finish();
        Some(caps)
    }
}

fn dollars(value: &Value) -> Result<f64, Diagnostic> {
    scalars::parsed(value, "an amount above zero", "`20` or `0.5`", parse_dollars)
}

fn tokens(value: &Value) -> Result<u64, Diagnostic> {
    scalars::parsed(value, "a whole number above zero", "`500000`, `500k` or `2M`", parse_tokens)
}

pub fn parse_dollars(text: &str) -> Option<f64> {
    text.trim_start_matches('$').parse().ok().filter(|usd: &f64| usd.is_finite() && *usd > 0.0)
}

pub fn parse_tokens(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(['k', 'K', 'm', 'M']);
    let unit = match &text[digits.len()..] {
        "" => 1,
        "k" | "K" => 1_000,
        "m" | "M" => 1_000_000,
        _ => return None,
    };
    digits.replace('_', "").parse::<u64>().ok()?.checked_mul(unit).filter(|&tokens| tokens > 0)
}
