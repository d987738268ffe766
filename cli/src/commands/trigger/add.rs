//! `baton trigger add`.

use std::num::NonZeroU32;
use std::time::Duration;

use baton_proto::v1::trigger_terms::Occasion;
use baton_proto::v1::{self, Alerts, Interest, PutTriggerRequest, TaskType, TriggerTerms};
use baton_sop::Cron;

use super::view::Trigger;
use crate::arguments::{Event, Level, time};
use crate::commands::account;
use crate::context::Context;
use crate::draft::Options;
use crate::exit::usage;
use crate::print;
use crate::webhook::{Webhook, WithWebhook};

#[derive(clap::Args)]
pub struct Add {
    name: String,
    /// A file, or an SOP's name; alerts need none, and then have that of incidents
    #[arg(required_unless_present = "alerts")]
    sop: Option<String>,
    #[command(flatten, next_help_heading = "When it fires")]
    when: When,
    /// The time zone of `--cron`, like Europe/Berlin or UTC
    #[arg(long)]
    zone: Option<String>,
    /// With `--on`: only for the runs and tasks of this SOP
    #[arg(long, value_name = "SOP")]
    of: Option<String>,
    /// With `--on sent_back` or `playbook_changed`: only for this role
    #[arg(long)]
    role: Option<String>,
    /// Wait so long after it fires, and start one run for all the firings of that time
    #[arg(long, value_name = "TIME", value_parser = time, conflicts_with_all = ["cron", "every", "alerts"], help_heading = "Policies")]
    debounce: Option<Duration>,
    /// While its last run goes on [default: skip for a schedule, else queue]
    #[arg(long, value_name = "POLICY", conflicts_with = "alerts", help_heading = "Policies")]
    overlap: Option<Overlap>,
    /// How many of a schedule's times to make up for, if no control plane ran then [default: once]
    #[arg(long, value_name = "POLICY", conflicts_with_all = ["push", "webhook", "on", "alerts"], help_heading = "Policies")]
    catch_up: Option<CatchUp>,
    /// Past so many runs in an hour it pauses itself, or leaves incidents in the backlog [default: 100]
    #[arg(long, value_name = "N", conflicts_with_all = ["cron", "every"], help_heading = "Policies")]
    hourly_limit: Option<NonZeroU32>,
    /// With `--alerts`: take each incident out of the backlog at once
    #[arg(long, help_heading = "Policies")]
    start: bool,
    #[command(flatten, next_help_heading = "Its runs")]
    run: Options,
    /// Their place among the project's queued runs
    #[arg(long, value_name = "LEVEL", default_value = "normal", conflicts_with = "alerts")]
    priority: Level,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct When {
    /// At these times: minute, hour, day, month and weekday, like "30 2 * * MON-FRI"
    #[arg(long, value_name = "EXPR", requires = "zone")]
    cron: Option<String>,
    /// At this interval, like 6h
    #[arg(long, value_name = "TIME", value_parser = time)]
    every: Option<Duration>,
    /// When the branch of its registered repository moves
    #[arg(long)]
    push: bool,
    /// When a signed request reaches the address that this prints
    #[arg(long)]
    webhook: bool,
    /// On this event; may be repeated
    #[arg(long, value_name = "EVENT", value_delimiter = ',')]
    on: Vec<Event>,
    /// Open an incident for each alert that reaches the address that this prints
    #[arg(long)]
    alerts: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Overlap {
    Skip = v1::Overlap::Skip as isize,
    Queue = v1::Overlap::Queue as isize,
    Replace = v1::Overlap::Replace as isize,
    Allow = v1::Overlap::Allow as isize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CatchUp {
    None = v1::CatchUp::None as isize,
    Once = v1::CatchUp::Once as isize,
    All = v1::CatchUp::All as isize,
}

impl Add {
    fn occasion(&self) -> anyhow::Result<Occasion> {
        let When { cron, every, push, webhook, on, alerts } = &self.when;
        let companions = [
            (self.zone.is_some() && cron.is_none(), "`--zone` goes with `--cron`"),
            (self.of.is_some() && on.is_empty(), "`--of` goes with `--on`"),
            (self.role.is_some() && on.is_empty(), "`--role` goes with `--on`"),
            (self.start && !alerts, "`--start` goes with `--alerts`"),
        ];
        if let Some((_, rule)) = companions.into_iter().find(|(is_alone, _)| *is_alone) {
            return Err(usage(format!("{rule}: leave it out")));
        }
        Ok(match (cron.as_ref().zip(self.zone.as_ref()), every) {
            (Some((expression, zone)), _) => {
                let Cron { expression, zone } =
                    Cron::new(expression, zone).map_err(|error| usage(error.to_string()))?;
                Occasion::Cron(v1::Cron { expression, zone })
            }
            (_, Some(interval)) => Occasion::Interval((*interval).try_into()?),
            _ if *push => Occasion::Push(()),
            _ if *webhook => Occasion::Webhook(()),
            _ if *alerts => Occasion::Alerts(Alerts { start: self.start }),
            _ => {
                let kinds = on.iter().map(|&event| event as i32).collect();
                let [sop, role] = [&self.of, &self.role].map(|name| name.clone().unwrap_or_default());
                Occasion::Events(Interest { kinds, sop, role })
            }
        })
    }
}

pub async fn add(context: &Context, arguments: Add) -> anyhow::Result<()> {
    let terms = TriggerTerms {
        occasion: Some(arguments.occasion()?),
        overlap: arguments.overlap.map_or(0, |policy| policy as i32),
        catch_up: arguments.catch_up.map_or(0, |policy| policy as i32),
        hourly_limit: arguments.hourly_limit.map_or(0, NonZeroU32::get),
        debounce: arguments.debounce.map(TryInto::try_into).transpose()?,
    };
    let (client, mut run) = arguments.run.for_task(context, arguments.sop, TaskType::Incident).await?;
    run.priority = arguments.priority as i32;
    let project = run.project.clone();
    let request =
        PutTriggerRequest { project: project.clone(), name: arguments.name, terms: Some(terms), run: Some(run) };
    let put = async || client.triggers().put_trigger(request.clone()).await;
    let put = account::with_one_added(context, &client, &project, put).await?.into_inner();

    let (trigger, webhook) = (Trigger::from(put.trigger.unwrap_or_default()), put.webhook.map(Webhook::from));
    if context.json {
        return print::json(&WithWebhook { added: trigger, webhook });
    }
    let next = trigger.next_time.as_ref().map(|time| format!(", next at {time}")).unwrap_or_default();
    note!(
        "{} the trigger `{}`. It fires {}{next}.",
        if put.replaced { "Changed" } else { "Added" },
        trigger.name,
        trigger.in_words
    );
    remarks(&trigger).for_each(|remark| note!("{remark}"));
    webhook.map_or(Ok(()), |webhook| webhook.print())
}

/// What will not follow later changes.
fn remarks(trigger: &Trigger) -> impl Iterator<Item = String> {
    let fixed = trigger.sources.iter().filter(|source| !source.contains('@')).map(|commit| {
        format!(
            "Each run starts from {commit:.10}. For the newest commit, register the repository with `baton repo add`."
        )
    });
    let own_files = (!trigger.own_files.is_empty()).then(|| {
        let files = print::one_line(&trigger.own_files.join(", "));
        format!("It keeps {files} as of now. For later versions, `baton apply` and name the SOP with `--applied`.")
    });
    fixed.chain(own_files)
}
