//! All that waits for one person.

use std::cmp::Reverse;

use baton_engine::board::{Block, Cause, Stage};
use baton_engine::placement::Priority;
use baton_engine::{Account, BulletinKind, NodeState, Timestamp};
use baton_sop::{UserRole, Voter};
use baton_store::Reader;

use super::links;
use crate::access::{Action, Right};
use crate::integrations::problems_of;
use crate::runs::run_named;
use crate::{Caller, ControlPlane, Page, PageRequest, Result, Run, Task};

const PROJECTS_READ: usize = 200;
const NODES_READ: usize = 5000;

#[derive(Clone, Copy)]
pub enum InboxKind {
    Approval,
    Question,
    Help,
    Budget,
    Failure,
    /// With an account, a repository, its definitions, a tracker, a trigger or a notifier.
    Problem,
}

/// Those for whom things wait.
#[derive(Clone, Copy)]
pub(crate) enum Audience<'a> {
    Person(&'a str, UserRole),
    /// Anyone in the project.
    Team,
}

#[derive(Clone)]
pub struct InboxItem {
    pub kind: InboxKind,
    pub project: String,
    pub task: Option<String>,
    pub title: String,
    pub run: Option<String>,
    /// With the number of its question.
    pub node: Option<(String, u32)>,
    pub account: Option<String>,
    pub text: String,
    pub unblocks: u32,
    pub priority: Priority,
    pub create_time: Timestamp,
}

impl ControlPlane {
    /// `project` is empty for all of the caller's.
    pub async fn inbox(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<InboxItem>> {
        caller.authorize(Action::LookAround)?;
        let mut db = self.store.read().await?;
        let projects = match project {
            "" if caller.is_admin() => {
                db.projects_after("", PROJECTS_READ).await?.into_iter().map(|it| it.name).collect()
            }
            "" => caller.user().into_iter().flat_map(|user| user.roles.keys().cloned()).collect(),
            named => caller.authorize(Action::In(named, Right::ReadTasks)).map(|()| vec![named.to_owned()])?,
        };
        let mut items = Vec::new();
        for project in &projects {
            let audience = Audience::of(caller, project);
            items.extend(self.waiting_for(&mut db, project, audience).await?);
            // A digest has these among its holds.
            items.extend(accounts_to_mend(&mut db, project, audience).await?);
        }
        sort(&mut items);
        let skipped = usize::try_from(page.number()?).unwrap_or(usize::MAX);
        let next = skipped.saturating_add(page.limit());
        Ok(page.cut(items.into_iter().skip(skipped).take(page.limit() + 1).collect(), |_| next.to_string()))
    }

    /// In an inbox's order.
    pub(crate) async fn waiting_for(
        &self,
        db: &mut Reader,
        project: &str,
        audience: Audience<'_>,
    ) -> Result<Vec<InboxItem>> {
        if !audience.has(Right::Decide) {
            return Ok(Vec::new());
        }
        let mut items = self.nodes_waiting_for(db, audience, project).await?;
        items.extend(self.failed_tasks_of(db, audience, project).await?);
        if audience.has(Right::ApplyDefinitions) {
            items.extend(lasting_problems_of(db, project).await?);
        }
        sort(&mut items);
        Ok(items)
    }

    async fn nodes_waiting_for(
        &self,
        db: &mut Reader,
        audience: Audience<'_>,
        project: &str,
    ) -> Result<Vec<InboxItem>> {
        let mut items = Vec::new();
        for (id, key, state) in db.waiting_nodes(project, NODES_READ).await? {
            let Some(kind) = kind_of(&state) else { continue };
            let run = run_named(db, &id).await?;
            let (task, pinned) = (db.task_of_run(&run.family).await?, self.pins.of(db, &run).await?);
            let is_theirs = match audience {
                Audience::Person(name, role) => waits_for((name, role), &state, &run, task.as_ref()),
                // A chat may be private.
                Audience::Team => pinned.spec.turn.is_none(),
            };
            if !is_theirs {
                continue;
            }
            let item = InboxItem {
                kind,
                project: project.to_owned(),
                task: None,
                node: Some((pinned.procedure.name(key), state.ticket)),
                account: None,
                text: state.reason,
                unblocks: 0,
                title: run.sop,
                run: Some(run.id),
                priority: run.priority,
                create_time: run.create_time,
            };
            items.push(match task {
                Some(task) => InboxItem { run: item.run, node: item.node, ..item_of(db, task, kind, item.text).await? },
                None => item,
            });
        }
        Ok(items)
    }

    async fn failed_tasks_of(&self, db: &mut Reader, audience: Audience<'_>, project: &str) -> Result<Vec<InboxItem>> {
        let mut items = Vec::new();
        for task in [db.tasks_in(project, Stage::Ready).await?, db.tasks_in(project, Stage::Started).await?].concat() {
            let has_failed = |block: &Block| matches!(block.cause, Cause::Failure | Cause::Conflict);
            let Some(block) = task.card.block.clone().filter(|it| has_failed(it) && audience.owns(&task)) else {
                continue;
            };
            let text = match &task.run {
                None => block.reason,
                // A conflict in a run that goes on is a node's question, and is listed as that.
                Some(id) => match db.run(id).await?.filter(|run| run.state.status.has_ended()) {
                    None => continue,
                    Some(run) => self.with_last_line(db, &run, block.reason).await?,
                },
            };
            items.push(item_of(db, task, InboxKind::Failure, text).await?);
        }
        Ok(items)
    }
}

impl<'a> Audience<'a> {
    /// With no higher role than their token has.
    pub fn of(caller: &'a Caller, project: &str) -> Self {
        let may = |right| caller.may(Action::In(project, right));
        let role = caller.role_in(project).unwrap_or(UserRole::Viewer);
        let role = if may(Right::ApplyDefinitions) { role } else { role.min(UserRole::Member) };
        Self::Person(caller.name(), if may(Right::Decide) { role } else { UserRole::Viewer })
    }

