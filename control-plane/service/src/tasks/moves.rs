//! A person moves a card. Between the backlog and the end, it is the run that moves.

use baton_engine::board::Stage;
use baton_engine::{Event, Principal};
use baton_sop::{BACKLOG, BLOCKED, DONE, DROPPED, is_same_column};
use baton_store::tasks::Recipe;

use super::{LockedTask, placed, recipe, text};
use crate::access::{Action, Right};
use crate::audit::Act;
use crate::retention::check_snapshots;
use crate::runs::owner;
use crate::work::Work;
use crate::{Author, Caller, ControlPlane, Error, Happening, Result, Task};

pub struct CardMove {
    /// Empty for the first of its SOP's.
    pub column: String,
    pub reason: String,
    pub overrides: bool,
}

impl ControlPlane {
    pub async fn move_task(&self, caller: &Caller, key: &str, mut wish: CardMove) -> Result<Task> {
        // A chat's lead agent may start a task, as it may one that it adds.
        let right = if caller.is_lead() && wish.column.is_empty() { Right::StartRuns } else { Right::EditTasks };
        let task = self.task_for(caller, key, right).await?;
        wish.reason = text::checked_remark("a reason", &wish.reason)?.to_owned();
        if wish.overrides {
            caller.authorize(Action::In(&task.project, Right::Maintain("override a gate")))?;
        }
        let mut work = self.begin().await?;
        let mut locked = work.lock_task(&task).await?;
        let column = column_named(&locked.task, &wish.column)?;
        work.move_card(caller, &mut locked, &column, &wish).await?;
        let act = if wish.overrides { Act::GateOverridden } else { Act::TaskMoved };
        work.record(caller, &task.project, act, &task.key, &format!("to {column}")).await?;
        work.commit().await?;
        self.after_tending(&task).await
    }
}

