//! Adds one commit to a branch. It never forces, and never moves a branch that is checked out.

use crate::merge::MergedTree;
use crate::repository::NewCommit;
use crate::{Author, Origin, Repository, Result};

/// Every commit that Baton makes for a run has it.
pub const RUN_TRAILER: &str = "Baton-Run";
const SNAPSHOT_TRAILER: &str = "Baton-Snapshot";

pub struct Delivery<'a> {
    /// The commit that the run started from.
    pub base: &'a str,
    /// The commit whose files are to be delivered.
    pub snapshot: &'a str,
    pub branch: &'a str,
    /// Set for a branch that others work on too, where a repeat could undo what they have done since.
    pub is_shared: bool,
    /// It ends with trailers.
    pub message: &'a str,
    pub author: &'a Author,
    /// The repository to push to. Without one, the commit is only made.
    pub origin: Option<&'a Origin>,
    pub earlier: Option<Earlier<'a>>,
}

/// The last delivery of the same run, or task, to the same branch.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub snapshot: &'a str,
    pub commit: &'a str,
}

/// What a delivery comes to, before anything is pushed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Prepared {
    /// The run changed no file.
    Nothing,
    /// The branch has the change, in this commit.
    There {
        commit: String,
        previous: Option<String>,
    },
    New {
        commit: String,
        tip: Option<String>,
    },
    /// `tree` has the markers.
    Conflicts {
        files: Vec<String>,
        tree: String,
        tip: String,
    },
}

impl Repository {
    /// Preparing again after a push adds nothing, so a crash in between is harmless.
    pub async fn prepare(&self, delivery: &Delivery<'_>) -> Result<Prepared> {
        let Delivery { base, snapshot, branch, earlier, .. } = *delivery;
        let is_unchanged = self.tree_of(snapshot).await? == self.tree_of(base).await?;
        if is_unchanged && !self.has_work_to_take_back(earlier, base).await? {
            return Ok(Prepared::Nothing);
        }
        let tip = match delivery.origin {
            Some(origin) => self.fetch_branch(origin, branch, base).await?,
            None => earlier.map(|earlier| earlier.commit.to_owned()),
        };
        let Some(tip) = tip else {
            if is_unchanged {
                return Ok(Prepared::Nothing);
            }
            let commit = self.commit_for(delivery, &self.tree_of(snapshot).await?, &[base]).await?;
            return Ok(Prepared::New { commit, tip: None });
        };
        match self.made_before(delivery, &tip).await? {
            Some(commit) => Ok(Prepared::There { previous: self.commit_named(&format!("{commit}^")).await?, commit }),
            None => self.commit_onto(tip, delivery).await,
        }
    }

    /// Returns false if someone else has moved the branch from `tip` meanwhile.
    pub async fn publish(&self, origin: &Origin, branch: &str, commit: &str, tip: Option<&str>) -> Result<bool> {
        match self.push(origin, branch, commit).await {
            Ok(()) => Ok(true),
            Err(_) if self.branch_in(origin, branch).await?.as_deref() != tip => Ok(false),
            Err(error) => Err(error),
        }
    }

    async fn has_work_to_take_back(&self, earlier: Option<Earlier<'_>>, base: &str) -> Result<bool> {
        let Some(earlier) = earlier else { return Ok(false) };
        Ok(self.merge_trees(base, earlier.commit).await?.tree != self.tree_of(base).await?)
    }

    async fn made_before(&self, delivery: &Delivery<'_>, tip: &str) -> Result<Option<String>> {
        if !delivery.is_shared {
            return Ok(None);
        }
        let trailer = format!("--grep=^{SNAPSHOT_TRAILER}: {}$", delivery.snapshot);
        let found = self.git("rev-list").args(["--max-count=1", &trailer, tip, "--not", delivery.base]).text().await?;
        Ok(Some(found).filter(|commit| !commit.is_empty()))
    }

    async fn commit_onto(&self, tip: String, delivery: &Delivery<'_>) -> Result<Prepared> {
        let Delivery { base, snapshot, .. } = *delivery;
        let MergedTree { tree, conflicts } = match delivery.earlier {
            Some(earlier) if self.builds_on(earlier, snapshot, &tip).await? => {
                self.merge_trees_from(earlier.snapshot, &tip, snapshot).await?
            }
            _ => self.merge_trees(&tip, snapshot).await?,
        };
        if !conflicts.is_empty() {
            return Ok(Prepared::Conflicts { files: conflicts, tree, tip });
        }
        let has_base = self.is_ancestor(base, &tip).await?;
        // A pull request whose conflict was resolved its own way has the same files, and needs the other parent.
        if tree == self.tree_of(&tip).await? && (has_base || delivery.earlier.is_none()) {
            return Ok(Prepared::There { commit: tip.clone(), previous: Some(tip) });
        }
        let parents: &[&str] = match has_base {
            true => &[&tip],
            false if self.is_ancestor(&tip, base).await? => &[base],
            false => &[&tip, base],
        };
        Ok(Prepared::New { commit: self.commit_for(delivery, &tree, parents).await?, tip: Some(tip) })
    }

    /// Whether the branch has the earlier files without their history, which git could not know. A snapshot that lacks
    /// a person's commit which the earlier one had must not count as taking that back.
    async fn builds_on(&self, earlier: Earlier<'_>, snapshot: &str, tip: &str) -> Result<bool> {
        if !self.is_ancestor(earlier.commit, tip).await? || self.is_ancestor(earlier.commit, snapshot).await? {
            return Ok(false);
        }
        let shared = self.git("merge-base").args([earlier.snapshot, tip]).optional_text().await?;
        let Some(shared) = shared else { return Ok(true) };
        let by_people = ["--max-count=1", "--invert-grep", &format!("--grep=^{RUN_TRAILER}: ")];
        Ok(self.git("rev-list").args(by_people).args([&shared, "--not", snapshot]).text().await?.is_empty())
    }

    async fn commit_for(&self, delivery: &Delivery<'_>, tree: &str, parents: &[&str]) -> Result<String> {
        let message = &match delivery.is_shared {
            true => format!("{}\n{SNAPSHOT_TRAILER}: {}", delivery.message, delivery.snapshot),
            false => delivery.message.to_owned(),
        };
        self.commit(NewCommit { tree, parents, message, author: Some(delivery.author), time: None }).await
    }

    /// A merge with these files, for a run to go on from.
    pub async fn join(&self, tree: &str, parents: [&str; 2], message: &str) -> Result<String> {
        self.commit(NewCommit { tree, parents: &parents, message, author: None, time: None }).await
    }

    /// Brings the branch's commit here, if the branch exists. `base` is a commit that both may have.
    pub async fn fetch_branch(&self, origin: &Origin, branch: &str, base: &str) -> Result<Option<String>> {
        let Some(tip) = self.branch_in(origin, branch).await? else { return Ok(None) };
        self.fetch_commit(origin, &tip, &[base]).await?;
        Ok(Some(tip))
    }

    pub(crate) async fn branch_in(&self, origin: &Origin, branch: &str) -> Result<Option<String>> {
        Ok(self.list(origin, &[&format!("refs/heads/{branch}")]).await?.branch(branch).map(str::to_owned))
    }
}
