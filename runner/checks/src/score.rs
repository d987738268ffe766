//! The scorecard. Each score is a share of things that were counted, and what was not counted has none.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::drift::{coverage, drift};
use crate::finding::{Report, Severity};
use crate::reports::{Reports, TestResult};
use crate::rules::Guardrails;
use crate::source::Tree;
use crate::spec::Spec;
use crate::{Error, Result, Trial};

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
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Measure {
    Spec,
    Drift,
    Tests,
    Coverage,
    Security,
    Accessibility,
    Conventions,
}

#[derive(Serialize)]
pub struct Score {
    pub measure: Measure,
    /// Rounded down, so that 100 means all.
    pub percent: Option<f64>,
    /// With its numbers. Without a score, it says why there is none.
    pub formula: String,
    pub threshold: Option<f64>,
    pub holds: bool,
}

#[derive(Serialize)]
pub struct Scorecard {
    pub scores: Vec<Score>,
}

struct Evidence {
    findings: Report,
    drifts: Report,
    /// Those that are covered, and all.
    requirements: (usize, usize),
    reports: Reports,
}

impl Scorecard {
    /// `reports` are files, or folders of them. `thresholds` win over those of the settings.
    pub fn of(
        tree: &Tree,
        guardrails: &Guardrails,
        reports: &[PathBuf],
        thresholds: &BTreeMap<Measure, f64>,
    ) -> Result<Self> {
        let evidence = Evidence {
            findings: guardrails.check(tree, tree.files())?,
            drifts: drift(tree, &guardrails.settings)?,
            requirements: coverage(tree, &Spec::of(tree)?),
            reports: read(reports)?,
        };
        let score = |measure| {
            let threshold = thresholds.get(&measure).or(guardrails.settings.thresholds.get(&measure));
            Score::new(measure, evidence.counts(measure), threshold.copied())
        };
        Ok(Self { scores: Measure::iter().map(score).collect() })
    }
}

impl Evidence {
    /// A part, and the whole.
    fn counts(&self, measure: Measure) -> (usize, usize) {
        match measure {
            Measure::Spec => self.requirements,
            Measure::Drift => {
                let compared = self.drifts.checked.values().sum();
                (compared - self.drifts.findings.len(), compared)
            }
            Measure::Tests => {
                let passed = self.reports.tests.values().filter(|test| test.result == TestResult::Passed);
                (passed.count(), self.reports.tests.len())
            }
            Measure::Coverage => {
                let lines = || self.reports.coverage.values().flat_map(BTreeMap::values);
                (lines().filter(|has_run| **has_run).count(), lines().count())
            }
            Measure::Security | Measure::Accessibility | Measure::Conventions => self.clean_files(&measure.to_string()),
        }
    }

    fn clean_files(&self, category: &str) -> (usize, usize) {
        let Report { findings, checked, .. } = &self.findings;
        let counting = findings.iter().filter(|it| it.category == category && it.severity >= Severity::Warning);
        let with_findings = counting.map(|finding| &finding.place.file).collect::<BTreeSet<_>>().len();
        let checked = checked.get(category).copied().unwrap_or(0);
        (checked.saturating_sub(with_findings), checked)
    }
}

impl Measure {
    fn formula(self, part: usize, whole: usize) -> String {
        match self {
            _ if whole == 0 => format!("not measured: {}", self.why_not()),
            Self::Spec => format!("{part} with code and a test / {whole} requirements"),
            Self::Drift => format!("{part} that agree / {whole} comparisons"),
            Self::Tests => format!("{part} passed / {whole} tests"),
            Self::Coverage => format!("{part} run by tests / {whole} lines"),
            _ => format!("{part} without a finding / {whole} files that its rules apply to"),
        }
    }

    fn why_not(self) -> &'static str {
        match self {
            Self::Spec => "there are no requirements",
            Self::Drift => "`baton drift` says why nothing was compared",
            Self::Tests => "no JUnit report was given",
            Self::Coverage => "no lcov or Cobertura report was given",
            Self::Security => "no rule of that category applies to a file",
            Self::Accessibility => "no rule of that category applies to a file with JSX",
            Self::Conventions => "no rule in .baton/checks/conventions.yaml applies to a file",
        }
    }
}

impl Score {
    fn new(measure: Measure, (part, whole): (usize, usize), threshold: Option<f64>) -> Self {
        let percent = (1000 * part).checked_div(whole).map(|tenths| tenths as f64 / 10.0);
        let holds = threshold.is_none_or(|least| percent.is_some_and(|percent| percent >= least));
        Self { measure, percent, formula: measure.formula(part, whole), threshold, holds }
    }
}

/// In the `scorecard` SOP, they come as a trial.
fn read(places: &[PathBuf]) -> Result<Reports> {
    let mut reports = Reports::default();
    for place in places {
        let unreadable = |error: walkdir::Error| Error::Unreadable(place.display().to_string(), error.into());
        for entry in walkdir::WalkDir::new(place) {
            let entry = entry.map_err(unreadable)?;
            if !entry.file_type().is_file() {
                continue;
            }
            let content = std::fs::read(entry.path())?;
            match serde_json::from_slice::<Trial>(&content) {
                Ok(trial) => reports.extend(trial.reports),
                Err(_) => reports.read(&String::from_utf8_lossy(&content)),
            }
        }
    }
    Ok(reports)
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let percent = self.percent.map(|percent| format!("{percent}%")).unwrap_or_default();
        write!(out, "{:<13} {percent:>6}  {}", self.measure.to_string(), self.formula)?;
        match self.threshold {
            Some(least) if self.holds => write!(out, "; it has the {least}% that it needs"),
            Some(least) => write!(out, "; IT NEEDS {least}%"),
            None => Ok(()),
        }
    }
}