    fn has(self, right: Right) -> bool {
        match self {
            Self::Person(_, role) => right.is_had_by(role),
            Self::Team => true,
        }
    }

    fn owns(self, task: &Task) -> bool {
        match self {
            Self::Person(name, _) => task.owner == name,
            Self::Team => true,
        }
    }
}

fn sort(items: &mut [InboxItem]) {
    items.sort_by_key(|item| (Reverse(item.unblocks), Reverse(item.priority), item.create_time, item.node.clone()));
}

fn kind_of(state: &NodeState) -> Option<InboxKind> {
    BulletinKind::of_node(state).map(|kind| match kind {
        BulletinKind::Question => InboxKind::Question,
        BulletinKind::Help => InboxKind::Help,
        BulletinKind::Budget => InboxKind::Budget,
        _ => InboxKind::Approval,
    })
}

/// Whether a node that waits does so for this person in particular.
pub(crate) fn waits_for((name, role): (&str, UserRole), state: &NodeState, run: &Run, task: Option<&Task>) -> bool {
    let voter = Voter { name: name.to_owned(), role, is_starter: run.started_by == name };
    let is_owner = task.map_or(voter.is_starter, |task| task.owner == name);
    if state.question().is_some() { state.calls_on(&voter, is_owner) } else { is_owner || voter.is_starter }
}

async fn lasting_problems_of(db: &mut Reader, project: &str) -> Result<Vec<InboxItem>> {
    let lasting = problems_of(db, project).await?.0.into_iter().filter(|problem| problem.lasts);
    Ok(lasting.map(|it| InboxItem::problem(project, it.troubled.to_string(), it.text, it.time)).collect())
}

/// Those that are held until a person acts. A subscription waits for its owner, and a key for the maintainers.
async fn accounts_to_mend(db: &mut Reader, project: &str, audience: Audience<'_>) -> Result<Vec<InboxItem>> {
    let is_theirs = |account: &Account| match audience {
        Audience::Person(name, _) if account.subscription => account.owner == name,
        _ => audience.has(Right::ApplyDefinitions),
    };
    let item_of = |account: Account| {
        let since = account.hold.as_ref().filter(|hold| hold.until.is_none())?.since;
        let item =
            InboxItem::problem(project, format!("the account `{}`", account.name), account.hold_sentence()?, since);
        Some(InboxItem { account: Some(account.name), ..item })
    };
    Ok(db.accounts(project).await?.into_iter().map(|row| row.terms).filter(is_theirs).filter_map(item_of).collect())
}

impl InboxItem {
    fn problem(project: &str, title: String, text: String, create_time: Timestamp) -> Self {
        Self {
            kind: InboxKind::Problem,
            project: project.to_owned(),
            task: None,
            title,
            run: None,
            node: None,
            account: None,
            text,
            unblocks: 0,
            priority: Priority::High,
            create_time,
        }
    }
}

async fn item_of(db: &mut Reader, task: Task, kind: InboxKind, text: String) -> Result<InboxItem> {
    let mut unblocks = 0;
    for key in links::reach(db, &task.key, links::awaiting).await?.keys() {
        unblocks += u32::from(db.task(key).await?.is_some_and(|waiting| waiting.stage.is_open()));
    }
    let Task { key, project, brief, run, priority, create_time, .. } = task;
    Ok(InboxItem {
        kind,
        project,
        task: Some(key),
        title: brief.title,
        run,
        node: None,
        account: None,
        text,
        unblocks,
        priority,
        create_time,
    })
}
