//! Issues become tasks, once. Their comments and their closing follow.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_engine::board::Stage;
use baton_engine::{Principal, Timestamp};
use baton_integrations::{self as outside, Comment, Issue, Person, Thread};
use baton_sop::{BACKLOG, TaskType};
use baton_store::tasks::{IssueLink, Recipe};
use baton_store::trackers::{KnownIssue, Mirrored, Phase, TrackerProgress};

use super::{NewTask, no_task, placed, text};
use crate::integrations::{identity_of, remote_named};
use crate::outbox::{Next, Trip};
use crate::work::{Turn, Work};
use crate::{
    Brief, Caller, Error, Happening, NewRun, PullStanding, Registered, Result, SopChoice, Source, Task, Tracker, User,
};

/// A service's search may find a change some time after a later one.
const OVERLAP: Duration = Duration::from_secs(120);
/// Not every service counts a new label as a change.
const FULL_LISTING_INTERVAL: Duration = Duration::from_secs(3600);

/// One reading of a tracker.
struct Poll<'a> {
    tracker: &'a Tracker,
    service: &'a dyn outside::Tracker,
    source: String,
    /// In whose name its tasks run.
    user: User,
    /// Who may write to the repository, as far as that was asked.
    writers: HashMap<String, bool>,
}

impl Trip<'_> {
    pub(crate) async fn poll_tracker(&mut self, name: &str) -> Result<Next> {
        let tracker = self.db().await?.tracker(self.project(), name).await?;
        let Some(tracker) = &tracker else { return Ok(Next::Nothing) };
        let (service, now) = (self.issues_of(tracker).await?, self.plane.store.now());
        let (label, TrackerProgress { mut cursor, mut list_time }) = (&tracker.terms.label, tracker.progress.clone());
        let mut issues = Vec::new();
        if cursor.is_none() || now.since(list_time) > FULL_LISTING_INTERVAL {
            (issues, list_time) = (service.issues(label, None).await?, now);
        }
        if let Some(cursor) = cursor {
            let changed =
                service.issues(label, Some(UNIX_EPOCH + (cursor - OVERLAP).since(Timestamp::default()))).await?;
            issues.retain(|listed| changed.iter().all(|issue| issue.id != listed.id));
            issues.extend(changed);
        }
        issues.sort_by_key(|issue| issue.update_time);

        let source = self.source_of(tracker).await?;
        let user = self.plane.user_for_outsiders(self.project(), &tracker.set_by, "tracker").await?;
        let mut poll = Poll { tracker, service: &*service, source, user, writers: HashMap::new() };
        let mut first_failure = None;
        for issue in &issues {
            let update_time = timestamp_of(issue.update_time);
            let has_changed = tracker.progress.cursor.is_none_or(|seen| update_time >= seen - OVERLAP);
            match self.read_issue(&mut poll, issue, has_changed).await {
                Ok(()) if first_failure.is_none() => cursor = cursor.max(Some(update_time)),
                // The issue has been deleted or moved.
                Ok(()) | Err(Error::Outside(outside::Error::NotFound(_))) => {}
                // The others are read all the same. The cursor stays behind, so this one is tried again.
                Err(Error::Outside(outside::Error::Refused(why) | outside::Error::Denied(why))) => {
                    first_failure.get_or_insert(format!("the issue {} cannot be read: {why}", issue.name));
                }
                Err(error) => return Err(error),
            }
        }
        let progress = TrackerProgress { cursor, list_time };
        if progress != tracker.progress {
            let mut work = self.plane.begin().await?;
            work.db.note_reading(tracker, &progress).await?;
            work.commit().await?;
        }
        match first_failure {
            Some(problem) => Err(Error::Refused(problem)),
            None => Ok(Next::Again(self.plane.poll_interval)),
        }
    }

    pub(super) async fn source_of(&self, tracker: &Tracker) -> Result<String> {
        match &tracker.terms.jira {
            Some(jira) => Ok(jira.url.trim_end_matches('/').to_lowercase()),
            None => {
                Ok(identity_of(&remote_named(&mut self.db().await?, self.project(), &tracker.terms.remote).await?.url))
            }
        }
    }

    async fn read_issue(&self, poll: &mut Poll<'_>, issue: &Issue, has_changed: bool) -> Result<()> {
        let known = self.db().await?.issue(self.project(), &poll.source, &issue.id).await?;
        let Some(known) = known else {
            return if issue.is_open { self.import(poll, issue).await } else { Ok(()) };
        };
        let task = self.db().await?.task(&known.task).await?.ok_or_else(|| no_task(&known.task))?;
        let comments = match has_changed && task.stage.is_open() {
            true => poll.comments_on(issue).await?,
            false => Vec::new(),
        };
        if comments.is_empty() && known.mirrored.is_closed != issue.is_open && known.tracker == poll.tracker.name {
            return Ok(());
        }
        let mut work = self.plane.begin().await?;
        work.take_comments(poll, &task, comments).await?;
        work.follow_issue(KnownIssue { tracker: poll.tracker.name.clone(), ..known }, &task, issue).await?;
        work.commit().await
    }

    async fn import(&self, poll: &mut Poll<'_>, issue: &Issue) -> Result<()> {
        let (may_start, comments) = (poll.allows(&issue.author).await?, poll.comments_on(issue).await?);
        let mut work = self.plane.begin().await?;
        work.take_turn(Turn::Board(self.project())).await?;
        if work.db.issue(self.project(), &poll.source, &issue.id).await?.is_some() {
            return Ok(());
        }
        let task = work.add_issue(poll, issue).await?;
        work.take_comments(poll, &task, comments).await?;
        if may_start {
            // If its run cannot start yet, its card says why.
            work.advance(&task, placed(&task, Stage::Ready, BACKLOG), &poll.caller(&issue.author).principal(), "")
                .await?;
        } else {
            let change = format!("left it in the backlog: {} is not among those who may start work", issue.author.name);
            work.note(&task, &Principal::System, Happening::Change(change)).await?;
        }
        work.mirror(&task).await?;
        work.commit().await
    }
}

