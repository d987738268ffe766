//! An evolution's three steps: it begins from the playbook in force, proposes a change set, and is concluded.

use baton_engine::learning::{Evidence, Ruling};
use baton_engine::{Decision, NodeKey, Principal};
use baton_sop::{ChangeSet, Role, Suite};
use baton_store::experiments::{Arm, Conclusion, Experiment, Plan, Proposal};
use baton_store::outbox::Errand;
use baton_store::playbooks::PlaybookContent;

use super::judging::{JUDGE_ROLE, tally};
use super::{evolution_of, own_family};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::memory::outside_text_of;
use crate::playbooks::{CHANNEL, EVOLUTION, Shelved, Step, check_role_name, revoked_twin, texts_of};
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, ExperimentView, LessonScope, LessonSource, LessonState};
use crate::{NewLesson, Preference, Result, ids};

impl ControlPlane {
    /// Fails, before any token is spent, if the role has not opted in or has too few golden tasks.
    pub async fn begin_evolution(&self, caller: &Caller, project: &str, role: &str) -> Result<ExperimentView> {
        let (mut work, project) = self.evolve(caller, project).await?;
        let shelved = Shelved::in_project(&mut work.db, project).await?;
        let arm = work.arm_in_force(project, role, &shelved).await?;
        let Some((Suite { tasks: most, trials }, arm)) = work.suite_of(project, arm).await? else {
            check_role_name(&mut work.db, project, role).await?;
            let remedy = format!("put `evolve: true` in the front matter of .baton/roles/{role}.md, and `baton apply`");
            return Err(Error::Refused(format!("the role `{role}` has not opted in to evolution: {remedy}")));
        };
        let own = work.db.golden_tasks(project).await?.into_iter().filter(|task| task.role == role);
        let tasks: Vec<_> = own.take(most as usize).map(|task| task.name).collect();
        if tasks.len() < Suite::FEWEST_TASKS as usize {
            let (count, fewest) = (tasks.len(), Suite::FEWEST_TASKS);
            return Err(Error::Refused(format!(
                "`{role}` has {count} golden tasks, and fewer than {fewest} are too little evidence: `baton golden add RUN` makes one"
            )));
        }
        let (foreign_skills, proposal) = (shelved.foreign_skills(role), Some(Proposal::default()));
        let plan = Plan { arms: vec![arm], tasks, trials, foreign_skills, proposal, ..Plan::default() };
        let run = work.lock_run(own_family(caller)?).await?.row.id;
        let view = work.begin_trials(Experiment { run, ..work.new_experiment(project, role.to_owned(), plan) }).await?;
        work.commit().await.map(|()| view)
    }

    /// A set that changes nothing leaves the experiment with one arm, and nothing to try.
    pub async fn propose_change(&self, caller: &Caller, project: &str, set: ChangeSet) -> Result<ExperimentView> {
        let (mut work, project) = self.evolve(caller, project).await?;
        let mut experiment = work.lock_evolution(caller).await?;
        experiment.plan.arms.truncate(1);
        if set.size() > 0 {
            let content = work.changed_playbook(caller, &experiment, &set).await?;
            let is_a_change = content != experiment.plan.arms[0].content;
            if is_a_change && let Some(number) = revoked_twin(&mut work.db, project, &experiment.role, &content).await?
            {
                return Err(Error::Refused(format!(
                    "version {number} had that, and was revoked: propose something else"
                )));
            }
            experiment.plan.arms.extend(is_a_change.then_some(Arm { version: 0, content }));
        }
        self.refuse_secrets(&mut work.db, project, &set.texts().cloned().collect::<Vec<_>>().join("\n")).await?;
        let swaps = balanced_swaps(experiment.plan.tasks.len())?;
        experiment.plan.proposal = Some(Proposal { reason: format!("{:.2000}", set.reason.trim()), swaps });
        let view = work.begin_trials(Experiment { conclusion: None, ..experiment }).await?;
        work.commit().await.map(|()| view)
    }

    /// Adopts the change if the evidence is for it. Where it must wait for a person, also returns the outside text that
    /// its author may have read; it is adopted by the next call after a person has passed a node of the run.
    pub async fn conclude_evolution(
        &self,
        caller: &Caller,
        project: &str,
        given: &[Option<Preference>],
    ) -> Result<(ExperimentView, Option<String>)> {
        let (mut work, _) = self.evolve(caller, project).await?;
        let experiment = work.lock_evolution(caller).await?;
        let mut view = ExperimentView::of(&mut work.db, experiment).await?;
        let is_adopted = view.experiment.conclusion.as_ref().is_some_and(|it| it.adopted_as.is_some());
        let Some((evidence, proposal)) =
            view.evidence().zip(view.experiment.plan.proposal.as_ref()).filter(|_| !is_adopted)
        else {
            return Ok((view, None));
        };
        let preferences =
            if evidence.ruling_of_commands().is_some() { Default::default() } else { tally(proposal, given) };
        let ruling = Evidence { preferences, ..evidence }.ruling();
        let attempts = work.db.performances_in(&view.experiment.run, usize::MAX).await?;
        let judge_model = attempts.into_iter().find(|it| it.role == JUDGE_ROLE).map(|it| it.model).unwrap_or_default();
        let mut conclusion = Conclusion { ruling, preferences, judge_model, adopted_as: None };
        let mut outside_text = None;
        if ruling == Ruling::Adopt {
            outside_text = work.unapproved_outside_text(&view.experiment).await?;
            if outside_text.is_none() {
                conclusion.adopted_as = Some(work.adopt(caller, &view.experiment).await?);
            }
        }
        view.experiment.conclusion = Some(conclusion);
        work.db.put_experiment(&view.experiment).await?;
        work.commit().await.map(|()| (view, outside_text))
    }

