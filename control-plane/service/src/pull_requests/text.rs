//! What Baton writes on a pull request. All that an agent or an outsider has written is made inert first.

use std::collections::BTreeMap;

use baton_engine::{Decision, NodeKey, Principal, Spend, Verdict};
use baton_integrations::text::inert;
use baton_sop::NodeKind;
use baton_store::Reader;

use crate::runs::run_named;
use crate::{ControlPlane, CriterionStanding, Result, RunView};

const BEGIN: &str = "<!-- baton:begin ";
const END: &str = "<!-- baton:end -->";
/// The output by which a node shows its proof.
const RECEIPT: &str = "receipt";
/// GitHub takes 65,536 in all.
const MAX_SECTION_CHARS: usize = 12_000;
const MAX_REASON_CHARS: usize = 600;
const MAX_FINDING_CHARS: usize = 2000;

/// Baton's part of a pull request's text. People may write around it.
pub(super) struct Description {
    opening: String,
    text: String,
}

impl Description {
    pub fn is_in(&self, body: &str) -> bool {
        body.contains(&self.opening)
    }

    pub fn put_into(&self, body: &str) -> String {
        let (body, block) = (body.replace("\r\n", "\n"), format!("{}\n\n{}\n\n{END}", self.opening, self.text));
        match body.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1))) {
            Some((before, after)) => format!("{before}{block}{after}"),
            None => format!("{body}\n\n{block}").trim_start().to_owned(),
        }
    }
}

impl ControlPlane {
    pub(super) async fn describe(&self, db: &mut Reader, run: &RunView) -> Result<Description> {
        let (mut verdicts, mut receipts) = (Vec::new(), Vec::new());
        for id in run.spec().lineage(&run.row.id) {
            let row = run_named(db, &id).await?;
            let view = self.view_of(db, row).await?;
            verdicts.extend(latest_verdicts(db, &view).await?.iter().map(|verdict| verdict_line(&view, verdict)));
            for state in db.all_nodes(&id).await?.into_values() {
                let receipt = state.round.result.and_then(|mut result| result.outputs.remove(RECEIPT));
                receipts.extend(receipt.as_ref().and_then(|receipt| receipt.as_str()).map(inert));
            }
        }
        let family = run_named(db, &run.row.family).await?;
        let task = db.task_of_run(&family.id).await?.filter(|_| run.spec().task.is_some());
        let mut lead = format!("Made by Baton in the run `{}`, of the SOP {}.", family.id, inert(&family.sop));
        let (mut criteria, mut spend) = (Vec::new(), family.state.spend);
        if let Some(task) = task {
            lead += &format!(" Its task is `{}`: {}", task.key, inert(&task.brief.title));
            // An alert's address is nothing for a public forge.
            lead.extend(
                task.brief
                    .issue
                    .iter()
                    .filter(|issue| !issue.is_alert)
                    .map(|issue| format!("\n\nIt comes from <{}>.", issue.url)),
            );
            lead.extend(task.brief.recalls.iter().map(|notice| format!("\n\n{}", inert(notice))));
            criteria = self.standing_of_criteria(db, &task).await?.iter().map(criterion_line).collect();
            spend = task.spend;
        }
        let sections = [
            section("Criteria", &criteria, "It has none."),
            section("Verdicts", &verdicts, "Nothing has judged it."),
            section("Proof", &receipts, "It has none."),
            section("Cost", &[cost_line(spend)], ""),
        ];
        Ok(Description {
            opening: format!("{BEGIN}{} -->", family.id),
            text: format!("{lead}\n\n{}", sections.join("\n\n")),
        })
    }

