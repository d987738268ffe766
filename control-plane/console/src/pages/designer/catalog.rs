//! The project's definitions, and the built-in ones to start from.

use axum::Form;
use axum::http::StatusCode;
use axum::response::Redirect;
use baton_proto::v1::{CatalogEntry, UserRole};
use baton_sop::names;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Named, Sort};
use crate::layout::{Area, Page};
use crate::problem::{Problem, Result};
use crate::session::Session;
use crate::view::forms::dialog;
use crate::view::{paths, table, time};

const SORTS: [(Sort, &str, &str); 3] =
    [(Sort::Sop, "SOPs", "New SOP"), (Sort::Role, "Roles", "New role"), (Sort::Skill, "Skills", "New skill")];

#[derive(Deserialize)]
pub struct Beginning {
    kind: Sort,
    name: String,
    from: String,
}

pub async fn page(session: Session) -> Result<Markup> {
    let mut entries = session.api.catalog(&session.project).await?;
    entries.sort_by_key(|entry| entry.applied.is_none());
    let of_sort = |sort: Sort| entries.iter().filter_map(move |entry| Some((named(sort, entry)?, entry)));
    let list = |sort, title| {
        let rows = of_sort(sort).map(|(named, entry)| row(&session, &named, entry));
        html! { h2 { (title) } (table(title, &["Name", "What it is for", "Version"], rows, html! {})) }
    };
    let may_publish = session.is(UserRole::Maintainer);
    let content = html! {
        header {
            h1 { "Designer" }
            @if may_publish { .buttons { @for (sort, _, new) in SORTS { button data-opens={ "new-" (sort) } { (new) } } } }
        }
        @for (sort, title, new) in SORTS {
            (list(sort, title))
            @if may_publish {
                (dialog(&format!("new-{sort}"), new, ("Open", "/designer"), fields(sort, of_sort(sort).map(|it| it.0))))
            }
        }
        @if of_sort(Sort::Project).count() > 0 { (list(Sort::Project, "The project's file")) }
    };
    Ok(session.show(Page { area: Area::Designer, title: "Designer", changes: None, content }))
}

fn named(kind: Sort, entry: &CatalogEntry) -> Option<Named> {
    let definition = entry.definition.as_ref().filter(|definition| definition.kind() == kind.into())?;
    Some(Named { kind, name: definition.name.clone() })
}

fn row(session: &Session, named: &Named, entry: &CatalogEntry) -> Markup {
    html! {
        td { a href=(session.link(&named.path())) { strong { (named.name) } } }
        td.reason { (format!("{:.300}", entry.description)) }
        td.muted {
            @match &entry.applied {
                Some(applied) => { (applied.version) " by " (applied.applied_by) ", " (time(applied.apply_time)) },
                None => "built in",
            }
        }
    }
}

fn fields(sort: Sort, models: impl Iterator<Item = Named>) -> Markup {
    html! {
        input type="hidden" name="kind" value=(sort);
        .pair {
            label { "Name" input name="name" required; }
            label {
                "Start from"
                select name="from" { option value="" { "Nothing" } @for model in models { option { (model.name) } } }
            }
        }
        p.muted { "Nothing is stored until you publish it." }
    }
}

pub async fn begin(session: Session, Form(Beginning { kind, name, from }): Form<Beginning>) -> Result<Redirect> {
    let new = Named { kind, name: name.trim().to_owned() };
    if !names::is_name(&new.name) {
        return Err(Problem::new(StatusCode::BAD_REQUEST, format!("that cannot be a name: {}", names::NAME_RULE)));
    }
    if new.resolve(&session).await.is_ok() {
        return Err(Problem::new(StatusCode::CONFLICT, format!("there is a `{name}` already: open it to change it")));
    }
    Ok(Redirect::to(&format!("{}?from={}", new.path(), paths::segment(&from))))
}
