//! `baton inbox`.

use baton_proto::v1::{InboxItem, InboxKind};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{Word, non_empty};

const TEXT_WIDTH: usize = 160;

#[derive(Serialize)]
pub(super) struct Item {
    kind: String,
    project: String,
    task: Option<String>,
    title: String,
    run: Option<String>,
    node: Option<String>,
    text: String,
    /// How many open tasks wait for it.
    unblocks: u32,
    priority: String,
}

pub async fn run(context: &Context) -> anyhow::Result<()> {
    let (client, project) =
        (Client::connect(context)?, if context.has_project_flag { context.project()? } else { String::new() });
    let items = client.inbox(&project).await?;
    if context.json {
        return print::json(&items.into_iter().map(Item::from).collect::<Vec<_>>());
    }
    if items.is_empty() {
        note!("Nothing waits for you.");
    }
    let paragraphs: Vec<_> = items.iter().map(paragraph).collect();
    Ok(print::bytes(paragraphs.join("\n").as_bytes())?)
}

pub(super) fn paragraph(item: &InboxItem) -> String {
    let InboxItem { task, run, node, .. } = item;
    if item.kind() == InboxKind::Problem {
        let text = print::harmless(item.text.trim()).replace('\n', "\n  ");
        return format!("{}  {}  (problem)\n  {text}\n", item.project, print::one_line(&item.title));
    }
    let node = print::node_for_shell(node);
    let look = if task.is_empty() { format!("baton status {run}") } else { format!("baton task show {task}") };
    let act = match item.kind() {
        InboxKind::Approval => format!(", then: baton approve {run} {node}"),
        InboxKind::Question => format!(", then: baton answer {run} {node} \"…\""),
        InboxKind::Help => format!(", then: baton retry {run} {node}"),
        InboxKind::Failure if !run.is_empty() => format!(", then: baton retry {run}"),
        InboxKind::Failure | InboxKind::Budget | InboxKind::Problem | InboxKind::Unspecified => String::new(),
    };
    let (name, kind) = (if task.is_empty() { run } else { task }, item.kind().word());
    let unblocks = if item.unblocks == 0 { String::new() } else { format!(", unblocks {}", item.unblocks) };
    let (title, text) = (print::one_line(&item.title), beginning_of(item).join("\n  "));
    format!("{name}  {title}  ({kind}{unblocks})\n  {text}\n  {look}{act}\n")
}

/// A failure's second line is what its script printed last.
fn beginning_of(item: &InboxItem) -> Vec<String> {
    let most = if item.kind() == InboxKind::Failure { 2 } else { 1 };
    print::first_lines(&item.text, most, |line| console::truncate_str(&print::one_line(line), TEXT_WIDTH, "…").into())
}

impl From<InboxItem> for Item {
    fn from(item: InboxItem) -> Self {
        let (kind, priority) = (item.kind().word(), item.priority().word());
        let InboxItem { project, task, title, run, node, text, unblocks, .. } = item;
        let [task, run, node] = [task, run, node].map(non_empty);
        Self { kind, project, task, title, run, node, text, unblocks, priority }
    }
}
