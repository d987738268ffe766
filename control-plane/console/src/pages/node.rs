//! One node of a run, and each of its attempts.

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use baton_proto::v1::{Attempt, DiffRunRequest, LogCursor, Node, NodeKind, NodeStatus, PromptPart, Run};
use maud::{Markup, html};
use serde::Deserialize;

use super::site::Mode;
use super::{artifact, conversation, log, verdicts};
use crate::layout::{Area, Page};
use crate::problem::{Problem, Result};
use crate::session::Session;
use crate::view::{badge, diff, duration, elapsed, empty, paths, tab_link, table, usd};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Tab {
    Conversation,
    Prompt,
    Log,
    Change,
    Artifacts,
    Verdicts,
}

const TABS: [(Tab, &str); 6] = [
    (Tab::Conversation, "Conversation"),
    (Tab::Prompt, "Prompt"),
    (Tab::Log, "Log"),
    (Tab::Change, "Change"),
    (Tab::Artifacts, "Artifacts"),
    (Tab::Verdicts, "Verdicts"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    tab: Option<Tab>,
    attempt: Option<u32>,
    /// Where in the log to begin, in place of its end.
    offset: Option<u64>,
    find: String,
    sites: Mode,
}

pub async fn page(
    session: Session,
    Path((run, id)): Path<(String, String)>,
    Query(view): Query<View>,
) -> Result<Markup> {
    let (run, nodes) = session.api.run(&run).await?;
    let node = nodes
        .iter()
        .find(|node| node.id == id)
        .ok_or(Problem::new(StatusCode::NOT_FOUND, "the run has no such node"))?;
    let attempt = node.attempts.iter().rfind(|attempt| view.attempt.is_none_or(|number| number == attempt.number));
    let tab = view.tab.unwrap_or(match node.kind() {
        NodeKind::Agent => Tab::Conversation,
        NodeKind::Run => Tab::Log,
        _ => Tab::Verdicts,
    });
    let session = session.in_project(&run.project);
    let body = body_of(&session, (&run, node, attempt), tab, &view).await?;
    let number = attempt.map(|attempt| attempt.number);
    let is_agents = |tab: &Tab| matches!(tab, Tab::Conversation | Tab::Prompt);
    let tabs = TABS.into_iter().filter(|(tab, _)| !is_agents(tab) || node.kind() == NodeKind::Agent);
    let content = html! {
        #node data-region {
            header { h1 { a href=(paths::run(&run.id)) { (run.sop) } " / " (node.id) } (badge(node.status())) }
            @if !node.reason.is_empty() { p.muted { (node.reason) } }
            nav.attempts aria-label="Attempts" {
                @for one in &node.attempts { (attempt_link(one, Some(one.number) == number)) }
            }
        }
        nav.tabs aria-label="Views" {
            @for (other, name) in tabs {
                @let attempt = view.attempt.map(|number| format!("&attempt={number}")).unwrap_or_default();
                (tab_link(name, &format!("?tab={}{attempt}", name.to_lowercase()), other == tab))
            }
        }
        (body)
    };
    // A diff and a search are too dear to make again at each event.
    let is_live = !matches!(tab, Tab::Change | Tab::Artifacts) && view.find.is_empty() && run.end_time.is_none();
    let changes = is_live.then(|| format!("{}/changes", paths::run(&run.id)));
    Ok(session.show(Page { area: Area::Runs, title: &node.id, changes, content }))
}

fn attempt_link(attempt: &Attempt, is_shown: bool) -> Markup {
    html! {
        a href=(format!("?attempt={}", attempt.number)) aria-current=[is_shown.then_some("true")] {
            strong { "Attempt " (attempt.number) }
            @if attempt.end_time.is_some() { (badge(attempt.outcome())) }
            span.muted {
                (duration(elapsed(attempt.start_time, attempt.end_time))) " on " (attempt.runner)
                @if attempt.usd > 0.0 { " · " (usd(attempt.usd)) }
            }
        }
    }
}

fn prompt_parts(attempt: &Attempt) -> Markup {
    let row = |PromptPart { title, tokens, cut_tokens, sources }: &PromptPart| {
        html! { td { strong { (title) } } td { (tokens) } td { (cut_tokens) } td.muted { (sources.join(", ")) } }
    };
    let rows = attempt.footprint.iter().flat_map(|footprint| &footprint.prompt).map(row);
    let if_none = empty("What went into its prompt shows once the attempt has ended.", "");
    html! { #prompt data-region { (table("Prompt", &["Section", "Tokens", "Cut", "Made of"], rows, if_none)) } }
}

async fn body_of(
    session: &Session,
    (run, node, attempt): (&Run, &Node, Option<&Attempt>),
    tab: Tab,
    view: &View,
) -> Result<Markup> {
    let (api, number) = (&session.api, attempt.map_or(0, |attempt| attempt.number));
    let cursor = LogCursor { run: run.id.clone(), node: node.id.clone(), attempt: number, offset: 0 };
    let is_startable = matches!(node.kind(), NodeKind::Run | NodeKind::Agent) && node.instances.is_none();
    Ok(match (tab, attempt) {
        (Tab::Change, _) => {
            let request = DiffRunRequest { run: run.id.clone(), node: node.id.clone(), ..Default::default() };
            diff::of_node(api, request, false).await?
        }
        (Tab::Verdicts, _) => html! {
            #verdicts data-region {
                @for verdict in node.verdicts.iter().rev() { .panel { (verdicts::verdict(&node.id, verdict)) } }
                @if node.verdicts.is_empty() { (empty("It has judged nothing.", "")) }
            }
        },
        (Tab::Prompt, Some(attempt)) => prompt_parts(attempt),
        (Tab::Artifacts, Some(attempt)) => artifact::previews(api, &run.project, attempt, view.sites).await?,
        (Tab::Conversation, _) if is_startable => conversation::of(api, attempt.map(|_| cursor)).await?,
        (Tab::Log, None) if is_startable && matches!(node.status(), NodeStatus::Pending | NodeStatus::Queued) => {
            log::live(&cursor)
        }
        (Tab::Log, Some(_)) => match (view.find.as_str(), view.offset) {
            ("", None) => log::live(&cursor),
            ("", Some(offset)) => log::window(api, LogCursor { offset, ..cursor }).await?,
            (text, _) => log::search(api, cursor, text).await?,
        },
        _ => empty("It has had no attempt.", ""),
    })
}
