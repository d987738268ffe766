//! The lessons, to search and to add to.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use baton_proto::v1::{AddLessonRequest, Lesson, LessonKind, LessonScope, LessonState, ListLessonsRequest};
use baton_proto::v1::{NewLesson, ScopeKind, UserRole};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Tab, share, show};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::choice;
use crate::view::{badge, empty, paths, table, words};

const STATES: [LessonState; 4] =
    [LessonState::Active, LessonState::Proposed, LessonState::Retired, LessonState::Revoked];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    words: String,
    state: i32,
    after: String,
}

#[derive(Deserialize)]
pub struct Draft {
    text: String,
    reason: String,
    kind: i32,
    scope: i32,
    name: String,
}

pub async fn page(session: Session, Query(search): Query<Search>) -> Result<Markup> {
    let request = ListLessonsRequest {
        project: session.project.clone(),
        query: search.words.clone(),
        state: search.state,
        page_token: search.after,
        ..Default::default()
    };
    let found = session.api.memory().list_lessons(request).await?.into_inner();
    let rows = found.lessons.iter().map(|lesson| row(&session, lesson));
    let none = match search.words.trim() {
        "" => empty(
            "There are none. Add one here, or have each run looked back on:",
            "baton trigger add reflect reflect --on run_succeeded,run_failed",
        ),
        _ => empty("No lesson has those words.", ""),
    };
    let body = html! {
        .split {
            .wide {
                form.row role="search" {
                    input type="hidden" name="project" value=(session.project);
                    label { "Words" input type="search" name="words" value=(search.words); }
                    label {
                        "State"
                        select name="state" {
                            option value="0" { "active or proposed" }
                            @for state in STATES { option value=(state as i32) selected[state as i32 == search.state] { (words(state)) } }
                        }
                    }
                    button { "Search" }
                }
                (table("Lessons", &["Lesson", "For", "State", "Confidence", "Passed with it"], rows, none))
                @if !found.next_page_token.is_empty() {
                    p { a href=(session.link(&format!("/memory?state={}&after={}", search.state, found.next_page_token))) { "Older" } }
                }
            }
            @if session.is(UserRole::Member) { (form(&session)) }
        }
    };
    Ok(show(&session, Tab::Lessons, "Lessons", body))
}

fn row(session: &Session, lesson: &Lesson) -> Markup {
    html! {
        td.reason { a href=(session.link(&paths::lesson(&lesson.id))) { (lesson.text) } }
        td { (words(&lesson.scope.clone().unwrap_or_default())) }
        td { (standing(lesson)) }
        td { meter value=(lesson.confidence) aria-label="Confidence" {} (format!(" {:.2}", lesson.confidence)) }
        td { (share(lesson.passes)) }
    }
}

pub(super) fn standing(lesson: &Lesson) -> Markup {
    html! {
        (badge(lesson.state()))
        @if lesson.pinned { " " span.badge { "pinned" } }
        @if lesson.locked { " " span.badge { "locked" } }
    }
}

fn form(session: &Session) -> Markup {
    let scopes = [ScopeKind::Project, ScopeKind::Role, ScopeKind::Repository, ScopeKind::Team];
    let scopes: Vec<_> = scopes.into_iter().filter(|scope| *scope != ScopeKind::Team || session.user.admin).collect();
    html! {
        form #add .panel method="post" action=(session.link("/memory")) {
            label { "What to do, and when" textarea name="text" rows="4" maxlength="1000" required {} }
            label { "Why" textarea name="reason" rows="2" maxlength="1000" {} }
            (choice("It is a", "kind", &[LessonKind::Lesson, LessonKind::Decision], LessonKind::Lesson))
            (choice("For the", "scope", &scopes, ScopeKind::Project))
            label { "The role's or the registered repository's name" input name="name"; }
            .buttons { button.primary { "Add" } }
        }
    }
}

pub async fn add(session: Session, Form(Draft { text, reason, kind, scope, name }): Form<Draft>) -> Result<Redirect> {
    let scope = Some(LessonScope { kind: scope, name: name.trim().to_owned() });
    let lesson = Some(NewLesson { kind, text, reason, scope, ..NewLesson::default() });
    let added = session.api.memory().add_lesson(AddLessonRequest { project: session.project.clone(), lesson }).await?;
    Ok(Redirect::to(&session.link(&paths::lesson(&added.into_inner().lesson.unwrap_or_default().id))))
}
