//! A card follows its run.

use baton_engine::board::{Block, Card, Cause, Stage};
use baton_engine::{Effect, Entry, Event, NodeKey, NodeState, NodeStatus, Principal, RunStatus};
use baton_sop::{BACKLOG, DONE};
use baton_store::specs::BlockersWork;
use baton_store::tasks::MergedBase;

use super::{no_task, placed};
use crate::runs::{LockedRun, run_named};
use crate::work::Work;
use crate::{Result, Run, Task};

const NODES_READ: usize = 200;
const MAX_REASON_CHARS: usize = 1000;

impl Work<'_> {
    /// For the report.
    pub(crate) async fn note_stints(
        &mut self,
        run: &LockedRun,
        effects: &[Effect],
        sent_back: &[NodeKey],
    ) -> Result<()> {
        let Some(task) = &run.pinned.spec.counts_for else { return Ok(()) };
        for effect in effects {
            if let Effect::Dispatch { ticket, job, .. } = effect
                && let Some(assignment) = job.assignment()
            {
                self.db.note_role(task, &run.row, ticket.node, &assignment.role).await?;
            }
        }
        for &node in sent_back {
            self.db.note_send_back(task, &run.row, node).await?;
        }
        Ok(())
    }

    /// After an event that changed the run. The runs that it has called speak through it.
    pub(crate) async fn follow_run(&mut self, run: &LockedRun, entry: &Entry) -> Result<()> {
        let Some(key) = run.pinned.spec.counts_for.as_ref().filter(|_| run.row.caller.is_none()) else { return Ok(()) };
        let before = self.db.lock_task(key).await?.ok_or_else(|| no_task(key))?;
        let task = match (&entry.event, &run.pinned.spec.merge) {
            (Event::Spent { spend, .. }, _) => Task { spend: before.spend + *spend, ..before.clone() },
            _ if before.run.as_ref() != Some(&run.row.id) => return Ok(()),
            _ if run.row.state.status == RunStatus::Cancelled => {
                Task { run: None, ..placed(&before, Stage::Backlog, BACKLOG) }
            }
            (_, Some(merge)) => self.follow_merge(run, &before, merge).await?,
            _ if run.row.state.status == RunStatus::Succeeded => self.finished(&before).await?,
            _ => self.under_way(run, &before).await?,
        };
        let by = if matches!(entry.principal, Principal::Runner(_)) { &Principal::System } else { &entry.principal };
        let reason = match &entry.event {
            _ if task.stage == Stage::Backlog => "its run was cancelled",
            Event::Decided(answer) => &answer.opinion.reason,
            _ => "",
        };
        self.advance(&before, task, by, reason).await.map(drop)
    }

    pub(super) async fn finished(&mut self, task: &Task) -> Result<Task> {
        let Some(block) = self.open_subtasks(task).await? else { return Ok(placed(task, Stage::Done, DONE)) };
        let mut task = placed(task, Stage::Finishing, &task.card.column);
        task.card.block = Some(block);
        Ok(task)
    }

    async fn under_way(&mut self, run: &LockedRun, before: &Task) -> Result<Task> {
        let (procedure, nodes) = (&run.pinned.procedure, self.db.current_nodes(&run.row.id, NODES_READ).await?);
        let position = Card::position(&procedure.sop, nodes.iter().map(|(key, state)| (*key, state)));
        let column = position.map_or(&before.card.column, |position| &procedure.sop.columns.names[position]);
        let mut task = placed(before, Stage::Started, column);
        task.card.is_running = nodes.iter().any(|(_, state)| state.status == NodeStatus::Running);
        task.has_begun |= nodes.iter().any(|(key, _)| procedure.node(*key).may_write());
        task.card.block = match run.row.state.status {
            RunStatus::Paused => Some(block(Cause::Pause, &format!("its run is paused: baton resume {}", run.row.id))),
            _ if nodes.iter().any(|(_, state)| state.is_at_work()) => None,
            status => {
                let failure = (status == RunStatus::Failed).then(|| block(Cause::Failure, &run.row.state.reason));
                self.hindrance_in(run.row.clone(), nodes).await?.or(failure)
            }
        };
        Ok(task)
    }

    /// The first in the run, or else in the one that it waits for.
    async fn hindrance_in(&mut self, mut run: Run, mut nodes: Vec<(NodeKey, NodeState)>) -> Result<Option<Block>> {
        loop {
            if let Some((key, state, cause)) =
                nodes.iter().find_map(|(key, state)| Some((key, state, state.hindrance()?)))
            {
                let name = self.plane.pins.of(&mut self.db, &run).await?.procedure.name(*key);
                let reason =
                    if state.asks_for_help() { state.reason.clone() } else { format!("`{name}`: {}", state.reason) };
                return Ok(Some(block(cause, &reason)));
            }
            let Some(child) = nodes.iter().find_map(|(_, state)| state.current_child()) else { return Ok(None) };
            run = run_named(&mut self.db, child).await?;
            nodes = self.db.current_nodes(&run.id, NODES_READ).await?;
        }
    }

    /// Once the merge is made, it is the task's base, and the task is ready again.
    async fn follow_merge(&mut self, run: &LockedRun, before: &Task, merge: &BlockersWork) -> Result<Task> {
        let node = self.db.node(&run.row.id, NodeKey::FIRST).await?.unwrap_or_default();
        let blockers = merge.tasks.iter().cloned().collect::<Vec<_>>().join(", ");
        let mut task = placed(before, Stage::Started, BACKLOG);
        task.card.block = Some(match (run.row.state.status, &node.round.clashes[..]) {
            (RunStatus::Failed, []) => block(Cause::Failure, &format!("{}: baton retry {}", node.reason, run.row.id)),
            (RunStatus::Failed, files) => {
                let key = &task.key;
                let remedy = format!(
                    "merge their branches into one of yours, move the task to Backlog, and `baton task edit {key} --ref BRANCH`"
                );
                block(Cause::Conflict, &format!("the work of {blockers} conflicts in {}: {remedy}", files.join(", ")))
            }
            _ => block(Cause::Dependency, &format!("it takes in the work of {blockers}")),
        });
        if let (RunStatus::Succeeded, [merged]) = (run.row.state.status, node.work()) {
            let mut recipe = self.db.recipe(&task.key).await?;
            recipe.merged = Some(MergedBase { tasks: merge.tasks.clone(), workspace: merged.clone() });
            self.db.put_recipe(&task, &recipe).await?;
            for holder in &self.db.holders_of_work(&run.row.id).await? {
                self.db.insert_task_hold(&task, holder).await?;
            }
            (task.stage, task.run) = (Stage::Ready, None);
        }
        Ok(task)
    }
}

pub(super) fn block(cause: Cause, reason: &str) -> Block {
    Block { cause, reason: reason.chars().take(MAX_REASON_CHARS).collect() }
}
