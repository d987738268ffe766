//! How each role and each model has done.

use baton_proto::v1::{BlindSpot, ModelScore, ReportRolesRequest, RoleScore};
use maud::{Markup, html};

use super::{Tab, share, show};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{days_ago, empty, paths, table, usd};

const DAYS: i64 = 30;

pub async fn page(session: Session) -> Result<Markup> {
    let request = ReportRolesRequest { project: session.project.clone(), since: Some(days_ago(DAYS)) };
    let report = session.api.performances().report_roles(request).await?.into_inner();
    let roles = report.roles.iter().map(|role| role_row(&session, role));
    let spots = report.roles.iter().flat_map(|role| role.blind_spots.iter().map(|spot| spot_row(&role.role, spot)));
    let none = || empty("This fills as agents' work is judged.", "");
    let body = html! {
        p.muted { "The work of the last " (DAYS) " days." }
        (table("Roles", &["Role", "Playbook", "Score", "Passed the first time", "Send-backs", "Escapes"], roles, none()))
        h2 { "Blind spots" }
        (table("Blind spots", &["Role", "Model", "Category", "Found in"], spots, empty("No verdict has a finding.", "")))
        h2 { "Models" }
        @let headings = ["Kind of task", "Role", "Model", "Passed the first time", "For each that was accepted"];
        (table("Models", &headings, report.models.iter().map(model_row), none()))
    };
    Ok(show(&session, Tab::Roles, "Roles", body))
}

fn role_row(session: &Session, role: &RoleScore) -> Markup {
    let (score, targets) = (role.score.unwrap_or_default(), role.targets.unwrap_or_default());
    let is_judged = score.first_pass.is_some_and(|share| share.total > 0);
    let miss = |key: &str, target: String| {
        html! { @if role.missed_targets.iter().any(|missed| missed == key) { " " span.badge data-is="warning" { "target " (target) } } }
    };
    html! {
        td { strong { (role.role) } @if role.evolves { " " span.badge { "evolves" } } }
        td { @if role.version > 0 { a href=(session.link(&paths::playbook(&role.role))) { "version " (role.version) } } }
        td { @if is_judged { (score.points) } }
        td { (share(score.first_pass)) (miss("first_pass", format!("{:.0}%", 100.0 * targets.first_pass))) }
        td { @if is_judged { (format!("{:.2}", score.send_back_rate)) } (miss("send_backs", targets.send_backs.to_string())) }
        td { (share(score.escapes)) (miss("escapes", format!("{:.0}%", 100.0 * targets.escapes))) }
    }
}

fn spot_row(role: &str, spot: &BlindSpot) -> Markup {
    html! {
        td { (role) }
        td { (spot.model) }
        td { (spot.category) @if spot.frequent { " " span.badge data-is="warning" { "frequent" } } }
        td { (share(spot.share)) }
    }
}

fn model_row(ModelScore { kind, role, model, score, best }: &ModelScore) -> Markup {
    let score = score.unwrap_or_default();
    html! {
        td { (kind) }
        td { (role) }
        td { (model) @if *best { " " span.badge data-is="passed" { "best for the money" } } }
        td { (share(score.first_pass)) }
        td { (score.usd_per_accepted.map(usd).unwrap_or_default()) }
    }
}
