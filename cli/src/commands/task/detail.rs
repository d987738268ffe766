//! All that is known of one task, as `baton task show` and the board put it into words.

use baton_proto::readable::name_in;
use baton_proto::v1::task_entry::Happening;
use baton_proto::v1::{CardMove, CriterionStanding, GetTaskResponse, PullRequest, Run, Task, TaskEntry, TaskLink};

use super::standing;
use crate::asking::{Asking, with_awaited_runs};
use crate::client::Client;
use crate::view::{Word, rfc3339};
use crate::{print, sentences};

pub struct Detail {
    pub task: Task,
    pub links: Vec<TaskLink>,
    pub runs: Vec<String>,
    pub criteria: Vec<CriterionStanding>,
    pub pull_requests: Vec<PullRequest>,
    pub entries: Vec<TaskEntry>,
    /// The one that its card follows.
    pub run: Option<Run>,
    findings: Vec<String>,
    pub questions: Vec<Asking>,
}

impl Detail {
    pub async fn fetch(client: &Client, key: String) -> anyhow::Result<Self> {
        let found = client.task(&key).await?;
        let GetTaskResponse { task, links, runs, criteria, pull_requests, .. } = found;
        let task = task.unwrap_or_default();
        let entries = client.thread(&task.key).await?;
        let (run, findings, questions) = Default::default();
        let mut detail = Self { task, links, runs, criteria, pull_requests, entries, run, findings, questions };
        detail.read_runs(client).await?;
        Ok(detail)
    }

    async fn read_runs(&mut self, client: &Client) -> anyhow::Result<()> {
        if self.task.run.is_empty() {
            return Ok(());
        }
        for (run, mut nodes) in with_awaited_runs(client, &self.task.run).await? {
            // The task has its own list of criteria, with the verdicts that still hold.
            let opinions =
                nodes.iter_mut().flat_map(|node| &mut node.verdicts).flat_map(|verdict| &mut verdict.opinion);
            opinions.for_each(|opinion| opinion.criteria.clear());
            self.findings.extend(sentences::findings(&nodes));
            self.questions.extend(Asking::all_in(&run, &nodes));
            self.run.get_or_insert(run);
        }
        Ok(())
    }

    /// What a decision needs comes last, where a terminal shows it.
    pub fn paragraphs(&self) -> Vec<String> {
        let mut all = vec![self.heading(), self.task.description.clone(), self.relations(), self.history()];
        all.extend(self.for_decision());
        all.iter().filter(|text| !text.is_empty()).map(|text| print::harmless(text)).collect()
    }

    pub fn heading(&self) -> String {
        let Task { key, title, owner, sop, usd, tokens, .. } = &self.task;
        let (kind, priority, cost) = (self.task.r#type().word(), self.task.priority().word(), print::usd(*usd));
        let facts = format!("{kind}, {priority} priority, owned by {owner}, SOP {sop}. Cost: {cost}, {tokens} tokens.");
        format!("{key}  {title}\n{facts}\n{}", standing(&self.task))
    }

    pub fn relations(&self) -> String {
        let mut lines: Vec<_> = self.links.iter().map(|link| link.readable(&self.task.key)).collect();
        lines.extend(self.task.attachments.iter().map(|attachment| format!("Attached: {}", attachment.name)));
        lines.extend((!self.task.issue.is_empty()).then(|| format!("Issue: {}", self.task.issue)));
        lines.extend(self.task.recalls.iter().cloned());
        lines.extend((!self.runs.is_empty()).then(|| format!("Runs: {}", self.runs.join(", "))));
        lines.extend(self.deliveries().lines().map(str::to_owned));
        lines.join("\n")
    }

    pub fn deliveries(&self) -> String {
        let pull_line = |pull: &PullRequest| format!("Pull request: {} ({})", pull.url, pull.state().word());
        let mut lines: Vec<_> = self.pull_requests.iter().map(pull_line).collect();
        if let Some(run) = &self.run {
            lines.extend(run.latest_deliveries().map(|delivery| {
                let how = if delivery.published {
                    String::new()
                } else {
                    format!(" To get it: baton pull {}", self.task.key)
                };
                format!("Delivered to the branch {}.{how}", sentences::branch_of(run, delivery))
            }));
        }
        lines.join("\n")
    }

    pub fn history(&self) -> String {
        let line = |entry: &TaskEntry| {
            let words = match entry.happening.as_ref()? {
                Happening::Comment(text) => format!("wrote:\n    {}", text.replace('\n', "\n    ")),
                Happening::Move(CardMove { from, to, reason }) if reason.is_empty() => format!("{from} → {to}"),
                Happening::Move(CardMove { from, to, reason }) => format!("{from} → {to}: {}", print::one_line(reason)),
                Happening::Change(words) => print::one_line(words),
            };
            let name = name_in(&entry.principal).unwrap_or("Baton");
            Some(format!("  {}  {name}  {words}", rfc3339(entry.time).unwrap_or_default()))
        };
        format!("Thread and history:\n{}", self.entries.iter().filter_map(line).collect::<Vec<_>>().join("\n"))
    }

    /// Its criteria, what was found, and what is asked.
    pub fn for_decision(&self) -> Vec<String> {
        let line = |(CriterionStanding { criterion, met, node, evidence }, number): (&CriterionStanding, u32)| {
            let Some(met) = met else { return format!("\n  {number}. [no verdict] {criterion}") };
            let (mark, source) =
                (if *met { "met" } else { "NOT MET" }, format!("`{node}`: {}", print::one_line(evidence)));
            format!("\n  {number}. [{mark}] {criterion}\n     {}", source.trim_end_matches(": "))
        };
        let criteria: String = self.criteria.iter().zip(1..).map(line).collect();
        let mut all = Vec::from_iter((!criteria.is_empty()).then(|| format!("Criteria:{criteria}")));
        all.extend(self.findings.clone());
        all.extend(self.questions.iter().map(Asking::sentence));
        all
    }

    pub fn how_to_reply(&self) -> Vec<String> {
        self.questions.iter().map(Asking::how_to_reply).collect()
    }
}
