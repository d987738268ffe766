//! Registered repositories, their forges, and trackers. No transaction is open while a service is called.

mod credentials;
mod fetches;
mod follow;
mod hooks;
mod problems;
mod remotes;
mod trackers;

use baton_integrations::{Error as Setback, Forge};
use baton_store::Reader;

pub use self::credentials::GitOrigin;
pub(crate) use self::credentials::web_url;
pub use self::fetches::FetchTarget;
pub(crate) use self::fetches::Fetching;
pub use self::hooks::{Integration, Webhook};
pub(crate) use self::problems::{FAILURES_THAT_LAST, problems_of, subject_of};
pub use self::remotes::NewRemote;
pub(crate) use self::remotes::{identity_of, no_remote};
use crate::outbox::Trip;
use crate::{ControlPlane, Error, Remote, Result, Tracker};

const REMOTE_CHANNEL: &str = "repository/";

pub(crate) fn channel_of_remote(name: &str) -> String {
    format!("{REMOTE_CHANNEL}{name}")
}

fn remote_of_channel(channel: &str) -> &str {
    channel.strip_prefix(REMOTE_CHANNEL).unwrap_or(channel)
}

/// A forge's issues are read with its repository's token, and so within the same limits.
pub(crate) fn channel_of_tracker(tracker: &Tracker) -> String {
    match tracker.terms.jira {
        Some(_) => format!("tracker/{}", tracker.name),
        None => channel_of_remote(&tracker.terms.remote),
    }
}

pub(crate) async fn remote_named(db: &mut Reader, project: &str, name: &str) -> Result<Remote> {
    match db.remote(project, name).await? {
        Some(remote) => Ok(remote),
        None => Err(no_remote(name, &db.remotes(project).await?)),
    }
}

impl Trip<'_> {
    /// That of a registered repository.
    pub async fn forge(&mut self, name: &str) -> Result<Box<dyn Forge>> {
        let remote = remote_named(&mut self.db().await?, self.project(), name).await?;
        self.last_channel = channel_of_remote(name);
        let closed_until = self.db().await?.channel_closed_until(self.project(), &self.last_channel).await?;
        let wait = closed_until.since(self.plane.store.now());
        if !wait.is_zero() {
            let message = format!("the forge of `{name}` takes no calls until {closed_until}");
            return Err(Setback::Limited { wait, message }.into());
        }
        self.plane.forge_of(&remote)
    }

    pub async fn issues_of(&mut self, tracker: &Tracker) -> Result<Box<dyn baton_integrations::Tracker>> {
        match tracker.terms.jira {
            Some(_) => self.plane.jira_of(tracker),
            None => Ok(self.forge(&tracker.terms.remote).await?),
        }
    }
}

impl ControlPlane {
    pub(crate) fn forge_of(&self, remote: &Remote) -> Result<Box<dyn Forge>> {
        let Some(address) = &remote.forge else {
            let (name, remedy) = (&remote.name, "add it again with `--forge`, and a token");
            return Err(Error::Refused(format!("the repository `{name}` is registered without a forge: {remedy}")));
        };
        Ok(self.connector.forge(address, &self.credentials_of_remote(remote)?.token)?)
    }

    fn jira_of(&self, tracker: &Tracker) -> Result<Box<dyn baton_integrations::Tracker>> {
        let address = tracker.terms.jira.as_ref().ok_or_else(|| Error::Internal("the tracker is not Jira".into()))?;
        Ok(self.connector.jira(address, &self.credentials_of_tracker(tracker)?.token)?)
    }
}

/// Returns a warning if the service cannot tell now. It may well be right by the time that it is needed.
pub(crate) async fn check_access(service: &dyn baton_integrations::Tracker) -> Result<Option<String>> {
    match service.check_access().await {
        Ok(()) => Ok(None),
        Err(setback @ (Setback::Limited { .. } | Setback::Unavailable(_))) => Ok(Some(setback.to_string())),
        Err(setback) => Err(setback.into()),
    }
}
