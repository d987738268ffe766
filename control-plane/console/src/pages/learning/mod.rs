//! What the agents have learnt, and the evidence for it.

pub mod golden;
pub mod lesson;
pub mod lessons;
pub mod playbook;
pub mod roles;

use baton_proto::v1::{ListUsesRequest, Performance, Share};
use maud::{Markup, html};

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, empty, paths, tab_link, table, time};

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Lessons,
    Roles,
    Golden,
}

const TABS: [(Tab, &str, &str); 3] = [
    (Tab::Lessons, "Lessons", "/memory"),
    (Tab::Roles, "Roles", "/playbooks"),
    (Tab::Golden, "Golden tasks", "/golden"),
];

fn show(session: &Session, tab: Tab, title: &str, body: Markup) -> Markup {
    let content = html! {
        header { h1 { (title) } }
        nav.tabs aria-label="Learning" {
            @for (other, name, path) in TABS { (tab_link(name, &session.link(path), other == tab)) }
        }
        (body)
    };
    session.show(Page { area: Area::Learning, title, changes: None, content })
}

fn share(share: Option<Share>) -> String {
    share.unwrap_or_default().to_string()
}

/// The first page of the attempts. `command` lists them all.
async fn uses(session: &Session, request: ListUsesRequest, command: &str) -> Result<Markup> {
    let request = ListUsesRequest { project: session.project.clone(), ..request };
    let found = session.api.memory().list_uses(request).await?.into_inner();
    let row = |attempt: &Performance| {
        html! {
            td { a.key href=(paths::run(&attempt.run)) { (attempt.run) } }
            td { a href=(paths::node(&attempt.run, &attempt.node)) { (attempt.node) } ", attempt " (attempt.attempt) }
            td { @if !attempt.task.is_empty() { a href=(paths::task(&attempt.task)) { (attempt.task) } } }
            td { (badge(attempt.appraisal())) }
            td { (time(attempt.start_time)) }
        }
    };
    let headings = ["Run", "Node", "Task", "Its work", "Started"];
    Ok(html! {
        h2 { "Attempts that have used it" }
        (table("Attempts that have used it", &headings, found.uses.iter().map(row), empty("None has.", "")))
        @if !found.next_page_token.is_empty() { (empty("These are the first. To list them all:", command)) }
    })
}
