//! Tells triggers and notifiers what has happened, in the transaction that makes it happen.

use baton_engine::board::{Cause, Stage};
use baton_engine::learning::Performance;
use baton_engine::{Bulletin, BulletinKind, Interest, NodeKey, NodeState, RunStatus, Ticket, Troubled, WaitingNode};
use baton_sop::{TaskType, UserRole};
use baton_store::Reader;

use crate::access::Right;
use crate::playbooks::check_role_name;
use crate::runs::{LockedRun, run_named, why_it_failed};
use crate::tasks::waits_for;
use crate::words::refuse_near_miss;
use crate::work::Work;
use crate::{Error, Result, Run, Shelf, Task};

const MAX_TEXT_CHARS: usize = 4000;

/// Whom a bulletin concerns in particular.
pub(crate) enum Concern<'a> {
    Maintainers,
    Task(&'a Task),
    Run(&'a Run, Option<&'a Task>),
    Node(&'a NodeState, &'a Run, Option<&'a Task>),
}

/// What a bulletin says of the outermost run that it is about.
struct RunSubject {
    sop: String,
    task: Option<Task>,
    /// For the title.
    subject: String,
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

    pub(crate) async fn announce_problem(&mut self, project: &str, troubled: Troubled, text: &str) -> Result<()> {
        let title = format!("The {troubled} has a problem");
        let mut bulletin = Bulletin::new(BulletinKind::Problem, title, text.to_owned());
        if let Troubled::Trigger(name) = &troubled {
            bulletin.triggers.push(name.clone());
        }
        bulletin.troubled = Some(troubled);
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
        let has_new_status = row.caller.is_none() && row.state.status != status_before;
        let ending = BulletinKind::of_run(row.state.status).filter(|_| has_new_status);
        // A run that only merges is a step of its task.
        let ending = ending.filter(|kind| spec.merge.is_none() || *kind == BulletinKind::RunFailed);
        // Whoever speaks in a chat or rehearses sees how it goes, and a chat may be private.
        if spec.turn.is_some()
            || !spec.probes.is_empty()
            || (ending.is_none() && waiting.is_empty())
            || !self.db.has_listeners(&row.project).await?
        {
            return Ok(());
        }
        let RunSubject { sop, task, subject } = self.subject_of_family(&row.family).await?;
        let about = |kind, text| Bulletin {
            sop: Some(sop.clone()),
            task: task.as_ref().map(|task| task.key.clone()),
            run: Some(row.id.clone()),
            triggers: spec.triggers.clone(),
            ..Bulletin::new(kind, format!("{}: {subject}", headline(kind)), text)
        };
        for &(node, state) in waiting {
            let Some(kind) = BulletinKind::of_node(state) else { continue };
            let node = Some(WaitingNode {
                id: run.pinned.procedure.name(node),
                ticket: Ticket { node, number: state.ticket },
            });
            let bulletin = Bulletin { node, ..about(kind, state.reason.clone()) };
            self.announce(&row.project, bulletin, Concern::Node(state, row, task.as_ref())).await?;
        }
        if let Some(kind) = ending {
            let text = match kind {
                BulletinKind::RunFailed => why_it_failed(&mut self.db, row, &run.pinned.procedure).await?,
                _ => String::new(),
            };
            self.announce(&row.project, about(kind, text), Concern::Run(row, task.as_ref())).await?;
        }
        Ok(())
    }

    pub(crate) async fn announce_send_back(&mut self, run: &LockedRun, work: &Performance, reason: &str) -> Result<()> {
        if !self.db.has_listeners(&work.project).await? {
            return Ok(());
        }
        let kind = BulletinKind::SentBack;
        let RunSubject { sop, task, subject } = self.subject_of_family(&work.family).await?;
        let bulletin = Bulletin {
            sop: Some(sop),
            task: work.task.clone(),
            run: Some(work.run.clone()),
            role: Some(work.role.clone()),
            triggers: run.pinned.spec.triggers.clone(),
            ..Bulletin::new(kind, format!("{} to the {}: {subject}", headline(kind), work.role), reason.to_owned())
        };
        self.announce(&work.project, bulletin, Concern::Run(&run.row, task.as_ref())).await
    }

    async fn subject_of_family(&mut self, family: &str) -> Result<RunSubject> {
        let sop = run_named(&mut self.db, family).await?.sop;
        let task = self.db.task_of_run(family).await?;
        let subject = task.as_ref().map_or_else(|| format!("{sop} {family}"), subject_of);
        Ok(RunSubject { sop, task, subject })
    }

    /// `before` is `None` for one that has just been added.
    pub(crate) async fn announce_task(&mut self, before: Option<&Task>, task: &Task) -> Result<()> {
        let kinds = news_of(before, task);
        if kinds.is_empty() || !self.db.has_listeners(&task.project).await? {
            return Ok(());
        }
        let triggers = self.db.recipe(&task.key).await?.starter.triggers;
        for &kind in kinds {
            let text = match (kind, &task.card.block) {
                (BulletinKind::Problem, Some(block)) => block.reason.clone(),
                (BulletinKind::TaskAdded | BulletinKind::Incident, _) => task.brief.description.clone(),
                _ => String::new(),
            };
            let bulletin = Bulletin {
                sop: Some(task.sop.clone()),
                task: Some(task.key.clone()),
                triggers: triggers.clone(),
                ..Bulletin::new(kind, format!("{}: {}", headline(kind), subject_of(task)), text)
            };
            self.announce(&task.project, bulletin, Concern::Task(task)).await?;
        }
        Ok(())
    }
}

pub(crate) async fn check_interest(db: &mut Reader, project: &str, interest: &Interest) -> Result<()> {
    if interest.kinds.contains(&BulletinKind::Digest) && !interest.kinds.iter().eq(&BulletinKind::USUAL) {
        crate::night::check_work_hours(db, project, "the digest").await?;
    }
    if let Some(role) = &interest.role {
        if interest.kinds.iter().any(|kind| ![BulletinKind::SentBack, BulletinKind::PlaybookChanged].contains(kind)) {
            return Err(Error::Invalid("only the events `sent_back` and `playbook_changed` have a role".into()));
        }
        check_role_name(db, project, role).await?;
    }
    let Some(name) = &interest.sop else { return Ok(()) };
    refuse_near_miss("SOP", name, &Shelf::default().complete(db, project).await?.sops)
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
        BulletinKind::Digest => "Digest",
    }
}
