//! Adding a trigger, or changing it. It fails now for what would keep its runs from starting later.

use std::time::Duration;

use baton_engine::trigger::{Occasion, Terms};
use baton_integrations::signing;
use baton_sop::{Cron, TaskType, UserRole};
use baton_store::specs::Base;
use baton_store::tasks::{PinnedFile, Recipe};
use baton_store::triggers::Progress;

use super::{MANAGE_TRIGGERS, first_due_time, profile};
use crate::access::{Action, project_or_default};
use crate::audit::{Act, as_detail};
use crate::bulletins::check_interest;
use crate::signals::Topic;
use crate::storage::{base_of, fetch_where_registered};
use crate::tasks::check_recipe;
use crate::vault::Sealed;
use crate::words::check_name;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, DefinitionKind, Error, Integration, NewRun, Put, Result, Trigger, Webhook, ids};

const MAX_TRIGGERS: usize = 200;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(366 * 24 * 3600);

pub struct NewTrigger {
    pub name: String,
    pub terms: Terms,
    pub run: NewRun,
}

impl ControlPlane {
    pub async fn put_trigger(&self, caller: &Caller, new: NewTrigger) -> Result<Put<(Trigger, Option<Webhook>)>> {
        let NewTrigger { name, terms, mut run } = new;
        let project = &project_or_default(&run.project).to_owned();
        caller.authorize(Action::In(project, MANAGE_TRIGGERS))?;
        run.authorize_sources(caller, project)?;
        let terms = checked_terms(&name, terms, &run)?;
        run.sources = fetch_where_registered(&mut self.store.read().await?, project, run.sources).await?;
        let fetched = self.present_base(project, &terms, &run).await?;

        let mut work = self.begin().await?;
        work.take_turn(Turn::Triggers(project)).await?;
        work.ensure_project(caller, project).await?;
        let earlier = work.db.trigger(project, &name).await?;
        earlier.as_ref().map_or(Ok(()), profile::check_is_not_of_profile)?;
        if earlier.is_none() && work.db.triggers(project).await?.len() >= MAX_TRIGGERS {
            return Err(Error::Refused(format!("a project may have {MAX_TRIGGERS} triggers: remove some")));
        }
        let mut recipe = Recipe::default();
        let holders = work.fill_recipe(caller, project, &mut recipe, run).await?;
        work.leave_out_applied_files(project, &mut recipe).await?;
        let mut trigger = work.new_trigger(project, name, (terms, recipe), earlier.as_ref());
        trigger.progress.last_commit = fetched.as_ref().and_then(|base| Some(base.workspace.0.first()?.commit.clone()));
        work.check_trigger(&mut trigger, fetched.as_ref()).await?;
        work.keep_for(&mut trigger, holders).await?;
        let webhook = self.give_webhook(&mut trigger, earlier.as_ref())?;

        work.db.put_trigger(&trigger).await?;
        work.record(caller, project, Act::TriggerSet, &trigger.name, &as_detail(&trigger.terms)).await?;
        work.raise(Topic::Triggers);
        work.commit().await.map(|()| Put { value: (trigger, webhook), was_replaced: earlier.is_some() })
    }

    /// With the commits of its registered repositories, so that no push from now on is missed. `None` without a runner.
    async fn present_base(&self, project: &str, terms: &Terms, run: &NewRun) -> Result<Option<Base>> {
        let mut base = base_of(&mut self.store.read().await?, project, run.sources.clone()).await?;
        let revisions: Vec<_> = base.homes.values().map(|home| &home.fetched).collect();
        if terms.occasion == Occasion::Push && !matches!(revisions[..], [Some(_)]) {
            let remedy = "register it with `baton repo add`, and name it with `--repo`";
            return Err(Error::Invalid(format!("pushes are heard of for one registered repository: {remedy}")));
        }
        if revisions.iter().any(|revision| revision.is_some()) && !self.has_a_runner(project).await? {
            return Ok(None);
        }
        self.fetch_base(project, &mut base).await.map(|()| Some(base))
    }

    /// One that had a secret keeps it.
    fn give_webhook(&self, trigger: &mut Trigger, earlier: Option<&Trigger>) -> Result<Option<Webhook>> {
        if !matches!(trigger.terms.occasion, Occasion::Webhook | Occasion::Alerts { .. }) {
            return Ok(None);
        }
        let secret = match earlier.and_then(|earlier| self.secret_of_trigger(earlier)) {
            Some(kept) => kept,
            None => signing::secret_for(ids::long()?.as_bytes()),
        };
        let Trigger { project, name, .. } = trigger;
        trigger.sealed_secret = self.vault.seal(&Sealed::Trigger.place(project, name), &secret)?;
        Ok(Some(Webhook::new(project, Integration::Triggers, name, secret)))
    }

