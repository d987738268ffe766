//! What an experiment's trials have come to.

use baton_engine::learning::{Evidence, Preferences, Ruling, Share};
use baton_engine::{RunStatus, Spend};
use baton_store::Reader;
use baton_store::experiments::{Conclusion, Experiment};

use crate::access::{Action, Right, project_or_default};
use crate::playbooks::PlaybookFiles;
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Result};

pub struct ExperimentView {
    pub experiment: Experiment,
    /// `None` for a plan that is only checked.
    pub status: Option<RunStatus>,
    /// For each arm and each task, the trials that passed of those that came to a result.
    pub passes: Vec<Vec<Share>>,
    /// For each arm.
    pub spend: Vec<Spend>,
}

impl ControlPlane {
    /// Newest first. `role` is empty for any.
    pub async fn experiments(
        &self,
        caller: &Caller,
        project: &str,
        role: &str,
        page: PageRequest,
    ) -> Result<Page<ExperimentView>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadRuns))?;
        let (mut db, mut views) = (self.store.read().await?, Vec::new());
        for experiment in db.experiments_before(project, role, page.number_before()?, page.limit() + 1).await? {
            views.push(ExperimentView::of(&mut db, experiment).await?);
        }
        Ok(page.cut(views, |last| last.experiment.serial.to_string()))
    }

    /// Also returns the diff of what it proposes.
    pub async fn experiment(&self, caller: &Caller, run: &str) -> Result<(ExperimentView, String)> {
        let family = self.readable_run(caller, run).await?.row.family;
        let mut db = self.store.read().await?;
        let remedy = "`baton golden results` lists those that have";
        let missing = || Error::NotFound(format!("the run {family} has tried no golden task: {remedy}"));
        let experiment = db.experiment(&family).await?.ok_or_else(missing)?;
        let diff = match &experiment.plan.arms[..] {
            [old, new] => {
                let (project, role) = (&experiment.project, &experiment.role);
                PlaybookFiles::of(&mut db, project, role, Some(&old.content), &new.content).await?.diff
            }
            _ => String::new(),
        };
        Ok((ExperimentView::of(&mut db, experiment).await?, diff))
    }
}

impl ExperimentView {
    pub(crate) async fn of(db: &mut Reader, experiment: Experiment) -> Result<Self> {
        let plan = &experiment.plan;
        let mut passes = vec![vec![Share::default(); plan.tasks.len()]; plan.arms.len()];
        let mut spend = vec![Spend::default(); plan.arms.len()];
        for trial in db.trials(&experiment.run).await? {
            let Some(slot) = plan.slot_of(trial.number) else { continue };
            let (share, status) = (&mut passes[slot.arm][slot.task], trial.run.state.status);
            share.count += u32::from(status == RunStatus::Succeeded);
            share.of += u32::from(matches!(status, RunStatus::Succeeded | RunStatus::Failed));
            spend[slot.arm] = spend[slot.arm] + trial.run.state.spend;
        }
        let status = db.run(&experiment.run).await?.map(|run| run.state.status);
        Ok(Self { experiment, status, passes, spend })
    }

    /// Its result and its evidence, for people.
    pub fn summary(&self) -> String {
        let (plan, has_ended) = (&self.experiment.plan, self.status.is_some_and(RunStatus::has_ended));
        let Some(evidence) = self.evidence() else {
            let total: Share = self.passes.iter().flatten().copied().sum();
            return match plan.proposal {
                Some(_) if self.status == Some(RunStatus::Succeeded) => "It proposed no change.".to_owned(),
                Some(_) if has_ended => "It ended before it proposed a change.".to_owned(),
                Some(_) => "It has proposed no change so far.".to_owned(),
                None => measured(total, plan.trial_count()),
            };
        };
        let [old, new] = evidence.totals();
        let counts = format!(
            "{} of {} trials passed with the change, and {} of {} without.",
            new.count, new.of, old.count, old.of
        );
        let Some(Conclusion { ruling, preferences, judge_model, adopted_as }) = &self.experiment.conclusion else {
            return format!("{}. {counts}", if has_ended { "It ended before it was ruled on" } else { "Under way" });
        };
        let headline = match (ruling, adopted_as) {
            (Ruling::Adopt, Some(version)) => format!("Adopted as version {version}"),
            (Ruling::Adopt, None) if has_ended => "Not adopted, since nobody approved it".to_owned(),
            (Ruling::Adopt, None) => "It needs a person's approval".to_owned(),
            (Ruling::RejectedByCommands, _) => "Rejected by the commands".to_owned(),
            (Ruling::RejectedByJudge, _) => "Rejected by the judge".to_owned(),
            (Ruling::TooLittleEvidence, _) => "Not adopted, for too little evidence".to_owned(),
        };
        let details = match evidence.ruling_of_commands() {
            Some(_) if evidence.missing > 0 => format!(" {} came to no result.", evidence.missing),
            Some(_) => String::new(),
            None => format!(
                " Chance alone does as well with p = {:.3}. {}",
                evidence.chance(),
                judged(*preferences, judge_model)
            ),
        };
        format!("{headline}. {counts}{details}")
    }

    /// `None` unless it compares two playbooks.
    pub fn evidence(&self) -> Option<Evidence> {
        let [old, new] = &self.passes[..] else { return None };
        let results: u32 = old.iter().chain(new).map(|share| share.of).sum();
        Some(Evidence {
            tasks: old.iter().zip(new).map(|(old, new)| [*old, *new]).collect(),
            missing: self.experiment.plan.trial_count() - results,
            preferences: self.experiment.conclusion.as_ref().map(|it| it.preferences).unwrap_or_default(),
        })
    }
}

fn measured(total: Share, planned: u32) -> String {
    let [low, high] = [total.interval().low, total.interval().high].map(|end| 100.0 * end);
    let passed = format!("{} of {} trials passed: {low:.0}% to {high:.0}%, at 95% confidence.", total.count, total.of);
    let lacking = format!("Trials without a result: {}.", planned.saturating_sub(total.of));
    match total.of {
        0 => lacking,
        ended if ended < planned => format!("{passed} {lacking}"),
        _ => passed,
    }
}

fn judged(Preferences { old, new, neither, unanswered }: Preferences, model: &str) -> String {
    let silent = if unanswered > 0 { format!(" It gave no word on {unanswered}.") } else { String::new() };
    format!(
        "The judge, on {model}, found the new result better for {new} tasks, the old for {old}, and neither for {neither}.{silent}"
    )
}
