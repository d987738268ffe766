//! Registering repositories.

use std::time::Duration;

use baton_engine::{Troubled, Wanted};
use baton_integrations::{Error as Setback, ForgeAddress, ForgeKind};
use baton_sop::names;
use baton_store::outbox::Errand;

use super::credentials::{Credentials, checked_host_key, checked_ssh_key, checked_token, web_url};
use super::{Integration, Webhook, channel_of_remote, check_access, problems_of, remote_named};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::vault::Sealed;
use crate::words::check_name;
use crate::work::{Turn, Work};
use crate::{Caller, ControlPlane, Error, Page, PageRequest, Put, Remote, Result, ids};

const MANAGE_REMOTES: Right = Right::Maintain("add or remove repositories");
const MAX_REMOTES: usize = 200;
/// A large repository takes longer, and is still being read when the call returns.
const FIRST_LOOK: Duration = Duration::from_secs(20);

pub struct NewRemote {
    pub name: String,
    pub url: String,
    pub forge: Option<ForgeKind>,
    pub api: Option<String>,
    /// If this or the key is empty, a repository whose addresses stay keeps its own.
    pub token: String,
    pub ssh_key: String,
    pub host_key: String,
    pub follows: bool,
}

impl ControlPlane {
    pub async fn put_remote(
        &self,
        caller: &Caller,
        project: &str,
        new: NewRemote,
    ) -> Result<Put<(Remote, Option<Webhook>)>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_REMOTES))?;
        let url = checked_url(&new.url)?;
        if url.starts_with('/') {
            caller.authorize(Action::In(project, Right::UseRunnersPaths))?;
        }
        let earlier = self.store.read().await?.remote(project, &new.name).await?;
        let (remote, secret) = self.make_remote(project, NewRemote { url, ..new }, earlier.as_ref())?;
        let warning = match remote.forge {
            Some(_) => check_access(&*self.forge_of(&remote)?).await.map_err(doubt_the_forge)?,
            None => None,
        };

        let mut work = self.begin().await?;
        let remote = work.store_remote(caller, remote).await?;
        work.commit().await?;

        if self.has_a_runner(project).await? {
            // What comes of it is in the repository's row.
            let _ = tokio::time::timeout(FIRST_LOOK, self.await_fetch(&remote, &Wanted::Definitions)).await;
        }
        let mut remote = remote_named(&mut self.store.read().await?, project, &remote.name).await?;
        remote.problem = Some(remote.problem).filter(|problem| !problem.is_empty()).or(warning).unwrap_or_default();
        let webhook =
            remote.forge.is_some().then(|| Webhook::new(project, Integration::Repositories, &remote.name, secret));
        Ok(Put { value: (remote, webhook), was_replaced: earlier.is_some() })
    }

    /// Also returns the secret of its webhook.
    fn make_remote(&self, project: &str, new: NewRemote, earlier: Option<&Remote>) -> Result<(Remote, String)> {
        let NewRemote { name, url, forge: kind, api, follows, .. } = new;
        check_name("a repository", &name)?;
        let same_url = earlier.filter(|earlier| earlier.url == url);
        let forge = match (ForgeAddress::of(&url, kind, api.as_deref())?, &api) {
            (None, Some(_)) => {
                return Err(Error::Invalid("`--api` needs `--forge`, which says whose API it is".into()));
            }
            (found, None) if kind.is_none() => same_url.and_then(|earlier| earlier.forge.clone()).or(found),
            (found, _) => found,
        };
        // Or a maintainer could have another's token sent to an address of their own.
        let kept = same_url.filter(|earlier| earlier.forge == forge || earlier.forge.is_none());
        let kept = kept.and_then(|earlier| self.credentials_of_remote(earlier).ok()).unwrap_or_default();
        let kept_secret = earlier.and_then(|earlier| Some(self.credentials_of_remote(earlier).ok()?.webhook_secret));
        let or = |given: String, other: String| if given.is_empty() { other } else { given };
        let kept_token =
            if same_url.is_some_and(|earlier| earlier.forge == forge) { kept.token } else { String::new() };
        let credentials = Credentials {
            token: or(checked_token(&new.token)?, kept_token),
            ssh_key: or(checked_ssh_key(&new.ssh_key)?, kept.ssh_key),
            webhook_secret: or(kept_secret.unwrap_or_default(), ids::long()?),
        };
        check_credentials(&url, kind, &credentials)?;
        let remote = Remote {
            project: project.to_owned(),
            sealed_credentials: self.seal_json(&Sealed::Repository.place(project, &name), &credentials)?,
            host_key: or(checked_host_key(&new.host_key)?, same_url.map(|it| it.host_key.clone()).unwrap_or_default()),
            // A public repository on a well-known host can be read without one.
            forge: forge.filter(|_| !credentials.token.is_empty()),
            name,
            url,
            follows,
            ..Remote::default()
        };
        Ok((remote, credentials.webhook_secret))
    }

    pub async fn remotes(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Remote>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadDefinitions))?;
        let mut db = self.store.read().await?;
        let (mut remotes, problems) = (db.remotes(project).await?, problems_of(&mut db, project).await?);
        remotes.retain(|remote| remote.name > page.token);
        for remote in &mut remotes {
            remote.problem = problems.text_for(&Troubled::Repository(remote.name.clone()));
        }
        Ok(page.cut(remotes, |remote| remote.name.clone()))
    }

    pub async fn remove_remote(&self, caller: &Caller, project: &str, name: &str) -> Result<()> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, MANAGE_REMOTES))?;
        let mut work = self.begin().await?;
        work.take_turn(Turn::Settings(project)).await?;
        let remote = remote_named(&mut work.db, project, name).await?;
        if let Some(tracker) = work.db.trackers(project).await?.iter().find(|tracker| tracker.terms.remote == name) {
            let tracker = &tracker.name;
            return Err(Error::Refused(format!(
                "a tracker's tasks work on it: first `baton tracker remove {tracker}`"
            )));
        }
        if let Some(trigger) = work.db.triggers(project).await?.iter().find(|trigger| trigger.recipe.base.fetches(name))
        {
            return Err(Error::Refused(format!(
                "the trigger `{}` starts its runs from it: remove that first",
                trigger.name
            )));
        }
        work.db.delete_remote(project, name).await?;
        work.db.release_keeper(&remote.repository).await?;
        work.reopen_channel(project, &channel_of_remote(name)).await?;
        work.record(caller, project, Act::RepositoryRemoved, name, "").await?;
        work.commit().await
    }
}

