//! One screen with all that a decision needs.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use baton_proto::readable::user_in;
use baton_proto::v1::{
    AnswerNodeRequest, DecideNodeRequest, Decision, DiffRunRequest, Finding, GetTaskResponse, Node, Opinion, Question,
    Run, Severity, UserRole,
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{artifact, verdicts};
use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{diff, markdown, paths, tab_link, time, usd};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
pub struct Reply {
    action: Action,
    /// So that it cannot land on a later question.
    question: u32,
    reason: String,
    /// Each is named `LINE:FILE`.
    #[serde(flatten)]
    comments: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Approve,
    SendBack,
    Answer,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// A user, to see only what has changed since their last decision here.
    since: String,
}

pub async fn page(
    session: Session,
    Path((run, node)): Path<(String, String)>,
    Query(View { since }): Query<View>,
) -> Result<Response> {
    let (run, nodes) = session.api.run(&run).await?;
    let Some(asking @ Node { question: Some(question), .. }) = nodes.iter().find(|it| it.id == node) else {
        return Ok(Redirect::to(&paths::run(&run.id)).into_response());
    };
    let session = session.in_project(&run.project);
    let task = match run.task.as_str() {
        "" => GetTaskResponse::default(),
        key => session.api.task(key).await?,
    };
    let may_decide = session.is(UserRole::Member);
    let request = DiffRunRequest { run: run.id.clone(), node, since_verdict_of: since.clone() };
    let change = diff::of_node(&session.api, request, may_decide && !question.wants_answer());
    let change = match tokio::time::timeout(PATIENCE, change).await {
        Ok(Ok(change)) => change,
        Ok(Err(problem)) => html! { p.banner { "The change cannot be shown: " (problem.message) } },
        Err(_) => html! { p.banner { "No runner has worked the change out yet. Load the page again." } },
    };
    let title = task.task.as_ref().map_or(&run.sop, |task| &task.title);
    let content = html! {
        header {
            h1 { @if !run.task.is_empty() { a.key href=(paths::task(&run.task)) { (run.task) } " " } (title) }
            span.muted {
                a href=(paths::run(&run.id)) {
                    "Run " (run.id)
                } " · started by " (run.started_by) " · " (cost_of(&run, &task))
            }
        }
        .split {
            .wide { h2 { "The change" } (base_of(&run)) (spans(asking, &session.user.name, &since)) (change) }
            aside aria-label="The decision" {
                section.panel.ask {
                    (markdown(&question.text))
                    @if may_decide { (form_for(question)) } @else { p.muted { "A viewer cannot decide." } }
                }
                (grounds(&run, &nodes, &task))
            }
        }
    };
    Ok(session.show(Page { area: Area::Inbox, title, changes: None, content }).into_response())
}

fn cost_of(run: &Run, task: &GetTaskResponse) -> String {
    usd(task.task.as_ref().map_or(run.usd, |task| task.usd))
}

fn base_of(run: &Run) -> Markup {
    let checkouts = run.bases().iter().filter(|checkout| !checkout.commit.is_empty());
    html! {
        @for checkout in checkouts { p.muted { "The run began at " code { (format!("{:.10}", checkout.commit)) } } }
    }
}

/// A choice between all of the change, and what each person who has decided here has not seen.
fn spans(node: &Node, user: &str, chosen: &str) -> Markup {
    let by_people = node.verdicts.iter().filter_map(|it| Some((user_in(&it.principal)?, it.time)));
    let last_looks: BTreeMap<_, _> = by_people.collect();
    html! {
        @if !last_looks.is_empty() {
            nav.tabs aria-label="How much of it" {
                (tab_link("All of it", "?", chosen.is_empty()))
                @for (name, when) in last_looks {
                    @let judge = if name == user { "I" } else { name };
                    @let words = html! { "Since " (judge) " last looked, and decided " (time(when)) };
                    (tab_link(words, &format!("?since={name}"), name == chosen))
                }
            }
        }
    }
}

fn form_for(question: &Question) -> Markup {
    html! {
        form #decision method="post" {
            input type="hidden" name="question" value=(question.number);
            @if question.wants_answer() {
                label { "Your answer" textarea name="reason" rows="4" required {} }
                .buttons { button.primary name="action" value="answer" { "Answer" } }
            } @else {
                label { "A note. To comment on a line, press its number." textarea name="reason" rows="3" {} }
                .buttons {
                    button.primary name="action" value="approve" { "Approve" }
                    button name="action" value="send_back" { "Send back" }
                }
            }
        }
    }
}

fn grounds(run: &Run, nodes: &[Node], task: &GetTaskResponse) -> Markup {
    let outputs = nodes.iter().filter_map(|node| node.outputs.clone()).map(baton_proto::json::from_struct);
    let receipts = outputs.filter_map(|outputs| Some(outputs.get("receipt")?.as_str()?.to_owned()));
    let attempts = nodes.iter().filter_map(|node| Some((node, node.attempts.last()?)));
    let artifacts: Vec<_> = attempts.flat_map(|(node, it)| it.artifacts.iter().map(move |file| (node, file))).collect();
    html! {
        @if !task.criteria.is_empty() { section.panel { h2 { "Criteria" } (verdicts::criteria(&task.criteria)) } }
        @for receipt in receipts { section.panel { h2 { "Proof" } pre.plain { (receipt) } } }
        @if nodes.iter().any(|node| !node.verdicts.is_empty()) {
            section.panel {
                h2 { "Verdicts" }
                @for node in nodes {
                    @if let Some(verdict) = node.verdicts.last() { (verdicts::verdict(&node.id, verdict)) }
                }
            }
        }
        @if !artifacts.is_empty() {
            section.panel {
                h2 { "Artifacts" }
                @for (node, file) in artifacts {
                    p {
                        a href=(format!("{}?tab=artifacts", paths::node(&run.id, &node.id))) {
                            (node.id) "/" (file.name)
                        } " " (artifact::size_of(file))
                    }
                }
            }
        }
    }
}

pub async fn decide(
    session: Session,
    Path((run, node)): Path<(String, String)>,
    Form(reply): Form<Reply>,
) -> Result<Redirect> {
    let Reply { action, question, mut reason, comments } = reply;
    let decision = match action {
        Action::Approve => Decision::Pass,
        Action::SendBack => Decision::Reject,
        Action::Answer => {
            session.api.runs().answer_node(AnswerNodeRequest { run, node, text: reason, question }).await?;
            return Ok(Redirect::to("/"));
        }
    };
    let findings: Vec<_> = comments.iter().filter_map(|(place, text)| finding_at(place, text)).collect();
    if reason.trim().is_empty() && !findings.is_empty() {
        reason = "See the comments on lines.".to_owned();
    }
    let opinion = Some(Opinion { decision: decision.into(), reason, findings, ..Opinion::default() });
    session.api.runs().decide_node(DecideNodeRequest { run, node, opinion, question, ..Default::default() }).await?;
    Ok(Redirect::to("/"))
}

fn finding_at(place: &str, text: &str) -> Option<Finding> {
    let ((line, file), mut lines) = (place.split_once(':')?, text.trim().lines());
    Some(Finding {
        title: lines.next()?.to_owned(),
        detail: lines.collect::<Vec<_>>().join("\n").trim().to_owned(),
        severity: Severity::Medium.into(),
        file: file.to_owned(),
        line: line.parse().ok()?,
        ..Finding::default()
    })
}
