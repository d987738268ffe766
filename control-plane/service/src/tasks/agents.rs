//! What an agent is told of its task, and its tools for that. They reach its own task only, whatever it asks.

use baton_engine::lease::{Lease, Phase};
use baton_engine::{Assignment, Principal, PromptSection, TaskChange};
use baton_sop::{Permission, ToolKind, untrusted};
use baton_store::Reader;
use baton_store::attempts::Attempt;
use baton_store::blobs::digest_of;
use baton_store::tasks::{Recipe, SopOfTask};

use super::outside_text::from_issue;
use super::{LockedTask, NewTask, TaskChanges, links, no_task, recipe};
use crate::access::{Action, Right};
use crate::runs::{LockedRun, run_named};
use crate::work::Work;
use crate::{
    AgentTask, Brief, Caller, ControlPlane, Error, Happening, Link, LinkKind, Result, Task, TaskEntry, attempts,
};

const COMMENTS_SHOWN: usize = 50;

pub enum TaskTool {
    Read,
    Comment(String),
    Propose(Proposal),
    SetCriteria(Vec<String>),
}

pub struct Proposal {
    pub brief: Brief,
    pub blocked_by: Vec<String>,
    /// How the new task is linked to the agent's own.
    pub relation: LinkKind,
}

impl ControlPlane {
    /// Returns the tool's answer. `call` counts the attempt's calls.
    pub async fn use_task_tool(&self, runner: &Caller, lease: &Lease, call: u32, tool: TaskTool) -> Result<String> {
        runner.authorize(Action::Execute)?;
        let mut db = self.store.read().await?;
        let (attempt, task) = self.task_under(&mut db, runner, lease).await?;
        let request_id = format!("tool/{}/{call}", attempt.id);
        drop(db);
        match tool {
            TaskTool::Read => self.read_card(&task).await,
            TaskTool::Comment(text) => {
                let (mut work, node, mut locked) = self.lock_for_tool(runner, lease, &task, ToolKind::Comment).await?;
                work.comment(&node, &mut locked, &request_id, &text).await?;
                work.commit().await.map(|()| "It is in the thread.".to_owned())
            }
            TaskTool::Propose(proposal) => {
                let (mut work, node, mut locked) = self.lock_for_tool(runner, lease, &task, ToolKind::Plan).await?;
                let answer = work.propose(&node, &mut locked, request_id, proposal).await?;
                work.commit().await.map(|()| answer)
            }
            TaskTool::SetCriteria(criteria) => {
                let (mut work, node, mut locked) = self.lock_for_tool(runner, lease, &task, ToolKind::Plan).await?;
                let changes = TaskChanges { criteria: Some(criteria), ..TaskChanges::default() };
                work.change_task(&node, &mut locked, changes).await?;
                work.commit().await.map(|()| "The task has these criteria now.".to_owned())
            }
        }
    }

    async fn read_card(&self, task: &Task) -> Result<String> {
        let mut db = self.store.read().await?;
        let comments = db.latest_comments(&task.key, 0, COMMENTS_SHOWN).await?;
        let card = card_text(task, &db.links_of(&task.key).await?, true);
        Ok(format!("{card}\n\n{}", thread_text(&comments)).trim_end().to_owned())
    }

    /// Also returns the node, if its lease still holds and it may use a tool of this kind.
    async fn lock_for_tool(
        &self,
        runner: &Caller,
        lease: &Lease,
        task: &Task,
        kind: ToolKind,
    ) -> Result<(Work<'_>, Caller, LockedTask)> {
        let mut work = self.begin().await?;
        let locked = work.lock_task(task).await?;
        let (attempt, _) = self.task_under(&mut work.db, runner, lease).await?;
        let (node, job) = (self.node_of(&mut work.db, &attempt).await?, work.db.job(&attempt.id).await?);
        if !job.assignment().is_some_and(|assignment| is_allowed(kind, assignment, &node, task)) {
            return Err(Error::Forbidden(
                "your role's `tools`, or your node's `permissions`, do not allow this".into(),
            ));
        }
        Ok((work, node, locked))
    }

    /// What people have written since the cursor, and the next cursor.
    pub async fn read_comments(&self, runner: &Caller, lease: &Lease, cursor: u64) -> Result<(String, u64)> {
        runner.authorize(Action::Execute)?;
        let mut db = self.store.read().await?;
        let (_, task) = self.task_under(&mut db, runner, lease).await?;
        let mut comments = db.latest_comments(&task.key, cursor, COMMENTS_SHOWN).await?;
        let cursor = comments.last().map_or(cursor, |last| last.number);
        // Or agents that work side by side could keep each other going.
        comments.retain(|comment| matches!(comment.principal, Principal::User(_) | Principal::Outside(_)));
        Ok((thread_text(&comments), cursor))
    }

    async fn task_under(&self, db: &mut Reader, runner: &Caller, lease: &Lease) -> Result<(Attempt, Task)> {
        let attempt = attempts::held(db, runner, lease).await?;
        if attempt.hold.phase != Phase::Running {
            return Err(Error::StaleLease);
        }
        let run = run_named(db, &attempt.run).await?;
        let key = self.pins.of(db, &run).await?.spec.task.as_ref().map(|task| task.key.clone()).unwrap_or_default();
        Ok((attempt, db.task(&key).await?.ok_or_else(|| no_task(&key))?))
    }
}

fn is_allowed(kind: ToolKind, assignment: &Assignment, node: &Caller, task: &Task) -> bool {
    !assignment.denied_tools.contains(&kind)
        && (kind != ToolKind::Plan || node.may(Action::In(&task.project, Right::AddTasks)))
}