impl Work<'_> {
    async fn move_card(
        &mut self,
        caller: &Caller,
        locked: &mut LockedTask,
        column: &str,
        wish: &CardMove,
    ) -> Result<()> {
        let task = locked.task.clone();
        self.authorize_steering(caller, &task).await?;
        let is_under_way =
            matches!(task.stage, Stage::Started | Stage::Finishing | Stage::Done) && locked.run.is_some();
        match column {
            BACKLOG | DROPPED if task.card.column == column && task.stage != Stage::Ready && !is_under_way => {
                Err(Error::Refused(format!("the card is in {column} already")))
            }
            BACKLOG => {
                self.put_aside(caller.principal(), locked, placed(&task, Stage::Backlog, BACKLOG), &wish.reason).await
            }
            DROPPED => {
                self.put_aside(caller.principal(), locked, placed(&task, Stage::Dropped, DROPPED), &wish.reason).await
            }
            DONE if task.stage == Stage::Done => Err(Error::Refused(format!("{} is done already", task.key))),
            DONE if !is_under_way || task.stage == Stage::Finishing => self.close_by_hand(caller, &task, wish).await,
            _ if is_under_way && wish.column.is_empty() => {
                Err(Error::Refused(format!("{} has started already", task.key)))
            }
            _ if is_under_way => self.move_run(caller, locked, column, wish).await,
            _ if task.card.columns.first().is_some_and(|first| first != column) => {
                let remedy = format!("`baton task start {}` puts it in {}", task.key, task.card.columns[0]);
                Err(Error::Refused(format!("{} has no work yet that could be in {column}: {remedy}", task.key)))
            }
            _ => {
                let recipe = self.db.recipe(&task.key).await?;
                self.take_from_backlog(caller, &task, Recipe { follows_parent: false, ..recipe }, &wish.reason).await
            }
        }
    }

    /// It fails now for what would keep its run from starting later.
    pub(super) async fn take_from_backlog(
        &mut self,
        caller: &Caller,
        before: &Task,
        mut recipe: Recipe,
        reason: &str,
    ) -> Result<()> {
        if recipe.starter.name != caller.name() {
            recipe.author = Author::default();
        }
        (recipe.starter, recipe.merged) = (caller.as_starter(&before.project), None);
        self.make_ready(caller, before, &recipe, reason).await
    }

    pub(super) async fn make_ready(
        &mut self,
        caller: &Caller,
        before: &Task,
        recipe: &Recipe,
        reason: &str,
    ) -> Result<()> {
        let mut task = Task { run: None, ..placed(before, Stage::Ready, BACKLOG) };
        let (selection, _) = recipe::select(&mut self.db, &mut task, recipe).await?;
        selection.check_needs(&mut self.db, owner(&task.project, &recipe.starter.name), self.now).await?;
        self.db.put_recipe(&task, &Recipe { ready_time: Some(self.now), ..recipe.clone() }).await?;
        let task = self.advance(before, task, &caller.principal(), "").await?;
        let change = format!("took it out of the backlog: {reason}").trim_end_matches(": ").to_owned();
        self.note(&task, &caller.principal(), Happening::Change(change)).await
    }

    /// For what someone did outside. A task that has ended stays as it is.
    pub(crate) async fn drop_task(&mut self, task: &Task, by: Principal) -> Result<()> {
        let mut locked = self.lock_task(task).await?;
        let dropped = placed(&locked.task, Stage::Dropped, DROPPED);
        if locked.task.stage.is_open() { self.put_aside(by, &mut locked, dropped, "").await } else { Ok(()) }
    }

    pub(super) async fn put_aside(
        &mut self,
        by: Principal,
        locked: &mut LockedTask,
        task: Task,
        reason: &str,
    ) -> Result<()> {
        // First, so that the card no longer follows the run.
        self.advance(&locked.task, Task { run: None, ..task }, &by, reason).await?;
        match locked.live_run() {
            Some(run) => self.apply(run, by, Event::Cancelled).await.map(drop),
            None => Ok(()),
        }
    }

    async fn close_by_hand(&mut self, caller: &Caller, task: &Task, wish: &CardMove) -> Result<()> {
        let lack =
            if task.stage == Stage::Finishing { "has subtasks that are open" } else { "has passed none of its gates" };
        if !wish.overrides || wish.reason.is_empty() {
            let remedy = "a maintainer may pass `--override` and `--reason`, and `baton task drop` gives it up";
            return Err(Error::Refused(format!("{} {lack}: {remedy}", task.key)));
        }
        let run = task.run.clone().filter(|_| task.stage == Stage::Finishing);
        let (done, reason) = (Task { run, ..placed(task, Stage::Done, DONE) }, format!("override: {}", wish.reason));
        self.advance(task, done, &caller.principal(), &reason).await.map(drop)
    }

    async fn move_run(
        &mut self,
        caller: &Caller,
        locked: &mut LockedTask,
        column: &str,
        wish: &CardMove,
    ) -> Result<()> {
        let Some(run) = locked.run.as_mut().filter(|run| run.pinned.spec.merge.is_none()) else {
            let remedy = format!("`baton task show {}` says how that goes", locked.task.key);
            return Err(Error::Refused(format!("the task has yet to take in the work of its blockers: {remedy}")));
        };
        check_snapshots(&run.row)?;
        run.check_asks_first(caller)?;
        self.authorize_detour(caller, &run.row).await?;
        let (column, reason) = (column.to_owned(), wish.reason.clone());
        let act = if wish.overrides { "overrode the gates on the way" } else { "moved it" };
        let change = Happening::Change(format!("{act} to {column}: {reason}").trim_end_matches(": ").to_owned());
        self.note(&locked.task, &caller.principal(), change).await?;
        self.apply(run, caller.principal(), Event::Moved { column, reason, overrides: wish.overrides }).await.map(drop)
    }
}

/// As the board spells it.
fn column_named(task: &Task, name: &str) -> Result<String> {
    if is_same_column(name, BLOCKED) {
        let remedy = "link it with `--blocked-by`, pause its run, or move it to Backlog";
        return Err(Error::Refused(format!("a card is in {BLOCKED} only while something blocks it: {remedy}")));
    }
    let columns = task.card.columns.iter().map(String::as_str).chain([BACKLOG, DONE, DROPPED]);
    let found = columns.clone().find(|column| name.is_empty() || is_same_column(column, name));
    let unknown =
        || format!("`{name:.80}` is no column of {}: it has {}", task.key, columns.collect::<Vec<_>>().join(", "));
    found.map(str::to_owned).ok_or_else(|| Error::Invalid(unknown()))
}
