//! The judge's part in an evolution. It is told neither which result is the new one, nor what the commands said.

use baton_engine::Assignment;
use baton_engine::learning::Preferences;
use baton_sop::Choice;
use baton_store::Reader;
use baton_store::experiments::{Experiment, Proposal, Slot};

use super::trial::{PROTECT, WORK};
use super::{evolution_of, own_family};
use crate::access::{Action, Right, project_or_default};
use crate::runs::LockedRun;
use crate::work::Work;
use crate::{Caller, ControlPlane, ExperimentView, Result, RunView};

pub(super) const JUDGE_ROLE: &str = "judge";
/// The output of a trial's node.
const PATCH: &str = "patch";

/// Two results for one task.
pub struct Comparison {
    pub task: String,
    pub patches: [String; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    First,
    Second,
    Neither,
}

impl ControlPlane {
    /// One for each task, of its first trials. None if the commands have settled the matter.
    pub async fn comparisons(&self, caller: &Caller, project: &str) -> Result<Vec<Comparison>> {
        caller.authorize(Action::In(project_or_default(project), Right::ReadRuns))?;
        let (family, mut db) = (own_family(caller)?, self.store.read().await?);
        let experiment = evolution_of(&mut db, family).await?;
        let view = ExperimentView::of(&mut db, experiment).await?;
        if view.evidence().is_none_or(|evidence| evidence.ruling_of_commands().is_some()) {
            return Ok(Vec::new());
        }
        let plan = &view.experiment.plan;
        let blank = |_| Comparison { task: String::new(), patches: Default::default() };
        let mut comparisons: Vec<_> = plan.tasks.iter().map(blank).collect();
        for trial in db.trials(family).await? {
            let Some(Slot { task, arm, repetition: 0 }) = plan.slot_of(trial.number) else { continue };
            let run = self.view_of(&mut db, trial.run).await?;
            let is_swapped = plan.proposal.as_ref().is_some_and(|proposal| proposal.swaps[task]);
            comparisons[task].patches[arm ^ usize::from(is_swapped)] = patch_of(&mut db, &run).await?;
            comparisons[task].task =
                run.spec().trial.as_ref().map(|trial| trial.task.prompt.clone()).unwrap_or_default();
        }
        Ok(comparisons)
    }
}

/// Empty if its agent failed.
async fn patch_of(db: &mut Reader, trial: &RunView) -> Result<String> {
    let state = db.node(&trial.row.id, trial.pinned.procedure.key_of(PROTECT).unwrap_or_default()).await?;
    let patch = state.and_then(|state| Some(state.round.result?.outputs.get(PATCH)?.as_str()?.to_owned()));
    Ok(patch.unwrap_or_default())
}

/// `given` has the judge's word on each comparison, where it gave one.
pub(super) fn tally(Proposal { swaps, .. }: &Proposal, given: &[Option<Preference>]) -> Preferences {
    let mut tally = Preferences::default();
    for (task, is_swapped) in swaps.iter().enumerate() {
        *match given.get(task).copied().flatten() {
            None => &mut tally.unanswered,
            Some(Preference::Neither) => &mut tally.neither,
            Some(side) if (side == Preference::First) == *is_swapped => &mut tally.new,
            Some(_) => &mut tally.old,
        } += 1;
    }
    tally
}

impl Work<'_> {
    /// A model is partial to its own work. So a judge that names none tries the project's others first.
    pub(super) async fn prefer_another_model(&mut self, run: &LockedRun, judge: &mut Assignment) -> Result<()> {
        if judge.role != JUDGE_ROLE || judge.choices.first() != Some(&Choice::default()) {
            return Ok(());
        }
        let Some(Experiment { project, run: family, .. }) = self.db.experiment(&run.row.family).await? else {
            return Ok(());
        };
        let tested = self.db.performances_in(&family, usize::MAX).await?.into_iter().find(|it| it.node_name == WORK);
        let Some(tested) = tested else { return Ok(()) };
        let payer = self.db.attempt(&tested.attempt).await?.and_then(|attempt| attempt.payer);
        let mut accounts = self.db.accounts(&project).await?;
        accounts.retain(|account| account.terms.serves(&run.row.started_by));
        let own =
            accounts.iter().find(|account| payer.as_ref().is_some_and(|payer| payer.account == account.terms.name));

        let is_another = |model: &Option<String>| {
            model.as_ref().is_some_and(|model| *model != tested.model && !tested.choice.ends_with(&format!(" {model}")))
        };
        let has_another = |account: &&baton_store::accounts::Account| match account.model {
            Some(_) => is_another(&account.model),
            None => own.is_some_and(|own| own.terms.provider != account.terms.provider),
        };
        let of_accounts = accounts
            .iter()
            .filter(has_another)
            .map(|it| Choice { accounts: vec![it.terms.name.clone()], ..Choice::default() });
        let of_roles = run.pinned.procedure.roles.values().flat_map(|role| role.choices(Choice::default(), None));
        judge.choices.splice(..0, of_accounts.chain(of_roles.filter(|choice| is_another(&choice.model))));
        Ok(())
    }
}
