//! `baton approve`, `baton reject` and `baton cancel`.

use baton_proto::v1::{CancelRunRequest, DecideNodeRequest, Decision, Run};

use crate::client::Client;
use crate::context::Context;
use crate::{print, view};

#[derive(clap::Args)]
pub struct Approve {
    /// The run's id
    run: String,
    /// The waiting node
    node: String,
    /// A remark for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Reject {
    /// The run's id
    run: String,
    /// The waiting node
    node: String,
    /// What is wrong; it is the feedback for the next try
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

#[derive(clap::Args)]
pub struct Cancel {
    /// The run's id
    run: String,
}

pub async fn approve(context: &Context, Approve { run, node, reason }: Approve) -> anyhow::Result<()> {
    let done = format!("Approved `{node}`.");
    let request = DecideNodeRequest {
        run,
        node,
        decision: Decision::Pass.into(),
        reason: reason.unwrap_or_default(),
        question: 0,
    };
    report(context, &done, Client::connect(context)?.runs().decide_node(request).await?.into_inner().run)
}

pub async fn reject(context: &Context, Reject { run, node, reason }: Reject) -> anyhow::Result<()> {
    let done = format!("Rejected `{node}`.");
    let request = DecideNodeRequest { run, node, decision: Decision::Reject.into(), reason, question: 0 };
    report(context, &done, Client::connect(context)?.runs().decide_node(request).await?.into_inner().run)
}

pub async fn cancel(context: &Context, Cancel { run }: Cancel) -> anyhow::Result<()> {
    report(
        context,
        "Cancelled.",
        Client::connect(context)?.runs().cancel_run(CancelRunRequest { run }).await?.into_inner().run,
    )
}

fn report(context: &Context, done: &str, run: Option<Run>) -> anyhow::Result<()> {
    let run = run.unwrap_or_default();
    if context.json {
        return print::json(&view::RunSummary::from(&run));
    }
    match run.end_time {
        Some(_) => note!("{done} {}", super::status::headline(&run)),
        None => note!("{done} To follow the run: baton watch {}", run.id),
    }
    Ok(())
}
