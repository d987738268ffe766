//! Whose work a verdict or a send-back is about.

use baton_engine::learning::Performance;
use baton_engine::{Decision, Entry, Event, Finding, NodeKey, Opinion, Principal, Severity, Verdict};

use super::name_of;
use crate::Result;
use crate::memory::outside_text_of;
use crate::runs::LockedRun;
use crate::work::Work;

const MAX_CATEGORIES: usize = 20;
const MAX_CATEGORY_CHARS: usize = 30;
const MAX_TITLE_CHARS: usize = 150;

impl Work<'_> {
    /// `verdicts` and `sent_back` are what the entry has led to.
    pub(crate) async fn appraise(
        &mut self,
        run: &LockedRun,
        entry: &Entry,
        verdicts: &[Verdict],
        sent_back: &[NodeKey],
    ) -> Result<()> {
        if run.pinned.spec.roles.is_empty() {
            return Ok(());
        }
        let is_outsider = matches!(entry.principal, Principal::User(_) | Principal::Outside(_))
            || matches!(entry.event, Event::ForgeReplied { .. });
        for Verdict { node, opinion, workspace, .. } in verdicts {
            let usual_target = run.pinned.procedure.node(*node).on_reject.map(|rule| rule.to.into());
            let target = sent_back.first().copied().or(usual_target);
            let (own, mut subjects) = (*node, self.subjects(run, target, Some(name_of(workspace))).await?);
            subjects.retain(|subject| (&subject.run, subject.node) != (&run.row.id, own));
            self.apply_opinion(run, subjects, opinion, is_outsider).await?;
            if opinion.decision == Decision::Pass {
                self.note_judge(run, own, name_of(workspace)).await?;
            }
        }
        // Without a verdict, a job sends work back only for a conflict, which is nobody's fault.
        if verdicts.is_empty() && !matches!(entry.event, Event::JobEnded { .. }) {
            for &target in sent_back {
                let subjects = self.subjects(run, Some(target), None).await?;
                self.apply_opinion(run, subjects, &Opinion::bare(Decision::Reject, ""), is_outsider).await?;
            }
        }
        Ok(())
    }

    /// The agents at `target`, or else those that made the files, and the judges that have passed those.
    async fn subjects(
        &mut self,
        run: &LockedRun,
        target: Option<NodeKey>,
        files: Option<String>,
    ) -> Result<Vec<Performance>> {
        let mut at_target = match target {
            Some(key) => self.db.latest_performances(&run.row.id, key..=NodeKey(key.0 + NodeKey::STRIDE - 1)).await?,
            None => Vec::new(),
        };
        let files = files.or(at_target.first().map(|first| first.files.clone())).filter(|files| !files.is_empty());
        let Some(files) = files else { return Ok(at_target) };
        // Of several tries, only the one that was picked is judged.
        if at_target.iter().any(|performance| performance.files == files) {
            at_target.retain(|performance| performance.files == files);
        }
        let mut others = self.db.performances_with(&run.row.family, &files).await?;
        others.retain(|other| (other.is_judge || at_target.is_empty()) && !at_target.contains(other));
        Ok([at_target, others].concat())
    }

    async fn apply_opinion(
        &mut self,
        run: &LockedRun,
        subjects: Vec<Performance>,
        opinion: &Opinion,
        is_outsider: bool,
    ) -> Result<()> {
        if subjects.is_empty() || opinion.decision == Decision::Fail {
            return Ok(());
        }
        // Other runs of the family may judge the same work.
        self.lock_ledgers(run).await?;
        // A title goes into later prompts.
        let has_titles =
            !opinion.findings.is_empty() && outside_text_of(&mut self.db, &run.row.family).await?.is_none();
        let mut announced = Vec::new();
        for subject in subjects {
            let Some(before) = self.db.performance(&subject.attempt).await? else { continue };
            let mut after = before.clone();
            match opinion.decision {
                Decision::Pass => after.pass(),
                _ => after.reject(is_outsider),
            }
            for finding in opinion.findings.iter().filter(|finding| finding.severity != Severity::Info) {
                if after.findings.len() < MAX_CATEGORIES {
                    let title = if has_titles { title_of(finding) } else { String::new() };
                    after.findings.insert(category_of(finding), title);
                }
            }
            self.db.update_performance(&after).await?;
            let is_sent_back = after.appraisal.is_rejection() && !before.appraisal.is_rejection();
            if is_sent_back && after.is_scored && !after.is_judge && !announced.contains(&after.role) {
                self.announce_send_back(run, &after, &opinion.reason).await?;
                announced.push(after.role);
            }
        }
        Ok(())
    }

    /// So that it answers for what is found in these files later.
    async fn note_judge(&mut self, run: &LockedRun, node: NodeKey, files: String) -> Result<()> {
        if run.pinned.procedure.node(node).on_reject.is_none() {
            return Ok(());
        }
        for judge in self.db.latest_performances(&run.row.id, node..=node).await?.into_iter().filter(|it| it.is_judge) {
            self.db.update_performance(&Performance { files: files.clone(), ..judge }).await?;
        }
        Ok(())
    }
}

/// One word in lower case, whatever an agent has written.
fn category_of(finding: &Finding) -> String {
    let words = finding.category.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    match words.collect::<Vec<_>>().join("-").to_lowercase() {
        word if word.is_empty() => "other".to_owned(),
        word => format!("{word:.MAX_CATEGORY_CHARS$}"),
    }
}

fn title_of(finding: &Finding) -> String {
    format!("{:.MAX_TITLE_CHARS$}", finding.title.split_whitespace().collect::<Vec<_>>().join(" "))
}
