//! Webhooks. A forge's or a tracker's only makes Baton look sooner, so one that is lost, late or repeated changes nothing.

use baton_integrations::webhook::{self, Hint, Sender};
use baton_store::outbox::Errand;
use http::HeaderMap;

use crate::work::Work;
use crate::{ControlPlane, Error, Remote, Result};

/// The same for a wrong signature and an unknown name, which strangers are not to tell apart.
const REFUSED: &str =
    "the webhook's address or signature is wrong: adding the repository, tracker or trigger again prints both";

/// What ties a project to the outside, as a webhook's path spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Integration {
    Repositories,
    Trackers,
    Triggers,
    Notifiers,
}

pub struct Webhook {
    /// On the control plane.
    pub path: String,
    pub secret: String,
}

impl Webhook {
    pub(crate) fn new(project: &str, hook: Integration, name: &str, secret: String) -> Self {
        Self { path: format!("/hooks/{project}/{hook}/{name}"), secret }
    }
}

impl ControlPlane {
    pub async fn take_webhook(
        &self,
        project: &str,
        (hook, name): (Integration, &str),
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<()> {
        let read = |sender, secret: &str| match webhook::read(sender, secret, headers, body) {
            Err(baton_integrations::Error::Denied(_)) => Err(Error::Unauthenticated(REFUSED)),
            hints => Ok(hints?),
        };
        let refused = || Error::Unauthenticated(REFUSED);
        if hook == Integration::Triggers {
            return self.take_trigger_webhook(project, name, headers, body).await?.then_some(()).ok_or_else(refused);
        }
        if hook == Integration::Trackers {
            let tracker = self.store.read().await?.tracker(project, name).await?;
            let tracker = tracker.filter(|tracker| tracker.terms.jira.is_some()).ok_or_else(refused)?;
            read(Sender::Jira, &self.credentials_of_tracker(&tracker)?.webhook_secret)?;
            let mut work = self.begin().await?;
            work.hasten(project, &Errand::PollTracker { name: tracker.name });
            return work.commit().await;
        }
        let remote = self.store.read().await?.remote(project, name).await?;
        let remote = remote.filter(|_| hook == Integration::Repositories).ok_or_else(refused)?;
        let sender = Sender::Forge(remote.forge.as_ref().ok_or_else(refused)?.kind);
        let hints = read(sender, &self.credentials_of_remote(&remote)?.webhook_secret)?;
        let mut work = self.begin().await?;
        for hint in hints {
            work.take_hint(&remote, &hint).await?;
        }
        work.commit().await
    }
}

impl Work<'_> {
    async fn take_hint(&mut self, remote: &Remote, hint: &Hint) -> Result<()> {
        let (project, name) = (&remote.project, &remote.name);
        if *hint == Hint::Issues {
            for tracker in self.db.trackers(project).await? {
                if tracker.terms.remote == *name && tracker.terms.jira.is_none() {
                    self.hasten(project, &Errand::PollTracker { name: tracker.name });
                }
            }
            return Ok(());
        }
        if matches!(hint, Hint::Push(_)) {
            self.hint_at_push(remote).await?;
        }
        if *hint == Hint::Push(remote.default_branch.clone()) {
            self.hasten(project, &Errand::Follow { remote: name.clone() });
        }
        let mut pulls = self.db.open_pulls(project, name).await?;
        pulls.retain(|pull| match hint {
            Hint::Push(branch) => pull.branch == *branch,
            Hint::PullRequest(number) => pull.number == *number,
            Hint::Checks(commit) => pull.head == *commit,
            Hint::Issues => false,
        });
        for queued in self.db.errands(project).await? {
            if pulls.iter().any(|pull| queued.errand.family() == Some(&pull.family)) {
                self.hasten(project, &queued.errand);
            }
        }
        Ok(())
    }
}
