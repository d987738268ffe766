//! A project's settings, and the user's own.

mod access;
mod automation;
mod changes;

use axum::Form;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use strum::IntoEnumIterator;

use self::changes::Change;
use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::tab_link;

#[derive(Clone, Copy, PartialEq, Deserialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Members,
    Tokens,
    Repositories,
    Secrets,
    Schedules,
    Notifications,
    Audit,
}

pub async fn page(session: Session, Path(section): Path<Section>) -> Result<Markup> {
    section.show(&session, html! {}).await
}

pub async fn change(session: Session, Path(section): Path<Section>, Form(change): Form<Change>) -> Result<Response> {
    Ok(match change.make(&session).await? {
        Some(news) => section.show(&session, html! { .panel.ask role="status" { (news) } }).await?.into_response(),
        None => Redirect::to(&section.path()).into_response(),
    })
}

impl Section {
    fn path(self) -> String {
        format!("/settings/{}", self.to_string().to_lowercase())
    }

    async fn show(self, session: &Session, news: Markup) -> Result<Markup> {
        let body = match self {
            Self::Members => access::members(session).await,
            Self::Tokens => access::tokens(session).await,
            Self::Secrets => access::secrets(session).await,
            Self::Audit => access::audit(session).await,
            Self::Repositories => automation::repositories(session).await,
            Self::Schedules => automation::triggers(session).await,
            Self::Notifications => automation::notifiers(session).await,
        };
        let content = html! {
            header { h1 { "Settings" } span.muted { (session.project) } }
            nav.tabs aria-label="Sections" {
                @for other in Self::iter() {
                    (tab_link(other.to_string(), &session.link(&other.path()), other == self))
                }
            }
            #section data-region { (news) (body?) }
        };
        Ok(session.show(Page { area: Area::Settings, title: "Settings", changes: None, content }))
    }
}

/// A form that adds something.
fn adding(title: &str, action: &str, fields: Markup) -> Markup {
    html! {
        form.panel.narrow method="post" autocomplete="off" {
            h2 { (title) }
            (fields)
            .buttons { button name="action" value=(action) { "Save" } }
        }
    }
}
