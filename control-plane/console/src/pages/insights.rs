//! How the last thirty days went. A day is one of UTC.

use std::time::Duration;

use baton_proto::v1::{Grouping, ReportUsageRequest, ReportWorkRequest, Task, WorkGroup};
use baton_sop::DONE;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{chart, days_ago, duration, elapsed, empty, instant, table, usd};

const DAYS: usize = 30;

pub async fn page(session: Session) -> Result<Markup> {
    let (api, project) = (&session.api, || session.project.clone());
    let mut start = days_ago(DAYS as i64 - 1);
    start.seconds -= start.seconds.rem_euclid(86_400);
    let since = Some(start);
    let mut done = api.tasks_since(&session.project, since).await?;
    done.retain(|task| task.column == DONE);
    let request =
        ReportUsageRequest { project: project(), grouping: Grouping::Day.into(), since, ..Default::default() };
    let usage = all_pages!(api.spend(), report_usage, request, groups);
    let work = api.board().report_work(ReportWorkRequest { project: project(), since }).await?.into_inner();

    let by_day = |value_of: &dyn Fn(Date) -> f64| -> Vec<_> {
        date_of(start)
            .series(1.day())
            .take(DAYS)
            .map(|day| (day.strftime("%-d %b").to_string(), value_of(day)))
            .collect()
    };
    let done_on = |day: Date| done.iter().filter(move |task| task.end_time.map(date_of) == Some(day));
    let throughput = by_day(&|day| done_on(day).count() as f64);
    let lead_times = by_day(&|day| median_lead_time(done_on(day)).as_secs_f64());
    let costs = by_day(&|day| usage.iter().find(|group| group.name == day.to_string()).map_or(0.0, |group| group.usd));
    let as_span = |seconds| duration(Duration::from_secs_f64(seconds));
    let content = html! {
        header { h1 { "Insights" } span.muted { "The last " (DAYS) " days" } }
        .charts {
            (chart::bars("Tasks done", &done.len().to_string(), &throughput, |count| count.to_string()))
            (chart::bars("Median lead time", &duration(median_lead_time(done.iter())), &lead_times, as_span))
            (rework(&work.sops))
            (chart::bars("Cost", &usd(costs.iter().map(|(_, cost)| cost).sum()), &costs, usd))
        }
        (super::scorecard::trend(&session).await?)
        (groups("SOP", &work.sops))
        (groups("Role", &work.roles))
    };
    Ok(session.show(Page { area: Area::Insights, title: "Insights", changes: None, content }))
}

fn rework(sops: &[WorkGroup]) -> Markup {
    let mut rates: Vec<_> = sops.iter().map(|sop| (sop.name.clone(), sop.send_back_rate)).collect();
    rates.sort_by(|one, other| other.1.total_cmp(&one.1));
    let send_backs = sops.iter().fold(0.0, |sum, sop| sum + sop.send_back_rate * f64::from(sop.tasks));
    let tasks: u32 = sops.iter().map(|sop| sop.tasks).sum();
    let label = |rate: f64| format!("{rate:.2}");
    chart::bars("Send-backs for each task, by SOP", &label(send_backs / f64::from(tasks.max(1))), &rates, label)
}

fn date_of(time: prost_types::Timestamp) -> Date {
    instant(time).to_zoned_datetime(TimeZone::UTC).date()
}

fn median_lead_time<'a>(tasks: impl Iterator<Item = &'a Task>) -> Duration {
    let mut times: Vec<_> = tasks.map(|task| elapsed(task.start_time, task.end_time)).collect();
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

fn groups(subject: &str, groups: &[WorkGroup]) -> Markup {
    let row = |group: &WorkGroup| {
        let first_pass_rate = f64::from(group.first_pass.unwrap_or_default().count) / f64::from(group.tasks.max(1));
        html! {
            td { strong { (group.name) } }
            td { (group.tasks) }
            td { (duration(group.lead_time.and_then(|time| time.try_into().ok()).unwrap_or_default())) }
            td {
                meter value=(first_pass_rate) aria-label="Passed the first time" {}
                (format!(" {:.0}%", 100.0 * first_pass_rate))
            }
            td { (format!("{:.2}", group.send_back_rate)) }
            td { (usd(group.usd)) }
        }
    };
    let headings = [subject, "Tasks", "Lead time", "Passed the first time", "Send-backs for each task", "Cost"];
    html! {
        h2 {
            (subject) "s"
        } (table(subject, &headings, groups.iter().map(row), empty("This fills as tasks get done.", "")))
    }
}
