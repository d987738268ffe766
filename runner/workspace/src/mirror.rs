//! A runner's copy of one repository. It is a cache: the control plane has all that is in it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;
use walkdir::WalkDir;

use crate::git::Settings;
use crate::repository::NewCommit;
use crate::{At, Repository, Result, lfs};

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

const MAX_REMEMBERED_COMMITS: usize = 10_000;

/// It and its clones remember what they have found, so that a node on known commits costs no git process.
#[derive(Debug, Clone)]
pub struct Mirror {
    repository: Repository,
    commits: Arc<Mutex<HashSet<String>>>,
    empty_commit: Arc<OnceCell<String>>,
}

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
        let repository = Repository { git_dir: path.to_owned(), settings: Settings::None };
        Ok(Self { repository, commits: Arc::default(), empty_commit: Arc::default() })
    }

    /// The locks, half packs and drafts in the mirror at `path`. If nobody is using it, they are from work that
    /// was cut short. Git removes none of them later, and fails at each lock.
    pub fn unfinished_files(path: &Path) -> Vec<PathBuf> {
        let files_in = |folder: &str, depth| {
            let entries = WalkDir::new(path.join(folder)).max_depth(depth).into_iter().flatten();
            entries.filter(|entry| entry.file_type().is_file())
        };
        let beside_refs = files_in("", 1).chain(files_in("refs", usize::MAX));
        let locks = beside_refs.filter(|file| file.path().extension().is_some_and(|it| it == "lock"));
        let packs = files_in("objects/pack", 1).filter(|file| file.file_name().to_string_lossy().starts_with("tmp_"));
        locks.chain(packs).chain(files_in(lfs::DRAFTS, 1)).map(|file| file.into_path()).collect()
    }

    /// False once it has been removed.
    pub fn exists(&self) -> bool {
        self.git_dir.join("HEAD").exists()
    }

    /// Those of the commits that are not here.
    pub async fn missing(&self, commits: &[String]) -> Result<Vec<String>> {
        let mut unknown = commits.to_vec();
        unknown.retain(|commit| !self.remembered().contains(commit));
        if !unknown.is_empty() {
            let present = self.present(&unknown).await?;
            unknown.retain(|commit| !present.contains(commit));
            present.into_iter().for_each(|commit| self.remember(commit));
        }
        Ok(unknown)
    }

    pub(crate) fn remember(&self, commit: String) {
        let mut commits = self.remembered();
        if commits.len() >= MAX_REMEMBERED_COMMITS {
            commits.clear();
        }
        commits.insert(commit);
    }

    fn remembered(&self) -> MutexGuard<'_, HashSet<String>> {
        self.commits.lock().unwrap_or_else(PoisonError::into_inner)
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
        let make = || async {
            let tree = &self.git("mktree").text().await?;
            let new = NewCommit { tree, parents: &[], message: "Start empty", author: None, time: Some(0) };
            self.commit(new).await.inspect(|commit| self.remember(commit.clone()))
        };
        self.empty_commit.get_or_try_init(make).await.cloned()
    }
}

impl Deref for Mirror {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repository
    }
}
