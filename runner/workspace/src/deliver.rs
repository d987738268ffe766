//! Adds one commit to a branch. It never forces, and never moves a branch that is checked out.

use std::path::Path;

use crate::git::{Settings, complaint_in, text_of};
use crate::merge::MergedTree;
use crate::repository::NewCommit;
use crate::{Author, Error, Repository, Result};

/// How often to start over when someone else moves the branch at the same moment.
const TRIES: usize = 5;

/// Whatever the repository's own settings say.
const RECEIVE_PACK: &str = "--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack";

pub struct Delivery<'a> {
    /// The commit that the run started from.
    pub base: &'a str,
    /// The commit whose files are to be delivered.
    pub snapshot: &'a str,
    pub branch: &'a str,
    pub message: &'a str,
    pub author: &'a Author,
    /// The repository to push to. Without one, the commit is only made.
    pub origin: Option<&'a Path>,
    pub earlier: Option<Earlier<'a>>,
}

/// The same run's last delivery to the same branch.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub snapshot: &'a str,
    pub commit: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Delivered {
    /// The run changed no file.
    Nothing,
    /// `commit` is `previous` if the branch had the change already.
    Commit {
        commit: String,
        previous: Option<String>,
    },
    Conflicts(Vec<String>),
}

impl Repository {
    /// Doing it again adds nothing, so a crash after the push is harmless.
    pub async fn deliver(&self, delivery: &Delivery<'_>) -> Result<Delivered> {
        let is_unchanged = self.tree_of(delivery.snapshot).await? == self.tree_of(delivery.base).await?;
        if is_unchanged && delivery.earlier.is_none() {
            return Ok(Delivered::Nothing);
        }
        let Some(origin) = delivery.origin else {
            return self.commit_onto(delivery.earlier.map(|earlier| earlier.commit), delivery).await;
        };
        let mut tries_left = TRIES;
        loop {
            let tip = self.fetch_branch(origin, delivery.branch, delivery.base).await?;
            let delivered = self.commit_onto(tip.as_deref(), delivery).await?;
            let pushed = match &delivered {
                Delivered::Commit { commit, .. } if Some(commit) != tip.as_ref() => {
                    self.push(origin, delivery.branch, commit).await
                }
                _ => Ok(()),
            };
            tries_left -= 1;
            if pushed.is_ok() || tries_left == 0 || self.branch_in(origin, delivery.branch).await? == tip {
                return pushed.map(|()| delivered);
            }
        }
    }

    async fn commit_onto(&self, tip: Option<&str>, delivery: &Delivery<'_>) -> Result<Delivered> {
        let Delivery { base, snapshot, message, author, .. } = *delivery;
        let commit = async |tree: &str, parents: &[&str]| {
            self.commit(NewCommit { tree, parents, message, author: Some(author), time: None }).await
        };
        let Some(tip) = tip else {
            return Ok(Delivered::Commit {
                commit: commit(&self.tree_of(snapshot).await?, &[base]).await?,
                previous: None,
            });
        };

        let MergedTree { tree, conflicts } = match delivery.earlier {
            // The branch has the earlier files without their history, which git could not know.
            Some(earlier) if self.is_ancestor(earlier.commit, tip).await? => {
                self.merge_trees_from(earlier.snapshot, tip, snapshot).await?
            }
            _ => self.merge_trees(tip, snapshot).await?,
        };
        let commit = if !conflicts.is_empty() {
            return Ok(Delivered::Conflicts(conflicts));
        } else if tree == self.tree_of(tip).await? {
            tip.to_owned()
        } else if self.is_ancestor(base, tip).await? {
            commit(&tree, &[tip]).await?
        } else if self.is_ancestor(tip, base).await? {
            commit(&tree, &[base]).await?
        } else {
            commit(&tree, &[tip, base]).await?
        };
        Ok(Delivered::Commit { commit, previous: Some(tip.to_owned()) })
    }

    /// Brings the branch's commit here, if the branch exists. `base` is a commit that both have.
    async fn fetch_branch(&self, origin: &Path, branch: &str, base: &str) -> Result<Option<String>> {
        let Some(tip) = self.branch_in(origin, branch).await? else { return Ok(None) };
        if !self.has(&tip).await? {
            // Only refs tell the other side what it need not send.
            self.git("update-ref").args([&format!("refs/bases/{base}"), base]).run().await?;
            let options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--"];
            self.git_with(Settings::Users, "fetch").args(options).arg(origin).arg(&tip).run().await?;
        }
        Ok(Some(tip))
    }

    pub(crate) async fn branch_in(&self, origin: &Path, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        let listing = self.git_with(Settings::Users, "ls-remote").arg("--").arg(origin).arg(&name).text().await?;
        let mut refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.to_owned()))
    }

    /// Succeeds only if the branch is new or `commit` descends from it, at the moment that it moves.
    pub(crate) async fn push(&self, origin: &Path, branch: &str, commit: &str) -> Result<()> {
        let options =
            ["--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no", RECEIVE_PACK];
        let push = self.git_with(Settings::Users, "push").args(options).arg("--").arg(origin);
        let output = push.arg(format!("{commit}:refs/heads/{branch}")).finish().await?;
        if output.status.success() {
            return Ok(());
        }
        let report = text_of(&output.stdout);
        let summary = report.lines().find_map(|line| line.strip_prefix("!\t")?.split('\t').nth(1));
        let complaint = match summary {
            Some(summary) if summary.contains("checked out") => {
                "it is checked out; deliver to another branch".to_owned()
            }
            _ => complaint_in(&output.stderr),
        };
        Err(Error::Push { repository: origin.to_owned(), branch: branch.to_owned(), complaint })
    }
}
