//! Triggers and firings, as they are printed.

use std::time::Duration;

use baton_proto::v1;
use baton_proto::v1::trigger_terms::Occasion;
use serde::Serialize;

use crate::commands::notify::events_in;
use crate::view::{Word, non_empty, rfc3339};

#[derive(Serialize)]
pub struct Trigger {
    pub name: String,
    when: Option<When>,
    /// Completes "it fires …".
    #[serde(skip)]
    pub in_words: String,
    pub sop: Option<String>,
    pub sources: Vec<String>,
    pub own_files: Vec<String>,
    overlap: String,
    catch_up: String,
    hourly_limit: u32,
    debounce_seconds: i64,
    managed_by: Option<String>,
    pub paused: bool,
    pub next_time: Option<String>,
    pub last_run: Option<String>,
    pub problem: Option<String>,
    set_by: String,
    set_time: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum When {
    Cron { expression: String, zone: String },
    Interval { seconds: i64 },
    Push,
    Webhook,
    Events { events: Vec<String>, sop: Option<String>, role: Option<String> },
    Alerts { start: bool },
}

#[derive(Serialize)]
pub struct Firing {
    pub time: Option<String>,
    pub cause: String,
    /// Null unless that is the cause.
    pub event: Option<String>,
    pub state: String,
    pub run: Option<String>,
    pub reason: Option<String>,
}

impl From<v1::Trigger> for Trigger {
    fn from(trigger: v1::Trigger) -> Self {
        let terms = trigger.terms.unwrap_or_default();
        let zone = if let Some(Occasion::Cron(cron)) = &terms.occasion { cron.zone.as_str() } else { "UTC" };
        Self {
            name: trigger.name,
            when: terms.occasion.as_ref().map(When::from),
            in_words: terms.occasion.as_ref().map(in_words).unwrap_or_default(),
            sop: non_empty(trigger.sop),
            sources: trigger.sources,
            own_files: trigger.own_files,
            overlap: terms.overlap().word(),
            catch_up: terms.catch_up().word(),
            hourly_limit: terms.hourly_limit,
            debounce_seconds: terms.debounce.unwrap_or_default().seconds,
            managed_by: non_empty(trigger.managed_by),
            paused: trigger.paused,
            next_time: trigger.next_time.map(|time| in_zone(time, zone)),
            last_run: non_empty(trigger.last_run),
            problem: non_empty(trigger.problem),
            set_by: trigger.set_by,
            set_time: rfc3339(trigger.set_time),
        }
    }
}

impl From<&Occasion> for When {
    fn from(occasion: &Occasion) -> Self {
        match occasion.clone() {
            Occasion::Cron(v1::Cron { expression, zone }) => Self::Cron { expression, zone },
            Occasion::Interval(interval) => Self::Interval { seconds: interval.seconds },
            Occasion::Push(()) => Self::Push,
            Occasion::Webhook(()) => Self::Webhook,
            Occasion::Events(interest) => Self::Events {
                events: interest.kinds().map(Word::word).collect(),
                sop: non_empty(interest.sop),
                role: non_empty(interest.role),
            },
            Occasion::Alerts(alerts) => Self::Alerts { start: alerts.start },
        }
    }
}

fn in_words(occasion: &Occasion) -> String {
    match occasion {
        Occasion::Cron(v1::Cron { expression, zone }) => format!("at `{expression}` in {zone}"),
        Occasion::Interval(interval) => {
            format!("every {}", humantime::format_duration(Duration::try_from(*interval).unwrap_or_default()))
        }
        Occasion::Push(()) => "on a push".to_owned(),
        Occasion::Webhook(()) => "on a webhook".to_owned(),
        Occasion::Events(interest) => format!("on {}", events_in(interest)),
        Occasion::Alerts(_) => "on an alert".to_owned(),
    }
}

/// In RFC 3339, with the zone's offset.
pub fn in_zone(time: prost_types::Timestamp, zone: &str) -> String {
    let local = jiff::Timestamp::from_second(time.seconds).and_then(|time| time.in_tz(zone));
    local.map_or_else(|_| time.to_string(), |local| local.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string())
}

impl From<v1::Firing> for Firing {
    fn from(firing: v1::Firing) -> Self {
        let (state, time) = (firing.state().word(), rfc3339(firing.create_time));
        let event = (firing.cause() == v1::FiringCause::Event).then(|| firing.event().word());
        Self {
            time,
            cause: firing.cause().word(),
            event,
            state,
            run: non_empty(firing.run),
            reason: non_empty(firing.reason),
        }
    }
}
