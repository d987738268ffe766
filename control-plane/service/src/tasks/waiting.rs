//! The tasks that wait for others: those that are to start, and parents that are to end.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::Duration;

use baton_engine::Principal;
use baton_engine::board::{Block, Cause, Limits, Room, Stage};

use super::follow::block;
use super::{links, no_task};
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{ControlPlane, Error, Result, Task};

/// So that one board does not keep the others waiting. A start is a change, so another pass follows.
const STARTS_PER_PASS: usize = 16;

/// One walk over a board's ready tasks. Each that changes has a transaction of its own.
struct Pass {
    /// The keys of those that are still to be looked at, the most urgent first.
    ready: VecDeque<String>,
    /// Those whose base is being fetched. They keep their places within the limits.
    fetching: Vec<Task>,
    starts: usize,
}

impl ControlPlane {
    pub(crate) async fn keep_boards(&self) {
        self.keep(Topic::Tasks, "start the tasks that are ready", || self.tend_boards()).await;
    }

    /// One board that cannot be tended must not hold up the others.
    async fn tend_boards(&self) -> Result<Duration> {
        let (projects, mut outcome) = (self.store.read().await?.projects_with_waiting_tasks().await?, Ok(()));
        for project in projects {
            outcome = outcome.and(self.end_finishing_tasks(&project).await);
            outcome = outcome.and(self.start_ready_tasks(&project, None).await);
        }
        outcome.map(|()| Duration::MAX)
    }

    /// So that whoever has changed a task is told what came of that. Call it after the commit.
    pub(super) async fn after_tending(&self, Task { project, key, .. }: &Task) -> Result<Task> {
        let read = async || self.store.read().await?.task(key).await?.ok_or_else(|| no_task(key));
        self.raise(Topic::Tasks);
        let task = read().await?;
        let tended = match task.stage {
            Stage::Ready => self.start_ready_tasks(project, Some(key)).await,
            Stage::Finishing => self.end_finishing_tasks(project).await,
            _ => return Ok(task),
        };
        // The caller's change is stored, and the loop tries again.
        if let Err(error) = tended {
            tracing::warn!(task = key, "cannot go on with a task yet: {error}");
            return Ok(task);
        }
        read().await
    }

    async fn end_finishing_tasks(&self, project: &str) -> Result<()> {
        let mut work = self.begin_on_board(project).await?;
        for listed in work.db.tasks_in(project, Stage::Finishing).await? {
            // A retry of its run takes no turn.
            if let Some(before) = work.db.lock_task(&listed.key).await?.filter(|task| task.stage == Stage::Finishing) {
                let task = work.finished(&before).await?;
                work.advance(&before, task, &Principal::System, "").await?;
            }
        }
        work.commit().await
    }

    /// For the sake of `only` one task, the others are left out unless they compete with it for room.
    async fn start_ready_tasks(&self, project: &str, only: Option<&str>) -> Result<()> {
        let mut db = self.store.read().await?;
        let ready = match only {
            Some(key) if db.board_limits(project).await? == Limits::default() => VecDeque::from([key.to_owned()]),
            _ => {
                let mut tasks = db.tasks_in(project, Stage::Ready).await?;
                tasks.sort_by_key(|task| Reverse(task.priority));
                tasks.into_iter().map(|task| task.key).collect()
            }
        };
        drop(db);

        let mut pass = Pass { ready, fetching: Vec::new(), starts: 0 };
        while !pass.ready.is_empty() && pass.starts < STARTS_PER_PASS {
            self.tend_next_task(project, &mut pass).await?;
        }
        Ok(())
    }

    async fn tend_next_task(&self, project: &str, pass: &mut Pass) -> Result<()> {
        let mut work = self.begin_on_board(project).await?;
        let Some((key, obstacle)) = work.next_to_tend(project, pass).await? else { return Ok(()) };
        // The cost of an earlier run may still be coming in.
        let before = work.db.lock_task(&key).await?.ok_or_else(|| no_task(&key))?;
        if let Some(obstacle) = obstacle {
            work.hinder(&before, obstacle).await?;
            return work.commit().await;
        }
        match work.launch(&before).await {
            Ok(launched) => {
                let task = work.advance(&before, launched, &Principal::System, "").await?;
                match task.stage {
                    Stage::Started => pass.starts += 1,
                    _ => pass.fetching.push(task),
                }
                work.commit().await
            }
            Err(error) if error.is_ours() => Err(error),
            Err(refusal) => {
                work.db.abandon().await?;
                self.note_refusal(&before, &refusal).await
            }
        }
    }

