//! What keeps an integration from working, for their lists and for the maintainers' inboxes.

use baton_engine::{Timestamp, Troubled};
use baton_store::Reader;
use baton_store::outbox::{Errand, QueuedErrand};

use super::remote_of_channel;
use crate::{NoticeState, Result};

/// Services fail now and then. With the pauses between them, so many failures take about a minute.
pub(crate) const FAILURES_THAT_LAST: u32 = 6;

pub(crate) struct Problem {
    pub troubled: Troubled,
    pub text: String,
    /// Whether it is likely to stay until someone acts.
    pub lasts: bool,
    pub time: Timestamp,
}

/// At most one for each thing that is troubled.
#[derive(Default)]
pub(crate) struct Problems(pub Vec<Problem>);

impl Problems {
    /// Empty if it has none.
    pub fn text_for(&self, troubled: &Troubled) -> String {
        let own = self.0.iter().find(|problem| problem.troubled == *troubled);
        own.map(|problem| problem.text.clone()).unwrap_or_default()
    }

    fn add(&mut self, troubled: Troubled, text: String, lasts: bool, time: Timestamp) {
        if !text.is_empty() && self.text_for(&troubled).is_empty() {
            self.0.push(Problem { troubled, text, lasts, time });
        }
    }
}

pub(crate) async fn problems_of(db: &mut Reader, project: &str) -> Result<Problems> {
    let mut problems = Problems::default();
    for remote in db.remotes(project).await? {
        problems.add(Troubled::Repository(remote.name), remote.problem, true, remote.set_time);
    }
    for trigger in db.triggers(project).await? {
        let text = trigger.progress.push_problem.or(trigger.progress.problem).unwrap_or_default();
        problems.add(Troubled::Trigger(trigger.name), text, true, trigger.set_time);
    }
    let mut failing = db.errands(project).await?;
    failing.retain(|queued| !queued.problem.is_empty());
    failing.sort_by_key(|queued| std::cmp::Reverse(queued.failures));
    for queued in failing {
        let subject = subject_of(db, &queued).await?;
        problems.add(subject, queued.problem, queued.failures >= FAILURES_THAT_LAST, queued.create_time);
    }
    for notifier in db.notifiers(project).await? {
        if let Some(notice) = db.last_tried_notice(&notifier).await?.filter(|last| last.state == NoticeState::Failed) {
            let text = format!("its last notice was not sent: {}", notice.problem);
            problems.add(Troubled::Notifier(notifier.name), text, true, notice.create_time);
        }
    }
    Ok(problems)
}

/// What an errand is for.
pub(crate) async fn subject_of(db: &mut Reader, queued: &QueuedErrand) -> Result<Troubled> {
    Ok(match &queued.errand {
        Errand::Answer { .. } | Errand::WatchPullRequests { .. } => {
            Troubled::Repository(remote_of_channel(&queued.channel).to_owned())
        }
        Errand::Follow { remote }
        | Errand::ClosePullRequest { remote, .. }
        | Errand::FlagPullRequest { remote, .. } => Troubled::Repository(remote.clone()),
        Errand::PollTracker { name } => Troubled::Tracker(name.clone()),
        Errand::SyncIssue { task } => {
            Troubled::Tracker(db.issue_of_task(task).await?.map(|issue| issue.tracker).unwrap_or_default())
        }
        Errand::Notify { notifier } => Troubled::Notifier(notifier.clone()),
        Errand::WatchPlaybook { role } => Troubled::PlaybookWatch(role.clone()),
        Errand::Recall { .. } => Troubled::Recall,
        Errand::SendDigest => Troubled::Digest,
    })
}
