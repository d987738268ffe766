//! `baton status`.

use std::time::Duration;

use baton_proto::readable::elapsed;
use baton_proto::v1::{ListRunsRequest, Node};
use bytesize::ByteSize;

use super::night::stop_of;
use crate::asking::Asking;
use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::sentences::{branch_of, findings, headline, provenance, remarks};
use crate::view::{self, Word};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key; without it, the latest runs are listed
    pub(super) run: Option<String>,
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
    say!("{}\n{}\n", headline(&run), provenance(&run))?;
    print::table(
        ["NODE", "STATUS", "ATTEMPTS", "TIME", "CPU", "MEMORY", "COST", "REASON"],
        nodes.iter().map(node_row),
    )?;
    let agents: Vec<_> = nodes.iter().filter_map(agent_line).collect();
    if !agents.is_empty() {
        say!("\n{}", agents.join("\n"))?;
    }
    for remark in findings(&nodes).into_iter().chain(remarks(&nodes)) {
        say!("\n{remark}")?;
    }
    for delivery in &run.deliveries {
        say!("\nDelivered {:.10} to the branch {}.", delivery.commit, branch_of(&run, delivery))?;
    }
    for asking in Asking::all_in(&run, &nodes) {
        if asking.question.wants_answer() || asking.question.text.contains('\n') {
            say!("\n{}", print::harmless(&asking.sentence()))?;
        }
        say!("\n{}", asking.how_to_reply())?;
    }
    Ok(())
}

async fn list(context: &Context, client: &Client, limit: usize) -> anyhow::Result<()> {
    let request = ListRunsRequest { project: context.project()?, ..ListRunsRequest::default() };
    let runs = first_items!(client.runs(), list_runs, request, runs, limit);
    if context.json {
        return print::json(&runs.iter().map(view::RunSummary::from).collect::<Vec<_>>());
    }
    if runs.iter().any(|run| run.end_time.is_none())
        && let Some(stop) = stop_of(client, &context.project()?).await?
    {
        note!("{stop}");
    }
    let rows = runs.into_iter().map(|run| {
        let age = format!("{} ago", print::duration(elapsed(run.create_time, None)));
        let time = print::duration(elapsed(run.create_time, run.end_time));
        let sop = if run.caller.is_empty() { run.sop.clone() } else { format!("{}, for {}", run.sop, run.caller) };
        [run.id.clone(), sop, run.status().word(), run.started_by.clone(), age, time, print::usd_if_any(run.usd)]
    });
    let if_none = "There are no runs yet. Start one with `baton run`.";
    Ok(print::table_or(if_none, ["RUN", "SOP", "STATUS", "BY", "STARTED", "TIME", "COST"], rows)?)
}

/// What its latest attempt ran on.
fn agent_line(node: &Node) -> Option<String> {
    let attempt = node.attempts.last().filter(|attempt| !attempt.runtime.is_empty())?;
    let account = match attempt.account.as_str() {
        "" => "with no account: it signs in by itself, and is not metered".to_owned(),
        name => format!("with the account `{name}`"),
    };
    Some(print::one_line(&format!("`{}` is on {} {} {account}.", node.id, attempt.runtime, attempt.runtime_version)))
}

fn node_row(node: &Node) -> [String; 8] {
    let time: Duration = node.attempts.iter().map(|attempt| elapsed(attempt.start_time, attempt.end_time)).sum();
    let if_attempted = |text: String| if node.attempts.is_empty() { String::new() } else { text };
    let footprints = || node.attempts.iter().filter_map(|attempt| attempt.footprint.as_ref());
    let cpu_time = footprints().map(view::cpu_time).reduce(Duration::saturating_add);
    let peak_memory = footprints().map(|footprint| ByteSize(footprint.peak_memory_bytes)).max();
    [
        node.id.clone(),
        node.status().word(),
        if_attempted(node.attempts.len().to_string()),
        if_attempted(print::duration(time)),
        cpu_time.map(print::duration).unwrap_or_default(),
        peak_memory.map(|bytes| bytes.to_string()).unwrap_or_default(),
        print::usd_if_any(node.attempts.iter().map(|attempt| attempt.usd).sum()),
        // A question of several lines follows the table.
        print::one_line(if node.question.is_some() {
            node.reason.lines().next().unwrap_or_default()
        } else {
            &node.reason
        }),
    ]
}
