//! The loop that fires schedules, looks for pushes, and starts what has fired.

use std::time::Duration;

use baton_engine::trigger::{FiringKind, Occasion};
use serde_json::json;

use super::hearing::object;
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{ControlPlane, FiringState, Result, Trigger, ids};

impl ControlPlane {
    pub(crate) async fn keep_triggers(&self) {
        self.keep(Topic::Triggers, "fire the triggers that are due", || self.tend_triggers()).await;
    }

    /// Returns how long it is until the next is due. One that cannot be tended must not hold up the others.
    async fn tend_triggers(&self) -> Result<Duration> {
        let (busy, mut outcome) = (self.store.read().await?.busy_triggers(self.store.now()).await?, Ok(()));
        for (project, name) in busy {
            outcome = outcome.and(self.tend_trigger(&project, &name).await);
        }
        let next = outcome.and(Ok(self.store.read().await?.next_trigger_time().await?))?;
        Ok(next.map_or(Duration::MAX, |time| time.since(self.store.now())))
    }

    async fn tend_trigger(&self, project: &str, name: &str) -> Result<()> {
        let mut work = self.begin().await?;
        work.take_turn(Turn::Triggers(project)).await?;
        let Some(before) = work.db.trigger(project, name).await?.filter(|it| !it.is_paused) else { return Ok(()) };
        let mut trigger = before.clone();
        match trigger.terms.occasion {
            Occasion::Push => work.look_for_push(&mut trigger).await?,
            _ => work.fire_if_due(&mut trigger).await?,
        }
        work.start_next(&mut trigger).await?;
        // A profile is applied under another turn.
        if trigger == before || work.db.update_trigger(&trigger).await? { work.commit().await } else { Ok(()) }
    }
}

impl Work<'_> {
    async fn fire_if_due(&mut self, trigger: &mut Trigger) -> Result<()> {
        let Some(due) = trigger.due_time.filter(|due| *due <= self.now) else { return Ok(()) };
        let firing_at = |time: baton_engine::Timestamp| {
            self.firing(format!("time/{}", time.0), FiringKind::Schedule, object(json!({ "time": time.to_string() })))
        };
        let mut firings: Vec<_> = trigger.terms.times_to_fire(due, self.now).into_iter().map(firing_at).collect();
        if firings.is_empty() {
            let reason = "its time passed while no control plane ran, and it does not catch up";
            firings.push(self.ended(firing_at(due), FiringState::Skipped, reason.to_owned()));
        }
        for firing in firings {
            self.fire(trigger, firing).await?;
        }
        trigger.due_time = trigger.terms.occasion.times_after(self.now, due).next();
        Ok(())
    }

    async fn look_for_push(&mut self, trigger: &mut Trigger) -> Result<()> {
        if trigger.look_time.is_none() && trigger.due_time.is_some_and(|due| due <= self.now) {
            (trigger.look_time, trigger.due_time) = (Some(self.now), Some(self.now + self.plane.poll_interval));
        }
        let (Some(since), mut base) = (trigger.look_time, trigger.recipe.base.clone()) else { return Ok(()) };
        trigger.progress.push_problem = match self.fetch_base(&trigger.project, &mut base, since).await {
            Ok(Some(_)) => return Ok(()),
            Ok(None) => None,
            Err(error) if error.is_ours() => return Err(error),
            Err(error) => Some(format!("it cannot look for pushes: {error}")),
        };
        trigger.look_time = None;
        let Some(head) = base.workspace.0.pop().filter(|_| trigger.progress.push_problem.is_none()) else {
            return Ok(());
        };
        let previous = trigger.progress.last_commit.replace(head.commit.clone());
        // One that waits will start from the newest commit, and so stands for this push too.
        if previous.as_ref().is_none_or(|seen| *seen == head.commit)
            || self.db.count_pending_firings(trigger).await? > 0
        {
            return Ok(());
        }
        let branch = base.homes.into_values().find_map(|home| home.branch);
        let firing =
            self.firing(ids::long()?, FiringKind::Push, object(json!({ "branch": branch, "previous": previous })));
        self.fire(trigger, firing).await
    }
}