impl Poll<'_> {
    async fn allows(&mut self, person: &Person) -> Result<bool> {
        let is_named = |id: &String| self.tracker.terms.authors.iter().any(|author| author.eq_ignore_ascii_case(id));
        if person.ids.iter().any(is_named) {
            return Ok(true);
        }
        let Some(login) = person.ids.first() else { return Ok(false) };
        if !self.writers.contains_key(login) {
            self.writers.insert(login.clone(), self.service.may_write(login).await?);
        }
        Ok(self.writers[login])
    }

    /// Those of allowed authors.
    async fn comments_on(&mut self, issue: &Issue) -> Result<Vec<Comment>> {
        let mut allowed = Vec::new();
        for comment in self.service.comments(&Thread::Issue(issue.id.clone())).await? {
            if comment.mark.is_none() && self.allows(&comment.author).await? {
                allowed.push(comment);
            }
        }
        Ok(allowed)
    }

    fn caller(&self, author: &Person) -> Caller {
        Caller::Outside { user: self.user.clone(), name: text::fitted_line(&author.name) }
    }
}

impl Work<'_> {
    async fn add_issue(&mut self, poll: &Poll<'_>, issue: &Issue) -> Result<Task> {
        let (Tracker { project, name, terms, .. }, caller) = (poll.tracker, &poll.caller(&issue.author));
        let source = Source::Registered(Registered { name: terms.remote.clone(), revision: None, pull_request: None });
        let run = NewRun { sop: terms.sop.clone().map(SopChoice::Name), sources: vec![source], ..NewRun::default() };
        let mut recipe = Recipe::default();
        let holders = self.fill_recipe(caller, project, &mut recipe, run).await?;
        let is_bug = issue
            .labels
            .iter()
            .any(|label| label.rsplit(['/', ':']).next().is_some_and(|last| last.trim().eq_ignore_ascii_case("bug")));
        let title = text::fitted_line(&issue.title);
        let brief = Brief {
            r#type: if is_bug { TaskType::Bug } else { TaskType::Feature },
            title: if title.is_empty() { issue.name.clone() } else { title },
            description: text::fitted_description(&issue.body),
            issue: Some(IssueLink { name: issue.name.clone(), url: issue.url.clone(), is_alert: false }),
            ..Brief::default()
        };
        let task = self.add_task(caller, project, NewTask { brief, ..NewTask::default() }, (&recipe, holders)).await?;
        let (project, source, id) = (project.clone(), poll.source.clone(), issue.id.clone());
        let known = KnownIssue {
            project,
            source,
            id,
            tracker: name.clone(),
            task: task.key.clone(),
            mirrored: Mirrored::default(),
        };
        self.db.put_issue(&known).await?;
        Ok(task)
    }

    async fn take_comments(&mut self, poll: &Poll<'_>, task: &Task, comments: Vec<Comment>) -> Result<()> {
        let mut locked = self.lock_task(task).await?;
        for Comment { id, author, text, .. } in comments {
            let (caller, request_id) = (poll.caller(&author), format!("issue-comment/{id}"));
            match self.comment(&caller, &mut locked, &request_id, &text::fitted_remark(&text)).await {
                // The thread is full, the comment is empty, or the run takes words from maintainers only.
                Ok(()) | Err(Error::Refused(_) | Error::Invalid(_) | Error::Forbidden(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// A pull request can close an issue too, and then it is the pull request that decides.
    async fn follow_issue(&mut self, mut known: KnownIssue, task: &Task, issue: &Issue) -> Result<()> {
        let is_closed_now = !issue.is_open && !known.mirrored.is_closed;
        known.mirrored.is_closed = !issue.is_open;
        let is_closed_by_baton = matches!(known.mirrored.phase, Phase::Done | Phase::Dropped);
        let has_pull = self.db.pulls_of_task(&task.key).await?.iter().any(|pull| pull.state != PullStanding::Closed);
        if is_closed_now && !is_closed_by_baton && !has_pull {
            known.mirrored.phase = Phase::Dropped;
            self.drop_task(task, Principal::Outside(format!("whoever closed {}", issue.url))).await?;
        }
        Ok(self.db.put_issue(&known).await?)
    }
}

fn timestamp_of(time: SystemTime) -> Timestamp {
    Timestamp::default() + time.duration_since(UNIX_EPOCH).unwrap_or_default()
}
