//! Triggers. Each occurrence becomes a row first, and that row becomes a run in the transaction that marks it so. So a
//! trigger fires once, whichever control planes are at it and whenever they die.

mod hearing;
mod profile;
mod setting;
mod starting;
mod tending;

use baton_engine::trigger::{FiringKind, Occasion};
use baton_engine::{Object, Timestamp};
use baton_store::Reader;

pub use self::setting::NewTrigger;
pub(crate) use self::starting::inputs_of_firing;
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Firing, FiringState, Page, PageRequest, Result, Trigger, ids};

const MANAGE_TRIGGERS: Right = Right::Maintain("add, change or fire triggers");
const MAX_PENDING: u64 = 1000;
const MAX_TIMES_LISTED: usize = 1000;

impl ControlPlane {
    pub async fn triggers(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Trigger>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let mut triggers = self.store.read().await?.triggers(project).await?;
        triggers.retain(|trigger| trigger.name > page.token);
        Ok(page.cut(triggers, |last| last.name.clone()))
    }

    /// Those of a schedule, after `from` or else after now.
    pub async fn trigger_times(
        &self,
        caller: &Caller,
        project: &str,
        name: &str,
        from: Option<Timestamp>,
        count: usize,
    ) -> Result<(Trigger, Vec<Timestamp>)> {
        let trigger = self.trigger_for(caller, project, name, Right::ReadSettings).await?;
        if !trigger.terms.occasion.is_timed() {
            return Err(Error::Refused(format!("`{name}` has no schedule, so nobody knows when it fires")));
        }
        if count > MAX_TIMES_LISTED {
            return Err(Error::Invalid(format!("ask for {MAX_TIMES_LISTED} times at most")));
        }
        let times = trigger.terms.occasion.times_after(from.unwrap_or(self.store.now()), trigger.set_time);
        Ok((trigger, times.take(count).collect()))
    }

    /// Newest first.
    pub async fn firings(&self, caller: &Caller, project: &str, name: &str, page: PageRequest) -> Result<Page<Firing>> {
        let trigger = self.trigger_for(caller, project, name, Right::ReadSettings).await?;
        let firings =
            self.store.read().await?.firings_before(&trigger, page.number_before()?, page.limit() + 1).await?;
        Ok(page.cut(firings, |last| last.serial.to_string()))
    }

    pub async fn fire_trigger(&self, caller: &Caller, project: &str, name: &str, request_id: &str) -> Result<()> {
        let trigger = self.trigger_for(caller, project, name, MANAGE_TRIGGERS).await?;
        if matches!(trigger.terms.occasion, Occasion::Alerts { .. }) {
            return Err(Error::Refused(
                "only an alert fires it: `baton task add --type incident` opens one by hand".into(),
            ));
        }
        let mut work = self.begin().await?;
        let facts = [("by".to_owned(), caller.name().into())].into_iter().collect();
        work.fire_or_refuse(&trigger, work.firing(ids::of_request(caller, request_id)?, FiringKind::Manual, facts))
            .await?;
        work.record(caller, &trigger.project, Act::TriggerFired, &trigger.name, "").await?;
        work.commit().await
    }

    /// What happens during a pause is not made up for. Firings that waited before it start after it.
    pub async fn pause_trigger(&self, caller: &Caller, project: &str, name: &str, is_paused: bool) -> Result<()> {
        let (mut work, mut trigger) = self.lock_trigger(caller, project, name).await?;
        if trigger.is_paused && !is_paused {
            (trigger.due_time, trigger.look_time) = (first_due_time(&trigger, work.now), None);
            (trigger.progress.problem, trigger.progress.last_commit) = (None, None);
            trigger.progress.resume_time = Some(work.now);
        }
        trigger.is_paused = is_paused;
        work.db.update_trigger(&trigger).await?;
        let act = if is_paused { Act::TriggerPaused } else { Act::TriggerResumed };
        work.record(caller, &trigger.project, act, &trigger.name, "").await?;
        work.raise(Topic::Triggers);
        work.commit().await
    }