    async fn evolve<'a>(&self, caller: &Caller, project: &'a str) -> Result<(Work<'_>, &'a str)> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ApplyDefinitions))?;
        own_family(caller)?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        work.take_turn(Turn::Memory(project)).await?;
        Ok((work, project))
    }
}

impl Work<'_> {
    /// `None` unless the arm's role has opted in.
    async fn suite_of(&mut self, project: &str, arm: Option<Arm>) -> Result<Option<(Suite, Arm)>> {
        let Some(arm) = arm else { return Ok(None) };
        let role = Role::load("the role", &self.db.definition(project, &arm.content.role).await?)?.value;
        Ok(role.evolution.map(|evolution| (evolution.suite, arm)))
    }

    async fn lock_evolution(&mut self, caller: &Caller) -> Result<Experiment> {
        let family = self.lock_run(own_family(caller)?).await?.row.id;
        evolution_of(&mut self.db, &family).await
    }

    /// Stores its files, and its new lessons as retired ones, which only a trial is given.
    async fn changed_playbook(&mut self, caller: &Caller, of: &Experiment, set: &ChangeSet) -> Result<PlaybookContent> {
        let (Experiment { project, role, .. }, mut content) = (of, of.plan.arms[0].content.clone());
        let foreign = Shelved::in_project(&mut self.db, project).await?.foreign_skills(role);
        let is_taken = |name: &&String| foreign.contains_key(*name) || baton_catalog::skill(name).is_some();
        if let Some(name) = set.skills.iter().map(|skill| &skill.name).find(is_taken) {
            return Err(Error::Invalid(format!("the skill `{name}` is not this role's own: give yours another name")));
        }
        let before = texts_of(&mut self.db, project, &content).await?;
        let after = before.changed_by(role, set).map_err(Error::Invalid)?;
        if after.role != before.role {
            content.role = self.pin(project, after.role.as_bytes()).await?;
        }
        for (name, text) in after.skills.iter().filter(|(name, text)| before.skills.get(*name) != Some(text)) {
            content.skills.insert(name.clone(), self.pin(project, text.as_bytes()).await?);
        }
        let scope = LessonScope::Role(role.clone());
        for id in &set.remove_lessons {
            match self
                .db
                .lesson(id)
                .await?
                .filter(|it| it.project == *project && it.scope == scope && it.state == LessonState::Active)
            {
                None => {
                    return Err(Error::Invalid(format!("the role has no lesson `{id:.40}` of its own: give one's id")));
                }
                Some(it) if it.marks.is_locked || it.marks.is_pinned => {
                    return Err(Error::Invalid(format!("the lesson {id} is locked or pinned: leave it")));
                }
                Some(_) => content.lessons.insert(id.clone(), false),
            };
        }
        for text in set.add_lessons.iter().cloned() {
            let new = NewLesson { text, scope: Some(scope.clone()), ..NewLesson::default() };
            let mut lesson = self.draft_lesson(caller, project, new).await?;
            if self.twin_of(&lesson).await?.is_some_and(|twin| !set.remove_lessons.contains(&twin.id)) {
                continue;
            }
            (lesson.state, lesson.origins[0].source) = (LessonState::Retired, LessonSource::Evolution);
            self.db.put_lesson(&lesson, None).await?;
            content.lessons.insert(lesson.id, true);
        }
        Ok(content)
    }

    async fn unapproved_outside_text(&mut self, Experiment { run, .. }: &Experiment) -> Result<Option<String>> {
        let verdicts = self.db.verdicts(run, NodeKey::ALL).await?;
        let latest = verdicts.iter().filter(|it| matches!(it.principal, Principal::User(_))).max_by_key(|it| it.time);
        let first_trial = self.db.trials(run).await?.into_iter().map(|trial| trial.run.create_time).min();
        match latest.is_some_and(|it| it.opinion.decision == Decision::Pass && Some(it.time) > first_trial) {
            true => Ok(None),
            false => outside_text_of(&mut self.db, run).await,
        }
    }

    /// Returns the new version's number.
    async fn adopt(
        &mut self,
        caller: &Caller,
        Experiment { project, run, role, plan, .. }: &Experiment,
    ) -> Result<u32> {
        let (old, new) = (&plan.arms[0].content, &plan.arms[1].content);
        if self.db.latest_playbook(project, role).await?.is_none_or(|latest| latest.content != *old) {
            return Err(Error::Refused(format!(
                "the playbook of `{role}` has changed since this began: start another run"
            )));
        }
        let reason = plan.proposal.as_ref().map_or("", |proposal| &proposal.reason);
        let step = Step { author: EVOLUTION, reason, experiment: Some(run) };
        let version = self.put_in_force(project, role, new.clone(), step).await?.version;
        self.record(caller, project, Act::PlaybookAdopted, role, &format!("version {version}")).await?;
        self.send(project, CHANNEL.to_owned(), Errand::WatchPlaybook { role: role.clone() });
        let news = format!("Version {version} is adopted: `baton playbook show {role} {version}` has its evidence.");
        self.announce_playbook(project, role, news, caller.as_starter(project).triggers).await.map(|()| version)
    }
}

/// Half of the tasks, chosen by chance. So a judge that favours a place favours neither side.
fn balanced_swaps(tasks: usize) -> Result<Vec<bool>> {
    let [odd_one] = ids::random_bytes()?;
    let draw = |place| Ok((ids::random_bytes::<8>()?, (place + usize::from(odd_one)) % 2 == 0));
    let mut drawn = (0..tasks).map(draw).collect::<Result<Vec<_>>>()?;
    drawn.sort();
    Ok(drawn.into_iter().map(|(_, is_swapped)| is_swapped).collect())
}