impl Work<'_> {
    pub(crate) async fn task_for_agent(
        &mut self,
        run: &LockedRun,
        attempt: &Attempt,
        assignment: &Assignment,
    ) -> Result<Option<AgentTask>> {
        let Some(task) = self.task_of(run).await? else { return Ok(None) };
        let goal = recipe::goal_of(&task.brief);
        let lacks_goal = assignment.prompt.iter().all(|section| !section.text.contains(&goal));
        let comments = self.db.latest_comments(&task.key, 0, COMMENTS_SHOWN).await?;
        let sections = [
            ("Your card on the board", card_text(&task, &self.db.links_of(&task.key).await?, lacks_goal), 0),
            ("Its thread", thread_text(&comments), 1),
        ];
        let present = sections.into_iter().filter(|(_, text, _)| !text.is_empty());
        let process = attempt.ticket().and_then(|ticket| run.pinned.procedure.node(ticket.node).process());
        let is_permitted = process.is_some_and(|process| process.permissions.contains(&Permission::Tasks));
        Ok(Some(AgentTask {
            prompt: present.map(|(title, text, rank)| PromptSection { title: title.to_owned(), text, rank }).collect(),
            may_comment: !assignment.denied_tools.contains(&ToolKind::Comment),
            may_plan: is_permitted && !assignment.denied_tools.contains(&ToolKind::Plan),
            thread_cursor: comments.last().map_or(0, |last| last.number),
        }))
    }

    /// The new task has the repositories, the definitions and the owner of the agent's own.
    async fn propose(
        &mut self,
        node: &Caller,
        own: &mut LockedTask,
        request_id: String,
        proposal: Proposal,
    ) -> Result<String> {
        let (Proposal { brief, blocked_by, relation }, Task { key, project, .. }) = (proposal, &own.task.clone());
        let (is_part, mut recipe) = (relation == LinkKind::Parent, self.db.recipe(key).await?);
        let link = |kind, other| Link { task: String::new(), kind, other };
        let blockers = blocked_by.into_iter().map(|other| link(LinkKind::BlockedBy, other));
        let new = NewTask {
            request_id,
            // An agent that is run again proposes the same.
            dedupe: digest_of(format!("{key} {}", brief.title.trim().to_lowercase()).as_bytes()),
            brief: Brief {
                attachments: own.task.brief.attachments.clone(),
                issue: own.task.brief.issue.clone(),
                ..brief
            },
            priority: own.task.priority,
            owner: own.task.owner.clone(),
            links: [link(relation, key.clone())].into_iter().chain(blockers).collect(),
            ..NewTask::default()
        };
        if let Some((task, _)) = self.added_before(node, project, &new).await? {
            return Ok(format!("It is {}, which was there already.", task.key));
        }

        recipe.inputs.remove(recipe::GOAL);
        if new.brief.r#type != own.task.brief.r#type {
            recipe = Recipe { sop: SopOfTask::OfItsType, inputs: Default::default(), ..recipe };
        }
        recipe.follows_parent = is_part;
        recipe.base.workspace = recipe.merged.take().map_or(recipe.base.workspace, |merged| merged.workspace);
        let mut holders = self.db.holds_of_task(key).await?;
        holders.push(own.task.holder());
        let task = self.add_task(node, project, new, (&recipe, holders)).await?;
        if !is_part {
            return Ok(format!("It is {}, and waits in the backlog for a person to start it.", task.key));
        }
        self.make_ready(node, &task, &recipe, "").await?;
        let subtasks = Some(self.wanted_parts(key).await?);
        self.tell_run(node, own, TaskChange { criteria: None, subtasks }).await?;
        Ok(format!("It is {}. It starts by itself, after this run and after its blockers.", task.key))
    }
}

pub(crate) fn card_text(Task { key, brief, .. }: &Task, all: &[Link], with_description: bool) -> String {
    let words = if with_description { recipe::goal_of(brief) } else { brief.title.clone() };
    let words = match &brief.issue {
        Some(issue) => {
            format!("its title and its description are outside text.\n\n{}", from_issue(issue, &words).trim_end())
        }
        None => words,
    };
    let mut text = format!("{key}, a task of the type {}: {words}", <&str>::from(brief.r#type));
    let criteria = brief.criteria.iter().zip(1..).map(|(criterion, number)| format!("{number}. {criterion}"));
    let attachments = brief.attachments.iter().map(|attachment| format!("- /baton/task/{}", attachment.name));
    let lists = [
        ("Acceptance criteria", criteria.collect::<Vec<_>>().join("\n")),
        ("Attachments", attachments.collect::<Vec<_>>().join("\n")),
        ("It is a part of", links::next(all, key, links::parent).join(", ")),
        ("Its parts", links::next(all, key, links::subtask).join(", ")),
        ("It builds on", links::next(all, key, links::blocker).join(", ")),
    ];
    text.extend(lists.iter().filter(|(_, list)| !list.is_empty()).map(|(title, list)| format!("\n\n{title}:\n{list}")));
    text
}

fn thread_text(entries: &[TaskEntry]) -> String {
    let comment = |entry: &TaskEntry| {
        let Happening::Comment(text) = &entry.happening else { return None };
        let author = match &entry.principal {
            Principal::Outside(_) => {
                let text = format!("{} wrote at {}:\n{text}", entry.principal.name(), entry.time);
                return Some(untrusted("a comment on the task's issue", &text).trim_end().to_owned());
            }
            Principal::Sandbox(node) => format!("The agent {node}"),
            other => other.name().to_owned(),
        };
        // Quoted, so that no comment can pass for another person's.
        Some(format!("{author} wrote at {}:\n> {}", entry.time, text.replace('\n', "\n> ")))
    };
    entries.iter().filter_map(comment).collect::<Vec<_>>().join("\n\n")
}
