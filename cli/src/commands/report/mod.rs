//! `baton report`.

mod models;

use std::time::Duration;

use baton_proto::v1::{ReportWorkRequest, WorkGroup};
use serde::Serialize;

use crate::arguments::{ago, time};
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::print;

const CSV_HEADER: [&str; 7] = ["by", "name", "tasks", "lead_time_seconds", "send_back_rate", "first_passes", "usd"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Count only the tasks that were done within this time, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Duration>,
    /// Only one table; `model` compares the models on each kind of task
    #[arg(long, value_name = "GROUP")]
    by: Option<Grouping>,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Grouping {
    Sop,
    Role,
    Model,
}

#[derive(Serialize)]
struct Row {
    by: Grouping,
    name: String,
    tasks: u32,
    lead_time_seconds: f64,
    send_back_rate: f64,
    first_passes: u32,
    usd: f64,
}

pub async fn run(context: &Context, Arguments { since, by, csv }: Arguments) -> anyhow::Result<()> {
    if csv && context.json {
        return Err(usage("choose either `--csv` or `--json`"));
    }
    if by == Some(Grouping::Model) {
        let rows = models::rows(context, since).await?;
        return if csv {
            write_csv(models::CSV_HEADER, rows.into_iter().map(models::Row::for_csv))
        } else {
            models::list(context, rows)
        };
    }
    let request = ReportWorkRequest { project: context.project()?, since: ago(since) };
    let report = Client::connect(context)?.board().report_work(request).await?.into_inner();
    let groups = [(Grouping::Sop, report.sops), (Grouping::Role, report.roles)].into_iter();
    let wanted = groups.filter(|(grouping, _)| by.is_none_or(|by| by == *grouping));
    let rows: Vec<_> =
        wanted.flat_map(|(by, groups)| groups.into_iter().map(move |group| Row::of(by, group))).collect();
    if csv {
        return write_csv(CSV_HEADER, rows.into_iter().map(|row| Row { name: as_text(&row.name), ..row }));
    }
    let cells = |row: Row| {
        let send_backs = format!("{:.2}", row.send_back_rate);
        let first_pass = format!("{:.0}%", 100.0 * f64::from(row.first_passes) / f64::from(row.tasks));
        let lead_time = print::duration(Duration::from_secs_f64(row.lead_time_seconds));
        let (cost, each) = (print::usd(row.usd), print::usd(row.usd / f64::from(row.tasks)));
        [
            row.by.to_string(),
            print::one_line(&row.name),
            row.tasks.to_string(),
            lead_time,
            send_backs,
            first_pass,
            cost,
            each,
        ]
    };
    let header = ["BY", "NAME", "TASKS", "LEAD TIME", "SEND-BACKS", "FIRST PASS", "COST", "PER TASK"];
    let if_none = if by == Some(Grouping::Role) {
        "No role has finished a task in that time."
    } else {
        "No task has been done in that time."
    };
    print::list(context.json, rows, if_none, header, cells)?;
    let models = if by.is_none() && !context.json { models::rows(context, since).await? } else { Vec::new() };
    if models.is_empty() {
        return Ok(());
    }
    say!()?;
    models::list(context, models)
}

impl Row {
    fn of(by: Grouping, WorkGroup { name, tasks, lead_time, send_back_rate, first_pass, usd }: WorkGroup) -> Self {
        let first_passes = first_pass.unwrap_or_default().count;
        let lead_time: Duration = lead_time.and_then(|time| time.try_into().ok()).unwrap_or_default();
        Self { by, name, tasks, lead_time_seconds: lead_time.as_secs_f64(), send_back_rate, first_passes, usd }
    }
}

fn write_csv<const N: usize>(header: [&str; N], rows: impl Iterator<Item = impl Serialize>) -> anyhow::Result<()> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    csv.write_record(header)?;
    for row in rows {
        csv.serialize(row)?;
    }
    Ok(print::bytes(&csv.into_inner()?)?)
}

/// A spreadsheet would take any other start for a formula, a number or a date. And where lists are separated by
/// semicolons, each of those starts a cell.
fn as_text(name: &str) -> String {
    let guarded = |part: &str| if part.starts_with(char::is_alphabetic) { part.to_owned() } else { format!("'{part}") };
    print::one_line(name).split(';').map(guarded).collect::<Vec<_>>().join(";")
}
