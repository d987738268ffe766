//! A verdict as a node writes it: the arguments of `submit_verdict`, and the file in `BATON_VERDICT`.
//!
//! The comments on these types are what an agent reads of the tool.

use baton_proto::v1;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

/// Without its outputs. It goes into the run's log, and into a prompt.
const MAX_OPINION_BYTES: usize = 256 << 10;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// `pass`: the work may go on. `reject`: it is wanting, and goes back. `fail`: you could not do your job.
    pub decision: Decision,
    /// Why, in a sentence or two. The author of the work reads it.
    reason: String,
    #[serde(default)]
    findings: Vec<Finding>,
    /// A verdict on each acceptance criterion that you were given.
    #[serde(default)]
    criteria: Vec<Criterion>,
    /// What you ran or saw, such as a command and its result.
    #[serde(default)]
    evidence: Vec<String>,
    /// Values for later steps.
    #[serde(default)]
    pub outputs: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Pass,
    Reject,
    Fail,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Finding {
    /// One line.
    title: String,
    #[serde(default)]
    severity: Severity,
    /// One word, such as correctness, security, tests or style.
    category: Option<String>,
    /// The path from the top of the workspace.
    file: Option<String>,
    line: Option<u32>,
    /// What goes wrong, and how to mend it.
    detail: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Severity {
    Info,
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Criterion {
    /// Its text.
    criterion: String,
    met: bool,
    /// What shows that.
    evidence: Option<String>,
}

impl Submission {
    /// The error says what is wrong with it.
    pub fn parse(value: &Value) -> Result<Self, String> {
        let submission = Self::deserialize(value).map_err(|error| error.to_string())?;
        let opinion_bytes =
            value.to_string().len() - value.get("outputs").map_or(0, |outputs| outputs.to_string().len());
        let unmet = submission.criteria.iter().find(|criterion| !criterion.met);
        match (submission.decision, unmet) {
            _ if opinion_bytes > MAX_OPINION_BYTES => {
                Err(format!("it may have {} KiB: keep the findings that matter most", MAX_OPINION_BYTES >> 10))
            }
            (Decision::Pass, Some(unmet)) => {
                Err(format!("it passes the work, and says that `{}` is not met", unmet.criterion))
            }
            (Decision::Reject | Decision::Fail, _) if submission.reason.trim().is_empty() => {
                Err("its `reason` is empty".into())
            }
            _ => Ok(submission),
        }
    }

    /// `mask` is applied to every text.
    pub fn into_opinion(self, mask: impl Fn(&str) -> String) -> v1::Opinion {
        let optional = |text: Option<String>| mask(&text.unwrap_or_default());
        let finding = |finding: Finding| v1::Finding {
            title: mask(&finding.title),
            severity: v1::Severity::from(finding.severity).into(),
            category: optional(finding.category),
            file: optional(finding.file),
            line: finding.line.unwrap_or(0),
            detail: optional(finding.detail),
        };
        let criterion = |Criterion { criterion, met, evidence }| v1::Criterion {
            criterion: mask(&criterion),
            met,
            evidence: optional(evidence),
        };
        let decision = match self.decision {
            Decision::Pass => v1::Decision::Pass,
            Decision::Reject => v1::Decision::Reject,
            Decision::Fail => v1::Decision::Fail,
        };
        v1::Opinion {
            decision: decision.into(),
            reason: mask(self.reason.trim()),
            findings: self.findings.into_iter().map(finding).collect(),
            criteria: self.criteria.into_iter().map(criterion).collect(),
            evidence: self.evidence.iter().map(|text| mask(text)).collect(),
        }
    }
}

impl From<Severity> for v1::Severity {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Info,
            Severity::Low => Self::Low,
            Severity::Medium => Self::Medium,
            Severity::High => Self::High,
            Severity::Critical => Self::Critical,
        }
    }
}
