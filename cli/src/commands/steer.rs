//! The commands that decide on a node, or steer a run.

use baton_proto::v1::{
    AnswerNodeRequest, CancelRunRequest, DecideNodeRequest, Decision, PauseRunRequest, ResumeRunRequest,
    RetryRunRequest, Run, SignalRunRequest,
};

use crate::arguments::pair;
use crate::asking::opinion;
use crate::client::{Client, new_request_id};
use crate::context::Context;
use crate::sentences::headline;
use crate::{print, view};

#[derive(clap::Args)]
pub struct RunId {
    /// The run's id, or a task's key
    pub run: String,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The waiting node
    node: String,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Reject {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The waiting node
    node: String,
    /// What is wrong; it is the feedback for the next try
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// The earlier node to send the work back to [default: that of the node's `on_reject`]
    #[arg(long, value_name = "NODE")]
    to: Option<String>,
}

#[derive(clap::Args)]
pub struct Answer {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The node whose agent asks
    node: String,
    /// The answer
    #[arg(required = true, allow_negative_numbers = true)]
    text: Vec<String>,
}

#[derive(clap::Args)]
pub struct Resume {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// A new cap, such as time=12h, usd=50 or NODE.usd=5; may be repeated
    #[arg(long, value_name = "K=V", value_parser = pair)]
    budget: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Retry {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The node to start from [default: all that failed, were cancelled or ask for help]
    node: Option<String>,
    /// Feedback for the next try; with it, a node that had succeeded goes on from its own work
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Signal {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The signal's name
    name: String,
}

pub async fn approve(context: &Context, Approve { run, node, reason }: Approve) -> anyhow::Result<()> {
    let (client, opinion) = (Client::connect(context)?, Some(opinion(Decision::Pass, reason.unwrap_or_default())));
    let request = DecideNodeRequest { run, node: node.clone(), opinion, ..Default::default() };
    let decided = client.runs().decide_node(request).await?.into_inner();
    let done = match decided.awaits_others {
        true => format!("Approved `{node}`, which still waits for others."),
        false => format!("Approved `{node}`."),
    };
    report(context, &done, decided.run)
}

pub async fn reject(context: &Context, Reject { run, node, reason, to }: Reject) -> anyhow::Result<()> {
    let done = format!("Rejected `{node}`.");
    let (opinion, send_back_to) = (Some(opinion(Decision::Reject, reason)), to.unwrap_or_default());
    let request = DecideNodeRequest { run, node, opinion, send_back_to, question: 0 };
    report(context, &done, Client::connect(context)?.runs().decide_node(request).await?.into_inner().run)
}

pub async fn answer(context: &Context, Answer { run, node, text }: Answer) -> anyhow::Result<()> {
    let done = format!("`{node}` goes on with your answer.");
    let request = AnswerNodeRequest { run, node, text: text.join(" "), question: 0 };
    report(context, &done, Client::connect(context)?.runs().answer_node(request).await?.into_inner().run)
}

pub async fn cancel(context: &Context, RunId { run }: RunId) -> anyhow::Result<()> {
    let response = Client::connect(context)?.runs().cancel_run(CancelRunRequest { run }).await?;
    report(context, "Cancelled.", response.into_inner().run)
}

pub async fn pause(context: &Context, RunId { run }: RunId) -> anyhow::Result<()> {
    let done = format!("Paused. What runs will finish, and nothing new starts until `baton resume {run}`.");
    let response = Client::connect(context)?.runs().pause_run(PauseRunRequest { run }).await?;
    report(context, &done, response.into_inner().run)
}

pub async fn resume(context: &Context, Resume { run, budget }: Resume) -> anyhow::Result<()> {
    let done =
        if budget.is_empty() { "Resumed." } else { "The budget is set. A node that has spent more still waits." };
    let request = ResumeRunRequest { run, budget: budget.into_iter().collect() };
    report(context, done, Client::connect(context)?.runs().resume_run(request).await?.into_inner().run)
}

pub async fn retry(context: &Context, Retry { run, node, reason }: Retry) -> anyhow::Result<()> {
    let request = RetryRunRequest { run, node: node.unwrap_or_default(), reason: reason.unwrap_or_default() };
    report(context, "Trying again.", Client::connect(context)?.runs().retry_run(request).await?.into_inner().run)
}

pub async fn signal(context: &Context, Signal { run, name }: Signal) -> anyhow::Result<()> {
    let done = format!("Sent `{name}`.");
    let (client, request) = (Client::connect(context)?, SignalRunRequest { run, name, request_id: new_request_id() });
    let response = client.runs().signal_run(request).await?;
    report(context, &done, response.into_inner().run)
}

fn report(context: &Context, done: &str, run: Option<Run>) -> anyhow::Result<()> {
    let run = run.unwrap_or_default();
    if context.json {
        return print::json(&view::RunSummary::from(&run));
    }
    match run.end_time {
        Some(_) => note!("{done} {}", headline(&run)),
        None => note!("{done} To follow the run: baton watch {}", run.id),
    }
    Ok(())
}
