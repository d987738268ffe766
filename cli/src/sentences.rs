//! What the commands that show or follow a run say about it.

use std::collections::BTreeSet;

use baton_proto::readable::{elapsed, is_runner};
use baton_proto::v1::{Checkout, Delivery, Finding, Node, RefusedHost, Run};

use crate::print;
use crate::view::Word;

/// One sentence: the run's status, and what it took.
pub fn headline(run: &Run) -> String {
    let mut figures = vec![print::duration(elapsed(run.create_time, run.end_time))];
    figures.extend((run.tokens > 0).then(|| format!("{} tokens", run.tokens)));
    figures.extend((run.usd > 0.0).then(|| print::usd(run.usd)));
    figures.extend((run.unpriced_tokens > 0).then(|| format!("{} of the tokens have no price", run.unpriced_tokens)));
    let sentence =
        format!("Run {} of {}: {} ({}). {}", run.id, run.sop, run.status().word(), figures.join(", "), run.reason);
    print::one_line(&sentence)
}

/// An approver's diff starts at the base, so they need to know whose that is.
pub fn provenance(run: &Run) -> String {
    let commit = |base: &Checkout| format!("{:.12}{}", base.commit, of_folder(base));
    let commits: Vec<_> = run.bases().iter().filter(|base| !base.commit.is_empty()).map(commit).collect();
    let base = if commits.is_empty() { String::new() } else { format!(" from the commit {}", commits.join(" and ")) };
    let task = if run.task.is_empty() { String::new() } else { format!(" for {}", run.task) };
    let definitions = if run.applied { ", with applied definitions only" } else { "" };
    let trigger = run.triggers.last().map(|name| format!(" through the trigger `{name}`")).unwrap_or_default();
    format!("Started by {}{trigger}{task}{base}{definitions}.", run.started_by)
}

pub fn branch_of(run: &Run, delivery: &Delivery) -> String {
    delivery.branch.clone() + &run.base_of(delivery).map(of_folder).unwrap_or_default()
}

/// Nothing for a workspace of one repository.
fn of_folder(base: &Checkout) -> String {
    if base.path == "." { String::new() } else { format!(" of {}", base.path) }
}

/// A paragraph for each node whose latest verdict has findings or criteria.
pub fn findings(nodes: &[Node]) -> Vec<String> {
    let mut paragraphs = Vec::new();
    for node in nodes {
        let mut opinions = node.verdicts.iter().filter(|verdict| is_runner(&verdict.principal));
        let Some(opinion) = opinions.next_back().and_then(|verdict| verdict.opinion.as_ref()) else { continue };
        let mark = |met| if met { "met" } else { "not met" };
        let criteria =
            opinion.criteria.iter().map(|criterion| format!("{}: {}", mark(criterion.met), criterion.criterion));
        let lines = opinion.findings.iter().map(finding_line).chain(criteria);
        let text: String = lines.map(|line| format!("\n  {}", print::one_line(&line))).collect();
        paragraphs.extend((!text.is_empty()).then(|| format!("`{}` found:{text}", node.id)));
    }
    paragraphs
}

fn finding_line(finding: &Finding) -> String {
    let place = finding.place().map(|place| format!("{place}:")).unwrap_or_default();
    format!("{place} [{}] {} {}", finding.severity().word(), finding.title, finding.detail)
}

/// The hosts that were refused and the warnings, each once for its node.
pub fn remarks(nodes: &[Node]) -> Vec<String> {
    let mut remarks = Vec::new();
    for node in nodes {
        let mut sentences = BTreeSet::new();
        for footprint in node.attempts.iter().filter_map(|attempt| attempt.footprint.as_ref()) {
            for RefusedHost { host, remedy } in &footprint.refused_hosts {
                sentences.insert(format!("`{}` was refused {host}. To allow it, {remedy}", node.id));
            }
            sentences.extend(footprint.warnings.iter().map(|warning| format!("warning for `{}`: {warning}", node.id)));
        }
        remarks.extend(sentences.iter().map(|sentence| print::one_line(sentence)));
    }
    remarks
}
