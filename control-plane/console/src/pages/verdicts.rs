//! What judges have said.

use baton_proto::readable::user_in;
use baton_proto::v1::{CriterionStanding, Verdict};
use maud::{Markup, html};

use crate::view::{badge, markdown, time};

pub fn criteria(criteria: &[CriterionStanding]) -> Markup {
    html! {
        ul.criteria {
            @for CriterionStanding { criterion, met, node, evidence } in criteria {
                @let (state, words) = match met {
                    Some(true) => ("pass", "met"),
                    Some(false) => ("reject", "not met"),
                    None => ("pending", "open"),
                };
                li {
                    span.badge data-is=(state) { (words) }
                    div { (criterion) @if !evidence.is_empty() { p.muted { (node) ": " (evidence) } } }
                }
            }
        }
    }
}

pub fn verdict(node: &str, verdict: &Verdict) -> Markup {
    let opinion = verdict.opinion.clone().unwrap_or_default();
    html! {
        .verdict {
            p {
                (badge(opinion.decision())) " " strong { (node) } " "
                span.muted {
                    @if let Some(name) = user_in(&verdict.principal) { (name) ", " } (time(verdict.time))
                }
            }
            (markdown(&opinion.reason))
            @for finding in &opinion.findings {
                p {
                    (badge(finding.severity())) " "
                    @if let Some(place) = finding.place() { code { (place) } " " }
                    (finding.title) " " span.muted { (finding.detail) }
                }
            }
        }
    }
}
