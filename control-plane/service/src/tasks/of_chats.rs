//! A chat's work is delivered as a task, so that it takes the same way out as all other work, and is in the reports.

use baton_engine::NodeKey;
use baton_engine::board::Stage;
use baton_sop::BACKLOG;
use baton_store::tasks::Recipe;

use super::{NewTask, placed, text};
use crate::runs::run_named;
use crate::work::{Turn, Work};
use crate::{Brief, Caller, Chat, Result, Task};

impl Work<'_> {
    /// Returns the task's key. It is the chat's earlier one, if its pull request could still take the work.
    pub(crate) async fn start_task_of_chat(
        &mut self,
        lead: &Caller,
        chat: &Chat,
        brief: Brief,
        (recipe, holders): (Recipe, Vec<String>),
    ) -> Result<String> {
        self.take_turn(Turn::Board(&chat.project)).await?;
        let mut task = match self.task_to_go_on_with(chat).await? {
            Some(earlier) => {
                let mut locked = self.lock_task(&earlier).await?;
                let waiting = placed(&locked.task, Stage::Backlog, BACKLOG);
                self.put_aside(lead.principal(), &mut locked, waiting, "its chat has newer work").await?;
                for holder in &holders {
                    self.db.insert_task_hold(&earlier, holder).await?;
                }
                let mut task = self.db.lock_task(&earlier.key).await?.unwrap_or(earlier);
                task.brief = text::checked(Brief { title: brief.title, description: brief.description, ..task.brief })?;
                self.db.update_brief(&task).await?;
                task
            }
            None => {
                self.add_task(lead, &chat.project, NewTask { brief, ..NewTask::default() }, (&recipe, holders)).await?
            }
        };
        task = self.count_turns_toward(chat, task, lead).await?;
        self.make_ready(lead, &task, &recipe, "").await.map(|()| task.key)
    }

    async fn task_to_go_on_with(&mut self, chat: &Chat) -> Result<Option<Task>> {
        let Some(key) = &chat.task else { return Ok(None) };
        let Some(task) = self.db.task(key).await? else { return Ok(None) };
        let pulls = match &task.run {
            Some(run) => self.db.pulls_of_family(run).await?,
            None => Vec::new(),
        };
        let is_over = task.stage == Stage::Dropped || pulls.iter().any(|pull| !pull.is_open());
        Ok((!is_over).then_some(task))
    }

    async fn count_turns_toward(&mut self, chat: &Chat, before: Task, lead: &Caller) -> Result<Task> {
        let mut task = before.clone();
        for id in self.db.uncounted_runs_of_chat(&chat.id).await? {
            let run = run_named(&mut self.db, &id).await?;
            task.spend = task.spend + run.state.spend;
            self.db.insert_task_run(&chat.project, &task.key, &id).await?;
            let pinned = self.plane.pins.of(&mut self.db, &run).await?;
            if let baton_sop::NodeKind::Agent { agent, .. } = &pinned.procedure.node(NodeKey::FIRST).kind {
                self.db.note_role(&task.key, &run, NodeKey::FIRST, agent.role.literal().unwrap_or_default()).await?;
            }
        }
        self.advance(&before, task, &lead.principal(), "").await
    }
}
