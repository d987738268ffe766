//! A person's own repository. Its files, its index and its current branch are only ever read.

use std::ops::Deref;
use std::path::{Path, PathBuf};

use crate::git::{Git, Settings, path_of};
use crate::repository::NewCommit;
use crate::{Author, Error, Origin, Repository, Result};

#[derive(Debug, Clone)]
pub struct LocalRepository {
    /// The git directory that all of its worktrees share.
    repository: Repository,
    /// Where it was found, which decides what HEAD means.
    folder: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Received {
    Moved,
    AlreadyThere,
    Conflicts(Vec<String>),
}

impl LocalRepository {
    /// The repository around a folder, if there is one.
    pub async fn around(folder: &Path) -> Result<Option<Self>> {
        let options = ["--show-object-format", "--path-format=absolute", "--git-common-dir"];
        let output = match Git::new(Settings::Users, "rev-parse").in_folder(folder).args(options).bytes().await {
            Err(Error::Git { complaint, .. }) if complaint.starts_with("not a git repository (or") => return Ok(None),
            output => output?,
        };
        let Some(git_dir) = output.strip_prefix(b"sha1\n") else {
            let problem = "names its objects by SHA-256, and Baton works with SHA-1 repositories only";
            return Err(Error::Unusable(format!("the repository at {} {problem}", folder.display())));
        };
        let repository = Repository { git_dir: path_in(git_dir), settings: Settings::Users };
        Ok(Some(Self { repository, folder: folder.to_owned() }))
    }

    pub fn git_dir(&self) -> &Path {
        &self.repository.git_dir
    }

    /// The top of the checkout; `None` for a bare repository.
    pub async fn top(&self) -> Option<PathBuf> {
        self.git_here("rev-parse").arg("--show-toplevel").bytes().await.ok().map(|output| path_in(&output))
    }

    /// The commit that a branch, tag or other revision names.
    pub async fn resolve(&self, revision: &str) -> Result<Option<String>> {
        let arguments = ["--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")];
        self.git_here("rev-parse").args(arguments).optional_text().await
    }

    /// The branch that a revision names, if it names one: here, or on the remote `origin`.
    pub async fn branch_named(&self, revision: &str) -> Option<String> {
        let arguments = ["--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision];
        let name = self.git_here("rev-parse").args(arguments).text().await.ok()?;
        name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/origin/")).map(str::to_owned)
    }

    /// Where a commit left the default branch: the user's own, or else the remote's.
    pub async fn fork_point(&self, commit: &str) -> Option<String> {
        let remote_head =
            self.git("symbolic-ref").args(["--quiet", "--short", "refs/remotes/origin/HEAD"]).text().await.ok();
        let default = remote_head.as_deref().and_then(|head| head.strip_prefix("origin/"));
        let names = default.map_or(vec!["main", "master"], |name| vec![name]);
        let mut tips = Vec::new();
        for name in names.iter().flat_map(|name| [format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")])
        {
            tips.extend(self.resolve(&name).await.ok().flatten());
        }
        self.git("merge-base").arg(commit).args(tips).text().await.ok()
    }

    /// As it is written in the settings, so it may hold a password.
    pub async fn origin_url(&self) -> Option<String> {
        self.git("config").args(["--get", "remote.origin.url"]).text().await.ok()
    }

    /// Makes or refreshes a bare clone, with the user's own credentials. It keeps only the URL that has none.
    pub async fn mirror_of(url: &str, public_url: &str, folder: &Path) -> Result<Self> {
        let git = |command| Git::new(Settings::Users, command).env("GIT_DIR", folder);
        if folder.join("HEAD").exists() {
            let options = ["--quiet", "--prune", "--no-write-fetch-head", "--", url];
            git("fetch").args(options).args(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).run().await?;
        } else {
            Git::new(Settings::Users, "clone").args(["--quiet", "--bare", "--", url]).arg(folder).run().await?;
        }
        git("config").args(["remote.origin.url", public_url]).run().await?;
        let found = Self::around(folder).await?;
        found.ok_or_else(|| Error::Unusable(format!("{} is no repository: remove it", folder.display())))
    }

    /// How many files differ from HEAD or are new.
    pub async fn uncommitted_files(&self) -> Result<usize> {
        if self.top().await.is_none() {
            return Ok(0);
        }
        Ok(self.git_here("status").arg("--porcelain").text().await?.lines().count())
    }

    pub async fn author(&self) -> Option<Author> {
        author_in(&self.folder).await
    }

    /// Whether a commit that is here has an ancestor on one of the repository's refs.
    pub async fn shares_history_with(&self, commit: &str) -> Result<bool> {
        let count = async |others: &[&str]| self.git("rev-list").args(["--count", commit]).args(others).text().await;
        Ok(count(&["--not", "--all"]).await? != count(&[]).await?)
    }

    /// Puts a commit that is here on a branch, merging it with what is on the branch already.
    pub async fn receive(&self, branch: &str, commit: &str) -> Result<Received> {
        let itself = &Origin::Path(self.git_dir().to_owned());
        let new_tip = match self.branch_in(itself, branch).await? {
            Some(tip) if self.is_ancestor(commit, &tip).await? => return Ok(Received::AlreadyThere),
            Some(tip) if !self.is_ancestor(&tip, commit).await? => {
                let merged = self.merge_trees(&tip, commit).await?;
                if !merged.conflicts.is_empty() {
                    return Ok(Received::Conflicts(merged.conflicts));
                }
                let (message, author) = ("Merge the work of a Baton run", self.author().await);
                let merge = NewCommit {
                    tree: &merged.tree,
                    parents: &[&tip, commit],
                    message,
                    author: author.as_ref(),
                    time: None,
                };
                self.commit(merge).await?
            }
            _ => commit.to_owned(),
        };
        self.push(itself, branch, &new_tip).await?;
        Ok(Received::Moved)
    }

    pub(crate) fn git_here(&self, command: &'static str) -> Git {
        Git::new(Settings::Users, command).in_folder(&self.folder)
    }
}

impl Deref for LocalRepository {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repository
    }
}

/// Who git would name as a commit's author in this folder, if it knows.
pub async fn author_in(folder: &Path) -> Option<Author> {
    let identity = Git::new(Settings::Users, "var").in_folder(folder).arg("GIT_AUTHOR_IDENT").text().await.ok()?;
    let (name, rest) = identity.split_once(" <")?;
    Some(Author { name: name.to_owned(), email: rest.split_once('>')?.0.to_owned() })
}

fn path_in(line: &[u8]) -> PathBuf {
    path_of(line.strip_suffix(b"\n").unwrap_or(line))
}
