//! Merges without a checkout.

use std::path::Path;

use crate::git::{fields, text_of};
use crate::repository::NewCommit;
use crate::{Repository, Result, files};

/// Git merges no larger file line by line.
const MAX_MERGED_FILE_BYTES: u64 = 1 << 30;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Merged {
    pub commit: String,
    /// Files that hold conflict markers.
    pub conflicts: Vec<String>,
}

pub(crate) struct MergedTree {
    pub tree: String,
    pub conflicts: Vec<String>,
}

/// Whether a file still has a marker of one of these merges, which name each side by its commit.
pub fn has_conflict_markers(root: &Path, file: &Path) -> bool {
    let is_commit = |label: &[u8]| label.get(..40).is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit));
    let is_marker = |line: &[u8]| line.strip_prefix(b"<<<<<<< ").is_some_and(is_commit);
    let content = files::read(root, file, MAX_MERGED_FILE_BYTES).unwrap_or_default();
    content.split(|&byte| byte == b'\n').any(is_marker)
}

impl Repository {
    /// Merges the others into the first, in order. The same commits always give the same merge.
    pub async fn merge(&self, first: &str, others: &[String]) -> Result<Merged> {
        let mut merged = Merged { commit: first.to_owned(), conflicts: Vec::new() };
        for other in others {
            if self.is_ancestor(other, &merged.commit).await? {
                continue;
            }
            if self.is_ancestor(&merged.commit, other).await? {
                merged.commit.clone_from(other);
                continue;
            }
            let MergedTree { tree, conflicts } = self.merge_trees(&merged.commit, other).await?;
            let parents = [merged.commit.as_str(), other];
            let time = Some(self.newest_time(&parents).await?);
            let message = "Merge parallel work";
            merged.commit =
                self.commit(NewCommit { tree: &tree, parents: &parents, message, author: None, time }).await?;
            merged.conflicts.extend(conflicts);
        }
        merged.conflicts.sort();
        merged.conflicts.dedup();
        Ok(merged)
    }

    pub(crate) async fn merge_trees(&self, ours: &str, theirs: &str) -> Result<MergedTree> {
        let options = ["--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories"];
        let (_, output) =
            self.git("merge-tree").args(options).args(["--end-of-options", ours, theirs]).answer().await?;
        let mut fields = fields(&output).map(text_of);
        Ok(MergedTree { tree: fields.next().unwrap_or_default(), conflicts: fields.collect() })
    }

    /// Merges as if both sides had come from `base`, whatever their history says.
    pub(crate) async fn merge_trees_from(&self, base: &str, ours: &str, theirs: &str) -> Result<MergedTree> {
        // `merge-tree --merge-base` does this from git 2.40 on.
        let mut sides = Vec::new();
        for side in [ours, theirs] {
            let tree = self.tree_of(side).await?;
            sides.push(
                self.commit(NewCommit { tree: &tree, parents: &[base], message: side, author: None, time: Some(0) })
                    .await?,
            );
        }
        self.merge_trees(&sides[0], &sides[1]).await
    }

    async fn newest_time(&self, commits: &[&str]) -> Result<u64> {
        let listing =
            self.git("rev-list").args(["--no-walk", "--timestamp", "--end-of-options"]).args(commits).text().await?;
        Ok(listing.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).max().unwrap_or(0))
    }
}