    pub(super) fn secret_of_trigger(&self, Trigger { project, name, sealed_secret, .. }: &Trigger) -> Option<String> {
        self.vault.open(&Sealed::Trigger.place(project, name), sealed_secret)
    }
}

impl Work<'_> {
    pub(super) fn new_trigger(
        &self,
        project: &str,
        name: String,
        (terms, recipe): (Terms, Recipe),
        earlier: Option<&Trigger>,
    ) -> Trigger {
        let last_run = earlier.and_then(|earlier| earlier.progress.last_run.clone());
        let trigger = Trigger {
            project: project.to_owned(),
            name,
            terms,
            keeper: earlier.and_then(|earlier| earlier.keeper.clone()),
            sealed_secret: Vec::new(),
            managed_by: None,
            is_paused: false,
            due_time: None,
            look_time: None,
            progress: Progress { last_run, resume_time: Some(self.now), ..Progress::default() },
            set_by: recipe.starter.name.clone(),
            set_time: self.now,
            recipe,
        };
        Trigger { due_time: first_due_time(&trigger, self.now), ..trigger }
    }

    /// A trigger lives long, and a checkout's copy of an applied file would hide each later version.
    async fn leave_out_applied_files(&mut self, project: &str, recipe: &mut Recipe) -> Result<()> {
        let (applied, shelf) = (self.db.latest_versions(project).await?, &mut recipe.shelf);
        let is_applied = |kind, name: Option<&str>, file: &PinnedFile| {
            applied
                .iter()
                .any(|it| it.kind == kind && it.digest == file.digest && name.is_none_or(|name| it.name == name))
        };
        shelf.sops.retain(|name, file| !is_applied(DefinitionKind::Sop, Some(name), file));
        shelf.roles.retain(|name, file| !is_applied(DefinitionKind::Role, Some(name), file));
        shelf.skills.retain(|name, file| !is_applied(DefinitionKind::Skill, Some(name), file));
        shelf.project.take_if(|file| is_applied(DefinitionKind::Project, None, file));
        Ok(())
    }

    async fn check_trigger(&mut self, trigger: &mut Trigger, base: Option<&Base>) -> Result<()> {
        if matches!(trigger.terms.occasion, Occasion::Alerts { .. }) {
            // As for an issue, whose text comes from outside too.
            trigger.recipe.highest_role = UserRole::Member;
            return check_recipe(&mut self.db, &trigger.project, &trigger.recipe, TaskType::Incident).await;
        }
        if let Occasion::Events(interest) = &trigger.terms.occasion {
            check_interest(&mut self.db, &trigger.project, interest).await?;
        }
        let (selection, _) = self.select_for(trigger, Default::default()).await?;
        match base {
            Some(base) => selection.check_deliveries(&mut self.db, &trigger.project, base).await,
            None => Ok(()),
        }
    }

    async fn keep_for(&mut self, trigger: &mut Trigger, holders: Vec<String>) -> Result<()> {
        if trigger.keeper.is_none() && !holders.is_empty() {
            trigger.keeper = Some(self.insert_keeper(&trigger.project).await?);
        }
        let Some(keeper) = &trigger.keeper else { return Ok(()) };
        self.db.release_keeper(keeper).await?;
        for holder in holders {
            self.db.insert_hold(&trigger.project, keeper, &holder).await?;
        }
        Ok(())
    }
}

fn checked_terms(name: &str, mut terms: Terms, run: &NewRun) -> Result<Terms> {
    if let Occasion::Cron(cron) = &mut terms.occasion {
        *cron = Cron::new(&cron.expression, &cron.zone).map_err(|error| Error::Invalid(error.to_string()))?;
    }
    check_name("a trigger", name)?;
    let problem = match &terms.occasion {
        Occasion::Interval(interval) if !(SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(interval) => {
            "an interval is from a second to a year".to_owned()
        }
        Occasion::Events(interest) if interest.kinds.is_empty() => "name an event to fire on".to_owned(),
        Occasion::Alerts { .. } | Occasion::Cron(_) | Occasion::Interval(_) if !terms.debounce.is_zero() => {
            "only events, pushes and webhooks are debounced".to_owned()
        }
        Occasion::Alerts { .. } => return Ok(terms),
        _ if run.sop.is_none() => "name the SOP that the trigger is to start".to_owned(),
        _ => return Ok(terms),
    };
    Err(Error::Invalid(problem))
}
