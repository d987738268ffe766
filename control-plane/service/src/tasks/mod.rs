//! Tasks and their board. A card follows its run within that run's transactions, and one loop starts the tasks that
//! can start. Whoever changes a task takes its board's turn, then its run's lock, then its own.

mod agents;
mod alerts;
mod blockers;
mod board;
mod create;
mod edit;
mod follow;
mod guards;
mod import;
mod inbox;
mod launch;
mod links;
mod mirror;
mod moves;
mod of_chats;
mod outside_text;
mod read;
mod recipe;
mod report;
mod text;
mod thread;
mod waiting;

use baton_engine::Principal;
use baton_engine::board::Stage;

pub(crate) use self::agents::card_text;
pub use self::agents::{Proposal, TaskTool};
pub use self::board::{BoardView, Limited};
pub use self::create::NewTask;
pub use self::edit::TaskChanges;
pub(crate) use self::inbox::Audience;
pub(crate) use self::inbox::waits_for;
pub use self::inbox::{InboxItem, InboxKind};
pub(crate) use self::links::idle_blocker;
pub use self::moves::CardMove;
pub(crate) use self::outside_text::fit_to_publish;
pub use self::read::{CriterionStanding, TaskView};
pub(crate) use self::recipe::{check_recipe, inputs_for};
pub use self::report::{WorkGroup, WorkReport};
pub(crate) use self::thread::check_attachment_name;
use crate::access::{Action, Right};
use crate::runs::LockedRun;
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Happening, Result, Task, TaskEntry};

/// A task that no other transaction can change, with the run that its card follows.
struct LockedTask {
    task: Task,
    run: Option<LockedRun>,
}

impl LockedTask {
    fn live_run(&mut self) -> Option<&mut LockedRun> {
        self.run.as_mut().filter(|run| !run.row.state.status.has_ended())
    }
}

impl ControlPlane {
    /// The task, if the caller has this right in its project. A key is the same in either case.
    async fn task_for(&self, caller: &Caller, key: &str, right: Right) -> Result<Task> {
        let task = self.store.read().await?.task(&key.trim().to_uppercase()).await?.ok_or_else(|| no_task(key))?;
        caller.authorize(Action::In(&task.project, right)).map(|()| task)
    }
}

impl Work<'_> {
    async fn lock_task(&mut self, Task { project, key, .. }: &Task) -> Result<LockedTask> {
        self.take_turn(Turn::Board(project)).await?;
        // Only under that turn does a task get a run.
        let mut run = match self.db.task(key).await?.and_then(|task| task.run) {
            Some(id) => Some(self.lock_run(&id).await?),
            None => None,
        };
        if let Some(run) = &run {
            // An event for the run may need these, and they come before a task in the order of locking.
            self.take_turn_at_locks(run).await?;
        }
        let task = self.db.lock_task(key).await?.ok_or_else(|| no_task(key))?;
        run.take_if(|_| task.run.is_none());
        Ok(LockedTask { task, run })
    }

    /// Stores a task's progress, and adds any move of its card to its history.
    async fn advance(&mut self, before: &Task, mut task: Task, by: &Principal, reason: &str) -> Result<Task> {
        task.end_time = (!task.stage.is_open()).then(|| before.end_time.unwrap_or(self.now));
        task.start_time = task.start_time.or((task.stage == Stage::Ready).then_some(self.now));
        if task == *before {
            return Ok(task);
        }
        self.db.update_progress(&task).await?;
        let (from, to) = (before.card.shown_column().to_owned(), task.card.shown_column().to_owned());
        if from != to {
            let reason = task.card.block.as_ref().map_or(reason, |block| &block.reason).to_owned();
            self.note(&task, by, Happening::Move { from, to, reason }).await?;
        }
        if (task.stage, &task.card.column) != (before.stage, &before.card.column) {
            self.raise(Topic::Tasks);
            self.mirror(&task).await?;
        }
        self.announce_task(Some(before), &task).await?;
        self.raise(Topic::Board(task.project.clone()));
        Ok(task)
    }

    async fn note(&mut self, task: &Task, by: &Principal, happening: Happening) -> Result<()> {
        self.raise(Topic::Board(task.project.clone()));
        self.mirror(task).await?;
        let entry = TaskEntry { number: 0, time: self.now, principal: by.clone(), happening };
        Ok(self.db.insert_task_entry(task, &entry, None).await?)
    }

    /// Marks its card, and tells the people and the agents who read its thread. It does so once for each notice.
    pub(crate) async fn flag_task(&mut self, key: &str, notice: &str) -> Result<()> {
        let task = self.db.task(key).await?.ok_or_else(|| no_task(key))?;
        let mut task = self.lock_task(&task).await?.task;
        if task.brief.recalls.iter().any(|earlier| earlier == notice) {
            return Ok(());
        }
        task.brief.recalls.push(notice.to_owned());
        self.db.update_brief(&task).await?;
        self.note(&task, &Principal::System, Happening::Comment(notice.to_owned())).await
    }

    /// Hold the lock of its run.
    pub(crate) async fn note_on_task(&mut self, key: &str, by: &Principal, change: String) -> Result<()> {
        let task = self.db.lock_task(key).await?.ok_or_else(|| no_task(key))?;
        self.note(&task, by, Happening::Change(change)).await
    }

    /// The task that a run works on, as it is now.
    pub(crate) async fn task_of(&mut self, run: &LockedRun) -> Result<Option<Task>> {
        let Some(facts) = &run.pinned.spec.task else { return Ok(None) };
        Ok(self.db.task(&facts.key).await?)
    }
}

/// A copy at this stage, whose card stands unblocked in this column.
fn placed(task: &Task, stage: Stage, column: &str) -> Task {
    let mut task = Task { stage, ..task.clone() };
    (task.card.column, task.card.block, task.card.is_running) = (column.to_owned(), None, false);
    task
}

fn no_task(key: &str) -> Error {
    Error::NotFound(format!("there is no task `{key:.40}`: `baton task list` shows them"))
}