    /// `None` if there is nothing to say.
    pub(super) async fn review_text(
        &self,
        db: &mut Reader,
        run: &RunView,
        judges: &[NodeKey],
        message: &str,
    ) -> Result<Option<String>> {
        let mut paragraphs = Vec::from_iter((!message.is_empty()).then(|| inert(message)));
        for Verdict { node, opinion, .. } in latest_verdicts(db, run).await? {
            let is_script = matches!(run.node(node).kind, NodeKind::Run { .. });
            let says_nothing = is_script && opinion.decision == Decision::Pass && opinion.findings.is_empty();
            if !judges.contains(&node.node()) || says_nothing {
                continue;
            }
            let title = format!("{}: {}", inert(&run.name(node)), word_for(opinion.decision));
            let findings = opinion.findings.iter().map(|finding| item(&cut(&finding.to_string(), MAX_FINDING_CHARS)));
            let reason = format!("{}\n", inert(&cut(&opinion.reason, MAX_FINDING_CHARS)));
            paragraphs.push(section(&title, &[reason].into_iter().chain(findings).collect::<Vec<_>>(), ""));
        }
        let commit = run.spec().first_base().0.first().map_or("", |checkout| &checkout.commit);
        let signature =
            format!("Baton reviewed {commit:.10} in the run `{}`. {}", run.row.family, cost_line(run.row.state.spend));
        Ok((!paragraphs.is_empty())
            .then(|| format!("{}\n\n{signature}", cut(&paragraphs.join("\n\n"), 4 * MAX_SECTION_CHARS))))
    }
}

/// Those of this round, in the SOP's order.
async fn latest_verdicts(db: &mut Reader, run: &RunView) -> Result<Vec<Verdict>> {
    let all = db.verdicts(&run.row.id, NodeKey::ALL).await?.into_iter();
    let mut latest: BTreeMap<_, _> = all.map(|verdict| (verdict.node, verdict)).collect();
    for (key, state) in db.all_nodes(&run.row.id).await? {
        if state.round.input.is_none() {
            latest.remove(&key);
        }
    }
    Ok(latest.into_values().collect())
}

fn verdict_line(run: &RunView, Verdict { node, principal, opinion, .. }: &Verdict) -> String {
    let by = if let Principal::User(name) = principal { format!(" by {name}") } else { String::new() };
    let line =
        format!("{}: {}{by}. {}", run.name(*node), word_for(opinion.decision), cut(&opinion.reason, MAX_REASON_CHARS));
    item(&line)
}

fn criterion_line(CriterionStanding { criterion, met, node, evidence }: &CriterionStanding) -> String {
    let evidence = cut(evidence, MAX_REASON_CHARS);
    let (sign, standing) = match met {
        Some(true) => ('x', format!("Met, says {node}. {evidence}")),
        Some(false) => (' ', format!("Not met, says {node}. {evidence}")),
        None => (' ', "No review has judged it on these files.".to_owned()),
    };
    format!("- [{sign}] {}", inert(&format!("{criterion}\n{standing}")).replace('\n', "\n  "))
}

fn cost_line(spend: Spend) -> String {
    let unpriced = if spend.unpriced_tokens > 0 { ", some of which have no price" } else { "" };
    format!("{:.2} USD for {} tokens{unpriced}.", spend.usd(), spend.tokens)
}

fn word_for(decision: Decision) -> &'static str {
    match decision {
        Decision::Pass => "passed",
        Decision::Reject => "rejected",
        Decision::Fail => "could not judge it",
    }
}

fn item(text: &str) -> String {
    format!("- {}", inert(text).replace('\n', "\n  "))
}

fn section(title: &str, lines: &[String], if_none: &str) -> String {
    let text = if lines.is_empty() { if_none.to_owned() } else { cut(&lines.join("\n"), MAX_SECTION_CHARS) };
    format!("### {title}\n\n{}", text.trim_end())
}

fn cut(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_write_around_the_block_stays() {
        let description =
            |family: &str, text: &str| Description { opening: format!("{BEGIN}{family} -->"), text: text.into() };
        let first = description("r1", "one").put_into("Above.");
        let second = description("r2", "two").put_into(&format!("{first}\n\nBelow.").replace('\n', "\r\n"));
        assert_eq!(second, "Above.\n\n<!-- baton:begin r2 -->\n\ntwo\n\n<!-- baton:end -->\n\nBelow.");
        assert!(!description("r1", "").is_in(&second));
    }
}
