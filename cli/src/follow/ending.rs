//! What is said and done when a followed run has ended.

use baton_proto::v1::{LogCursor, Node, NodeKind, NodeStatus, ReadAgentEventsRequest, ReadLogRequest, Run, RunStatus};
use baton_workspace::LocalRepository;

use crate::client::Client;
use crate::context::Context;
use crate::exit::Quiet;
use crate::{fetching, print, sentences, view};

const FAILURES_SHOWN: usize = 3;
const TAIL_LINES: usize = 15;
const TAIL_BYTES: usize = 4 << 10;

pub async fn report(
    context: &Context,
    client: &Client,
    (run, nodes): (Run, Vec<Node>),
    repositories: &[LocalRepository],
) -> anyhow::Result<()> {
    explain_failures(client, &run.id, &nodes).await;
    for remark in sentences::findings(&nodes).into_iter().chain(sentences::remarks(&nodes)) {
        note!("{remark}");
    }
    // An output of several lines, such as a receipt, is for reading.
    for output in baton_proto::json::from_struct(run.outputs.clone().unwrap_or_default()).values() {
        if let Some(text) = output.as_str().filter(|text| text.trim().contains('\n')) {
            note!("{}", print::harmless(text));
        }
    }
    let deliveries = bring_home(client, &run, repositories).await;
    let has_succeeded = run.status() == RunStatus::Succeeded;
    if context.json {
        print::json(&view::Run::new(run, nodes))?;
    } else {
        say!("{}", sentences::headline(&run))?;
        for line in deliveries.iter().flatten() {
            say!("{line}")?;
        }
    }
    deliveries?;
    if has_succeeded { Ok(()) } else { Err(Quiet::FAILED.into()) }
}

/// Returns a sentence for each branch.
async fn bring_home(client: &Client, run: &Run, repositories: &[LocalRepository]) -> anyhow::Result<Vec<String>> {
    let (mut sentences, mut has_fetched, mut has_left_any) = (Vec::new(), false, false);
    for delivery in run.latest_deliveries() {
        let (base, mut is_home) = (run.base_of(delivery), delivery.published);
        for repository in repositories {
            if let Some(base) = base.filter(|_| !is_home)
                && repository.has(&base.commit).await?
            {
                fetching::receive(client, run, delivery, repository).await?;
                (is_home, has_fetched) = (true, true);
            }
        }
        let branch = sentences::branch_of(run, delivery);
        has_left_any |= !is_home;
        sentences.push(match is_home {
            true => format!("The work is on the branch {branch}, in commit {:.10}.", delivery.commit),
            false => {
                format!("The branch {branch} is ready. To get it, run this in a repository: baton pull {}", run.id)
            }
        });
    }
    if has_fetched && !has_left_any {
        fetching::note_fetched(client, run, true).await;
    }
    Ok(sentences)
}

async fn explain_failures(client: &Client, run: &str, nodes: &[Node]) {
    let failed = nodes.iter().filter(|node| node.status() == NodeStatus::Failed && node.instances.is_none());
    for node in failed.take(FAILURES_SHOWN) {
        if let Err(error) = Box::pin(explain_failure(client, run, node)).await {
            note!("  Its log cannot be shown: {}", crate::exit::describe(&error));
        }
    }
}

/// A run that has failed gives its caller no outputs, so its receipts would go unseen.
async fn explain_callee(client: &Client, run: &str, nodes: &[Node]) {
    explain_failures(client, run, nodes).await;
    for outputs in nodes.iter().filter_map(|node| node.outputs.clone()).map(baton_proto::json::from_struct) {
        if let Some(receipt) = outputs.get("receipt").and_then(|receipt| receipt.as_str()) {
            note!("{}", print::harmless(receipt));
        }
    }
}

async fn explain_failure(client: &Client, run: &str, node: &Node) -> anyhow::Result<()> {
    if let Some(callee) = node.child_runs.last().filter(|_| node.kind() == NodeKind::Call) {
        let (_, nodes) = client.run(callee).await?;
        if nodes.iter().any(|node| node.status() == NodeStatus::Failed) {
            explain_callee(client, callee, &nodes).await;
            return Ok(());
        }
    }
    note!("\n`{}` failed: {}", node.id, print::harmless(&node.reason));
    if node.kind() == NodeKind::Deliver {
        note!("  To get the work all the same: baton pull {run}\n");
    }
    if node.attempts.is_empty() || !matches!(node.kind(), NodeKind::Run | NodeKind::Agent) {
        return Ok(());
    }
    let tail = tail_of_log(client, run, node).await?;
    let lines: Vec<_> = tail.lines().collect();
    for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] {
        note!("  │ {line}");
    }
    note!("  The whole log: baton logs {run} {}\n", print::node_for_shell(&node.id));
    Ok(())
}

async fn tail_of_log(client: &Client, run: &str, node: &Node) -> anyhow::Result<String> {
    let cursor = Some(LogCursor { run: run.to_owned(), node: node.id.clone(), ..LogCursor::default() });
    let mut tail = Vec::new();
    let mut keep = |bytes: &[u8]| {
        tail.extend_from_slice(bytes);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    };
    if node.kind() == NodeKind::Agent {
        let request = ReadAgentEventsRequest { cursor, follow: false };
        let mut messages = client.runs().read_agent_events(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            for event in message.events.into_iter().filter_map(|event| event.kind) {
                keep(print::agent_event(&event).as_bytes());
            }
        }
    } else {
        let request = ReadLogRequest { cursor, follow: false, last_bytes: TAIL_BYTES as u64 };
        let mut messages = client.runs().read_log(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            keep(&message.data);
        }
    }
    Ok(print::harmless(&console::strip_ansi_codes(&String::from_utf8_lossy(&tail))))
}
