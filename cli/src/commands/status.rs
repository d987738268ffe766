//! `baton status`.

use std::time::Duration;

use baton_proto::v1::{ListRunsRequest, Node, NodeStatus, Run};

use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{self, Word, elapsed};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id; without it, the latest runs are listed
    run: Option<String>,
    /// How many runs to list
    #[arg(long, default_value_t = 20, value_name = "N", conflicts_with = "run")]
    limit: usize,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let Some(id) = arguments.run else { return list(context, &client, arguments.limit).await };
    let (run, nodes) = client.run(&id).await?;
    if context.json {
        return print::json(&view::Run::new(run, nodes));
    }
    say!("{}\n", headline(&run))?;
    print::table(["NODE", "STATUS", "ATTEMPTS", "TIME", "COST", "REASON"], nodes.iter().map(node_row))?;
    for delivery in &run.deliveries {
        say!("\nDelivered {:.10} to the branch {}.", delivery.commit, delivery.branch)?;
    }
    for node in nodes.iter().filter(|node| node.status() == NodeStatus::Waiting) {
        say!("\n{}", how_to_decide(&run.id, &node.id))?;
    }
    Ok(())
}

async fn list(context: &Context, client: &Client, limit: usize) -> anyhow::Result<()> {
    let mut request = ListRunsRequest { project: context.project.clone(), ..ListRunsRequest::default() };
    let mut runs = Vec::new();
    while runs.len() < limit {
        request.page_size = (limit - runs.len()).try_into().unwrap_or(u32::MAX);
        let page = client.runs().list_runs(request.clone()).await?.into_inner();
        runs.extend(page.runs);
        if page.next_page_token.is_empty() {
            break;
        }
        request.page_token = page.next_page_token;
    }
    if context.json {
        return print::json(&runs.iter().map(view::RunSummary::from).collect::<Vec<_>>());
    }
    if runs.is_empty() {
        note!("There are no runs yet. Start one with `baton run`.");
        return Ok(());
    }
    let rows = runs.into_iter().map(|run| {
        let age = format!("{} ago", print::duration(elapsed(run.create_time, None)));
        let time = print::duration(elapsed(run.create_time, run.end_time));
        [run.id.clone(), run.sop.clone(), run.status().word(), age, time, print::usd(run.usd)]
    });
    Ok(print::table(["RUN", "SOP", "STATUS", "STARTED", "TIME", "COST"], rows)?)
}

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

pub fn how_to_decide(run: &str, node: &str) -> String {
    [
        format!("  See the change:  baton diff {run} {node}"),
        format!("  Approve:         baton approve {run} {node}"),
        format!("  Reject:          baton reject {run} {node} --reason \"…\""),
    ]
    .join("\n")
}

fn node_row(node: &Node) -> [String; 6] {
    let time: Duration = node.attempts.iter().map(|attempt| elapsed(attempt.start_time, attempt.end_time)).sum();
    let if_attempted = |text: String| if node.attempts.is_empty() { String::new() } else { text };
    [
        node.id.clone(),
        node.status().word(),
        if_attempted(node.attempts.len().to_string()),
        if_attempted(print::duration(time)),
        print::usd(node.attempts.iter().map(|attempt| attempt.usd).sum()),
        print::one_line(&node.reason),
    ]
}
