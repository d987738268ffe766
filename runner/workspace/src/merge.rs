//! Merges without a checkout.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use crate::git::{fields, path_of, text_of};
use crate::repository::NewCommit;
use crate::{Repository, Result, files};

/// Git merges no larger file line by line.
const MAX_MERGED_FILE_BYTES: u64 = 1 << 30;
/// These merges name each side by its commit. This pattern is for git, and [`is_marker`] says the same.
const MARKER: &str = "^<{7} [0-9a-f]{40}";
const MARKER_BYTES: u64 = 48;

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

    /// The files in which a snapshot adds a marker of one of Baton's merges.
    pub async fn files_with_markers(&self, base: &str, snapshot: &str) -> Result<Vec<String>> {
        let options = ["-r", "-z", "--name-only", "-G", MARKER, "--end-of-options", base, snapshot];
        let mut files = Vec::new();
        for file in fields(&self.git("diff-tree").args(options).bytes().await?) {
            let has_one = self.git("grep").args(["--quiet", "-E", MARKER, snapshot]);
            let (is_left, _) = has_one.paths(&[path_of(file)]).answer().await?;
            files.extend(is_left.then(|| text_of(file)));
        }
        Ok(files)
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

/// Whether a file still has a marker of one of these merges. No sandbox may run.
pub fn has_conflict_markers(root: &Path, file: &Path) -> bool {
    let Ok(path) = files::beneath(root, file) else { return false };
    let search = |file: File| has_marker(BufReader::new(file.take(MAX_MERGED_FILE_BYTES)));
    File::open(path).and_then(search).unwrap_or(false)
}

/// Only the start of each line is kept in memory.
fn has_marker(mut content: impl BufRead) -> io::Result<bool> {
    let mut start = Vec::new();
    while content.by_ref().take(MARKER_BYTES).read_until(b'\n', &mut start)? > 0 {
        if is_marker(&start) {
            return Ok(true);
        }
        if !start.ends_with(b"\n") {
            content.skip_until(b'\n')?;
        }
        start.clear();
    }
    Ok(false)
}

fn is_marker(line: &[u8]) -> bool {
    let commit = line.strip_prefix(b"<<<<<<< ").and_then(|label| label.get(..40));
    commit.is_some_and(|commit| commit.iter().all(u8::is_ascii_hexdigit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_starts_a_line_and_names_a_commit() {
        let (marker, filler) = (format!("<<<<<<< {}", "a1".repeat(20)), "x".repeat(MARKER_BYTES as usize));
        let has = |text: String| has_marker(text.as_bytes()).unwrap();
        assert!(has(format!("short\n{filler}{filler}\n{marker}")));
        assert!(!has(format!("{filler}{marker}\n<<<<<<< HEAD\n")));
    }
}
