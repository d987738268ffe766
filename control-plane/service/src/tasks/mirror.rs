//! A task's status, its comments and its end flow back to its issue.

use baton_engine::Principal;
use baton_engine::board::{Cause, Stage};
use baton_integrations::text::inert;
use baton_integrations::{self as outside, Progress, Thread};
use baton_store::outbox::Errand;
use baton_store::trackers::{KnownIssue, Mirrored, Phase};

use super::no_task;
use crate::integrations::channel_of_tracker;
use crate::outbox::{Next, Trip};
use crate::work::Work;
use crate::{Error, Happening, Pull, Result, Task, TaskEntry};

const ENTRIES_PER_ERRAND: usize = 200;

impl Work<'_> {
    /// Does nothing for a task without an issue.
    pub(super) async fn mirror(&mut self, task: &Task) -> Result<()> {
        if task.brief.issue.is_none() {
            return Ok(());
        }
        let Some(issue) = self.db.issue_of_task(&task.key).await? else { return Ok(()) };
        if let Some(tracker) = self.db.tracker(&task.project, &issue.tracker).await? {
            self.send(&task.project, channel_of_tracker(&tracker), Errand::SyncIssue { task: task.key.clone() });
        }
        Ok(())
    }
}

impl Trip<'_> {
    pub(crate) async fn sync_issue(&mut self, key: &str) -> Result<Next> {
        let mut db = self.db().await?;
        let Some(issue) = db.issue_of_task(key).await? else { return Ok(Next::Nothing) };
        let Some(tracker) = db.tracker(self.project(), &issue.tracker).await? else { return Ok(Next::Nothing) };
        let task = db.task(key).await?.ok_or_else(|| no_task(key))?;
        let entries = db.task_entries_after(key, issue.mirrored.last_entry, ENTRIES_PER_ERRAND).await?;
        let status = status_text(&task, &db.pulls_of_task(key).await?);
        drop(db);
        if self.source_of(&tracker).await? != issue.source {
            return Ok(Next::Nothing);
        }

        let last_entry = entries.last().map_or(issue.mirrored.last_entry, |last| last.number);
        let mirrored = Mirrored { status, phase: phase_of(&task, issue.mirrored.phase), last_entry, ..issue.mirrored };
        match write_back(&*self.issues_of(&tracker).await?, &issue, &mirrored, &entries).await {
            // The issue has been deleted or moved.
            Ok(()) | Err(Error::Outside(outside::Error::NotFound(_))) => {}
            Err(error) => return Err(error),
        }
        let mut work = self.plane.begin().await?;
        work.db.put_issue(&KnownIssue { mirrored, ..issue }).await?;
        work.commit().await?;
        Ok(if entries.len() == ENTRIES_PER_ERRAND { Next::Again(Default::default()) } else { Next::Nothing })
    }
}

async fn write_back(
    service: &dyn outside::Tracker,
    issue: &KnownIssue,
    new: &Mirrored,
    entries: &[TaskEntry],
) -> Result<()> {
    let (thread, key) = (Thread::Issue(issue.id.clone()), &issue.task);
    let unsent: Vec<_> = entries.iter().filter_map(|entry| Some((entry.number, comment_text(entry)?))).collect();
    if !unsent.is_empty() || new.status != issue.mirrored.status {
        let present = service.comments(&thread).await?;
        let marked = |mark: &str| present.iter().find(|comment| comment.mark.as_deref() == Some(mark));
        let status_mark = format!("{key}/status");
        match marked(&status_mark) {
            None => service.add_comment(&thread, &status_mark, &new.status).await?,
            Some(comment) if new.status != issue.mirrored.status && comment.text.trim() != new.status => {
                service.edit_comment(&thread, comment, &new.status).await?;
            }
            Some(_) => {}
        }
        for (number, text) in unsent {
            let mark = format!("{key}/{number}");
            if marked(&mark).is_none() {
                service.add_comment(&thread, &mark, &text).await?;
            }
        }
    }
    let progress = match new.phase {
        _ if new.phase == issue.mirrored.phase => return Ok(()),
        Phase::Unstarted => return Ok(()),
        Phase::Started => Progress::Started,
        Phase::Done => Progress::Done,
        Phase::Dropped => Progress::Dropped,
    };
    Ok(service.set_progress(&issue.id, progress).await?)
}

fn phase_of(task: &Task, before: Phase) -> Phase {
    match task.stage {
        Stage::Backlog | Stage::Ready => before,
        Stage::Started | Stage::Finishing => Phase::Started,
        Stage::Done => Phase::Done,
        Stage::Dropped => Phase::Dropped,
    }
}

/// An issue may be public, so a block's reason, which can hold a log's words, stays on the board.
fn status_text(task: &Task, pulls: &[Pull]) -> String {
    let standing = match (task.stage, task.card.block.as_ref().map(|block| block.cause)) {
        (Stage::Backlog, _) => "It is in the backlog, and waits for a person to start it.".to_owned(),
        (Stage::Done, _) => "It is done.".to_owned(),
        (Stage::Dropped, _) => "It was dropped.".to_owned(),
        (_, Some(Cause::Question | Cause::Help | Cause::Conflict | Cause::Failure | Cause::Budget | Cause::Pause)) => {
            "It is blocked, and waits for a person.".to_owned()
        }
        (Stage::Ready, _) | (_, Some(_)) => "It waits for its turn.".to_owned(),
        _ => format!("It is in the column {}.", inert(&task.card.column)),
    };
    let mut urls: Vec<_> = pulls.iter().map(|pull| format!("\n\nPull request: <{}>", pull.url)).collect();
    urls.sort();
    urls.dedup();
    format!("Baton has this as the task `{}`. {standing}{}", task.key, urls.concat())
}

fn comment_text(TaskEntry { principal, happening, .. }: &TaskEntry) -> Option<String> {
    let Happening::Comment(text) = happening else { return None };
    let author = match principal {
        Principal::Outside(_) => return None,
        Principal::Sandbox(_) => "An agent",
        other => other.name(),
    };
    Some(format!("{} wrote in Baton:\n\n{}", inert(author), inert(text)))
}
