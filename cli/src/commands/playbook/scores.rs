//! How roles have done.

use std::time::Duration;

use baton_proto::v1::{self, ReportRolesRequest, RoleScore};
use serde::Serialize;

use crate::arguments::{ago, time};
use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::Share;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this role
    role: Option<String>,
    /// Count the work of this time
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "30d")]
    since: Duration,
}

#[derive(Serialize)]
struct Role {
    role: String,
    version: u32,
    evolves: bool,
    score: Option<u32>,
    first_pass: Share,
    send_back_rate: f64,
    escapes: Share,
    targets: Targets,
    missed_targets: Vec<String>,
}

#[derive(Serialize)]
struct Targets {
    first_pass: f64,
    send_backs: f64,
    escapes: f64,
}

#[derive(Serialize)]
struct BlindSpot {
    role: String,
    model: String,
    category: String,
    count: u32,
    total: u32,
    frequent: bool,
}

pub async fn list(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let roles = roles(context, arguments).await?;
    if context.json {
        return print::json(&roles.into_iter().map(Role::from).collect::<Vec<_>>());
    }
    let header = ["ROLE", "VERSION", "EVOLVES", "SCORE", "FIRST PASS", "SEND-BACKS", "ESCAPES", "MISSES"];
    let if_none = "No role has had its work judged in that time.";
    Ok(print::table_or(if_none, header, roles.into_iter().map(row_of))?)
}

fn row_of(role: RoleScore) -> [String; 8] {
    let (score, targets) = (role.score.unwrap_or_default(), role.targets.unwrap_or_default());
    let first_pass = score.first_pass.unwrap_or_default();
    let if_judged = |text: String| if first_pass.total > 0 { text } else { "-".to_owned() };
    let miss = |key: &String| match key.as_str() {
        "first_pass" => format!("first pass ≥ {:.0}%", 100.0 * targets.first_pass),
        "escapes" => format!("escapes ≤ {:.0}%", 100.0 * targets.escapes),
        _ => format!("send-backs ≤ {}", targets.send_backs),
    };
    [
        role.role,
        if role.version > 0 { role.version.to_string() } else { "-".to_owned() },
        if role.evolves { "yes" } else { "no" }.to_owned(),
        if_judged(score.points.to_string()),
        first_pass.to_string(),
        if_judged(format!("{:.2}", score.send_back_rate)),
        score.escapes.unwrap_or_default().to_string(),
        role.missed_targets.iter().map(miss).collect::<Vec<_>>().join(", "),
    ]
}

pub async fn blind_spots(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let mut spots = Vec::new();
    for RoleScore { role, blind_spots, .. } in roles(context, arguments).await? {
        for v1::BlindSpot { model, category, share, frequent } in blind_spots {
            let v1::Share { count, total } = share.unwrap_or_default();
            spots.push(BlindSpot { role: role.clone(), model, category, count, total, frequent });
        }
    }
    let row = |BlindSpot { role, model, category, count, total, frequent }| {
        let frequent = if frequent { "yes" } else { "" }.to_owned();
        [role, print::one_line(&model), category, v1::Share { count, total }.to_string(), frequent]
    };
    let header = ["ROLE", "MODEL", "CATEGORY", "FOUND IN", "FREQUENT"];
    print::list(context.json, spots, "No verdict of that time has a finding.", header, row)
}

async fn roles(context: &Context, Arguments { role, since }: Arguments) -> anyhow::Result<Vec<RoleScore>> {
    let request = ReportRolesRequest { project: context.project()?, since: ago(Some(since)) };
    let mut roles = Client::connect(context)?.performances().report_roles(request).await?.into_inner().roles;
    roles.retain(|found| role.as_ref().is_none_or(|role| *role == found.role));
    Ok(roles)
}

impl From<RoleScore> for Role {
    fn from(role: RoleScore) -> Self {
        let score = role.score.unwrap_or_default();
        let v1::Targets { first_pass, send_backs, escapes } = role.targets.unwrap_or_default();
        Self {
            role: role.role,
            version: role.version,
            evolves: role.evolves,
            score: score.first_pass.is_some_and(|share| share.total > 0).then_some(score.points),
            first_pass: score.first_pass.into(),
            send_back_rate: score.send_back_rate,
            escapes: score.escapes.into(),
            targets: Targets { first_pass, send_backs, escapes },
            missed_targets: role.missed_targets,
        }
    }
}
