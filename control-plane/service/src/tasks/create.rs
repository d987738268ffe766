//! Adding a task.

use baton_engine::board::{Card, Stage};
use baton_engine::placement::Priority;
use baton_sop::{BACKLOG, names};
use baton_store::tasks::Recipe;

use super::{recipe, text};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::work::{Turn, Work};
use crate::{Brief, Caller, ControlPlane, Error, Happening, Link, NewRun, Result, Task, ids};

/// The board reads them all.
const MAX_OPEN_TASKS: u64 = 5000;
/// By the nodes of one run and of those that it calls.
const MAX_PROPOSALS: u64 = 10;
const MAX_DEDUPE_BYTES: usize = 200;
const MAX_PREFIX_CHARS: usize = 10;

#[derive(Default)]
pub struct NewTask {
    /// Repeating a request with the same id gives the same task. Empty for none.
    pub request_id: String,
    pub brief: Brief,
    pub priority: Priority,
    /// Empty for the caller.
    pub owner: String,
    /// An empty key stands for the new task.
    pub links: Vec<Link>,
    pub dedupe: String,
    /// Whether a task that was dropped counts for that too.
    pub dedupes_dropped: bool,
}

impl ControlPlane {
    /// Also returns whether `dedupe` found it.
    pub async fn create_task(&self, caller: &Caller, new: NewTask, run: NewRun, start: bool) -> Result<(Task, bool)> {
        let project = &project_or_default(&run.project).to_owned();
        caller.authorize(Action::In(project, Right::AddTasks))?;
        run.authorize_sources(caller, project)?;
        if start {
            caller.authorize(Action::In(project, Right::StartRuns))?;
        }
        let mut work = self.begin().await?;
        work.take_turn(Turn::Board(project)).await?;
        if let Some(found) = work.added_before(caller, project, &new).await? {
            return Ok(found);
        }
        work.ensure_project(caller, project).await?;
        let mut recipe = Recipe::default();
        let family = caller.family().filter(|_| run.sources.is_empty());
        let mut holders = work.fill_recipe(caller, project, &mut recipe, run).await?;
        if let Some(family) = family {
            // What a node finds is about the repositories of its run.
            recipe.base = work.db.run_spec(family).await?.to_start_another_from();
            holders = work.db.holds_of(family).await?;
        }
        let task = work.add_task(caller, project, new, (&recipe, holders)).await?;
        if start {
            work.take_from_backlog(caller, &task, recipe, "").await?;
        }
        work.commit().await?;
        Ok((self.after_tending(&task).await?, false))
    }
}

impl Work<'_> {
    pub(super) async fn added_before(
        &mut self,
        caller: &Caller,
        project: &str,
        new: &NewTask,
    ) -> Result<Option<(Task, bool)>> {
        if let Some(task) = self.db.task_of_request(project, &ids::of_request(caller, &new.request_id)?).await? {
            return Ok(Some((task, false)));
        }
        Ok(self.db.task_with(project, &new.dedupe, new.dedupes_dropped).await?.map(|task| (task, true)))
    }

    /// Puts it in the backlog. Hold the board's turn.
    pub(super) async fn add_task(
        &mut self,
        caller: &Caller,
        project: &str,
        new: NewTask,
        (recipe, holders): (&Recipe, Vec<String>),
    ) -> Result<Task> {
        let NewTask { request_id, brief, priority, owner, links, dedupe, .. } = new;
        if dedupe.len() > MAX_DEDUPE_BYTES {
            return Err(Error::Invalid(format!("`dedupe` may have {MAX_DEDUPE_BYTES} bytes")));
        }
        let proposed_in = caller.family().map(str::to_owned);
        self.check_room_for_task(project, proposed_in.as_deref()).await?;
        let owner =
            if owner.is_empty() { caller.name().to_owned() } else { self.checked_owner(project, owner).await? };
        let prefix = prefix_for(project);
        let number = self.db.next_task_number(&prefix).await?;
        let mut task = Task {
            key: format!("{prefix}-{number}"),
            project: project.to_owned(),
            number,
            dedupe,
            brief: text::checked(brief)?,
            priority,
            owner,
            created_by: caller.principal().to_string(),
            proposed_in,
            stage: Stage::Backlog,
            card: Card { column: BACKLOG.to_owned(), ..Card::default() },
            create_time: self.now,
            ..Task::default()
        };
        recipe::select(&mut self.db, &mut task, recipe).await?;
        self.db.insert_task(&task, &ids::of_request(caller, &request_id)?).await?;
        self.db.put_recipe(&task, recipe).await?;
        for holder in holders {
            self.db.insert_task_hold(&task, &holder).await?;
        }
        self.note(&task, &caller.principal(), Happening::Change("added the task".to_owned())).await?;
        self.record(caller, project, Act::TaskAdded, &task.key, "").await?;
        for link in links {
            self.link(caller, &task, link).await?;
        }
        self.announce_task(None, &task).await.map(|()| task)
    }

    async fn check_room_for_task(&mut self, project: &str, proposed_in: Option<&str>) -> Result<()> {
        if let Some(run) = proposed_in
            && self.db.count_tasks_proposed_in(run).await? >= MAX_PROPOSALS
        {
            return Err(Error::Refused(format!("one run may add {MAX_PROPOSALS} tasks: put the rest in a comment")));
        }
        if self.db.count_open_tasks(project).await? >= MAX_OPEN_TASKS {
            return Err(Error::Refused(format!("a project may have {MAX_OPEN_TASKS} open tasks: drop some")));
        }
        Ok(())
    }

    pub(super) async fn checked_owner(&mut self, project: &str, name: String) -> Result<String> {
        let role = self.db.role_of(&name, project).await?;
        if role.is_some_and(|role| Right::EditTasks.is_had_by(role)) {
            return Ok(name);
        }
        let members = self.db.members_after(project, "", 1000).await?;
        let owners = members.iter().filter(|member| Right::EditTasks.is_had_by(member.role));
        let suggestion = names::suggest(&name, owners.map(|member| member.user.as_str()));
        Err(Error::NotFound(format!("an owner is a member of `{project}`, and `{name:.80}` is none: {suggestion}")))
    }
}

/// Keys go into the names of branches, and are typed.
fn prefix_for(project: &str) -> String {
    let letters: String = project.chars().filter(char::is_ascii_alphanumeric).take(MAX_PREFIX_CHARS).collect();
    if letters.is_empty() || project == project_or_default("") { "T".to_owned() } else { letters.to_uppercase() }
}
