//! Tells triggers and notifiers what has happened, in the transaction that makes it happen.

use baton_engine::board::{Cause, Stage};
use baton_engine::learning::Performance;
use baton_engine::{Bulletin, BulletinKind, Interest, NodeKey, NodeState, NodeStatus, RunStatus, Ticket};
use baton_sop::{TaskType, UserRole, names};
use baton_store::Reader;

use crate::access::Right;
use crate::playbooks::check_role_name;
use crate::runs::{LockedRun, no_run};
use crate::tasks::waits_for;
use crate::work::Work;
use crate::{Error, Integration, Result, Run, Shelf, Task};

const MAX_TEXT_CHARS: usize = 4000;
const NODES_READ: usize = 200;

/// Whom a bulletin concerns in particular.
pub(crate) enum Concern<'a> {
    Maintainers,
    Task(&'a Task),
    Run(&'a Run, Option<&'a Task>),
    Node(&'a NodeState, &'a Run, Option<&'a Task>),
}

impl Concern<'_> {
    pub fn includes(&self, name: &str, role: UserRole) -> bool {
        let is_maintainer = Right::ApplyDefinitions.is_had_by(role);
        match *self {
            Self::Maintainers => is_maintainer,
            Self::Task(task) => task.owner == name || (task.brief.r#type == TaskType::Incident && is_maintainer),
            Self::Run(run, task) => run.started_by == name || task.is_some_and(|task| task.owner == name),
            Self::Node(state, run, task) => waits_for((name, role), state, run, task),
        }
    }
}

impl Work<'_> {
    pub(crate) async fn announce(&mut self, project: &str, mut bulletin: Bulletin, concern: Concern<'_>) -> Result<()> {
        bulletin.text = bulletin.text.chars().take(MAX_TEXT_CHARS).collect();
        self.fire_for_bulletin(project, &bulletin).await?;
        self.queue_notices(project, &bulletin, &concern).await
    }

    pub(crate) async fn announce_problem(
        &mut self,
        project: &str,
        (kind, name): (Integration, &str),
        text: &str,
    ) -> Result<()> {
        let mut bulletin = Bulletin::new(BulletinKind::Problem, title_of_problem(kind, name), text.to_owned());
        bulletin.chain.extend((kind == Integration::Triggers).then(|| name.to_owned()));
        self.announce(project, bulletin, Concern::Maintainers).await
    }

    /// `waiting` are the nodes that have begun to wait for a person.
    pub(crate) async fn announce_run(
        &mut self,
        run: &LockedRun,
        status_before: RunStatus,
        waiting: &[(NodeKey, &NodeState)],
    ) -> Result<()> {
        let (row, spec) = (&run.row, &run.pinned.spec);
        let has_ended = row.caller.is_none() && row.state.status != status_before;
        let ending = BulletinKind::of_run(row.state.status).filter(|_| has_ended);
        // A run that only merges is a step of its task.
        let ending = ending.filter(|kind| spec.merge.is_none() || *kind == BulletinKind::RunFailed);
        // Whoever speaks in a chat sees how its turns go, and it may be private.
        if spec.turn.is_some()
            || (ending.is_none() && waiting.is_empty())
            || !self.db.has_listeners(&row.project).await?
        {
            return Ok(());
        }
        let sop = self.db.run(&row.family).await?.ok_or_else(|| no_run(&row.family))?.sop;
        let task = self.db.task_of_run(&row.family).await?;
        let subject = task.as_ref().map_or_else(|| format!("{sop} {}", row.family), subject_of);
        let about = |kind, text| Bulletin {
            sop: Some(sop.clone()),
            task: task.as_ref().map(|task| task.key.clone()),
            run: Some(row.id.clone()),
            chain: spec.chain.clone(),
            ..Bulletin::new(kind, format!("{}: {subject}", headline(kind)), text)
        };
        for &(node, state) in waiting {
            let Some(kind) = BulletinKind::of_node(state) else { continue };
            let node = Some((run.pinned.procedure.name(node), Ticket { node, number: state.ticket }));
            let bulletin = Bulletin { node, ..about(kind, state.reason.clone()) };
            self.announce(&row.project, bulletin, Concern::Node(state, row, task.as_ref())).await?;
        }
        if let Some(kind) = ending {
            let text = if kind == BulletinKind::RunFailed { self.why_it_failed(run).await? } else { String::new() };
            self.announce(&row.project, about(kind, text), Concern::Run(row, task.as_ref())).await?;
        }
        Ok(())
    }

    pub(crate) async fn announce_send_back(&mut self, run: &LockedRun, work: &Performance, reason: &str) -> Result<()> {
        if !self.db.has_listeners(&work.project).await? {
            return Ok(());
        }
        let (kind, task) = (BulletinKind::SentBack, self.db.task_of_run(&work.family).await?);
        let sop = self.db.run(&work.family).await?.ok_or_else(|| no_run(&work.family))?.sop;
        let subject = task.as_ref().map_or_else(|| format!("{sop} {}", work.family), subject_of);
        let bulletin = Bulletin {
            sop: Some(sop),
            task: work.task.clone(),
            run: Some(work.run.clone()),
            role: Some(work.role.clone()),
            chain: run.pinned.spec.chain.clone(),
            ..Bulletin::new(kind, format!("{} to the {}: {subject}", headline(kind), work.role), reason.to_owned())
        };
        self.announce(&work.project, bulletin, Concern::Run(&run.row, task.as_ref())).await
    }

    async fn why_it_failed(&mut self, run: &LockedRun) -> Result<String> {
        let nodes = self.db.current_nodes(&run.row.id, NODES_READ).await?.into_iter();
        let failed = nodes.filter(|(_, state)| state.status == NodeStatus::Failed && state.instance_count().is_none());
        let reasons = failed.map(|(key, state)| format!("{}: {}", run.pinned.procedure.name(key), state.reason));
        Ok(reasons.chain([run.row.state.reason.clone()]).collect::<Vec<_>>().join("\n").trim().to_owned())
    }

    /// `before` is `None` for one that has just been added.
    pub(crate) async fn announce_task(&mut self, before: Option<&Task>, task: &Task) -> Result<()> {
        let kinds = news_of(before, task);
        if kinds.is_empty() || !self.db.has_listeners(&task.project).await? {
            return Ok(());
        }
        let chain = self.db.recipe(&task.key).await?.starter.chain;
        for &kind in kinds {
            let text = match (kind, &task.card.block) {
                (BulletinKind::Problem, Some(block)) => block.reason.clone(),
                (BulletinKind::TaskAdded | BulletinKind::Incident, _) => task.brief.description.clone(),
                _ => String::new(),
            };
            let bulletin = Bulletin {
                sop: Some(task.sop.clone()),
                task: Some(task.key.clone()),
                chain: chain.clone(),
                ..Bulletin::new(kind, format!("{}: {}", headline(kind), subject_of(task)), text)
            };
            self.announce(&task.project, bulletin, Concern::Task(task)).await?;
        }
        Ok(())
    }
}

