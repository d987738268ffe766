//! The runners, what waits for them, and the accounts that pay.

use axum::Form;
use axum::response::Redirect;
use baton_proto::derived::RunnerState;
use baton_proto::v1::{
    Account, DrainRunnerRequest, ListRunsRequest, NodeStatus, ResumeAccountRequest, ResumeRunnerRequest, RunStatus,
    Runner, UserRole,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::act;
use crate::view::{badge, empty, paths, table, time, words};

const MAX_RUNS_READ: usize = 30;
const MAX_NODES_OF_A_RUN: usize = 10;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Drain { name: String },
    Resume { name: String },
    ResumeAccount { name: String },
}

pub async fn page(session: Session) -> Result<Markup> {
    let runners = session.api.runners().await?;
    let accounts = session.api.all_accounts(&session.project).await?;
    let queue = queue(&session).await?;
    let runners = runners.iter().map(|runner| runner_row(runner, session.user.admin));
    let accounts = accounts.iter().map(|account| account_row(account, session.is(UserRole::Maintainer)));
    let no_runner = empty("No runner has joined. An admin invites one:", "baton fleet invite");
    let no_queue = empty("None of the project's latest runs waits for a runner.", "");
    let no_account = empty("Agents need a model account:", "baton account add main --provider anthropic < key.txt");
    let content = html! {
        header { h1 { "Fleet" } }
        #fleet data-region {
            h2 { "Runners" }
            (table("Runners", &["Runner", "State", "Load", "Enforces", "Runtimes", "Action"], runners, no_runner))
            h2 { "Queue" }
            (table("Queue", &["Run", "Node", "Status", "Why it waits"], queue, no_queue))
            h2 { "Accounts" }
            (table("Accounts", &["Account", "Provider", "Agents", "State", "Action"], accounts, no_account))
        }
    };
    Ok(session.show(Page { area: Area::Fleet, title: "Fleet", changes: session.project_changes(), content }))
}

async fn queue(session: &Session) -> Result<Vec<Markup>> {
    let request = ListRunsRequest { project: session.project.clone(), ..Default::default() };
    let (mut runs, mut rows) = (session.api.runs().list_runs(request).await?.into_inner().runs, Vec::new());
    runs.retain(|run| matches!(run.status(), RunStatus::Queued | RunStatus::Running));
    for run in runs.iter().rev().take(MAX_RUNS_READ) {
        let (_, nodes) = session.api.run(&run.id).await?;
        let queued = nodes.iter().filter(|node| matches!(node.status(), NodeStatus::Queued | NodeStatus::Parked));
        rows.extend(queued.take(MAX_NODES_OF_A_RUN).map(|node| {
            html! {
                td { a href=(paths::run(&run.id)) { strong { (run.sop) } " " span.key { (run.id) } } }
                td { (node.id) } td { (badge(node.status())) } td.reason { (node.reason) }
            }
        }));
    }
    Ok(rows)
}

fn runner_row(runner: &Runner, may_drain: bool) -> Markup {
    let capabilities = runner.capabilities.clone().unwrap_or_default();
    let state = runner.state();
    let colour = match state {
        RunnerState::Connected => "succeeded",
        RunnerState::Away => "failed",
        RunnerState::Draining | RunnerState::Drained => "waiting",
    };
    html! {
        td { strong { (runner.name) } p.muted { @for (name, value) in &runner.labels { (name) "=" (value) " " } } }
        td { span.badge data-is=(colour) { (state) } @if !runner.connected { " " (time(runner.seen_time)) } }
        td {
            meter value=(runner.busy) max=(runner.slots) aria-label="Slots in use" {} " " (runner.busy) "/" (runner.slots)
        }
        td.reason { (capabilities.limits.join(", ")) }
        td.reason { (capabilities.runtimes.iter().map(|runtime| runtime.name.as_str()).collect::<Vec<_>>().join(", ")) }
        td {
            @if may_drain && runner.draining { (act("Resume", "resume", &runner.name, None)) }
            @else if may_drain { (act("Drain", "drain", &runner.name, None)) }
        }
    }
}

fn account_row(account: &Account, may_resume: bool) -> Markup {
    html! {
        td { strong { (account.name) } }
        td { (words(account.provider())) @if account.subscription { ", " (account.owner) "'s subscription" } }
        td { (account.running) @if let Some(most) = account.max_running { "/" (most) } }
        td.reason {
            @match &account.hold {
                Some(hold) => { span.badge data-is="waiting" { "held" } " " (hold.sentence) },
                None => span.badge data-is="succeeded" { "open" },
            }
        }
        td { @if may_resume && account.hold.is_some() { (act("Resume", "resume_account", &account.name, None)) } }
    }
}

pub async fn act_on(session: Session, Form(action): Form<Action>) -> Result<Redirect> {
    let Session { api, project, .. } = session;
    match action {
        Action::Drain { name } => api.fleet().drain_runner(DrainRunnerRequest { name }).await.map(drop),
        Action::Resume { name } => api.fleet().resume_runner(ResumeRunnerRequest { name }).await.map(drop),
        Action::ResumeAccount { name } => {
            api.accounts().resume_account(ResumeAccountRequest { project, name }).await.map(drop)
        }
    }?;
    Ok(Redirect::to("/fleet"))
}