impl Work<'_> {
    async fn store_remote(&mut self, caller: &Caller, mut remote: Remote) -> Result<Remote> {
        let project = &remote.project.clone();
        self.take_turn(Turn::Settings(project)).await?;
        self.ensure_project(caller, project).await?;
        let mut others = self.db.remotes(project).await?;
        let earlier = others.extract_if(.., |other| other.name == remote.name).next();
        check_among(&remote, earlier.as_ref(), &others)?;
        match earlier {
            Some(earlier) => (remote.repository, remote.default_branch) = (earlier.repository, earlier.default_branch),
            None => remote.repository = self.insert_kept_repository(project).await?,
        }
        (remote.set_by, remote.set_time) = (caller.name().to_owned(), self.now);
        self.db.put_remote(&remote).await?;
        self.reopen_channel(project, &channel_of_remote(&remote.name)).await?;
        self.send(project, format!("git/{}", remote.name), Errand::Follow { remote: remote.name.clone() });
        let detail = format!("{}{}", remote.url, if remote.follows { ", followed" } else { "" });
        self.record(caller, project, Act::RepositorySet, &remote.name, &detail).await?;
        Ok(remote)
    }
}

/// The same by HTTPS and by SSH.
pub(crate) fn identity_of(place: &str) -> String {
    let path = || place.trim_start_matches("file://").trim_end_matches('/').trim_end_matches("/.git").to_owned();
    baton_integrations::identity_of(place).unwrap_or_else(path)
}

pub(crate) fn no_remote(name: &str, known: &[Remote]) -> Error {
    let remedy = match known {
        [] => "`baton repo add` registers one".to_owned(),
        _ => names::suggest(name, known.iter().map(|remote| remote.name.as_str())),
    };
    Error::NotFound(format!("there is no registered repository `{name:.200}`: {remedy}"))
}

/// Another kind of forge has nothing at this one's paths.
fn doubt_the_forge(error: Error) -> Error {
    match error {
        Error::Outside(Setback::NotFound(why)) => {
            Error::Outside(Setback::NotFound(format!("{why}. If so, check `--forge` and `--api`")))
        }
        other => other,
    }
}

fn checked_url(given: &str) -> Result<String> {
    let url = given.trim().trim_start_matches("file://");
    if url::Url::parse(url).is_ok_and(|url| url.password().is_some()) {
        return Err(Error::Invalid("the URL holds a password, which everyone could read: pipe the token in".into()));
    }
    let is_known =
        url.starts_with('/') || (baton_integrations::identity_of(url).is_some() && !url.starts_with("git://"));
    if !is_known || url.starts_with('-') || url.contains(char::is_control) {
        let forms = "`https://host/owner/name.git`, `git@host:owner/name.git` or an absolute path";
        return Err(Error::Invalid(format!("write the repository's URL like {forms}")));
    }
    Ok(url.to_owned())
}

fn check_credentials(url: &str, named_forge: Option<ForgeKind>, credentials: &Credentials) -> Result<()> {
    let is_ssh = !url.starts_with('/') && web_url(url).is_none();
    let problem = match named_forge {
        Some(kind) if credentials.token.is_empty() => format!("{kind} needs a token for its API: pipe one in"),
        _ if credentials.token.is_empty() && web_url(url).is_some_and(|url| !url.username().is_empty()) => {
            "what stands before the URL's `@` is not kept secret: leave a token out of the URL, and pipe it in"
                .to_owned()
        }
        _ if is_ssh && credentials.ssh_key.is_empty() => "an SSH URL needs a key: give one with `--ssh-key`".to_owned(),
        _ if !is_ssh && !credentials.ssh_key.is_empty() => {
            "an SSH key needs an SSH URL, like `git@host:owner/name.git`".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::Invalid(problem))
}

fn check_among(remote: &Remote, earlier: Option<&Remote>, others: &[Remote]) -> Result<()> {
    let (name, identity) = (&remote.name, identity_of(&remote.url));
    let problem = if let Some(earlier) = earlier.filter(|earlier| identity_of(&earlier.url) != identity) {
        format!("`{name}` is {}: to give the name to another repository, first `baton repo remove {name}`", earlier.url)
    } else if let Some(twin) = others.iter().find(|other| identity_of(&other.url) == identity) {
        format!("that repository is registered already, as `{}`", twin.name)
    } else if let Some(followed) = others.iter().find(|other| other.follows && remote.follows) {
        format!("a project follows one repository: first add `{}` again without `--follow`", followed.name)
    } else if others.len() >= MAX_REMOTES {
        format!("a project may have {MAX_REMOTES} repositories: use several projects")
    } else {
        return Ok(());
    };
    Err(Error::Refused(problem))
}