/// A misspelt SOP would never be heard of. One that is like no other may be a file that is not applied.
pub(crate) async fn check_interest(db: &mut Reader, project: &str, interest: &Interest) -> Result<()> {
    if let Some(role) = &interest.role {
        if interest.kinds.iter().any(|kind| ![BulletinKind::SentBack, BulletinKind::PlaybookChanged].contains(kind)) {
            return Err(Error::Invalid("only the events `sent_back` and `playbook_changed` have a role".into()));
        }
        check_role_name(db, project, role).await?;
    }
    let Some(name) = &interest.sop else { return Ok(()) };
    let known = Shelf::default().complete(db, project).await?.sops;
    match names::nearest(name, known.keys().map(String::as_str)).filter(|_| !known.contains_key(name)) {
        Some(near) => {
            Err(Error::NotFound(format!("no SOP `{name:.80}` is applied: apply it, or did you mean `{near}`?")))
        }
        None => Ok(()),
    }
}

fn news_of(before: Option<&Task>, task: &Task) -> &'static [BulletinKind] {
    match (before, task.stage) {
        (None, _) if task.brief.r#type == TaskType::Incident => &[BulletinKind::TaskAdded, BulletinKind::Incident],
        (None, _) => &[BulletinKind::TaskAdded],
        (Some(before), _) if cannot_start(task) && !cannot_start(before) => &[BulletinKind::Problem],
        (Some(before), stage) if before.stage == stage => &[],
        (_, Stage::Done) => &[BulletinKind::TaskDone],
        (_, Stage::Dropped) => &[BulletinKind::TaskDropped],
        _ => &[],
    }
}

pub(crate) fn cannot_start(task: &Task) -> bool {
    task.stage == Stage::Ready && task.card.block.as_ref().is_some_and(|block| block.cause == Cause::Failure)
}

pub(crate) fn title_of_problem(kind: Integration, name: &str) -> String {
    format!("The {} has a problem", kind.title_for(name))
}

fn subject_of(task: &Task) -> String {
    format!("{} {}", task.key, task.brief.title)
}

pub(crate) fn headline(kind: BulletinKind) -> &'static str {
    match kind {
        BulletinKind::Approval => "Approval needed",
        BulletinKind::Question => "Question",
        BulletinKind::Help => "Decision needed",
        BulletinKind::Budget => "Out of budget",
        BulletinKind::RunSucceeded => "Succeeded",
        BulletinKind::RunFailed => "Failed",
        BulletinKind::RunCancelled => "Cancelled",
        BulletinKind::TaskAdded => "New task",
        BulletinKind::TaskDone => "Done",
        BulletinKind::TaskDropped => "Dropped",
        BulletinKind::Incident => "Incident",
        BulletinKind::Problem => "Cannot start",
        BulletinKind::SentBack => "Sent back",
        BulletinKind::LessonProposed => "A lesson awaits approval",
        BulletinKind::PlaybookChanged => "Playbook changed",
    }
}
