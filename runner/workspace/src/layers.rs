//! Checkouts that say what a node has touched, so that a snapshot costs what changed and not what is there.
//!
//! One kind is an overlay on a [`Base`], whose upper folder holds all that was written. The other began empty.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use walkdir::WalkDir;

use crate::checkout::copy_index;
use crate::git::{fields, path_of};
use crate::{At, Checkout, Mirror, Result, blocking, files};

/// Git holds each file against each of them, so with more a look at the whole checkout is quicker.
const MAX_TOUCHED: usize = 256;
/// An upper folder with one of these has nothing to do with the lower one of its name.
const REPLACEMENT_MARKS: [&str; 2] = ["trusted.overlay.opaque", "trusted.overlay.redirect"];
/// What was written in so short a time is also quick to read again.
const SMALL_FILL: Duration = Duration::from_millis(100);
/// The clock that stamps files is behind by up to a tick.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// A commit's files and their index, which many checkouts lie on and none changes.
pub struct Base {
    pub folder: PathBuf,
    pub commit: String,
}

#[derive(Clone)]
pub(crate) struct Layers {
    lower: Option<PathBuf>,
    upper: PathBuf,
    /// What was laid over the lower one. If that lacks it, its removal leaves no trace in the upper one.
    laid: Vec<PathBuf>,
    /// Nothing was laid over the lower one, which has the node's own index too.
    pub is_bare: bool,
}

impl Base {
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Fills its folder. `give` makes a folder the sandbox's own.
    pub async fn fill(
        &self,
        mirror: &Mirror,
        give: impl Fn(&Path) -> io::Result<()> + Clone + Send + 'static,
    ) -> Result<()> {
        let began = since_epoch().saturating_sub(CLOCK_TICK);
        let checkout = Checkout::lay(mirror.clone(), &self.commit, &self.files(), &self.folder).await?;
        let (files, give_files) = (self.files(), give.clone());
        blocking(&self.folder, move || give_files(&files).at(&files)).await?;
        tokio::time::sleep(pause_before_index(began, since_epoch())).await;
        checkout.refresh().await?;
        let git_dir = self.files().join(".git");
        fs::create_dir(&git_dir)
            .and_then(|()| copy_index(&self.folder.join("index"), &git_dir.join("index")))
            .at(&git_dir)?;
        give(&git_dir).at(&git_dir)
    }

    /// Whether so few files differ that the commit is better laid over it than anew. Other attributes could
    /// change the bytes of any file.
    pub async fn is_near(&self, mirror: &Mirror, commit: &str) -> bool {
        let compare =
            mirror.git("diff-tree").args(["-r", "-z", "--name-only", "--end-of-options", &self.commit, commit]);
        let Ok(names) = compare.bytes().await else { return false };
        let has_other_attributes = fields(&names).any(|name| path_of(name).ends_with(".gitattributes"));
        !has_other_attributes && fields(&names).count() <= MAX_TOUCHED / 2
    }
}

impl Checkout {
    /// For the commit without files.
    pub fn empty(mirror: Mirror, commit: &str, folder: &Path, private: &Path) -> Result<Self> {
        let layers = Layers { lower: None, upper: folder.to_owned(), laid: Vec::new(), is_bare: true };
        Self::unlaid(mirror, commit, folder, private, Some(layers))
    }

    /// `folder` is an overlay of `upper` on the base. Also returns the paths that were written.
    pub async fn lay_over(
        mirror: Mirror,
        commit: &str,
        (base, upper): (&Base, &Path),
        folder: &Path,
        private: &Path,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let is_bare = base.commit == commit;
        let checkout = Self::unlaid(mirror, commit, folder, private, None)?;
        // Git never writes to an index, and only replaces it.
        fs::hard_link(base.folder.join("index"), private.join("index")).at(private)?;
        if !is_bare {
            // With both commits named, git looks only at the files that differ.
            checkout.git("read-tree").args(["--reset", "-u", "--end-of-options", &base.commit, commit]).run().await?;
        }
        let written = WalkDir::new(upper).min_depth(1).into_iter().flatten();
        let written = written.filter_map(|entry| Some(entry.path().strip_prefix(upper).ok()?.to_owned()));
        let laid: Vec<_> = written.filter(|path| folder.join(path).symlink_metadata().is_ok()).collect();
        let layers = Layers { lower: Some(base.files()), upper: upper.to_owned(), laid: laid.clone(), is_bare };
        Ok((Self { layers: Some(layers), ..checkout }, laid))
    }

    /// Paths at or below which lies all that may have changed. `None` if that is not known.
    pub(crate) fn touched(&self) -> Option<Vec<PathBuf>> {
        let layers = self.layers.as_ref()?;
        let (mut touched, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            touched.extend(layers.vanished_from(&folder).cloned());
            for entry in fs::read_dir(layers.upper.join(&folder)).ok()? {
                let entry = entry.ok()?;
                let path = folder.join(entry.file_name());
                match entry.file_type().ok()? {
                    _ if path == Path::new(".git") => {}
                    kind if kind.is_dir() && layers.is_merged(&path) && !layers.is_repository(&path) => {
                        folders.push(path)
                    }
                    _ if touched.len() >= MAX_TOUCHED => return None,
                    _ => touched.push(path),
                }
            }
        }
        Some(touched)
    }

    /// Readies it for git: opens its folders to their owner, and removes pipes and sockets. No sandbox may run.
    pub fn tidy(&self) -> impl FnOnce() -> io::Result<()> + Send + 'static {
        let (folder, touched) = (self.folder.clone(), self.touched());
        move || match touched {
            None => files::tidy(&folder),
            Some(touched) => {
                files::open_to_owner(&folder)?;
                touched.iter().try_for_each(|path| files::tidy_path(&folder.join(path)))
            }
        }
    }
}

impl Layers {
    /// Whether an upper folder only adds to a lower one.
    fn is_merged(&self, folder: &Path) -> bool {
        let has_mark = |mark: &&str| rustix::fs::lgetxattr(self.upper.join(folder), *mark, &mut [0_u8; 0][..]).is_ok();
        let below = self.lower.as_ref().and_then(|lower| fs::symlink_metadata(lower.join(folder)).ok());
        below.is_some_and(|below| below.is_dir()) && !REPLACEMENT_MARKS.iter().any(has_mark)
    }

    fn vanished_from(&self, folder: &Path) -> impl Iterator<Item = &PathBuf> {
        let laid_there = self.laid.iter().filter(move |path| path.parent() == Some(folder));
        laid_there.filter(|path| self.upper.join(path).symlink_metadata().is_err())
    }

    /// Git takes no path that leads into a nested repository.
    fn is_repository(&self, folder: &Path) -> bool {
        self.upper.join(folder).join(".git").symlink_metadata().is_ok()
    }
}

/// Git counts in whole seconds. It reads a file at every look if that is as new as the index, and can miss a change
/// to any other in the second of its last one. So an index is written in the second of all its files, or after it.
fn pause_before_index(began: Duration, now: Duration) -> Duration {
    if began.as_secs() == now.as_secs() && now.saturating_sub(began) <= SMALL_FILL {
        return Duration::ZERO;
    }
    Duration::from_secs(now.as_secs() + 1) + CLOCK_TICK - now
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_base_within_one_second_gets_its_index_at_once() {
        let pause = |began, now| pause_before_index(Duration::from_millis(began), Duration::from_millis(now));
        assert_eq!(pause(7100, 7150), Duration::ZERO);
        assert_eq!(pause(7100, 7600), Duration::from_millis(420));
        assert_eq!(pause(7990, 8010), Duration::from_millis(1010));
    }
}
