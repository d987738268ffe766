//! Lays a workspace as an overlay on a checkout that the runner keeps, in a time that does not depend on its size.

use std::fs;
use std::path::{Path, PathBuf};

use baton_proto::v1::Lfs;
use baton_workspace::{Base, Checkout, Mirror};

use super::Result;
use super::history::checkouts;
use super::process::Process;
use crate::host::overlay::Overlay;
use crate::host::{InUse, age_of};

/// For each repository: enough for a few branches that are far apart.
const BASES_KEPT: usize = 3;

/// Keeps a workspace mounted, and its base from being removed.
pub(super) struct Mounted {
    _overlay: Overlay,
    _base: InUse,
}

impl Process<'_> {
    /// A cache is moved into place, which an overlay does not allow. And a build that has one trusts the
    /// files' times, which in a base are old.
    pub(super) fn can_use_overlay(&self) -> bool {
        let has_cache = self.job.cache.as_ref().is_some_and(|cache| !cache.patterns.is_empty());
        let has_submodules = self.attempt.plan.extras.as_ref().is_some_and(|extras| !extras.submodules.is_empty());
        let is_one_repository = !has_submodules && checkouts(&self.job.input).len() == 1;
        let shares_a_base = self.attempt.host().has_overlays && !self.job.hides_other_commits;
        shares_a_base && !has_cache && is_one_repository && self.attempt.lfs() != Lfs::Fetch
    }

    pub(super) async fn lay_overlay(
        &self,
        mirror: &Mirror,
        (repository, commit): (&str, &str),
        folder: &Path,
        private: &Path,
    ) -> Result<Checkout> {
        let (base, in_use) = self.base_for(mirror, repository, commit).await?;
        let upper = private.join("upper");
        fs::create_dir_all(&upper)?;
        self.attempt.host().user.give(&upper)?;
        let overlay = Overlay::mount(&base.files(), &upper, folder)?;
        self.attempt.keep_mounted(Mounted { _overlay: overlay, _base: in_use });
        let (checkout, written) = Checkout::lay_over(mirror.clone(), commit, (&base, &upper), folder, private).await?;
        written.iter().try_for_each(|path| self.cell.give_path(folder, path))?;
        Ok(checkout)
    }

    /// The commit's own, else one that is near, else a new one.
    async fn base_for(&self, mirror: &Mirror, repository: &str, commit: &str) -> Result<(Base, InUse)> {
        let (shelf, prefix) = (self.attempt.shelf(), format!("{repository}-"));
        let bases = shelf.bases(&self.attempt.plan.project);
        let own = Base { folder: bases.join(format!("{prefix}{commit}")), commit: commit.to_owned() };
        let in_use = shelf.borrow(&own.folder);
        let _turn = shelf.lock(&own.folder).await;
        if own.folder.exists() {
            return Ok((own, in_use));
        }
        let others = latest_first(&bases, &prefix);
        for (folder, other_commit) in others.iter().cloned() {
            let other = Base { folder, commit: other_commit };
            // Asked first, since a base counts as used once it has been borrowed.
            if other.is_near(mirror, commit).await {
                let other_in_use = shelf.borrow(&other.folder);
                if other.folder.exists() {
                    return Ok((other, other_in_use));
                }
            }
        }

        let draft = Base { folder: self.attempt.folder.join("base"), commit: commit.to_owned() };
        let user = self.attempt.host().user;
        draft.fill(mirror, move |folder| user.give(folder)).await?;
        fs::create_dir_all(&bases)?;
        fs::rename(draft.folder, &own.folder)?;
        for (folder, old_commit) in others.into_iter().skip(BASES_KEPT - 1) {
            // It goes with the attempt's files.
            shelf.move_unless_borrowed(&folder, &self.attempt.folder.join(old_commit));
        }
        Ok((own, in_use))
    }
}

/// The folders whose names are the prefix and a commit, with that.
fn latest_first(bases: &Path, prefix: &str) -> Vec<(PathBuf, String)> {
    let with_commit =
        |entry: fs::DirEntry| Some((entry.path(), entry.file_name().to_str()?.strip_prefix(prefix)?.to_owned()));
    let mut found: Vec<_> = fs::read_dir(bases).into_iter().flatten().flatten().filter_map(with_commit).collect();
    found.sort_by_cached_key(|(folder, _)| age_of(folder));
    found
}
