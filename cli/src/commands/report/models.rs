//! Which model does which kind of task best for the money.

use std::time::Duration;

use baton_proto::v1::{ModelScore, ReportRolesRequest, Share};
use serde::Serialize;

use super::as_text;
use crate::arguments::ago;
use crate::client::Client;
use crate::context::Context;
use crate::print;

pub const CSV_HEADER: [&str; 8] =
    ["kind", "role", "model", "pieces", "first_passes", "usd", "usd_per_accepted", "best"];

#[derive(Serialize)]
pub struct Row {
    kind: String,
    role: String,
    model: String,
    pieces: u32,
    first_passes: u32,
    usd: f64,
    usd_per_accepted: Option<f64>,
    best: bool,
}

pub async fn rows(context: &Context, since: Option<Duration>) -> anyhow::Result<Vec<Row>> {
    let request = ReportRolesRequest { project: context.project()?, since: ago(since) };
    let report = Client::connect(context)?.performances().report_roles(request).await?.into_inner();
    Ok(report.models.into_iter().map(Row::of).collect())
}

pub fn list(context: &Context, rows: Vec<Row>) -> anyhow::Result<()> {
    let cells = |row: Row| {
        [
            print::one_line(&row.kind),
            row.role,
            print::one_line(&row.model),
            Share { count: row.first_passes, total: row.pieces }.to_string(),
            print::usd(row.usd),
            row.usd_per_accepted.map(print::usd).unwrap_or_default(),
            if row.best { "best" } else { "" }.to_owned(),
        ]
    };
    let header = ["KIND", "ROLE", "MODEL", "FIRST PASS", "COST", "PER ACCEPTED", "FOR THE MONEY"];
    print::list(context.json, rows, "No agent's work has been judged in that time.", header, cells)
}

impl Row {
    fn of(ModelScore { kind, role, model, score, best }: ModelScore) -> Self {
        let score = score.unwrap_or_default();
        let Share { count: first_passes, total: pieces } = score.first_pass.unwrap_or_default();
        let (usd, usd_per_accepted) = (score.spend.unwrap_or_default().usd, score.usd_per_accepted);
        Self { kind, role, model, pieces, first_passes, usd, usd_per_accepted, best }
    }

    pub fn for_csv(self) -> Self {
        Self { kind: as_text(&self.kind), role: as_text(&self.role), model: as_text(&self.model), ..self }
    }
}
