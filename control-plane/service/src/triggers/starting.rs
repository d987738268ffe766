//! From a firing to its run.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_engine::trigger::{FiringKind, Occasion, Overlap};
use baton_engine::{Event, Object, Principal, Troubled};
use baton_sop::{Sop, TaskType};
use baton_store::specs::{Base, RunSpec, Starter};

use crate::audit::Act;
use crate::recipes::{role_to_start_in, selection_for};
use crate::runs::{Selection, Start, checked_inputs, owner, run_named};
use crate::signals::Topic;
use crate::work::Work;
use crate::{Error, Firing, FiringState, Result, Trigger};

/// The input that tells a run why it was started, if its SOP has one of this name.
const EVENT: &str = "event";
const HOUR: Duration = Duration::from_secs(3600);
/// A forge that is down for a moment should not cost the night's run.
const FETCHES_TRIED_FOR: Duration = HOUR;

enum Outcome {
    /// With the reason.
    Waits(String),
    Skipped(String),
    Started(String),
}

impl Work<'_> {
    /// Takes the oldest firing that is pending as far as it can go.
    pub(super) async fn start_next(&mut self, trigger: &mut Trigger) -> Result<()> {
        let Some(before) = self.db.oldest_pending_firing(trigger).await? else { return Ok(()) };
        let firing = match self.start(trigger, &before).await {
            Ok(Outcome::Waits(reason)) => Firing { reason, ..before.clone() },
            Ok(Outcome::Skipped(reason)) => self.ended(before.clone(), FiringState::Skipped, reason),
            Ok(Outcome::Started(run)) => {
                (trigger.progress.last_run, trigger.progress.problem) = (Some(run.clone()), None);
                Firing { run: Some(run), ..self.ended(before.clone(), FiringState::Started, String::new()) }
            }
            Err(error) if error.is_ours() => return Err(error),
            Err(error) => {
                self.note_problem(trigger, format!("it cannot start its run: {error}")).await?;
                self.ended(before.clone(), FiringState::Failed, error.to_string())
            }
        };
        if firing.state != FiringState::Pending {
            self.raise(Topic::Triggers);
        }
        if firing != before {
            self.db.update_firing(&firing).await?;
        }
        Ok(())
    }

    async fn start(&mut self, trigger: &mut Trigger, firing: &Firing) -> Result<Outcome> {
        let quiet_until = firing.create_time + trigger.terms.debounce;
        if !trigger.terms.debounce.is_zero() && self.now < quiet_until {
            return Ok(Outcome::Waits(format!("it gathers others until {quiet_until}")));
        }
        if let Some(outcome) = self.meet_last_run(trigger).await? {
            return Ok(outcome);
        }
        if self.has_run_away(trigger).await? {
            let remedy = format!("`baton trigger resume {}` goes on, and `--hourly-limit` allows more", trigger.name);
            let problem =
                format!("it started {} runs within an hour, and has paused: {remedy}", trigger.terms.hourly_limit);
            trigger.is_paused = true;
            return self
                .note_problem(trigger, problem)
                .await
                .map(|()| Outcome::Waits("its trigger is paused".to_owned()));
        }
        let (selection, inputs) = self.select_for(trigger, firing.event.clone()).await?;
        let (mut base, mut triggers) = (trigger.recipe.base.clone(), firing.triggers.clone());
        match self.fetch_base(&trigger.project, &mut base, firing.create_time).await {
            Ok(None) => {}
            Ok(Some(_)) => return Ok(Outcome::Waits("it waits for a runner to fetch its repository".into())),
            Err(Error::Refused(why)) if self.now.since(firing.create_time) < FETCHES_TRIED_FOR => {
                return Ok(Outcome::Waits(format!("it cannot fetch its repository yet: {why}")));
            }
            Err(error) => return Err(error),
        }
        if let (Occasion::Push, [head]) = (&trigger.terms.occasion, &base.workspace.0[..]) {
            // Only now, since the run that pushed may not have been on record when its push was seen.
            if let Some(family) = self.db.family_behind(&trigger.project, &head.commit).await? {
                triggers = self.db.run_spec(&family).await?.triggers;
            }
            trigger.progress.last_commit = Some(head.commit.clone());
            let is_for_push = firing.kind() == Some(FiringKind::Push);
            if let Some(reason) = super::circle_of(trigger, &triggers).filter(|_| is_for_push) {
                return Ok(Outcome::Skipped(reason));
            }
        }
        triggers.push(trigger.name.clone());
        self.start_run_for(trigger, firing, (selection, inputs), (base, triggers)).await.map(Outcome::Started)
    }

    /// `None` if nothing is in the way.
    async fn meet_last_run(&mut self, trigger: &Trigger) -> Result<Option<Outcome>> {
        let (overlap, Some(last)) = (trigger.terms.overlap, &trigger.progress.last_run) else { return Ok(None) };
        if overlap == Overlap::Allow || !self.db.is_family_live(last).await? {
            return Ok(None);
        }
        // A cancel that comes again changes nothing.
        if overlap == Overlap::Replace && !run_named(&mut self.db, last).await?.state.status.has_ended() {
            self.post(&trigger.project, last, &Principal::Trigger(trigger.name.clone()), &Event::Cancelled).await?;
        }
        Ok(Some(match overlap {
            Overlap::Skip => Outcome::Skipped(format!("the run {last} had not ended")),
            _ => Outcome::Waits(format!("it waits for the run {last} to end")),
        }))
    }

    /// A circle that leads through the outside world leaves no chain, and shows only in its pace.
    pub(super) async fn has_run_away(&mut self, trigger: &Trigger) -> Result<bool> {
        let since = (self.now - HOUR).max(trigger.progress.resume_time.unwrap_or_default());
        let is_limited = !trigger.terms.occasion.is_timed();
        Ok(is_limited && self.db.count_starts(trigger, since).await? >= trigger.terms.hourly_limit.into())
    }

    /// The definitions and the inputs that its run would have now.
    pub(super) async fn select_for(&mut self, trigger: &Trigger, event: Object) -> Result<(Selection, Object)> {
        let Trigger { project, recipe, .. } = trigger;
        let selection = selection_for(&mut self.db, project, recipe, TaskType::default()).await?;
        let inputs = inputs_of_firing(&selection.procedure.sop, trigger, event)?;
        selection.check_needs(&mut self.db, owner(project, &recipe.starter.name), self.now).await?;
        Ok((selection, inputs))
    }

    /// Returns its id.
    async fn start_run_for(
        &mut self,
        Trigger { project, name, recipe, terms, .. }: &Trigger,
        firing: &Firing,
        (selection, inputs): (Selection, Object),
        (mut base, triggers): (Base, Vec<String>),
    ) -> Result<String> {
        let role = role_to_start_in(&mut self.db, project, recipe, "a maintainer must add the trigger again").await?;
        selection.check_deliveries(&mut self.db, project, &base).await?;
        let holders = if base.homes.is_empty() { BTreeSet::new() } else { self.claim_base(project, &mut base).await? };
        let spec = RunSpec { inputs, author: recipe.author.clone(), ..RunSpec::default() };
        let starter = Starter { role, triggers, ..recipe.starter.clone() };
        let start = Start { selection, starter, base, holders, priority: terms.priority, spec };
        let run = self
            .insert_own_run(project, start, &format!("firing/{}/{}", firing.serial, firing.create_time.0))
            .await?
            .row;
        self.record_own_in(project, Act::RunStarted, &run.id, &format!("{}, by the trigger {name}", run.sop)).await?;
        self.post(project, &run.id, &Principal::Trigger(name.clone()), &Event::Started).await.map(|()| run.id)
    }

    /// The maintainers hear of each problem once.
    async fn note_problem(&mut self, trigger: &mut Trigger, problem: String) -> Result<()> {
        if trigger.progress.problem.as_ref() != Some(&problem) {
            self.announce_problem(&trigger.project, Troubled::Trigger(trigger.name.clone()), &problem).await?;
            trigger.progress.problem = Some(problem);
        }
        Ok(())
    }
}

pub(crate) fn inputs_of_firing(sop: &Sop, Trigger { name, recipe, .. }: &Trigger, mut event: Object) -> Result<Object> {
    let mut inputs = recipe.inputs.clone();
    if sop.inputs.contains_key(EVENT) {
        event.insert("trigger".to_owned(), name.clone().into());
        inputs.entry(EVENT).or_insert(event.into());
    }
    checked_inputs(sop, &inputs)
}
