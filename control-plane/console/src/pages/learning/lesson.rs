//! One lesson: where it comes from, what has used it, and what people can do to it.

use axum::Form;
use axum::extract::Path;
use axum::response::Redirect;
use baton_proto::v1::{GetLessonRequest, Lesson, LessonOrigin, LessonState, ListUsesRequest};
use baton_proto::v1::{RevokeLessonRequest, UpdateLessonRequest, UserRole};
use maud::{Markup, html};
use serde::Deserialize;

use super::lessons::standing;
use super::{Tab, share, show, uses};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::act;
use crate::view::{paths, time, who, words};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Edit { text: String, reason: String },
    Revoke { reason: String },
    Approve,
    Up,
    Down,
    Pin,
    Unpin,
    Lock,
    Unlock,
}

pub async fn page(session: Session, Path(id): Path<String>) -> Result<Markup> {
    let request = GetLessonRequest { project: session.project.clone(), lesson: id.clone() };
    let lesson = session.api.memory().get_lesson(request).await?.into_inner().lesson.unwrap_or_default();
    let command = format!("baton memory uses {id}");
    let uses = uses(&session, ListUsesRequest { lesson: id.clone(), ..Default::default() }, &command).await?;
    let may_act = session.is(UserRole::Member) && lesson.state() != LessonState::Revoked;
    let body = html! {
        .split {
            .wide {
                .panel { p { (lesson.text) } @if !lesson.reason.is_empty() { p.muted { "Why: " (lesson.reason) } } }
                @if may_act { (buttons(&lesson, session.is(UserRole::Maintainer))) }
                @if may_act && !lesson.locked { (forms(&lesson)) }
                (uses)
            }
            dl.panel {
                dt { "State" } dd { (standing(&lesson)) }
                @if !lesson.revocation.is_empty() { dt { "Revoked" } dd { (lesson.revocation) } }
                dt { "For the" } dd { (words(&lesson.scope.clone().unwrap_or_default())) }
                dt { "Confidence" } dd { (format!("{:.2}", lesson.confidence)) }
                dt { "Passed with it" } dd { (share(lesson.passes)) }
                dt { "Rated up" } dd { (share(lesson.ratings)) }
                @for one in &lesson.origins { dt { "Origin" } dd { (origin(one, &lesson.text)) } }
            }
        }
    };
    Ok(show(&session, Tab::Lessons, &format!("The {} {id}", words(lesson.kind())), body))
}

fn origin(origin: &LessonOrigin, text: &str) -> Markup {
    html! {
        (words(origin.source())) " (" (who(&origin.principal)) "), " (time(origin.create_time))
        @if !origin.run.is_empty() { ", about " a href=(paths::run(&origin.run)) { (origin.run) } }
        @if !origin.outside_text.is_empty() { p { "It may have read " (origin.outside_text) "." } }
        @if origin.wording != text { p.muted { "As: " (origin.wording) } }
    }
}

fn buttons(lesson: &Lesson, is_maintainer: bool) -> Markup {
    let button = |label, action| act(label, action, &lesson.id, None);
    html! {
        .buttons {
            @if lesson.state() == LessonState::Proposed { (button("Approve", "approve")) }
            (button("It helps", "up"))
            (button("It does not help", "down"))
            @if is_maintainer {
                @if lesson.pinned { (button("Unpin", "unpin")) } @else { (button("Pin", "pin")) }
                @if lesson.locked { (button("Unlock", "unlock")) } @else { (button("Lock", "lock")) }
            }
        }
    }
}

fn forms(lesson: &Lesson) -> Markup {
    html! {
        details {
            summary { "Edit" }
            form #edit .panel method="post" {
                label { "What to do, and when" textarea name="text" rows="4" maxlength="1000" required { (lesson.text) } }
                label { "Why" textarea name="reason" rows="2" maxlength="1000" { (lesson.reason) } }
                .buttons { button.primary name="action" value="edit" { "Save" } }
            }
        }
        form #revoke .row method="post" data-confirm="Revoke it for good, and flag the open work that used it?" {
            label { "What is wrong with it" input name="reason"; }
            button name="action" value="revoke" { "Revoke" }
        }
    }
}

pub async fn act_on(session: Session, Path(lesson): Path<String>, Form(action): Form<Action>) -> Result<Redirect> {
    let (project, back) = (session.project.clone(), Redirect::to(&session.link(&paths::lesson(&lesson))));
    let mut request = UpdateLessonRequest { project: project.clone(), lesson: lesson.clone(), ..Default::default() };
    match action {
        Action::Revoke { reason } => {
            session.api.memory().revoke_lesson(RevokeLessonRequest { project, lesson, reason }).await?;
            return Ok(back);
        }
        Action::Edit { text, reason } => (request.text, request.reason) = (Some(text), Some(reason)),
        Action::Approve => request.approve = true,
        Action::Up | Action::Down => request.helpful = Some(matches!(action, Action::Up)),
        Action::Pin | Action::Unpin => request.pinned = Some(matches!(action, Action::Pin)),
        Action::Lock | Action::Unlock => request.locked = Some(matches!(action, Action::Lock)),
    }
    session.api.memory().update_lesson(request).await?;
    Ok(back)
}
