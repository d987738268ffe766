//! One run: its graph, its timeline, and the buttons that steer it.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use baton_proto::v1::{
    CancelRunRequest, Node, PauseRunRequest, ResumeRunRequest, RetryRunRequest, Run, RunStatus, UserRole,
};
use baton_proto::word::Word;
use baton_sop::names;
use maud::{Markup, html};
use serde::Deserialize;

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::act;
use crate::view::graph::{self, Flow, Vertex};
use crate::view::{badge, duration, elapsed, markdown, paths, sentence, table, time, usd, words};

const MAX_ROWS: usize = 1000;

#[derive(Deserialize)]
pub struct Steering {
    action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Pause,
    Resume,
    Cancel,
    Retry,
}

pub async fn page(session: Session, Path(id): Path<String>) -> Result<Markup> {
    let (run, nodes) = session.api.run(&id).await?;
    let session = session.in_project(&run.project);
    let may_steer =
        session.is(if run.started_by == session.user.name { UserRole::Member } else { UserRole::Maintainer });
    let rows = nodes.iter().take(MAX_ROWS).map(|node| row(&run, node));
    let is_instance = |node: &Node| names::split_instance(&node.id).1.is_some();
    let vertices: Vec<_> = nodes.iter().filter(|node| !is_instance(node)).map(|node| vertex(&run, node)).collect();
    let content = html! {
        #run data-region {
            header {
                h1 { (run.sop) " " span.key { (run.id) } }
                (badge(run.status()))
                @if may_steer { .buttons { (buttons(&run)) } }
            }
            (facts(&run))
            @if !run.reason.is_empty() { p.banner { (sentence(&run.reason)) } }
            @for node in &nodes { @if let Some(question) = &node.question {
                section.panel.ask {
                    (markdown(&question.text)) a.button.primary href=(paths::decision(&run.id, &node.id)) {
                        "Look and decide"
                    }
                }
            } }
            (graph::draw(&vertices, Flow::Rightward))
            h2 { "Timeline" }
            (table("Timeline", &["Node", "Status", "When it ran", "Took", "Cost"], rows, html! {}))
            @if nodes.len() > MAX_ROWS {
                p.muted { "These are its first " (MAX_ROWS) " nodes. " code { "baton status " (run.id) } " lists all." }
            }
        }
    };
    let changes = Some(format!("{}/changes", paths::run(&run.id)));
    Ok(session.show(Page { area: Area::Runs, title: &run.sop, changes, content }))
}

fn vertex<'a>(run: &Run, node: &'a Node) -> Vertex<'a> {
    let link = match node.child_runs.last() {
        Some(child) => paths::run(child),
        None if node.question.is_some() => paths::decision(&run.id, &node.id),
        None => paths::node(&run.id, &node.id),
    };
    Vertex {
        id: &node.id,
        needs: &node.needs,
        sends_back_to: &node.sends_back_to,
        link,
        state: node.status().word(),
        caption: format!("{} · {}", words(node.kind()), words(node.status())),
        ..Vertex::default()
    }
}

fn facts(run: &Run) -> Markup {
    html! {
        p.facts.muted {
            span { "Started by " (run.started_by) ", " (time(run.create_time)) }
            span { (duration(elapsed(run.create_time, run.end_time))) }
            span { (usd(run.usd)) }
            @if !run.task.is_empty() { a href=(paths::task(&run.task)) { "Task " (run.task) } }
            @if !run.caller.is_empty() { a href=(paths::run(&run.caller)) { "Called by " (run.caller) } }
            @for delivery in &run.deliveries { span { "Delivered to " code { (delivery.branch) } } }
        }
    }
}

fn buttons(run: &Run) -> Markup {
    let cancel = act("Cancel", "cancel", "", Some("Cancel this run?".to_owned()));
    html! {
        @match run.status() {
            RunStatus::Succeeded => {},
            RunStatus::Failed | RunStatus::Cancelled => (act("Retry", "retry", "", None)),
            RunStatus::Paused => { (act("Resume", "resume", "", None)) (cancel) },
            _ => { (act("Pause", "pause", "", None)) (cancel) },
        }
    }
}

fn row(run: &Run, node: &Node) -> Markup {
    let whole = elapsed(run.create_time, run.end_time).as_secs_f64().max(f64::EPSILON);
    let share = |start, end| format!("{:.2}%", (100.0 * elapsed(start, end).as_secs_f64() / whole).min(100.0));
    let (took, cost) =
        (node.attempts.iter().map(|it| elapsed(it.start_time, it.end_time)), node.attempts.iter().map(|it| it.usd));
    html! {
        td {
            a id=(format!("row-{}", node.id)) href=(paths::node(&run.id, &node.id)) { strong { (node.id) } }
            @for child in &node.child_runs { " " a.key href=(paths::run(child)) { (child) } }
            @if node.question.is_none() { p.muted.reason { (format!("{:.300}", node.reason)) } }
        }
        td { (badge(node.status())) }
        td.track {
            svg aria-hidden="true" {
                @for attempt in &node.attempts {
                    @let state = if attempt.end_time.is_some() { attempt.outcome().word() }
                    else { "running".to_owned() };
                    @let start = share(run.create_time, attempt.start_time);
                    @let length = share(attempt.start_time, attempt.end_time);
                    rect data-is=(state) x=(start) width=(length) height="100%" rx="2" {}
                }
            }
        }
        td { @if !node.attempts.is_empty() { (duration(took.sum())) } }
        td { @if node.attempts.iter().any(|attempt| attempt.usd > 0.0) { (usd(cost.sum())) } }
    }
}

pub async fn steer(session: Session, Path(run): Path<String>, Form(steering): Form<Steering>) -> Result<Redirect> {
    let (mut runs, page) = (session.api.runs(), paths::run(&run));
    match steering.action {
        Action::Pause => runs.pause_run(PauseRunRequest { run }).await.map(drop),
        Action::Resume => runs.resume_run(ResumeRunRequest { run, ..Default::default() }).await.map(drop),
        Action::Cancel => runs.cancel_run(CancelRunRequest { run }).await.map(drop),
        Action::Retry => runs.retry_run(RetryRunRequest { run, ..Default::default() }).await.map(drop),
    }?;
    Ok(Redirect::to(&page))
}
