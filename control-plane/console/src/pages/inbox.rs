//! All that waits for the user, in every project of theirs.

use baton_proto::v1::{InboxItem, InboxKind};
use maud::{Markup, html};

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, empty, paths, time};

pub async fn page(session: Session) -> Result<Markup> {
    let items = session.api.inbox("").await?;
    let content = html! {
        #inbox data-region {
            header { h1 { "Inbox" } span.muted { (items.len()) " waiting for you" } }
            @if items.is_empty() {
                (empty("Nothing waits for you. To give the team work:", "baton task add \"Export as CSV\" --start"))
            } @else {
                ul.rows { @for item in &items { (row(item, session.projects.len() > 1)) } }
            }
        }
    };
    Ok(session.show(Page { area: Area::Inbox, title: "Inbox", changes: session.project_changes(), content }))
}

fn row(item: &InboxItem, names_project: bool) -> Markup {
    let link = match item.kind() {
        InboxKind::Approval | InboxKind::Question | InboxKind::Help => paths::decision(&item.run, &item.node),
        InboxKind::Problem if !item.account.is_empty() => format!("/fleet?project={}", item.project),
        InboxKind::Problem => format!("/settings/repositories?project={}", item.project),
        _ if item.run.is_empty() => paths::task(&item.task),
        _ => paths::run(&item.run),
    };
    html! {
        li { a id=(format!("item-{}-{}-{}", item.task, item.run, item.node)) href=(link) {
            (badge(item.kind()))
            .what {
                strong { @if !item.task.is_empty() { span.key { (item.task) } " " } (item.title) }
                span.muted { (format!("{:.300}", item.text.lines().next().unwrap_or_default())) }
            }
            .facts.muted {
                @if item.unblocks > 0 { span { "unblocks " (item.unblocks) } }
                @if names_project { span { (item.project) } }
                (time(item.create_time))
            }
        } }
    }
}
