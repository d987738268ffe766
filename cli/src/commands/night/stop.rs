//! `baton stop`.

use std::time::{Duration, Instant};

use anyhow::bail;
use baton_proto::v1::{GetStopRequest, GetStopResponse, LiftStopRequest, StopWorkRequest};
use serde::Serialize;

use crate::client::{Client, persistently};
use crate::context::Context;
use crate::exit::usage;
use crate::print;

/// For agents to store their work.
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Arguments {
    /// Every project, and not only this one
    #[arg(long)]
    all: bool,
    /// Let the work go on from where it was
    #[arg(long)]
    undo: bool,
    /// Why, for those who wonder that nothing moves
    #[arg(long, value_name = "TEXT", conflicts_with = "undo")]
    reason: Option<String>,
    #[arg(hide = true)]
    run: Option<String>,
}

#[derive(Serialize)]
struct Standing {
    /// A sentence for each stop that holds.
    stops: Vec<String>,
    running: u32,
    finishing: u32,
}

pub async fn run(context: &Context, Arguments { all, undo, reason, run }: Arguments) -> anyhow::Result<()> {
    if let Some(run) = run {
        return Err(usage(format!(
            "`stop` is for whole projects: for one run, `baton pause {run}` or `baton cancel {run}`"
        )));
    }
    if all && context.has_project_flag {
        return Err(usage("choose either `--all` or `--project`"));
    }
    let project = if all { String::new() } else { context.project()? };
    let (client, scope) = (Client::connect(context)?, GetStopRequest { project, all });
    if undo {
        lift(context, &client, scope).await
    } else {
        stop(context, &client, scope, reason.unwrap_or_default()).await
    }
}

async fn stop(context: &Context, client: &Client, scope: GetStopRequest, reason: String) -> anyhow::Result<()> {
    let request = StopWorkRequest { project: scope.project.clone(), all: scope.all, reason };
    persistently(async || client.night().stop_work(request.clone()).await).await?;
    let (began, mut standing) = (Instant::now(), standing_of(client, &scope).await?);
    if standing.running > 0 {
        note!("Nothing more starts. Waiting for {} to stop.", print::count(standing.running, "node"));
    }
    while standing.running > 0 && began.elapsed() < PATIENCE {
        tokio::time::sleep(PAUSE).await;
        standing = standing_of(client, &scope).await?;
    }
    if context.json {
        print::json(&standing)?;
    }
    if standing.finishing > 0 {
        note!("{} that must not be cut short will finish first.", print::count(standing.finishing, "step"));
    }
    if standing.running > 0 {
        let nodes = print::count(standing.running, "node");
        bail!("the stop holds, and {nodes} did not end in time: `baton fleet list` shows whether a runner is away");
    }
    standing.stops.iter().for_each(|stop| note!("{}.", print::one_line(stop)));
    Ok(())
}

/// A sentence for someone who wonders why nothing moves, if the project is stopped.
pub async fn stop_of(client: &Client, project: &str) -> anyhow::Result<Option<String>> {
    // A node may not ask.
    if std::env::var_os("BATON_RUN").is_some() {
        return Ok(None);
    }
    let standing = standing_of(client, &GetStopRequest { project: project.to_owned(), all: false }).await?;
    Ok(standing.stops.first().map(|stop| format!("{}.", print::one_line(stop))))
}

async fn lift(context: &Context, client: &Client, scope: GetStopRequest) -> anyhow::Result<()> {
    let request = LiftStopRequest { project: scope.project.clone(), all: scope.all };
    let was_stopped = client.night().lift_stop(request).await?.into_inner().was_stopped;
    let standing = standing_of(client, &scope).await?;
    if context.json {
        print::json(&standing)?;
    }
    match &standing.stops[..] {
        [] if was_stopped => note!("The work goes on."),
        [] => note!("Nothing was stopped."),
        stops if scope.all => {
            stops.iter().for_each(|stop| note!("One project stays stopped. {}", print::one_line(stop)))
        }
        [stop, ..] => bail!("{}", print::one_line(stop)),
    }
    Ok(())
}

async fn standing_of(client: &Client, scope: &GetStopRequest) -> anyhow::Result<Standing> {
    let GetStopResponse { stops, running, finishing } =
        persistently(async || client.night().get_stop(scope.clone()).await).await?;
    Ok(Standing { stops: stops.into_iter().map(|stop| stop.sentence).collect(), running, finishing })
}
