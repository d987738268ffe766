//! The project's runs, newest first.

use axum::extract::Query;
use baton_proto::v1::{ListRunsRequest, Run};
use maud::{Markup, html};
use serde::Deserialize;

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, duration, elapsed, empty, paths, table, time, usd};

const PAGE_SIZE: u32 = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    after: String,
}

pub async fn page(session: Session, Query(place): Query<Place>) -> Result<Markup> {
    let project = session.project.clone();
    let request = ListRunsRequest { project, page_size: PAGE_SIZE, page_token: place.after, ..Default::default() };
    let listed = session.api.runs().list_runs(request).await?.into_inner();
    let if_none = empty("Nothing has run yet. In a checkout, try:", "baton run fix --input goal=\"Accept ISO weeks\"");
    let content = html! {
        header { h1 { "Runs" } }
        #runs data-region {
            (table("Runs", &["Run", "Status", "By", "Started", "Took", "Cost"], listed.runs.iter().map(row), if_none))
            @if !listed.next_page_token.is_empty() {
                p { a.button href=(session.link(&format!("/runs?after={}", listed.next_page_token))) { "Older" } }
            }
        }
    };
    Ok(session.show(Page { area: Area::Runs, title: "Runs", changes: session.project_changes(), content }))
}

fn row(run: &Run) -> Markup {
    html! {
        td {
            a id=(format!("run-{}", run.id)) href=(paths::run(&run.id)) {
                strong { (run.sop) } " " span.key { (run.id) }
            }
        }
        td { (badge(run.status())) }
        td { (run.started_by) }
        td { (time(run.create_time)) }
        td { (duration(elapsed(run.create_time, run.end_time))) }
        td { (usd(run.usd)) }
    }
}
