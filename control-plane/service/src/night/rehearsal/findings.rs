//! What a rehearsal has checked and found. A flaw that many tasks or runners share is told once.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::rehearsal::{Aspect, Flaw};

use crate::Result;

pub struct AspectReport {
    pub aspect: Aspect,
    pub checked: BTreeSet<String>,
    /// Those that are certain come first.
    pub shortcomings: Vec<Shortcoming>,
}

pub struct Shortcoming {
    pub flaw: Flaw,
    /// The names of the queue's entries. Empty if it is about the whole project.
    pub concerns: Vec<String>,
    pub runners: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Findings(BTreeMap<Aspect, AspectReport>);

/// Takes the findings about some entries of the queue.
pub(super) struct Concern<'a> {
    findings: &'a mut Findings,
    pub names: Vec<String>,
    runner: Option<String>,
}

impl Findings {
    pub fn about(&mut self, names: impl IntoIterator<Item = String>) -> Concern<'_> {
        Concern { findings: self, names: names.into_iter().collect(), runner: None }
    }

    pub fn into_reports(self) -> Vec<AspectReport> {
        let mut reports: Vec<_> = self.0.into_values().collect();
        for report in &mut reports {
            report.shortcomings.sort_by(|one, other| one.flaw.cmp(&other.flaw));
        }
        reports
    }

    fn of(&mut self, aspect: Aspect) -> &mut AspectReport {
        self.0.entry(aspect).or_insert_with(|| AspectReport {
            aspect,
            checked: BTreeSet::new(),
            shortcomings: Vec::new(),
        })
    }
}

impl Concern<'_> {
    pub fn on(self, runner: &str) -> Self {
        Self { runner: Some(runner.to_owned()), ..self }
    }

    pub fn checked(&mut self, aspect: Aspect, name: impl ToString) {
        self.findings.of(aspect).checked.insert(name.to_string());
    }

    pub fn add(&mut self, flaw: Flaw) {
        let known = &mut self.findings.of(flaw.aspect).shortcomings;
        let position = known.iter().position(|known| known.flaw == flaw).unwrap_or(known.len());
        if position == known.len() {
            known.push(Shortcoming { flaw, concerns: Vec::new(), runners: BTreeSet::new() });
        }
        let Shortcoming { concerns, runners, .. } = &mut known[position];
        runners.extend(self.runner.clone());
        for name in &self.names {
            if !concerns.contains(name) {
                concerns.push(name.clone());
            }
        }
    }

    /// What would be refused tonight is a problem. Only the control plane's own errors end the rehearsal.
    pub fn note<T>(&mut self, aspect: Aspect, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_ours() => Err(error),
            Err(error) => {
                self.add(aspect.problem(error));
                Ok(None)
            }
        }
    }
}
