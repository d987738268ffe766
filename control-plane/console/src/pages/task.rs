//! One task.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use baton_proto::v1::task_entry::Happening;
use baton_proto::v1::{
    CommentOnTaskRequest, GetTaskResponse, LinkKind, MoveTaskRequest, Task, TaskEntry, TaskLink, UpdateTaskRequest,
    UserRole,
};
use baton_sop::{BACKLOG, DROPPED, is_same_column};
use maud::{Markup, html};
use serde::Deserialize;

use super::task_form::{self, Brief};
use super::{artifact, verdicts};
use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::{choice, dialog, lines};
use crate::view::{badge, markdown, outside_link, paths, sentence, time, usd, who, words};

const LINK_KINDS: [LinkKind; 4] =
    [LinkKind::BlockedBy, LinkKind::Parent, LinkKind::DerivedFrom, LinkKind::DiscoveredFrom];

#[derive(Deserialize)]
pub struct Linking {
    kind: i32,
    other: String,
    #[serde(default)]
    remove: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Move {
    column: String,
    reason: String,
}

#[derive(Deserialize)]
pub struct Comment {
    #[serde(deserialize_with = "lines")]
    text: String,
}

pub async fn page(session: Session, Path(key): Path<String>) -> Result<Markup> {
    let mut found = session.api.task(&key).await?;
    let task = found.task.take().unwrap_or_default();
    let entries = session.api.thread(&task.key).await?;
    let mut waiting = session.api.inbox(&task.project).await?;
    waiting.retain(|item| item.task == task.key && !item.node.is_empty());

    let (session, path) = (session.in_project(&task.project), paths::task(&task.key));
    let may_edit = session.is(UserRole::Member);
    let content = html! {
        header {
            h1 { span.key { (task.key) } " " (task.title) }
            @if may_edit {
                .buttons {
                    button data-opens="edit" { "Edit" } button data-opens="link" { "Link" } button data-opens="move" { "Move" }
                }
            }
        }
        .split {
            .wide {
                #story data-region {
                    @for item in &waiting {
                        p.banner {
                            "It waits for you. " a href=(paths::decision(&item.run, &item.node)) { "Look and decide" }
                        }
                    }
                    @if let Some(block) = &task.block { p.banner { (sentence(&block.reason)) } }
                    (markdown(&task.description))
                    @if !found.criteria.is_empty() { h2 { "Criteria" } (verdicts::criteria(&found.criteria)) }
                    h2 { "Thread" }
                    ol.thread { @for one in &entries { (entry(one)) } }
                }
                @if may_edit {
                    form method="post" action=(format!("{path}/comments")) {
                        label {
                            "A comment. The agent reads it at its next turn." textarea name="text" rows="3" required {}
                        }
                        .buttons { button { "Comment" } }
                    }
                }
            }
            aside #facts data-region aria-label="Facts" { (facts(&task, &found, may_edit)) }
        }
        @if may_edit {
            (dialog("edit", "Edit the task", ("Save", &path), task_form::fields(&task)))
            (dialog("link", "Link it to another", ("Link", &format!("{path}/links")), link_fields()))
            (dialog("move", "Move the card", ("Move", &format!("{path}/move")), move_fields(&task)))
        }
    };
    Ok(session.show(Page { area: Area::Board, title: &task.title, changes: session.project_changes(), content }))
}

fn entry(TaskEntry { time: when, principal, happening }: &TaskEntry) -> Markup {
    let by = html! { strong { (who(principal)) } " " };
    html! {
        @match happening {
            Some(Happening::Comment(text)) => li.panel { p { (by) span.muted { (time(*when)) } } (markdown(text)) },
            Some(Happening::Move(card)) => li.muted {
                (by) "moved it to " (card.to) @if !card.reason.is_empty() { ": " (card.reason) } " · " (time(*when))
            },
            Some(Happening::Change(what)) => li.muted { (by) (what) " · " (time(*when)) },
            None => {},
        }
    }
}

