//! A runner's copy of one repository. It is a cache: the control plane has all that is in it.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::path::Path;

use crate::git::Settings;
use crate::repository::NewCommit;
use crate::{At, Repository, Result};

/// Objects are readable by all because sandboxes, which may be another user, read them. Most
/// commits have no ref, so nothing may be collected. A fetch is kept as one pack, which appears
/// whole or not at all.
const CONFIG: &str = "\
[core]
repositoryformatversion = 0
bare = true
sharedRepository = 0644
[gc]
auto = 0
[maintenance]
auto = false
[fetch]
unpackLimit = 1
";

#[derive(Debug, Clone)]
pub struct Mirror(Repository);

impl Mirror {
    /// Creates it if it is not there. Only one caller at a time may open a path.
    pub fn open(path: &Path) -> Result<Self> {
        let head = path.join("HEAD");
        if !head.exists() {
            for folder in ["objects", "objects/pack", "objects/info", "refs"] {
                crate::files::create_shared_folder(&path.join(folder)).at(path)?;
            }
            fs::write(path.join("config"), CONFIG).at(path)?;
            fs::write(&head, "ref: refs/heads/unused\n").at(&head)?;
        }
        Ok(Self(Repository { git_dir: path.to_owned(), settings: Settings::None }))
    }

    /// Notes commits whose parents will be missing. Do it before they arrive.
    pub fn mark_shallow(&self, commits: &[String]) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let all: BTreeSet<_> = self.shallow_commits()?.into_iter().chain(commits.iter().cloned()).collect();
        let (draft, path) = (self.git_dir.join("shallow.new"), self.git_dir.join("shallow"));
        fs::write(&draft, all.into_iter().map(|commit| commit + "\n").collect::<String>()).at(&draft)?;
        fs::rename(&draft, &path).at(&path)
    }

    /// A root commit without files, the same in every mirror.
    pub async fn empty_commit(&self) -> Result<String> {
        let tree = self.git("mktree").text().await?;
        self.commit(NewCommit { tree: &tree, parents: &[], message: "Start empty", author: None, time: Some(0) }).await
    }
}

impl Deref for Mirror {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.0
    }
}
