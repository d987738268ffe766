//! The versions of a role's playbook.

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::Redirect;
use baton_proto::v1::{CreateRunRequest, GetPlaybookRequest, ListPlaybooksRequest, ListUsesRequest, Playbook};
use baton_proto::v1::{RestorePlaybookRequest, RevokePlaybookRequest, UserRole, create_run_request};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Tab, show, uses};
use crate::pages::source;
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, diff, empty, paths, table, time};

#[derive(Deserialize)]
pub struct Chosen {
    /// 0 for the latest.
    #[serde(default)]
    version: u32,
}

#[derive(Deserialize)]
pub struct Order {
    action: Action,
    version: u32,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    repository: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Restore,
    Revoke,
    Export,
}

pub async fn page(
    session: Session,
    Path(role): Path<String>,
    Query(Chosen { version }): Query<Chosen>,
) -> Result<Markup> {
    let (project, mut playbooks) = (session.project.clone(), session.api.playbooks());
    let found =
        playbooks.get_playbook(GetPlaybookRequest { project: project.clone(), role: role.clone(), version }).await?;
    let request = ListPlaybooksRequest { project, role: role.clone(), ..Default::default() };
    let (found, versions) = (found.into_inner(), playbooks.list_playbooks(request).await?.into_inner().playbooks);
    let shown = found.playbook.unwrap_or_default();
    let is_in_force = versions.first().is_some_and(|latest| latest.version == shown.version);
    let request = ListUsesRequest { role: role.clone(), version: shown.version, ..Default::default() };
    let uses = uses(&session, request, &format!("baton playbook uses {role} {}", shown.version)).await?;
    let repository = source::field(&session).await?;
    let body = html! {
        .split {
            .wide {
                h2 { "Version " (shown.version) @if is_in_force { " " span.badge data-is="open" { "in force" } } }
                (facts(&shown))
                @if found.diff.is_empty() { (empty("It has the content of the version before.", "")) }
                (diff::of_patch(&found.diff, false))
                @if session.is(UserRole::Maintainer) { (steering(&shown, is_in_force)) }
                @if session.is(UserRole::Member) {
                    form #export .row method="post" {
                        input type="hidden" name="version" value=(shown.version);
                        (repository)
                        button name="action" value="export" { "Export as a pull request" }
                    }
                }
                (uses)
            }
            (table("Versions", &["Version", "By"], versions.iter().map(|version| row(&session, version)), html! {}))
        }
    };
    Ok(show(&session, Tab::Roles, &format!("The playbook of {role}"), body))
}

fn facts(playbook: &Playbook) -> Markup {
    html! {
        dl.panel {
            dt { "Author" } dd { (playbook.author) ", " (time(playbook.create_time)) }
            @if !playbook.reason.is_empty() { dt { "Reason" } dd { (playbook.reason) } }
            @if let Some(evidence) = &playbook.evidence {
                dt { "Evidence" } dd { (evidence.summary) " " a href=(paths::experiment(&evidence.run)) { "The trials" } }
            }
            @if let Some(effect) = &playbook.effect { dt { "Effect" } dd { (effect.summary) } }
            @if !playbook.revocation.is_empty() { dt { "Revoked" } dd { (playbook.revocation) } }
        }
    }
}

fn steering(Playbook { version, revocation, .. }: &Playbook, is_in_force: bool) -> Markup {
    html! {
        @if !is_in_force {
            form #restore .row method="post" {
                input type="hidden" name="version" value=(version);
                button name="action" value="restore" { "Restore this version" }
            }
        }
        @if revocation.is_empty() {
            form #revoke .row method="post" data-confirm="Revoke it, and flag the open work that used it?" {
                input type="hidden" name="version" value=(version);
                label { "What is wrong with it" input name="reason"; }
                button name="action" value="revoke" { "Revoke" }
            }
        }
    }
}

fn row(session: &Session, playbook: &Playbook) -> Markup {
    let link = session.link(&format!("{}?version={}", paths::playbook(&playbook.role), playbook.version));
    html! {
        td {
            a href=(link) { "Version " (playbook.version) }
            @if let Some(effect) = &playbook.effect { " " (badge(effect.class())) }
            @if !playbook.revocation.is_empty() { " " span.badge data-is="revoked" { "revoked" } }
        }
        td.reason { (playbook.author) p.muted { (time(playbook.create_time)) } }
    }
}

pub async fn act_on(session: Session, Path(role): Path<String>, Form(order): Form<Order>) -> Result<Redirect> {
    let (project, Order { action, version, reason, repository }) = (session.project.clone(), order);
    let (mut playbooks, back) = (session.api.playbooks(), session.link(&paths::playbook(&role)));
    match action {
        Action::Restore => {
            drop(playbooks.restore_playbook(RestorePlaybookRequest { project, role, version, reason }).await?)
        }
        Action::Revoke => {
            playbooks.revoke_playbook(RevokePlaybookRequest { project, role, version, reason }).await?;
            return Ok(Redirect::to(&format!("{back}&version={version}")));
        }
        Action::Export => {
            let inputs = [("role".to_owned(), role.into()), ("version".to_owned(), version.into())];
            let request = CreateRunRequest {
                project,
                sop: Some(create_run_request::Sop::SopName("export-playbook".to_owned())),
                inputs: Some(baton_proto::json::to_struct(inputs.into_iter().collect())),
                sources: source::chosen(repository, String::new()),
                ..Default::default()
            };
            let run = session.api.runs().create_run(request).await?.into_inner().run.unwrap_or_default();
            return Ok(Redirect::to(&paths::run(&run.id)));
        }
    }
    Ok(Redirect::to(&back))
}
