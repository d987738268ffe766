//! The project's tasks, by column.

use std::cmp::Reverse;

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use baton_proto::v1::{
    CreateRunRequest, CreateTaskRequest, GetBoardRequest, Priority, Task, UserRole, create_run_request,
};
use baton_sop::is_same_column;
use maud::{Markup, html};
use serde::Deserialize;

use super::source;
use super::task_form::{self, Brief};
use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::dialog;
use crate::view::{badge, days_ago, paths, usd, words};

const DONE_SHOWN_FOR_DAYS: i64 = 7;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    text: String,
    mine: bool,
}

pub async fn page(session: Session, Query(filter): Query<Filter>) -> Result<Markup> {
    let (api, project) = (&session.api, &session.project);
    let board = api.board().get_board(GetBoardRequest { project: project.clone() }).await?.into_inner();
    let mut tasks = api.tasks_since(project, Some(days_ago(DONE_SHOWN_FOR_DAYS))).await?;
    tasks.retain(|task| filter.admits(task, &session.user.name));
    tasks.sort_by_key(|task| Reverse(task.priority));
    let repository = source::field(&session).await?;

    let may_edit = session.is(UserRole::Member);
    let content = html! {
        header {
            h1 { "Board" }
            form.filter role="search" {
                input type="hidden" name="project" value=(session.project);
                input type="search" name="text" value=(filter.text) aria-label="Filter"
                    placeholder="Title, key, type or owner";
                label.check { input type="checkbox" name="mine" value="true" checked[filter.mine] data-submits; "Mine" }
            }
            @if may_edit { button.primary data-opens="new-task" { "New task" } }
        }
        #board data-region role="group" aria-label="Columns" tabindex="0" {
            @for name in &board.columns {
                @let cards: Vec<_> = tasks.iter().filter(|task| is_same_column(&task.column, name)).collect();
                @let limit = board.column_limits.get(&name.to_lowercase());
                section.column data-column=(name) {
                    h2 {
                        (name) " " span.muted {
                            (cards.len()) @if let Some(limit) = limit { "/" (limit) }
                        }
                    }
                    @for task in cards { (card(task, may_edit)) }
                }
            }
        }
        @if may_edit {
            p.muted {
                "A task starts when it leaves the backlog. Drag its card, or press Shift and an arrow key on it."
            }
            (new_task(repository))
            (send_back())
        }
    };
    Ok(session.show(Page { area: Area::Board, title: "Board", changes: session.project_changes(), content }))
}

impl Filter {
    fn admits(&self, task: &Task, user: &str) -> bool {
        let facts =
            format!("{} {} {} {} {}", task.key, task.title, task.owner, words(task.r#type()), words(task.priority()));
        let has_word = |word: &str| facts.to_lowercase().contains(&word.to_lowercase());
        (!self.mine || task.owner == user) && self.text.split_whitespace().all(has_word)
    }
}

fn card(task: &Task, may_move: bool) -> Markup {
    html! {
        a.card id=(format!("card-{}", task.key)) href=(paths::task(&task.key))
            data-task=[may_move.then_some(&task.key)] draggable=(may_move) {
            .facts {
                span.key { (task.key) }
                @if !task.recalls.is_empty() { span.badge data-is="warning" { "recall" } }
                @if task.priority() != Priority::Normal { (badge(task.priority())) }
            }
            p { (task.title) }
            @if let Some(block) = &task.block { p.blocked { (format!("{:.140}", block.reason)) } }
            .facts.muted {
                span { (words(task.r#type())) " · " (task.owner) } @if task.usd > 0.0 { span { (usd(task.usd)) } }
            }
        }
    }
}

fn new_task(repository: Markup) -> Markup {
    let fields = html! {
        (task_form::fields(&Task::default()))
        .pair {
            (repository)
            label { "SOP" input name="sop" placeholder="That of its type"; }
        }
        label.check { input type="checkbox" name="start" value="true"; "Start it now" }
    };
    dialog("new-task", "New task", ("Add", "/tasks"), fields)
}

/// The script gives it its address and its column.
fn send_back() -> Markup {
    let fields = html! {
        input type="hidden" name="column";
        label { "Why does it go back?" textarea name="reason" rows="3" required {} }
    };
    dialog("send-back", "Move it back", ("Move", "/board"), fields)
}

pub async fn add_task(session: Session, Form(brief): Form<Brief>) -> Result<Redirect> {
    let criteria = brief.criteria();
    let Brief { title, description, r#type, priority, repository, sop, start, .. } = brief;
    let sop = Some(sop.trim().to_owned()).filter(|name| !name.is_empty()).map(create_run_request::Sop::SopName);
    let run = Some(CreateRunRequest { sop, sources: source::chosen(repository, String::new()), ..Default::default() });
    let project = session.project.clone();
    let request =
        CreateTaskRequest { project, r#type, title, description, priority, criteria, start, run, ..Default::default() };
    session.api.tasks().create_task(request).await?;
    Ok(Redirect::to("/board"))
}
