//! Changing a task.

use baton_engine::placement::Priority;
use baton_engine::{Event, TaskChange};
use baton_sop::TaskType;

use super::guards::authorize_criteria;
use super::{LockedTask, recipe, text};
use crate::access::Right;
use crate::signals::Topic;
use crate::work::Work;
use crate::{Brief, Caller, ControlPlane, Error, Happening, Link, NewRun, Result, Task};

/// What is `None` stays as it is.
#[derive(Default)]
pub struct TaskChanges {
    pub title: Option<String>,
    pub description: Option<String>,
    pub r#type: Option<TaskType>,
    pub priority: Option<Priority>,
    pub owner: Option<String>,
    pub criteria: Option<Vec<String>>,
    pub add_links: Vec<Link>,
    pub remove_links: Vec<Link>,
    pub remove_attachments: Vec<String>,
    pub run: Option<NewRun>,
}

impl TaskChanges {
    /// A chat's lead agent may add links too.
    fn is_open_to(&self, node: &Caller) -> bool {
        let texts = [&self.title, &self.description, &self.owner].iter().all(|text| text.is_none());
        let links = (self.add_links.is_empty() || node.is_lead()) && self.remove_links.is_empty();
        let lists = links && self.remove_attachments.is_empty();
        texts && lists && self.r#type.is_none() && self.priority.is_none() && self.run.is_none()
    }

    fn applied_to(&self, brief: &Brief) -> Result<Brief> {
        let mut attachments = brief.attachments.clone();
        for name in &self.remove_attachments {
            let position = attachments.iter().position(|attachment| attachment.name == *name);
            attachments
                .remove(position.ok_or_else(|| Error::NotFound(format!("the task has no attachment `{name}`")))?);
        }
        text::checked(Brief {
            r#type: self.r#type.unwrap_or(brief.r#type),
            title: self.title.as_ref().unwrap_or(&brief.title).clone(),
            description: self.description.as_ref().unwrap_or(&brief.description).clone(),
            criteria: self.criteria.as_ref().unwrap_or(&brief.criteria).clone(),
            attachments,
            issue: brief.issue.clone(),
            recalls: brief.recalls.clone(),
            alert: brief.alert,
        })
    }
}

impl ControlPlane {
    pub async fn update_task(&self, caller: &Caller, key: &str, changes: TaskChanges) -> Result<Task> {
        let right = if changes.is_open_to(caller) { Right::AddTasks } else { Right::EditTasks };
        let task = self.task_for(caller, key, right).await?;
        let mut work = self.begin().await?;
        let mut locked = work.lock_task(&task).await?;
        work.change_task(caller, &mut locked, changes).await?;
        work.commit().await?;
        self.after_tending(&task).await
    }
}

impl Work<'_> {
    pub(super) async fn change_task(
        &mut self,
        caller: &Caller,
        locked: &mut LockedTask,
        changes: TaskChanges,
    ) -> Result<()> {
        let before = locked.task.clone();
        self.authorize_steering(caller, &before).await?;
        let mut task = Task { brief: changes.applied_to(&before.brief)?, ..before.clone() };
        task.priority = changes.priority.unwrap_or(task.priority);
        if let Some(owner) = changes.owner {
            task.owner = self.checked_owner(&task.project, owner).await?;
        }
        let has_new_criteria = task.brief.criteria != before.brief.criteria;
        if has_new_criteria {
            authorize_criteria(caller, &task)?;
        }
        if task.brief != before.brief {
            self.authorize_instruction(caller, locked).await?;
        }
        self.db.update_brief(&task).await?;
        for change in changes_between(&before, &task) {
            self.note(&task, &caller.principal(), Happening::Change(change)).await?;
        }
        for link in changes.remove_links {
            self.unlink(caller, &task, link).await?;
        }
        for link in changes.add_links {
            self.link(caller, &task, link).await?;
        }
        if changes.run.is_some() || task.brief.r#type != before.brief.r#type {
            task = self.change_recipe(caller, task, changes.run).await?;
        }
        self.raise(Topic::Tasks);
        let change = TaskChange { criteria: Some(task.brief.criteria.clone()), subtasks: None };
        locked.task = task;
        if has_new_criteria { self.tell_run(caller, locked, change).await } else { Ok(()) }
    }

    /// Whoever changes what a run would do answers for it, so a task that waits to start is theirs from then on.
    async fn change_recipe(&mut self, caller: &Caller, before: Task, run: Option<NewRun>) -> Result<Task> {
        text::check_unstarted(&before, "change its type, its SOP or its repositories")?;
        let (mut task, mut recipe) = (before.clone(), self.db.recipe(&before.key).await?);
        recipe.starter = caller.as_starter(&task.project);
        if let Some(run) = run {
            run.authorize_sources(caller, &task.project)?;
            for holder in self.fill_recipe(caller, &task.project, &mut recipe, run).await? {
                self.db.insert_task_hold(&task, &holder).await?;
            }
            let change = Happening::Change("gave it new definitions and commits".to_owned());
            self.note(&task, &caller.principal(), change).await?;
        }
        recipe::select(&mut self.db, &mut task, &recipe).await?;
        self.db.put_recipe(&task, &recipe).await?;
        self.advance(&before, task, &caller.principal(), "").await
    }

    pub(super) async fn tell_run(
        &mut self,
        caller: &Caller,
        locked: &mut LockedTask,
        change: TaskChange,
    ) -> Result<()> {
        let Some(run) = &mut locked.run else { return Ok(()) };
        self.apply(run, caller.principal(), Event::TaskChanged(change)).await.map(drop)
    }
}

fn changes_between(before: &Task, after: &Task) -> Vec<String> {
    let (old, new) = (&before.brief, &after.brief);
    let fields = [
        (old.title != new.title, format!("changed the title from: {}", old.title)),
        (old.description != new.description, "changed the description".to_owned()),
        (old.r#type != new.r#type, format!("changed the type to {}", <&str>::from(new.r#type))),
        (before.priority != after.priority, format!("changed the priority to {:?}", after.priority).to_lowercase()),
        (before.owner != after.owner, format!("gave it to {}", after.owner)),
        (old.attachments != new.attachments, "took an attachment away".to_owned()),
    ];
    let mut changes: Vec<_> = fields.into_iter().filter(|(differs, _)| *differs).map(|(_, words)| words).collect();
    for (these, others, act) in [(old, new, "took away"), (new, old, "added")] {
        let criteria = these.criteria.iter().filter(|criterion| !others.criteria.contains(criterion));
        changes.extend(criteria.map(|criterion| format!("{act} the criterion: {criterion}")));
    }
    changes
}
