//! The record of each agent's attempt: what it was given, what it made, and what the verdicts said of that.

mod appraise;
mod report;
mod study;

use baton_engine::learning::Performance;
use baton_engine::{Job, Report, Workspace};
use baton_sop::Access;
use baton_store::attempts::Attempt;
use baton_store::blobs::digest_of;
use baton_store::uses;

pub use self::report::{RoleReport, RoleScore};
pub use self::study::StudyQuery;
use crate::runs::{LockedRun, run_named};
use crate::work::Work;
use crate::{AgentSetting, Error, Result};

impl Work<'_> {
    /// When an agent's attempt is granted.
    pub(crate) async fn begin_performance(
        &mut self,
        run: &LockedRun,
        attempt: &Attempt,
        job: &Job,
        agent: &AgentSetting,
    ) -> Result<Performance> {
        let (Some(assignment), Some(ticket)) = (job.assignment(), attempt.ticket()) else {
            return Err(Error::Internal("an agent's attempt has no node".into()));
        };
        let (row, spec, procedure) = (&run.row, &run.pinned.spec, &run.pinned.procedure);
        let node = procedure.node(ticket.node);
        let kind = match &spec.task {
            Some(task) => <&str>::from(task.r#type).to_owned(),
            None => run_named(&mut self.db, &row.family).await?.sop,
        };
        let performance = Performance {
            project: row.project.clone(),
            attempt: attempt.id.clone(),
            run: row.id.clone(),
            family: row.family.clone(),
            node: ticket.node,
            node_name: procedure.name(ticket.node),
            number: attempt.number.unwrap_or_default(),
            task: spec.counts_for.clone(),
            role: assignment.role.clone(),
            playbook: self.playbook_in_use(run, &assignment.role).await?,
            choice: format!("{} {}", agent.runtime, agent.model.as_deref().unwrap_or_default()),
            model: agent.model.clone().unwrap_or_else(|| agent.runtime.clone()),
            kind,
            is_scored: spec.turn.is_none() && self.db.experiment(&row.family).await?.is_none(),
            is_judge: node.workspace == Access::Read && node.on_reject.is_some(),
            create_time: self.now,
            ..Performance::default()
        };
        self.db.insert_performance(&performance).await?;
        if performance.playbook > 0 {
            let source = uses::of_playbook(&row.project, &performance.role, performance.playbook);
            self.db.insert_use(&source, &attempt.id).await?;
        }
        Ok(performance)
    }

    /// Before its report is judged. Hold the ledger of its family.
    pub(crate) async fn end_performance(&mut self, attempt: &Attempt, report: &Report) -> Result<()> {
        if attempt.pick.is_none() {
            return Ok(());
        }
        let Some(mut performance) = self.db.performance(&attempt.id).await? else { return Ok(()) };
        if let Report::Exited(exit) = report {
            performance.files = exit.workspace.as_ref().map(name_of).unwrap_or_default();
        }
        performance.model = self.db.main_model_of(&attempt.id).await?.unwrap_or(performance.model);
        performance.spend = attempt.spend;
        Ok(self.db.update_performance(&performance).await?)
    }
}

/// The same for the same files, whatever history led to them.
fn name_of(workspace: &Workspace) -> String {
    let trees: String = workspace.0.iter().map(|checkout| format!("{}\0{}\0", checkout.path, checkout.tree)).collect();
    digest_of(trees.as_bytes())
}
