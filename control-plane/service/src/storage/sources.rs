//! From the repositories that a request names to a run's base.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_engine::{Checkout, Fetched, Home, Revision, Timestamp, Wanted};
use baton_sop::names;
use baton_store::Reader;
use baton_store::specs::Base;

use super::history::check_object_id;
use crate::integrations::{Fetching, identity_of, no_remote, remote_named};
use crate::work::Work;
use crate::{ControlPlane, Error, Lfs, Origin, Remote, Result, SourceExtras};

const MAX_SOURCES: usize = 16;
const MAX_TAGS: usize = 16;
/// Long enough for a runner that has never seen the repository.
const FETCH_PATIENCE: Duration = Duration::from_secs(1800);

#[derive(Clone)]
pub enum Source {
    Uploaded(Box<Upload>),
    Registered(Registered),
}

#[derive(Clone)]
pub struct Upload {
    pub repository: String,
    pub commit: String,
    pub origin: Option<Origin>,
    pub extras: SourceExtras,
    /// Its name in a workspace of several.
    pub folder: String,
    /// This and the URL are empty if they are not known.
    pub root_commit: String,
    /// Where its clone came from.
    pub url: String,
    pub branch: Option<String>,
}

#[derive(Clone)]
pub struct Registered {
    /// Or its URL.
    pub name: String,
    pub revision: Option<String>,
    pub pull_request: Option<u64>,
}

/// Without trees, and without the commits that are still to be fetched.
pub(crate) async fn base_of(db: &mut Reader, project: &str, sources: Vec<Source>) -> Result<Base> {
    let remotes = if sources.is_empty() { Vec::new() } else { db.remotes(project).await? };
    let mut parts = sources.into_iter().map(|source| source.with_home(&remotes)).collect::<Result<Vec<_>>>()?;
    check_together(&parts)?;
    parts.sort_by(|(one, _), (other, _)| one.folder.cmp(&other.folder));

    let (mut base, is_alone) = (Base::default(), parts.len() == 1);
    for (Upload { repository, commit, origin, extras, folder, root_commit, .. }, home) in parts {
        check_extras(&extras)?;
        let path = if is_alone { ".".to_owned() } else { folder };
        if let Some(origin) = origin {
            // Git would read anything else as a URL or an option.
            if !origin.path.starts_with('/') {
                return Err(Error::Invalid(format!("the origin `{}` is not an absolute path", origin.path)));
            }
            let own = origin.path.clone();
            base.origin.get_or_insert(origin).paths.insert(path.clone(), own);
        }
        if is_alone {
            base.extras = extras;
        } else {
            add_extras(&mut base.extras, extras, &path);
        }
        base.roots.insert(path.clone(), root_commit);
        base.homes.insert(path.clone(), home);
        base.workspace.0.push(Checkout { path, repository, commit, ..Checkout::default() });
    }
    Ok(base)
}

/// For runs that start later: a branch in a checkout of a registered repository stands for that branch there.
pub(crate) async fn fetch_where_registered(
    db: &mut Reader,
    project: &str,
    sources: Vec<Source>,
) -> Result<Vec<Source>> {
    let remotes = db.remotes(project).await?;
    let replaced = |source: Source| match source.clone().with_home(&remotes)?.1 {
        Home { remote: Some(name), branch: revision @ Some(_), fetched: None, .. } => {
            Ok(Source::Registered(Registered { name, revision, pull_request: None }))
        }
        _ => Ok(source),
    };
    sources.into_iter().map(replaced).collect()
}

impl Source {
    /// A registered repository stands as an upload without a commit.
    fn with_home(self, remotes: &[Remote]) -> Result<(Upload, Home)> {
        let at = |place: &str| remotes.iter().find(|remote| identity_of(&remote.url) == identity_of(place));
        match self {
            Self::Uploaded(upload) => {
                let path = upload.origin.as_ref().map(|origin| origin.path.as_str());
                let identity = path.map_or_else(|| upload.repository.clone(), identity_of);
                let home = path.and_then(at).or(at(&upload.url)).map_or(Home { identity, ..Home::default() }, home_in);
                let branch = upload.branch.clone().filter(|branch| names::is_branch(branch));
                Ok((*upload, Home { branch, ..home }))
            }
            Self::Registered(wish) => {
                let remote = remotes.iter().find(|remote| remote.name == wish.name).or(at(&wish.name));
                let remote = remote.ok_or_else(|| no_remote(&wish.name, remotes))?;
                let (repository, folder) = (remote.repository.clone(), remote.name.clone());
                let (commit, origin, extras, root_commit, url, branch) = Default::default();
                let upload = Upload { repository, commit, origin, extras, folder, root_commit, url, branch };
                Ok((upload, Home { fetched: Some(wish.revision()?), ..home_in(remote) }))
            }
        }
    }
}

impl Registered {
    fn revision(&self) -> Result<Revision> {
        match (self.revision.as_deref(), self.pull_request) {
            (Some(_), Some(_)) => {
                Err(Error::Invalid("a run starts from a pull request or from a ref: name one".into()))
            }
            (None, Some(number)) => Ok(Revision::PullRequest { number, target: String::new() }),
            (None | Some("HEAD"), None) => Ok(Revision::DefaultBranch),
            (Some(name), None) if names::is_branch(name) => Ok(Revision::Named(name.to_owned())),
            (Some(name), None) => Err(Error::Invalid(format!(
                "in a registered repository, name a branch, a tag or a commit, and not `{name:.80}`"
            ))),
        }
    }
}

fn home_in(remote: &Remote) -> Home {
    let (identity, has_forge) = (identity_of(&remote.url), remote.forge.is_some());
    Home { identity, remote: Some(remote.name.clone()), has_forge, ..Home::default() }
}

