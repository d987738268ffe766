//! Tasks as `--json` prints them.

use baton_proto::v1;
use baton_proto::v1::task_entry::Happening;
use serde::Serialize;

use super::detail::Detail;
use crate::asking::Asking;
use crate::view::{Artifact, Word, non_empty, rfc3339};

#[derive(Serialize)]
pub struct Task {
    pub key: String,
    project: String,
    pub r#type: String,
    pub title: String,
    pub priority: String,
    pub owner: String,
    pub column: String,
    /// Null unless something blocks it.
    pub block: Option<Block>,
    sop: String,
    /// The one that its card follows, or null.
    run: Option<String>,
    pub usd: f64,
    tokens: u64,
    created_by: String,
    create_time: Option<String>,
    start_time: Option<String>,
    end_time: Option<String>,
}

#[derive(Serialize)]
pub struct Block {
    pub cause: String,
    reason: String,
    from: String,
}

#[derive(Serialize)]
pub struct TaskInFull<'a> {
    #[serde(flatten)]
    task: Task,
    description: &'a str,
    criteria: Vec<Criterion<'a>>,
    attachments: Vec<Artifact>,
    links: Vec<Link<'a>>,
    /// The page of the one that it comes from, or null.
    issue: Option<&'a str>,
    recalls: &'a [String],
    pull_requests: Vec<PullRequest<'a>>,
    runs: &'a [String],
    questions: Vec<Question<'a>>,
    history: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Criterion<'a> {
    criterion: &'a str,
    /// Null while no review has judged the present files.
    met: Option<bool>,
    node: &'a str,
    evidence: &'a str,
}

#[derive(Serialize)]
struct Link<'a> {
    task: &'a str,
    kind: String,
    other: &'a str,
}

#[derive(Serialize)]
struct PullRequest<'a> {
    url: &'a str,
    state: String,
}

#[derive(Serialize)]
struct Question<'a> {
    run: &'a str,
    node: &'a str,
    #[serde(flatten)]
    asked: crate::view::Question,
}

#[derive(Serialize)]
struct Entry<'a> {
    time: Option<String>,
    by: &'a str,
    #[serde(flatten)]
    happening: Happened<'a>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Happened<'a> {
    Comment { text: &'a str },
    Move { from: &'a str, to: &'a str, reason: &'a str },
    Change { text: &'a str },
}

impl From<&v1::Task> for Task {
    fn from(task: &v1::Task) -> Self {
        let (r#type, priority) = (task.r#type().word(), task.priority().word());
        let v1::Task { key, project, title, owner, column, block, sop, run, usd, tokens, created_by, .. } =
            task.clone();
        Self {
            key,
            project,
            r#type,
            title,
            priority,
            owner,
            column,
            block: block.map(|block| Block { cause: block.cause().word(), reason: block.reason, from: block.from }),
            sop,
            run: non_empty(run),
            usd,
            tokens,
            created_by,
            create_time: rfc3339(task.create_time),
            start_time: rfc3339(task.start_time),
            end_time: rfc3339(task.end_time),
        }
    }
}

impl<'a> From<&'a Detail> for TaskInFull<'a> {
    fn from(detail: &'a Detail) -> Self {
        let criterion = |v1::CriterionStanding { criterion, met, node, evidence }: &'a _| Criterion {
            criterion,
            met: *met,
            node,
            evidence,
        };
        let link = |link: &'a v1::TaskLink| Link { task: &link.task, kind: link.kind().word(), other: &link.other };
        let question = |Asking { run, node, question }: &'a _| Question { run, node, asked: question.into() };
        let pull_request = |pull: &'a v1::PullRequest| PullRequest { url: &pull.url, state: pull.state().word() };
        Self {
            task: (&detail.task).into(),
            description: &detail.task.description,
            criteria: detail.criteria.iter().map(criterion).collect(),
            attachments: detail.task.attachments.iter().cloned().map(Artifact::from).collect(),
            links: detail.links.iter().map(link).collect(),
            issue: Some(&*detail.task.issue).filter(|url| !url.is_empty()),
            recalls: &detail.task.recalls,
            pull_requests: detail.pull_requests.iter().map(pull_request).collect(),
            runs: &detail.runs,
            questions: detail.questions.iter().map(question).collect(),
            history: detail.entries.iter().filter_map(entry).collect(),
        }
    }
}

fn entry(entry: &v1::TaskEntry) -> Option<Entry<'_>> {
    let happening = match entry.happening.as_ref()? {
        Happening::Comment(text) => Happened::Comment { text },
        Happening::Move(v1::CardMove { from, to, reason }) => Happened::Move { from, to, reason },
        Happening::Change(text) => Happened::Change { text },
    };
    Some(Entry { time: rfc3339(entry.time), by: &entry.principal, happening })
}
