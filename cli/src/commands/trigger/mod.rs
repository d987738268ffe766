//! `baton trigger`, which is also `baton schedule`.

mod add;
mod view;

use baton_proto::v1::{
    FireTriggerRequest, ListFiringsRequest, ListTriggersRequest, PauseTriggerRequest, PredictTriggerRequest,
    RemoveTriggerRequest, ResumeTriggerRequest,
};
use jiff::Timestamp;

use self::view::{Firing, Trigger};
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a trigger, or change one
    Add(Box<add::Add>),
    /// List the project's triggers, and what is wrong with any
    List,
    /// Print the times at which a schedule fires
    Next {
        name: String,
        /// In RFC 3339, like 2027-03-13T12:00:00Z [default: now]
        #[arg(long, value_name = "TIME")]
        from: Option<Timestamp>,
        #[arg(long, value_name = "N", default_value_t = 5)]
        count: u32,
    },
    /// List a trigger's latest firings, and what came of each
    Log {
        name: String,
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=200))]
        limit: u32,
    },
    /// Fire one now
    Fire { name: String },
    /// Have one fire nothing
    Pause { name: String },
    /// End a pause; what happened during it is not made up for
    Resume { name: String },
    /// Remove one; its runs go on
    Remove { name: String },
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    // Adding one may have to start the control plane first.
    let (client, project) = (|| Client::connect(context), context.project()?);
    match command {
        Command::Add(arguments) => add::add(context, *arguments).await?,
        Command::List => list(context, &client()?, project).await?,
        Command::Next { name, from, count } => {
            let from = from.map(|time| prost_types::Timestamp { seconds: time.as_second(), nanos: 0 });
            next(context, &client()?, PredictTriggerRequest { project, name, from, count }).await?;
        }
        Command::Log { name, limit } => {
            log(
                context,
                &client()?,
                ListFiringsRequest { project, trigger: name, page_size: limit, ..Default::default() },
            )
            .await?;
        }
        Command::Fire { name } => {
            let request = FireTriggerRequest { project, name: name.clone(), request_id: new_request_id() };
            let client = client()?;
            persistently(async || client.triggers().fire_trigger(request.clone()).await).await?;
            note!("Fired `{name}`. To see what came of it: baton trigger log {name}");
        }
        Command::Pause { name } => {
            client()?.triggers().pause_trigger(PauseTriggerRequest { project, name: name.clone() }).await?;
            note!("Paused the trigger `{name}`.");
        }
        Command::Resume { name } => {
            client()?.triggers().resume_trigger(ResumeTriggerRequest { project, name: name.clone() }).await?;
            note!("Resumed the trigger `{name}`.");
        }
        Command::Remove { name } => {
            client()?.triggers().remove_trigger(RemoveTriggerRequest { project, name: name.clone() }).await?;
            note!("Removed the trigger `{name}`.");
        }
    }
    Ok(())
}

async fn list(context: &Context, client: &Client, project: String) -> anyhow::Result<()> {
    let request = ListTriggersRequest { project: project.clone(), ..Default::default() };
    let triggers = all_pages!(client.triggers(), list_triggers, request, triggers);
    let triggers: Vec<_> = triggers.into_iter().map(Trigger::from).collect();
    let row = |Trigger { name, in_words, sop, paused, next_time, last_run, .. }| {
        let next = if paused { "paused".to_owned() } else { next_time.unwrap_or_default() };
        [name, in_words, sop.unwrap_or_default(), next, last_run.unwrap_or_default()]
    };
    let if_none = "The project has no triggers. `baton schedule add NAME SOP --cron EXPR --zone ZONE` adds one.";
    let header = ["NAME", "FIRES", "SOP", "NEXT", "LAST RUN"];
    print::list_with_problems(context.json, triggers, if_none, header, row, |it| (&it.name, &it.problem))
}

async fn next(context: &Context, client: &Client, request: PredictTriggerRequest) -> anyhow::Result<()> {
    let predicted = client.triggers().predict_trigger(request).await?.into_inner();
    let times: Vec<_> = predicted.times.into_iter().map(|time| view::in_zone(time, &predicted.zone)).collect();
    if context.json { print::json(&times) } else { Ok(times.iter().try_for_each(|time| say!("{time}"))?) }
}

async fn log(context: &Context, client: &Client, request: ListFiringsRequest) -> anyhow::Result<()> {
    let firings = client.triggers().list_firings(request).await?.into_inner().firings;
    let row = |Firing { time, cause, event, state, run, reason }| {
        [
            time.unwrap_or_default(),
            event.unwrap_or(cause),
            state,
            run.or(reason.as_deref().map(print::one_line)).unwrap_or_default(),
        ]
    };
    let firings = firings.into_iter().map(Firing::from).collect();
    print::list(context.json, firings, "It has not fired in the last 30 days.", ["TIME", "FOR", "STATE", "RUN"], row)
}