    /// Does nothing if the task has changed since.
    async fn note_refusal(&self, task: &Task, refusal: &Error) -> Result<()> {
        let obstacle = block(Cause::Failure, &format!("it cannot start: {refusal}"));
        if task.card.block.as_ref() == Some(&obstacle) {
            return Ok(());
        }
        let mut work = self.begin_on_board(&task.project).await?;
        if work.db.lock_task(&task.key).await?.as_ref() == Some(task) {
            work.hinder(task, obstacle).await?;
        }
        work.commit().await
    }

    async fn begin_on_board(&self, project: &str) -> Result<Work<'_>> {
        let mut work = self.begin().await?;
        work.take_turn(Turn::Board(project)).await?;
        Ok(work)
    }
}

impl Work<'_> {
    /// The key of the next task that may start, or that has an obstacle which its card does not show yet.
    async fn next_to_tend(&mut self, project: &str, pass: &mut Pass) -> Result<Option<(String, Option<Block>)>> {
        let (limits, mut room) = (self.db.board_limits(project).await?, Room::default());
        if limits != Limits::default() {
            let started = self.db.tasks_in(project, Stage::Started).await?;
            // Another pass may have started one of them meanwhile.
            pass.fetching.retain(|task| started.iter().all(|other| other.key != task.key));
            for task in started.iter().chain(&pass.fetching) {
                room.take(&task.owner, &task.card);
            }
        }
        while let Some(key) = pass.ready.pop_front() {
            let Some(task) = self.db.task(&key).await?.filter(|task| task.stage == Stage::Ready) else { continue };
            let lack = || room.lack(&limits, &task.owner, &task.card).map(|lack| block(Cause::BoardLimit, &lack));
            let obstacle = self.open_blockers(&task).await?.or_else(lack);
            if obstacle.is_none() || obstacle != task.card.block {
                return Ok(Some((key, obstacle)));
            }
        }
        Ok(None)
    }

    async fn hinder(&mut self, before: &Task, obstacle: Block) -> Result<()> {
        let mut task = before.clone();
        task.card.block = Some(obstacle);
        self.advance(before, task, &Principal::System, "").await.map(drop)
    }

    async fn open_blockers(&mut self, task: &Task) -> Result<Option<Block>> {
        let all = self.db.links_of(&task.key).await?;
        let mut open = self.tasks_named(links::next(&all, &task.key, links::blocker)).await?;
        open.retain(|blocker| blocker.stage != Stage::Done);
        for parent in self.tasks_named(links::next(&all, &task.key, links::parent)).await? {
            let is_settled = matches!(parent.stage, Stage::Finishing | Stage::Done);
            if !is_settled && self.db.recipe(&task.key).await?.follows_parent {
                open.push(parent);
            }
        }
        Ok(waiting_for(&open))
    }

    pub(super) async fn open_subtasks(&mut self, task: &Task) -> Result<Option<Block>> {
        let mut parts = self.parts_of(&task.key).await?;
        if !task.has_begun && !parts.is_empty() && parts.iter().all(|part| part.stage == Stage::Dropped) {
            return Ok(Some(block(Cause::Dependency, "all of its parts were dropped: drop it too, or start it anew")));
        }
        parts.retain(|part| part.stage.is_open());
        Ok(waiting_for(&parts))
    }

    async fn parts_of(&mut self, key: &str) -> Result<Vec<Task>> {
        let keys = links::next(&self.db.links_of(key).await?, key, links::subtask);
        self.tasks_named(keys).await
    }

    /// The keys of those that were not dropped.
    pub(super) async fn wanted_parts(&mut self, key: &str) -> Result<Vec<String>> {
        let parts = self.parts_of(key).await?.into_iter();
        Ok(parts.filter(|part| part.stage != Stage::Dropped).map(|part| part.key).collect())
    }

    pub(super) async fn tasks_named(&mut self, keys: impl IntoIterator<Item = String>) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for key in keys {
            tasks.extend(self.db.task(&key).await?);
        }
        Ok(tasks)
    }
}

fn waiting_for(tasks: &[Task]) -> Option<Block> {
    let named = |task: &Task| match task.stage {
        Stage::Backlog => format!("{} (in the backlog)", task.key),
        Stage::Dropped => format!("{} (dropped: unlink it)", task.key),
        _ => task.key.clone(),
    };
    let names = tasks.iter().map(named).collect::<Vec<_>>().join(", ");
    (!tasks.is_empty()).then(|| block(Cause::Dependency, &format!("it waits for {names}")))
}
