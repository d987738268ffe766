//! A verdict as a node writes it: the arguments of `submit_verdict`, and the file in `BATON_VERDICT`.
//!
//! The comments on these types are what an agent reads of the tool.

use baton_proto::v1;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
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
    /// Its number, or its text.
    #[serde(deserialize_with = "text_or_number")]
    criterion: String,
    met: bool,
    /// What shows that.
    evidence: Option<String>,
}

impl Submission {
    /// A verdict on one of `criteria` gets that one's own text. The error says what is wrong with it.
    pub fn parse(value: &Value, criteria: &[String]) -> Result<Self, String> {
        let mut submission = Self::deserialize(value).map_err(|error| error.to_string())?;
        for Criterion { criterion: given, .. } in &mut submission.criteria {
            if let Some(meant) = criterion_meant(given, criteria) {
                given.clone_from(meant);
            }
        }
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

    pub(crate) fn check_criteria(&self, criteria: &[String]) -> Result<(), String> {
        let is_judged = |text: &String| self.criteria.iter().any(|verdict| verdict.criterion == *text);
        match criteria.iter().zip(1..).find(|(text, _)| !is_judged(text)) {
            Some((text, number)) => Err(format!("its `criteria` have no verdict on number {number}, `{text}`")),
            None => Ok(()),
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
        let criterion = |Criterion { criterion, met, evidence }| v1::CriterionVerdict {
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

/// By its text, its number or both, whatever the case and the punctuation.
fn criterion_meant<'a>(given: &str, criteria: &'a [String]) -> Option<&'a String> {
    let letters = |text: &str| text.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "");
    let spellings = |text: &str, number: usize| [text.to_owned(), number.to_string(), format!("{number} {text}")];
    let is_meant =
        |(text, number): &(&String, usize)| spellings(text, *number).iter().any(|it| letters(it) == letters(given));
    criteria.iter().find(|text| *text == given).or(criteria.iter().zip(1..).find(is_meant).map(|(text, _)| text))
}

fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Number(number) => Ok(number.to_string()),
        other => String::deserialize(other).map_err(D::Error::custom),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_criterion_is_named_by_its_number_or_its_text() {
        let criteria = ["It adds.", "It prints `x`."].map(String::from);
        let is_complete = |first: Value, second: Value| {
            let verdicts = [first, second].map(|criterion| json!({ "criterion": criterion, "met": true }));
            let pass = json!({ "decision": "pass", "reason": "", "criteria": verdicts });
            Submission::parse(&pass, &criteria).unwrap().check_criteria(&criteria).is_ok()
        };
        assert!(is_complete(json!(1), json!("#2")) && is_complete(json!("it adds"), json!("2. It prints x")));
        assert!(!is_complete(json!(1), json!(1)) && !is_complete(json!(1), json!("It prints.")));
    }
}