fn facts(task: &Task, found: &GetTaskResponse, may_edit: bool) -> Markup {
    html! {
        dl.panel {
            dt { "Column" } dd { (task.column) }
            dt { "Type" } dd { (words(task.r#type())) }
            dt { "Priority" } dd { (badge(task.priority())) }
            dt { "Owner" } dd { (task.owner) }
            dt { "SOP" } dd { (task.sop) }
            dt { "Cost" } dd { (usd(task.usd)) span.muted { " · " (task.tokens) " tokens" } }
            @for notice in &task.recalls { dt { span.badge data-is="warning" { "recall" } } dd { (notice) } }
            @if !task.issue.is_empty() { dt { "From" } dd { (outside_link(&task.issue, &task.issue)) } }
            @for pull in &found.pull_requests {
                dt { "Pull request" }
                dd { (outside_link(&pull.url, &format!("{}#{}", pull.repository, pull.number))) " " (badge(pull.state())) }
            }
            @for link in &found.links {
                dt { "Link" } dd { (link_in_words(link)) @if may_edit && link.task == task.key { (unlink(link)) } }
            }
            @for run in &found.runs { dt { "Run" } dd { a href=(paths::run(run)) { (run) } } }
            @for file in &task.attachments { dt { "Attached" } dd { (artifact::link(&task.project, file)) } }
        }
    }
}

fn link_in_words(link: &TaskLink) -> Markup {
    let to = |key: &str| html! { a href=(paths::task(key)) { (key) } };
    html! { (to(&link.task)) " · " (words(link.kind())) " " (to(&link.other)) }
}

fn unlink(link: &TaskLink) -> Markup {
    html! {
        form.inline method="post" action={ (paths::task(&link.task)) "/links" } {
            input type="hidden" name="kind" value=(link.kind);
            input type="hidden" name="other" value=(link.other);
            button.quiet name="remove" value="true" { "Remove" }
        }
    }
}

fn link_fields() -> Markup {
    html! {
        .pair {
            (choice("How", "kind", &LINK_KINDS, LinkKind::BlockedBy))
            label { "The other task's key" input name="other" required; }
        }
    }
}

fn move_fields(task: &Task) -> Markup {
    let columns = [BACKLOG].into_iter().chain(task.columns.iter().map(String::as_str)).chain([DROPPED]);
    html! {
        label {
            "To" select name="column" { @for column in columns.filter(|it| !is_same_column(it, &task.column)) { option { (column) } } }
        }
        label { "A reason, which a move back needs" textarea name="reason" rows="3" {} }
    }
}

pub async fn edit(session: Session, Path(task): Path<String>, Form(brief): Form<Brief>) -> Result<Redirect> {
    let page = paths::task(&task);
    session.api.tasks().update_task(brief.changes_to(task)).await?;
    Ok(Redirect::to(&page))
}

pub async fn link(session: Session, Path(task): Path<String>, Form(linking): Form<Linking>) -> Result<Redirect> {
    let (page, other) = (paths::task(&task), linking.other.trim().to_owned());
    let links = vec![TaskLink { task: task.clone(), kind: linking.kind, other }];
    let request = match linking.remove {
        true => UpdateTaskRequest { task, remove_links: links, ..Default::default() },
        false => UpdateTaskRequest { task, add_links: links, ..Default::default() },
    };
    session.api.tasks().update_task(request).await?;
    Ok(Redirect::to(&page))
}

pub async fn move_card(session: Session, Path(task): Path<String>, Form(to): Form<Move>) -> Result<Redirect> {
    let request = MoveTaskRequest { task, column: to.column, reason: to.reason, r#override: false };
    session.api.tasks().move_task(request).await?;
    Ok(Redirect::to("/board"))
}

pub async fn comment(session: Session, Path(task): Path<String>, Form(said): Form<Comment>) -> Result<Redirect> {
    let page = paths::task(&task);
    session.api.tasks().comment_on_task(CommentOnTaskRequest { task, text: said.text, ..Default::default() }).await?;
    Ok(Redirect::to(&page))
}
