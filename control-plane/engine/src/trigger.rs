//! When a trigger fires, and whether a firing may start a run.

use std::time::Duration;

use baton_sop::Cron;
use serde::{Deserialize, Serialize};

use crate::placement::Priority;
use crate::{BulletinKind, Interest, Object, Timestamp};

/// A time that has passed by less than this was not missed.
const GRACE: Duration = Duration::from_secs(60);
const MAX_CAUGHT_UP: usize = 100;
const DEFAULT_HOURLY_LIMIT: u32 = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub occasion: Occasion,
    pub overlap: Overlap,
    pub catch_up: CatchUp,
    /// Past so many runs in an hour, one without a schedule pauses itself.
    pub hourly_limit: u32,
    /// A firing waits so long, and stands for all that come meanwhile.
    pub debounce: Duration,
    pub priority: Priority,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Cron(Cron),
    Interval(Duration),
    /// To the branch that its runs start from.
    Push,
    Webhook,
    Events(Interest),
    /// They become tasks, and start no run by themselves.
    Alerts {
        starts_tasks: bool,
    },
}

/// Why a trigger has fired. Its run reads these words in the input `event`, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FiringKind {
    Schedule,
    Push,
    Webhook,
    Manual,
    Alert,
    #[serde(untagged)]
    #[strum(to_string = "{0}")]
    Bulletin(BulletinKind),
}

impl FiringKind {
    const KEY: &str = "kind";

    pub fn of(event: &Object) -> Option<Self> {
        Self::deserialize(event.get(Self::KEY)?).ok()
    }

    pub fn write_to(self, event: &mut Object) {
        event.insert(Self::KEY.to_owned(), self.to_string().into());
    }
}

/// What a firing does while the trigger's last run goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    Skip,
    Queue,
    Replace,
    Allow,
}

/// How many of the times that passed while no control plane ran are made up for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CatchUp {
    None,
    #[default]
    Once,
    All,
}

impl Terms {
    /// A schedule comes round again, and anything else would be lost if it were skipped.
    pub fn new(occasion: Occasion, catch_up: CatchUp) -> Self {
        let skips = occasion.is_timed() && catch_up != CatchUp::All;
        let overlap = if skips { Overlap::Skip } else { Overlap::Queue };
        let (debounce, priority) = Default::default();
        Self { occasion, overlap, catch_up, hourly_limit: DEFAULT_HOURLY_LIMIT, debounce, priority }
    }

    /// The times to fire for, now that `due` has come.
    pub fn times_to_fire(&self, due: Timestamp, now: Timestamp) -> Vec<Timestamp> {
        let (since, most) = match self.catch_up {
            CatchUp::None => (due.max(now - GRACE), 1),
            CatchUp::Once => (due, 1),
            CatchUp::All => (due, MAX_CAUGHT_UP),
        };
        let times = self.occasion.times_after(Timestamp(since.0 - 1), due);
        times.take_while(|time| *time <= now).take(most).collect()
    }
}

impl Occasion {
    pub fn is_timed(&self) -> bool {
        matches!(self, Self::Cron(_) | Self::Interval(_))
    }

    /// An interval is counted from `anchor`, so it does not drift.
    pub fn times_after(&self, time: Timestamp, anchor: Timestamp) -> Box<dyn Iterator<Item = Timestamp> + Send> {
        match *self {
            Self::Cron(ref cron) => Box::new(cron.times_after(time.0).map(Timestamp)),
            Self::Interval(interval) => {
                let step = (Timestamp::default() + interval).0.max(1);
                let first = Timestamp(time.0.saturating_add(step - time.0.saturating_sub(anchor.0).rem_euclid(step)));
                Box::new(std::iter::successors(Some(first), move |&last| Some(last + interval)))
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    /// Whether the trigger `name` would go round in a circle, if `triggers` have led to what it hears of. A run's own
    /// push  may have a person's below it, so that gets one more run.
    pub fn would_circle(&self, name: &str, triggers: &[String]) -> bool {
        let allowed = usize::from(*self == Self::Push);
        triggers.iter().filter(|earlier| *earlier == name).count() > allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;

    #[test]
    fn a_firings_kind_is_read_as_it_was_written() {
        for kind in [FiringKind::Webhook, FiringKind::Bulletin(BulletinKind::RunFailed)] {
            let mut event = Object::new();
            kind.write_to(&mut event);
            assert_eq!(FiringKind::of(&event), Some(kind));
        }
    }

    #[test]
    fn missed_times_are_made_up_for_as_the_policy_says() {
        let hourly =
            [Occasion::Cron(Cron::new("0 * * * *", "UTC").unwrap()), Occasion::Interval(Duration::from_secs(3600))];
        for occasion in hourly {
            let hours = |catch_up, now| {
                let times = Terms::new(occasion.clone(), catch_up).times_to_fire(Timestamp(HOUR), Timestamp(now));
                times.iter().map(|time| time.0 as f64 / HOUR as f64).collect::<Vec<_>>()
            };
            assert_eq!(hours(CatchUp::None, HOUR + 500), [1.0]);
            assert_eq!(hours(CatchUp::None, 3 * HOUR + HOUR / 2), [0.0; 0]);
            assert_eq!(hours(CatchUp::None, 3 * HOUR + 500), [3.0]);
            assert_eq!(hours(CatchUp::Once, 3 * HOUR + HOUR / 2), [1.0]);
            assert_eq!(hours(CatchUp::All, 3 * HOUR), [1.0, 2.0, 3.0]);
            assert_eq!(hours(CatchUp::All, 9000 * HOUR).len(), MAX_CAUGHT_UP);
        }
    }
}
