//! Blobs, and the git history that is kept in them. The control plane never looks inside.

use baton_engine::{Checkout, Workspace};
use baton_sop::names;
use baton_store::blobs::{digest_of, is_digest};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};

use crate::access::{Action, project_or_default};
use crate::work::Work;
use crate::{Bundle, Caller, ControlPlane, Error, Result, Source, SourceExtras};

/// A checkout moves among a few branches, so its latest uploads cover nearly all of its history.
const COMMITS_OFFERED: usize = 32;
const REPOSITORY_ID_CHARS: usize = 20;
const MAX_DIGESTS_ASKED: usize = 1000;
const MAX_TAGS: usize = 16;

/// Holds the work of runs that start from nothing.
const SCRATCH_REPOSITORY: &str = "scratch";
/// Git's name for a tree without files.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

impl ControlPlane {
    /// Returns the blob's size.
    pub async fn upload_blob(
        &self,
        caller: &Caller,
        project: &str,
        digest: &str,
        mut pieces: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<u64> {
        let project = self.storage_of(caller, project).await?;
        check_digest(digest)?;
        let mut upload = self.blobs.upload(project, digest);
        while let Some(piece) = pieces.try_next().await? {
            upload.write(piece).await?;
        }
        upload.finish().await?.ok_or_else(|| Error::Invalid(format!("the bytes sent do not have the digest {digest}")))
    }

    pub async fn download_blob(
        &self,
        caller: &Caller,
        project: &str,
        digest: &str,
    ) -> Result<BoxStream<'static, Result<Bytes>>> {
        let project = self.storage_of(caller, project).await?;
        check_digest(digest)?;
        let pieces = self.blobs.read(project, digest).await?.ok_or_else(|| no_blob(digest))?;
        Ok(pieces.err_into().boxed())
    }

    pub async fn missing_blobs(&self, caller: &Caller, project: &str, digests: Vec<String>) -> Result<Vec<String>> {
        let project = self.storage_of(caller, project).await?;
        if digests.len() > MAX_DIGESTS_ASKED {
            return Err(Error::Invalid(format!("ask for at most {MAX_DIGESTS_ASKED} blobs at a time")));
        }
        let mut missing = Vec::new();
        for digest in digests {
            check_digest(&digest)?;
            if self.blobs.size(project, &digest).await?.is_none() {
                missing.push(digest);
            }
        }
        Ok(missing)
    }

    /// Returns the repository's id, and the commits that clients uploaded last.
    pub async fn ensure_repository(&self, caller: &Caller, project: &str, key: &str) -> Result<(String, Vec<String>)> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project)).await?;
        if key.is_empty() {
            return Err(Error::Invalid("a repository needs a key, such as its host and path".into()));
        }
        let id = digest_of(key.as_bytes())[..REPOSITORY_ID_CHARS].to_owned();
        let mut work = self.begin().await?;
        work.db.ensure_repository(project, &id, key).await?;
        let commits = work.db.commits_from_clients(project, &id, COMMITS_OFFERED).await?;
        work.commit().await?;
        Ok((id, commits))
    }

    pub async fn add_bundle(&self, caller: &Caller, project: &str, bundle: Bundle) -> Result<()> {
        let project = self.storage_of(caller, project).await?;
        check_digest(&bundle.digest)?;
        let mut ids = [&bundle.commit, &bundle.tree].into_iter().chain(&bundle.requires).chain(&bundle.shallow);
        ids.try_for_each(|id| check_object_id(id))?;
        self.blobs.size(project, &bundle.digest).await?.ok_or_else(|| no_blob(&bundle.digest))?;

        let mut work = self.begin().await?;
        if !work.db.has_repository(project, &bundle.repository).await? {
            return Err(Error::NotFound(format!("the project `{project}` has no repository `{}`", bundle.repository)));
        }
        for commit in &bundle.requires {
            work.db.bundle(project, &bundle.repository, commit).await?.ok_or_else(|| no_bundle(commit))?;
        }
        work.db.insert_bundle(project, &bundle, caller.runner_id().is_none(), work.now).await?;
        work.commit().await
    }

    pub async fn bundle(&self, caller: &Caller, project: &str, repository: &str, commit: &str) -> Result<Bundle> {
        let project = self.storage_of(caller, project).await?;
        self.store.read().await?.bundle(project, repository, commit).await?.ok_or_else(|| no_bundle(commit))
    }

    async fn storage_of<'a>(&self, caller: &Caller, project: &'a str) -> Result<&'a str> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseStorage(project)).await?;
        Ok(project)
    }
}

impl Work<'_> {
    pub(crate) async fn check_extras(&mut self, project: &str, extras: &SourceExtras) -> Result<()> {
        for Checkout { repository, commit, .. } in &extras.submodules {
            self.db.bundle(project, repository, commit).await?.ok_or_else(|| no_bundle(commit))?;
        }
        if extras.tags.len() > MAX_TAGS || !extras.tags.iter().all(|tag| names::is_branch(&tag.name)) {
            return Err(Error::Invalid(format!("a source has at most {MAX_TAGS} tags, with names that git allows")));
        }
        let fork_point = Some(&extras.fork_point).filter(|commit| !commit.is_empty());
        extras.tags.iter().map(|tag| &tag.commit).chain(fork_point).try_for_each(|commit| check_object_id(commit))
    }

    /// The workspace that a run starts from.
    pub(crate) async fn base_workspace(&mut self, project: &str, source: Option<&Source>) -> Result<Workspace> {
        let (repository, commit, tree) = match source {
            Some(Source { repository, commit, .. }) => {
                let bundle = self.db.bundle(project, repository, commit).await?.ok_or_else(|| no_bundle(commit))?;
                (bundle.repository, bundle.commit, bundle.tree)
            }
            None => {
                self.db.ensure_repository(project, SCRATCH_REPOSITORY, "").await?;
                (SCRATCH_REPOSITORY.to_owned(), String::new(), EMPTY_TREE.to_owned())
            }
        };
        Ok(Workspace(vec![Checkout { path: ".".to_owned(), repository, commit, tree }]))
    }
}

/// These end up on git's command line.
fn check_object_id(id: &str) -> Result<()> {
    if id.len() == 40 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    Err(Error::Invalid(format!("`{id}` is not a full SHA-1 object id in lower case")))
}

fn check_digest(digest: &str) -> Result<()> {
    if is_digest(digest) {
        return Ok(());
    }
    Err(Error::Invalid(format!("`{digest}` is not a SHA-256 digest in lower-case hex")))
}

fn no_blob(digest: &str) -> Error {
    Error::NotFound(format!("the project has no blob {digest}"))
}

fn no_bundle(commit: &str) -> Error {
    Error::NotFound(format!("no bundle of the repository provides the commit {commit}"))
}
