//! The commit that a run starts from, and its way to the control plane.

use std::path::{Path, PathBuf};

use baton_daemon::Identity;
use baton_proto::v1::{LocalPath, RunSource};
use baton_workspace::LocalRepository;

use super::place::public_origin;
use super::upload::Uploader;
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;

pub struct Source {
    pub repository: LocalRepository,
    pub commit: String,
    branch: Option<String>,
    /// Whether it is the person's own, and so takes the run's branches.
    pub is_own: bool,
}

/// The folder that `--repo` names, or else the current one.
pub fn folder(repo: Option<&Path>) -> anyhow::Result<PathBuf> {
    match repo {
        None => Ok(std::env::current_dir()?),
        Some(path) if path.is_dir() => Ok(std::path::absolute(path)?),
        Some(path) => Err(usage(format!("there is no folder {}", path.display()))),
    }
}

/// The repository that `--repo` names, or else the one around the current folder, if there is one.
pub async fn repository(repo: Option<&Path>) -> anyhow::Result<Option<LocalRepository>> {
    match (LocalRepository::around(&folder(repo)?).await?, repo) {
        (None, Some(path)) => Err(usage(format!("{} is not in a git repository", path.display()))),
        (found, _) => Ok(found),
    }
}

/// That of its folder in a workspace of several.
pub async fn name_of(repository: &LocalRepository) -> String {
    let top = repository.top().await.unwrap_or_else(|| repository.git_dir().to_owned());
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let parts = name
        .trim_end_matches(".git")
        .split(|character: char| !character.is_alphanumeric() && !"_.".contains(character));
    parts.collect::<Vec<_>>().join("-").trim_matches(['-', '.']).to_owned()
}

impl Source {
    /// With no path, the one around the current folder, if there is one.
    pub async fn find(repo: Option<&Path>, revision: Option<&str>) -> anyhow::Result<Option<Self>> {
        let Some(repository) = repository(repo).await? else {
            return match revision {
                Some(_) => Err(usage("--ref needs a repository: run this in a checkout, or pass --repo")),
                None => Ok(None),
            };
        };
        let commit = repository.resolve(revision.unwrap_or("HEAD")).await?.ok_or_else(|| match revision {
            Some(revision) => usage(format!("the repository has no commit, branch or tag `{revision}`")),
            None => usage("the repository's HEAD is at no commit: commit something first, or pass --ref"),
        })?;
        let uncommitted = if revision.is_none() { repository.uncommitted_files().await? } else { 0 };
        if uncommitted > 0 {
            let files = if uncommitted == 1 { "file" } else { "files" };
            note!("warning: the run starts from HEAD, without your uncommitted changes to {uncommitted} {files}");
        }
        if repository.resolve("refs/heads/baton").await?.is_some() {
            note!("warning: beside your branch `baton` git allows no `baton/RUN`: rename it before the run delivers");
        }
        let branch = repository.branch_named(revision.unwrap_or("HEAD")).await;
        Ok(Some(Self { repository, commit, branch, is_own: true }))
    }

    pub fn into_copy(self) -> Self {
        Self { is_own: false, ..self }
    }

    pub async fn upload(&self, context: &Context, uploader: Uploader<'_>) -> anyhow::Result<RunSource> {
        let (repository_id, extras) = uploader.upload(&self.repository, &self.commit).await?;
        Ok(RunSource {
            repository_id,
            commit: self.commit.clone(),
            origin: self.origin(context, uploader.client).await?,
            root_commit: self.repository.root_of(&self.commit).await?,
            extras: Some(extras),
            folder: name_of(&self.repository).await,
            branch: self.branch.clone().unwrap_or_default(),
            url: public_origin(&self.repository).await.unwrap_or_default(),
            ..RunSource::default()
        })
    }

    /// The runner in this data folder shares our disk, so it can deliver while nobody is following.
    /// Only an admin may point a runner at a path.
    async fn origin(&self, context: &Context, client: &Client) -> anyhow::Result<Option<LocalPath>> {
        if !self.is_own || !context.runner().is_running()? {
            return Ok(None);
        }
        let runner = Identity::load(&context.runner().folder)?.filter(|runner| runner.ca == client.ca);
        if runner.is_none() || !client.caller().await?.user.is_some_and(|user| user.admin) {
            return Ok(None);
        }
        let path = self.repository.git_dir().to_str();
        Ok(runner.zip(path).map(|(runner, path)| LocalPath { runner: runner.id, path: path.to_owned() }))
    }
}
