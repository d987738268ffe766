//! Triggers and their firings.

use baton_engine::trigger::{CatchUp, FiringKind, Occasion, Overlap, Terms};
use baton_engine::{Checkout, Home, Revision};
use baton_proto::v1;
use baton_proto::v1::trigger_terms::Occasion as Given;
use baton_service::{Firing, FiringState, NewTrigger, SopOfTask, Trigger};
use baton_sop::Cron;
use tonic::Status;

use super::notifier::interest;
use super::{FromNumber, ToProto, duration, non_zero, required, run_of_task};

same_variants!(Overlap { Skip, Queue, Replace, Allow });
same_variants!(CatchUp { None, Once, All });
same_variants!(FiringState { Pending, Started, Skipped, Failed });

pub(crate) fn new_trigger(
    v1::PutTriggerRequest { project, name, terms, run }: v1::PutTriggerRequest,
) -> Result<NewTrigger, Status> {
    let given = required(terms, "terms")?;
    let run = run_of_task(v1::CreateRunRequest { project, ..required(run, "run")? })?;
    let occasion = match required(given.occasion, "terms.occasion")? {
        Given::Cron(v1::Cron { expression, zone }) => Occasion::Cron(Cron { expression, zone }),
        Given::Interval(interval) => Occasion::Interval(duration(Some(interval), "interval")?.unwrap_or_default()),
        Given::Push(()) => Occasion::Push,
        Given::Webhook(()) => Occasion::Webhook,
        Given::Events(events) => Occasion::Events(interest(events)?),
        Given::Alerts(alerts) => Occasion::Alerts { starts_tasks: alerts.start },
    };
    let usual = Terms::new(occasion, CatchUp::from_number(given.catch_up).unwrap_or_default());
    let terms = Terms {
        overlap: Overlap::from_number(given.overlap).unwrap_or(usual.overlap),
        hourly_limit: non_zero(given.hourly_limit).unwrap_or(usual.hourly_limit),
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
            overlap: self.overlap.into_proto(),
            catch_up: self.catch_up.into_proto(),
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
            managed_by: self.managed_by.map(<&str>::from).unwrap_or_default().to_owned(),
            paused,
            next_time: self.due_time.filter(|_| terms.occasion.is_timed() && !paused).into_proto(),
            terms: Some(terms.into_proto()),
            last_run: progress.last_run.unwrap_or_default(),
            problem: progress.push_problem.or(progress.problem).unwrap_or_default(),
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
        let (cause, event) = match self.kind() {
            Some(FiringKind::Schedule) => (v1::FiringCause::Schedule, None),
            Some(FiringKind::Push) => (v1::FiringCause::Push, None),
            Some(FiringKind::Webhook) => (v1::FiringCause::Webhook, None),
            Some(FiringKind::Manual) => (v1::FiringCause::Manual, None),
            Some(FiringKind::Alert) => (v1::FiringCause::Alert, None),
            Some(FiringKind::Bulletin(kind)) => (v1::FiringCause::Event, Some(kind)),
            None => (v1::FiringCause::Unspecified, None),
        };
        v1::Firing {
            create_time: Some(self.create_time.into_proto()),
            cause: cause.into(),
            event: event.map(ToProto::into_proto).unwrap_or_default(),
            state: self.state.into_proto(),
            run: self.run.unwrap_or_default(),
            reason: self.reason,
        }
    }
}
