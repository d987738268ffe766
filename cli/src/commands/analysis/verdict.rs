//! In a script node, what a check finds is the node's verdict. Several checks in one script add to the same.

use baton_checks::{Finding, Report, Severity, Skipped, Suppressed};

use crate::step::verdict::{Decision, Remark, Verdict, Weight};
use crate::step::{is_script, variable};

/// What a change has suppressed, or made unreadable, is shown to whoever approves it.
pub fn of_report(report: &Report, objections: usize, is_of_a_change: bool) -> anyhow::Result<()> {
    let mut remarks: Vec<_> = report.findings.iter().map(on_finding).collect();
    if is_of_a_change {
        remarks.extend(report.suppressed.iter().map(on_suppression));
        remarks.extend(report.skipped.iter().map(on_skip));
    }
    add(objections == 0, &report.summary(), remarks)
}

pub fn plain(passes: bool, reason: &str) -> anyhow::Result<()> {
    add(passes, reason, Vec::new())
}

fn add(passes: bool, reason: &str, remarks: Vec<Remark>) -> anyhow::Result<()> {
    if !is_script() {
        return Ok(());
    }
    let mut verdict = match std::fs::read(variable("BATON_VERDICT")).unwrap_or_default() {
        earlier if earlier.is_empty() => Verdict::default(),
        // One that the script has written in its own way stands.
        earlier => match serde_json::from_slice(&earlier) {
            Ok(verdict) => verdict,
            Err(_) => return Ok(()),
        },
    };
    if !passes {
        verdict.decision = Decision::Reject;
    }
    verdict.reason = format!("{} {reason}", verdict.reason).trim().to_owned();
    verdict.add_findings(remarks);
    verdict.give()
}

fn on_finding(Finding { rule, category, severity, message, remedy, place, spec, .. }: &Finding) -> Remark {
    let severity = match severity {
        Severity::Error => Weight::High,
        Severity::Warning => Weight::Medium,
        Severity::Info | Severity::Off => Weight::Low,
    };
    let in_spec = spec.as_ref().map(|spec| format!("The spec: {spec}. ")).unwrap_or_default();
    Remark {
        title: format!("{message} [{rule}]"),
        severity,
        category: category.to_string(),
        file: place.file.to_string(),
        line: place.line,
        detail: format!("{in_spec}{remedy}"),
    }
}

fn on_suppression(Suppressed { finding, reason }: &Suppressed) -> Remark {
    let title = format!("it suppresses {}", finding.rule);
    Remark { title, severity: Weight::Low, detail: reason.to_string(), ..on_finding(finding) }
}

fn on_skip(Skipped { file, reason, .. }: &Skipped) -> Remark {
    let (title, category) = (format!("skipped: {reason}"), "checks".to_owned());
    Remark { title, severity: Weight::Low, category, file: file.to_string(), line: 0, detail: String::new() }
}
