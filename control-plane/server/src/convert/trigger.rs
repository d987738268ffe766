//! Triggers and their firings.

use baton_engine::trigger::{CatchUp, Occasion, Overlap, Terms};
use baton_engine::{Checkout, Home, Revision};
use baton_proto::v1;
use baton_proto::v1::trigger_terms::Occasion as Given;
use baton_service::{Firing, FiringState, NewTrigger, SopOfTask, Trigger};
use baton_sop::Cron;
use tonic::Status;

use super::notifier::{interest, number_in, value_in};
use super::{ToProto, duration, required, run_of_task};

const OVERLAPS: [(Overlap, v1::Overlap); 4] = [
    (Overlap::Skip, v1::Overlap::Skip),
    (Overlap::Queue, v1::Overlap::Queue),
    (Overlap::Replace, v1::Overlap::Replace),
    (Overlap::Allow, v1::Overlap::Allow),
];

const CATCH_UPS: [(CatchUp, v1::CatchUp); 3] =
    [(CatchUp::None, v1::CatchUp::None), (CatchUp::Once, v1::CatchUp::Once), (CatchUp::All, v1::CatchUp::All)];

same_variants!(FiringState { Pending, Started, Skipped, Failed });

pub(crate) fn new_trigger(
    v1::PutTriggerRequest { name, terms, run }: v1::PutTriggerRequest,
) -> Result<NewTrigger, Status> {
    let (given, run) = (required(terms, "terms")?, run_of_task(required(run, "run")?)?);
    let occasion = match required(given.occasion, "terms.occasion")? {
        Given::Cron(v1::Cron { expression, zone }) => Occasion::Cron(Cron { expression, zone }),
        Given::Interval(interval) => Occasion::Interval(duration(Some(interval), "interval")?.unwrap_or_default()),
        Given::Push(()) => Occasion::Push,
        Given::Webhook(()) => Occasion::Webhook,
        Given::Events(events) => Occasion::Events(interest(events)?),
        Given::Alerts(alerts) => Occasion::Alerts { starts_tasks: alerts.start },
    };
    let usual = Terms::new(occasion, value_in(&CATCH_UPS, given.catch_up).unwrap_or_default());
    let terms = Terms {
        overlap: value_in(&OVERLAPS, given.overlap).unwrap_or(usual.overlap),
        hourly_limit: Some(given.hourly_limit).filter(|&limit| limit > 0).unwrap_or(usual.hourly_limit),
        debounce: duration(given.debounce, "debounce")?.unwrap_or_default(),
        priority: run.priority,
        ..usual
    };
    Ok(NewTrigger { name, terms, run })
}

impl ToProto for Terms {
    type Message = v1::TriggerTerms;

    fn into_proto(self) -> v1::TriggerTerms {
        let occasion = match self.occasion {
            Occasion::Cron(Cron { expression, zone }) => Given::Cron(v1::Cron { expression, zone }),
            Occasion::Interval(interval) => Given::Interval(interval.into_proto()),
            Occasion::Push => Given::Push(()),
            Occasion::Webhook => Given::Webhook(()),
            Occasion::Events(events) => Given::Events(events.into_proto()),
            Occasion::Alerts { starts_tasks } => Given::Alerts(v1::Alerts { start: starts_tasks }),
        };
        v1::TriggerTerms {
            occasion: Some(occasion),
            overlap: number_in(&OVERLAPS, self.overlap),
            catch_up: number_in(&CATCH_UPS, self.catch_up),
            hourly_limit: self.hourly_limit,
            debounce: Some(self.debounce).filter(|time| !time.is_zero()).into_proto(),
        }
    }
}

impl ToProto for Trigger {
    type Message = v1::Trigger;

    fn into_proto(self) -> v1::Trigger {
        let Self { name, terms, recipe, progress, is_paused: paused, set_by, .. } = self;
        let source = |checkout: &Checkout| Some(source_of(recipe.base.homes.get(&checkout.path)?, checkout));
        v1::Trigger {
            name,
            sources: recipe.base.workspace.0.iter().filter_map(source).collect(),
            own_files: recipe.own_files(),
            sop: match recipe.sop {
                SopOfTask::OfItsType => String::new(),
                SopOfTask::Name(name) => name,
                SopOfTask::File(file) => file.path,
            },
            of_profile: self.is_of_profile,
            paused,
            next_time: self.due_time.filter(|_| terms.occasion.is_timed() && !paused).into_proto(),
            terms: Some(terms.into_proto()),
            last_run: progress.last_run.unwrap_or_default(),
            problem: progress.blindness.or(progress.problem).unwrap_or_default(),
            set_by,
            set_time: Some(self.set_time.into_proto()),
        }
    }
}

fn source_of(home: &Home, checkout: &Checkout) -> String {
    match (&home.remote, &home.fetched) {
        (Some(name), Some(Revision::Named(revision))) => format!("{name}@{revision}"),
        (Some(name), Some(_)) => format!("{name}@"),
        _ => checkout.commit.clone(),
    }
}

impl ToProto for Firing {
    type Message = v1::Firing;

    fn into_proto(self) -> v1::Firing {
        v1::Firing {
            create_time: Some(self.create_time.into_proto()),
            kind: self.event.get("kind").and_then(|kind| kind.as_str()).unwrap_or_default().to_owned(),
            state: self.state.into_proto(),
            run: self.run.unwrap_or_default(),
            reason: self.reason,
        }
    }
}
