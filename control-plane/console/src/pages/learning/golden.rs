//! The golden tasks, and the runs that have tried them.

use axum::extract::Path;
use baton_proto::v1::{Experiment, GetExperimentRequest, GoldenTask, ListExperimentsRequest, ListGoldenTasksRequest};
use maud::{Markup, html};

use super::{Tab, show};
use crate::problem::Result;
use crate::session::Session;
use crate::view::{badge, diff, empty, paths, table, time, usd};

const EXPERIMENTS_SHOWN: u32 = 50;

pub async fn page(session: Session) -> Result<Markup> {
    let (api, project) = (&session.api, session.project.clone());
    let request = ListGoldenTasksRequest { project: project.clone(), ..Default::default() };
    let tasks = all_pages!(api.golden(), list_golden_tasks, request, tasks);
    let request = ListExperimentsRequest { project, page_size: EXPERIMENTS_SHOWN, ..Default::default() };
    let experiments = api.golden().list_experiments(request).await?.into_inner().experiments;
    let no_task = empty("There are none. Freeze a run whose commands judge its work:", "baton golden add RUN");
    let no_experiment = empty("No run has tried them.", "baton golden run");
    let body = html! {
        (table("Golden tasks", &["Name", "Role", "Task", "Judged by"], tasks.iter().map(task_row), no_task))
        h2 { "Experiments" }
        (table("Experiments", &["Run", "Of", "Result", "Started"], experiments.iter().map(experiment_row), no_experiment))
    };
    Ok(show(&session, Tab::Golden, "Golden tasks", body))
}

fn task_row(task: &GoldenTask) -> Markup {
    html! {
        td { a href=(paths::run(&task.run)) { strong { (task.name) } } }
        td { (task.role) }
        td.reason { (format!("{:.300}", task.prompt)) }
        td.reason { @for command in &task.commands { p { code { (format!("{command:.300}")) } } } }
    }
}

fn experiment_row(experiment: &Experiment) -> Markup {
    html! {
        td { a.key href=(paths::experiment(&experiment.run)) { (experiment.run) } }
        td { (experiment.role) " " (experiment.runtime) " " (experiment.model) }
        td.reason { (experiment.summary) }
        td { (time(experiment.create_time)) }
    }
}

pub async fn experiment(session: Session, Path(run): Path<String>) -> Result<Markup> {
    let found = session.api.golden().get_experiment(GetExperimentRequest { run }).await?.into_inner();
    let experiment = found.experiment.unwrap_or_default();
    let headings: &[_] =
        if experiment.arms.len() > 1 { &["Task", "Without the change", "With it"] } else { &["Task", "Passed"] };
    let row = |(place, task): (usize, &String)| {
        html! { td { (task) } @for arm in &experiment.arms { td { (super::share(arm.passes.get(place).copied())) } } }
    };
    let cost = experiment.arms.iter().filter_map(|arm| arm.spend).map(|spend| spend.usd).sum();
    let body = html! {
        dl.panel {
            dt { "Run" } dd { a href=(paths::run(&experiment.run)) { (experiment.run) } " " (badge(experiment.status())) }
            dt { "Result" } dd { (experiment.summary) }
            @if !experiment.reason.is_empty() { dt { "Reason" } dd { (experiment.reason) } }
            dt { "The trials' cost" } dd { (usd(cost)) }
        }
        (table("Trials", headings, experiment.tasks.iter().enumerate().map(row), html! {}))
        (diff::of_patch(&found.diff, false))
    };
    Ok(show(&session, Tab::Golden, &format!("An experiment on {}", experiment.role), body))
}
