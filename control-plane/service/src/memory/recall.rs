//! What was done with a lesson or a playbook that has turned out wrong.

use std::collections::BTreeSet;

use baton_engine::learning::Performance;
use baton_integrations::Thread;
use baton_integrations::text::inert;
use baton_sop::one_line;
use baton_store::blobs::digest_of;
use baton_store::outbox::Errand;
use baton_store::{Reader, uses};

use super::lesson_for;
use crate::access::{Action, Right, project_or_default};
use crate::integrations::channel_of_remote;
use crate::outbox::{Next, Trip};
use crate::playbooks::{CHANNEL, sources_of, version_of};
use crate::work::Work;
use crate::{Caller, ControlPlane, Page, PageRequest, Pull, Result};

const MAX_REASON_CHARS: usize = 500;

pub enum Recalled {
    Lesson(String),
    Playbook { role: String, version: u32 },
}

/// What is flagged.
#[derive(Default)]
pub struct Recall {
    pub tasks: BTreeSet<String>,
    /// Their pages.
    pub pull_requests: BTreeSet<String>,
}

impl ControlPlane {
    /// Oldest first, and only in the projects whose runs the caller may read.
    pub async fn uses(
        &self,
        caller: &Caller,
        project: &str,
        of: Recalled,
        page: PageRequest,
    ) -> Result<Page<Performance>> {
        let (project, mut db) = (project_or_default(project), self.store.read().await?);
        let sources = match of {
            Recalled::Lesson(id) => {
                vec![uses::of_lesson(&lesson_for(&mut db, caller, project, &id, Right::ReadRuns).await?.id)]
            }
            Recalled::Playbook { role, version } => {
                caller.authorize(Action::In(project, Right::ReadRuns))?;
                let version = version_of(&mut db, project, &role, Some(version)).await?;
                sources_of(&mut db, &version).await?
            }
        };
        let mut found = Vec::new();
        for source in sources {
            found.extend(db.uses_after(&source, page.number()?, page.limit() + 1).await?);
        }
        found.sort_by_key(|it| it.serial);
        let Page { items, next_token } = page.cut(found, |last| last.serial.to_string());
        let is_readable = |it: &Performance| caller.may(Action::In(&it.project, Right::ReadRuns));
        Ok(Page { items: items.into_iter().map(|it| it.performance).filter(is_readable).collect(), next_token })
    }
}

impl Recall {
    pub(crate) async fn of(db: &mut Reader, sources: &[String]) -> Result<Self> {
        let mut recall = Self::default();
        for source in sources {
            for project in db.projects_using(source).await? {
                recall.tasks.extend(db.open_tasks_using(&project, source).await?);
                let pulls = db.open_pulls_using(&project, source).await?;
                recall.pull_requests.extend(pulls.into_iter().map(|pull| pull.url));
            }
        }
        Ok(recall)
    }
}

pub(crate) fn revocation_by(name: &str, reason: &str) -> String {
    format!("By {name}. {:.MAX_REASON_CHARS$}", one_line(reason)).trim_end().to_owned()
}

impl Work<'_> {
    /// No transaction locks many tasks, so an errand does the flagging.
    pub(crate) async fn begin_recall(&mut self, source: &str, what: &str, (by, reason): (&str, &str)) -> Result<()> {
        let mut notice = format!("Recall: this work was done with {what}, which {by} has revoked. Check it again.");
        if !reason.trim().is_empty() {
            notice += &format!(" The reason: {:.MAX_REASON_CHARS$}", one_line(reason));
        }
        for project in self.db.projects_using(source).await? {
            self.send(
                &project,
                CHANNEL.to_owned(),
                Errand::Recall { source: source.to_owned(), notice: notice.clone() },
            );
        }
        Ok(())
    }
}

impl Trip<'_> {
    pub(crate) async fn flag_work(&mut self, source: &str, notice: &str) -> Result<Next> {
        let keys = self.db().await?.open_tasks_using(self.project(), source).await?;
        for key in keys {
            let mut work = self.plane.begin().await?;
            work.flag_task(&key, notice).await?;
            work.commit().await?;
        }
        let mut work = self.plane.begin().await?;
        for Pull { remote, number, .. } in work.db.open_pulls_using(self.project(), source).await? {
            let (channel, source, notice) = (channel_of_remote(&remote), source.to_owned(), notice.to_owned());
            work.send(self.project(), channel, Errand::FlagPullRequest { remote, number, source, notice });
        }
        work.commit().await.map(|()| Next::Nothing)
    }

    pub(crate) async fn flag_pull_request(
        &mut self,
        (remote, number): (&str, u64),
        source: &str,
        notice: &str,
    ) -> Result<Next> {
        if self.db().await?.remote(self.project(), remote).await?.is_none() {
            return Ok(Next::Nothing);
        }
        let (forge, thread) = (self.forge(remote).await?, Thread::PullRequest(number));
        let mark = format!("recall/{:.16}", digest_of(source.as_bytes()));
        if forge.comments(&thread).await?.iter().all(|comment| comment.mark.as_ref() != Some(&mark)) {
            forge.add_comment(&thread, &mark, &inert(notice)).await?;
        }
        Ok(Next::Nothing)
    }
}