/// The repository that a run's home names, unless the name has been given to another since.
pub(crate) async fn remote_of(db: &mut Reader, project: &str, home: &Home) -> Result<Remote> {
    let name = home.remote.as_deref().ok_or_else(|| Error::Refused("the repository is not registered".into()))?;
    let remote = remote_named(db, project, name).await?;
    match identity_of(&remote.url) == home.identity {
        true => Ok(remote),
        false => Err(Error::Refused(format!("`{name}` is no longer {}, where the work began", home.identity))),
    }
}

impl ControlPlane {
    /// Gives a base the present commits of its registered repositories.
    pub(crate) async fn fetch_base(&self, project: &str, base: &mut Base) -> Result<()> {
        if base.homes.values().all(|home| home.fetched.is_none()) {
            return Ok(());
        }
        let unfetched = unfetched(&mut self.store.read().await?, project, base).await?;
        for (path, mut revision, remote) in unfetched {
            if let Revision::PullRequest { number, target } = &mut revision {
                *target = self.forge_of(&remote)?.pull_request(*number).await?.into;
            }
            if !self.has_a_runner(project).await? {
                let remedy = "`baton fleet list` shows why none is ready";
                return Err(Error::Refused(format!("a runner fetches a registered repository: {remedy}")));
            }
            let too_slow =
                |_| Error::Refused("no runner fetched the repository in time: see `baton fleet list`".into());
            let wanted = Wanted::Commit(revision);
            let fetched = tokio::time::timeout(FETCH_PATIENCE, self.await_fetch(&remote, &wanted)).await;
            take_commit(base, &path, &remote, fetched.map_err(too_slow)??);
        }
        Ok(())
    }
}

impl Work<'_> {
    /// The same without waiting, by fetches that began at `since` or later. If one is still to end, returns when it was
    /// asked for.
    pub(crate) async fn fetch_base(
        &mut self,
        project: &str,
        base: &mut Base,
        since: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let mut pending = None;
        let mut unfetched = unfetched(&mut self.db, project, base).await?;
        // That is the order of locking.
        unfetched.sort_by_key(|(.., remote)| remote.repository.clone());
        for (path, revision, remote) in unfetched {
            match self.fetch(&remote, &Wanted::Commit(revision), since).await? {
                Fetching::Pending { since } => pending = Some(since),
                Fetching::Done(fetched) => take_commit(base, &path, &remote, *fetched),
                Fetching::Failed(reason) => return Err(Error::Refused(reason)),
            }
        }
        Ok(pending)
    }
}

async fn unfetched(db: &mut Reader, project: &str, base: &Base) -> Result<Vec<(String, Revision, Remote)>> {
    let mut unfetched = Vec::new();
    for (path, home) in &base.homes {
        if let Some(revision) = &home.fetched {
            unfetched.push((path.clone(), revision.clone(), remote_of(db, project, home).await?));
        }
    }
    Ok(unfetched)
}

fn take_commit(base: &mut Base, path: &str, remote: &Remote, fetched: Fetched) {
    let Fetched { commit, branch, tags, fork_point, root_commit, .. } = fetched;
    for checkout in base.workspace.0.iter_mut().filter(|checkout| checkout.path == path) {
        (checkout.repository, checkout.commit) = (remote.repository.clone(), commit.clone());
    }
    if let Some(home) = base.homes.get_mut(path) {
        (home.branch, home.has_forge) = (branch, remote.forge.is_some());
    }
    if path == "." {
        base.extras = SourceExtras { tags, fork_point, ..SourceExtras::default() };
    }
    base.roots.insert(path.to_owned(), root_commit);
}

fn check_together(parts: &[(Upload, Home)]) -> Result<()> {
    let folders: BTreeSet<_> = parts.iter().map(|(part, _)| &part.folder).filter(|name| names::is_name(name)).collect();
    if parts.len() > MAX_SOURCES || !(parts.len() == 1 || folders.len() == parts.len()) {
        let rule = format!("each of up to {MAX_SOURCES} repositories needs a folder name of its own");
        return Err(Error::Invalid(format!("{rule}: {}", names::NAME_RULE)));
    }
    let uploads = parts.iter().filter(|(_, home)| home.fetched.is_none());
    let runners: BTreeSet<_> = uploads.map(|(upload, _)| upload.origin.as_ref().map(|origin| &origin.runner)).collect();
    if runners.len() > 1 {
        return Err(Error::Invalid("a run's repositories have their origins on one runner, or have none".into()));
    }
    if parts.len() > 1 && parts.iter().any(|(_, home)| home.pull_request().is_some()) {
        return Err(Error::Invalid("a run that starts from a pull request has one repository".into()));
    }
    Ok(())
}

/// Tags and the fork point are those of one repository, so a workspace of several has none.
fn add_extras(all: &mut SourceExtras, own: SourceExtras, folder: &str) {
    let below = |submodule: Checkout| Checkout { path: format!("{folder}/{}", submodule.path), ..submodule };
    all.submodules.extend(own.submodules.into_iter().map(below));
    if own.lfs != Lfs::Unused {
        all.lfs = own.lfs;
    }
}

fn check_extras(extras: &SourceExtras) -> Result<()> {
    if extras.tags.len() > MAX_TAGS || !extras.tags.iter().all(|tag| names::is_branch(&tag.name)) {
        return Err(Error::Invalid(format!("a source has at most {MAX_TAGS} tags, with names that git allows")));
    }
    let fork_point = Some(&extras.fork_point).filter(|commit| !commit.is_empty());
    extras.tags.iter().map(|tag| &tag.commit).chain(fork_point).try_for_each(|commit| check_object_id(commit))
}
