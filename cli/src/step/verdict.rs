//! The verdict that a step gives on its node, in the form of the file in `BATON_VERDICT`.

use baton_sop::Object;
use serde::{Deserialize, Serialize};

use super::variable;

/// With these, a verdict stays within its size.
const MAX_FINDINGS: usize = 100;
const MAX_TEXT_CHARS: usize = 300;
const MAX_REASON_CHARS: usize = 2000;

/// Only what a check may add to can be read back: no failure, and nothing with outputs.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub decision: Decision,
    pub reason: String,
    findings: Vec<Remark>,
    #[serde(skip_deserializing, skip_serializing_if = "Object::is_empty")]
    pub outputs: Object,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    #[default]
    Pass,
    Reject,
    #[serde(skip_deserializing)]
    Fail,
}

#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub title: String,
    pub severity: Weight,
    pub category: String,
    pub file: String,
    /// 0 for none.
    pub line: u32,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Weight {
    High,
    Medium,
    Low,
}

impl Verdict {
    pub fn new(decision: Decision, reason: &str) -> Self {
        Self { decision, reason: format!("{reason:.MAX_REASON_CHARS$}"), ..Self::default() }
    }

    /// Of too many, the weightiest stay.
    pub fn add_findings(&mut self, remarks: impl IntoIterator<Item = Remark>) {
        self.findings.extend(remarks.into_iter().map(Remark::shortened));
        self.findings.sort_by_key(|remark| remark.severity);
        self.findings.truncate(MAX_FINDINGS);
    }

    pub fn give(&self) -> anyhow::Result<()> {
        Ok(std::fs::write(variable("BATON_VERDICT"), serde_json::to_vec(self)?)?)
    }
}

impl Remark {
    fn shortened(self) -> Self {
        let [title, category, file, detail] =
            [self.title, self.category, self.file, self.detail].map(|text| format!("{:.MAX_TEXT_CHARS$}", text.trim()));
        Self { title, category, file, detail, ..self }
    }
}
