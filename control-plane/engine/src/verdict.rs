//! What is said about work, by scripts, agents and people alike.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{NodeKey, Principal, Timestamp, Workspace};

/// Who decided what about which trees and artifacts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub node: NodeKey,
    pub principal: Principal,
    pub opinion: Opinion,
    pub workspace: Workspace,
    /// Digests by `NODE/NAME`.
    pub artifacts: BTreeMap<String, String>,
    pub time: Timestamp,
}

/// A verdict as its author gives it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    pub decision: Decision,
    pub reason: String,
    pub findings: Vec<Finding>,
    pub criteria: Vec<Criterion>,
    pub evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Pass,
    Reject,
    /// The work could not be judged or done.
    Fail,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub title: String,
    pub severity: Severity,
    pub category: String,
    /// Empty for a finding about no one file.
    pub file: String,
    pub line: Option<u32>,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub met: bool,
    pub evidence: String,
}

impl Opinion {
    pub fn bare(decision: Decision, reason: impl Into<String>) -> Self {
        Self { decision, reason: reason.into(), findings: Vec::new(), criteria: Vec::new(), evidence: Vec::new() }
    }

    /// What the next try should know beyond the reason, as paragraphs.
    pub(crate) fn details(&self) -> String {
        let unmet = self.criteria.iter().filter(|criterion| !criterion.met);
        let lists = [
            ("Findings", self.findings.iter().map(ToString::to_string).collect::<Vec<_>>()),
            (
                "Criteria that are not met",
                unmet.map(|unmet| format!("{} {}", unmet.criterion, unmet.evidence)).collect(),
            ),
            ("Evidence", self.evidence.clone()),
        ];
        let mut text = String::new();
        for (title, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("\n{title}:\n\n");
            text.extend(items.iter().map(|item| format!("- {}\n", item.trim())));
        }
        text
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => {}
            (file, None) => write!(f, "{file}: ")?,
            (file, Some(line)) => write!(f, "{file}:{line}: ")?,
        }
        write!(f, "{} ({})", self.title, format!("{} {}", self.severity, self.category).trim())?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, "\n  {}", self.detail) }
    }
}