    pub async fn remove_trigger(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let (mut work, trigger) = self.lock_trigger(caller, project, name).await?;
        profile::check_is_not_of_profile(&trigger)?;
        work.db.delete_trigger(&trigger).await?;
        work.record(caller, &trigger.project, Act::TriggerRemoved, &trigger.name, "").await?;
        work.commit().await
    }

    async fn trigger_for(&self, caller: &Caller, project: &str, name: &str, right: Right) -> Result<Trigger> {
        caller.authorize(Action::In(project_or_default(project), right))?;
        trigger_named(&mut self.store.read().await?, project_or_default(project), name).await
    }

    async fn lock_trigger(&self, caller: &Caller, project: &str, name: &str) -> Result<(Work<'_>, Trigger)> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_TRIGGERS))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Triggers(project)).await?;
        let trigger = trigger_named(&mut work.db, project, name).await?;
        Ok((work, trigger))
    }
}

impl Work<'_> {
    /// `kind` and `facts` make the input `event`.
    fn firing(&self, occurrence: String, kind: FiringKind, mut facts: Object) -> Firing {
        kind.write_to(&mut facts);
        facts.entry("time").or_insert(self.now.to_string().into());
        Firing { occurrence, event: facts, create_time: self.now, ..Firing::default() }
    }

    /// One that can start no run is recorded too, with the reason.
    async fn fire(&mut self, trigger: &Trigger, mut firing: Firing) -> Result<()> {
        let pending = self.db.count_pending_firings(trigger).await?;
        if let Some(reason) = circle_of(trigger, &firing.triggers) {
            firing = self.ended(firing, FiringState::Skipped, reason);
        } else if pending > 0 && !trigger.terms.debounce.is_zero() {
            firing = self.ended(firing, FiringState::Skipped, "a firing that waits stands for it".to_owned());
        } else if pending >= MAX_PENDING {
            firing = self.ended(firing, FiringState::Skipped, format!("{MAX_PENDING} firings were waiting already"));
        }
        self.raise(Topic::Triggers);
        Ok(self.db.insert_firing(trigger, &firing).await?)
    }

    /// For a caller who can be told, and try again.
    async fn fire_or_refuse(&mut self, trigger: &Trigger, firing: Firing) -> Result<()> {
        check_is_not_paused(trigger)?;
        if self.db.count_pending_firings(trigger).await? >= MAX_PENDING {
            return Err(Error::Busy(format!("{MAX_PENDING} firings of `{}` are waiting already", trigger.name)));
        }
        self.fire(trigger, firing).await
    }

    fn ended(&self, firing: Firing, state: FiringState, reason: String) -> Firing {
        Firing { state, reason: reason.replace('\0', ""), end_time: Some(self.now), ..firing }
    }
}

/// Why it may not fire for something that `triggers` have led to.
fn circle_of(Trigger { name, terms, .. }: &Trigger, triggers: &[String]) -> Option<String> {
    let names: Vec<_> = triggers.iter().chain([name]).map(String::as_str).collect();
    terms
        .occasion
        .would_circle(name, triggers)
        .then(|| format!("triggers would start each other: {}", names.join(" → ")))
}

fn check_is_not_paused(Trigger { name, is_paused, .. }: &Trigger) -> Result<()> {
    match is_paused {
        true => Err(Error::Busy(format!("the trigger is paused: `baton trigger resume {name}` ends that"))),
        false => Ok(()),
    }
}

fn first_due_time(trigger: &Trigger, now: Timestamp) -> Option<Timestamp> {
    match trigger.terms.occasion {
        Occasion::Push => Some(now),
        _ => trigger.terms.occasion.times_after(now, trigger.set_time).next(),
    }
}

async fn trigger_named(db: &mut Reader, project: &str, name: &str) -> Result<Trigger> {
    let missing = || Error::NotFound(format!("there is no trigger `{name:.80}`: `baton trigger list` shows them"));
    db.trigger(project, name).await?.ok_or_else(missing)
}
