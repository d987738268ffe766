//! A runner's files: its attempts' folders, and the mirrors, bases of overlays, caches and images that it keeps warm.
//!
//! Any of it can be had again, so it is removed when it has gone unused or the disk is short, but never while an
//! attempt has it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use baton_workspace::{Mirror, files};
use tokio::sync::OwnedMutexGuard;

const ATTEMPTS: &str = "attempts";
const MIRRORS: &str = "mirrors";
const BASES: &str = "bases";
const CACHES: &str = "caches";
const IMAGES: &str = "images";
/// Starts the name of all that is being removed. A folder for those could not be made on a full disk.
const TRASH: &str = "trash";
/// A mirror gathers the commits of every run, so even one in daily use is made anew now and then.
const MIRROR_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct Shelf {
    folder: PathBuf,
    borrowers: Arc<Borrowers>,
    /// Each remembers which commits it has.
    mirrors: Mutex<HashMap<PathBuf, Mirror>>,
    locks: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

/// How many have each folder.
#[derive(Default)]
struct Borrowers(Mutex<HashMap<PathBuf, usize>>);

/// Keeps a folder, and all in it, until it is dropped.
pub(crate) struct InUse {
    borrowers: Arc<Borrowers>,
    path: PathBuf,
}

impl Shelf {
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            borrowers: Arc::default(),
            mirrors: Mutex::default(),
            locks: Mutex::default(),
        }
    }

    pub fn attempts(&self) -> PathBuf {
        self.folder.join(ATTEMPTS)
    }

    /// Projects share no mirror, because a sandbox can read all of its own.
    pub fn mirror(&self, project: &str, repository: &str) -> PathBuf {
        self.folder.join(MIRRORS).join(project).join(repository)
    }

    pub fn bases(&self, project: &str) -> PathBuf {
        self.folder.join(BASES).join(project)
    }

    pub fn cache(&self, project: &str, key: &str) -> PathBuf {
        self.folder.join(CACHES).join(project).join(key)
    }

    /// Projects share none, so that one project's credentials never serve another.
    pub(super) fn images(&self, project: &str) -> PathBuf {
        self.folder.join(IMAGES).join(project)
    }

    pub fn borrow(&self, path: &Path) -> InUse {
        *self.borrowers.lock().entry(path.to_owned()).or_default() += 1;
        InUse { borrowers: self.borrowers.clone(), path: path.to_owned() }
    }

    /// The turn to create a folder or to add to it.
    pub async fn lock(&self, path: &Path) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.lock().unwrap_or_else(PoisonError::into_inner);
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            locks.entry(path.to_owned()).or_default().clone()
        };
        lock.lock_owned().await
    }

    /// The caller has the path's turn.
    pub fn open_mirror(&self, path: &Path) -> baton_workspace::Result<Mirror> {
        let mut mirrors = self.mirrors.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(mirror) = mirrors.get(path).filter(|mirror| mirror.exists()) {
            return Ok(mirror.clone());
        }
        let mirror = Mirror::open(path)?;
        mirrors.retain(|_, mirror| mirror.exists());
        mirrors.insert(path.to_owned(), mirror.clone());
        Ok(mirror)
    }

    /// Call it before anything is borrowed.
    pub(super) fn clear_last_start(&self) -> io::Result<()> {
        let image_drafts = self.kept(IMAGES).filter(|image| is_named(image, baton_images::DRAFT_PREFIX));
        for unfinished in image_drafts.chain(self.unfinished_in_mirrors()) {
            // One that stays is no reason not to start.
            let _ = remove(&unfinished);
        }
        files::remove_tree(&self.attempts())?;
        // They are never synced, so a power cut may have damaged them.
        files::remove_tree(&self.folder.join(BASES))
    }

    /// Removes what ended attempts have left. Then goes from the longest unused on, and removes each item for which
    /// `should_go` holds of that time. One that resists keeps no other from going, and its error is returned.
    pub(super) fn reclaim(&self, should_go: impl Fn(Duration) -> bool) -> io::Result<()> {
        let mut outcome = Ok(());
        for trash in entries(self.folder.clone()).filter(|entry| is_named(entry, TRASH)) {
            outcome = outcome.and(remove(&trash));
        }
        for leftover in entries(self.attempts()).chain(self.unfinished_in_mirrors()) {
            outcome = outcome.and(self.discard(&leftover));
        }
        for (unused_for, path) in self.longest_unused_first() {
            let is_worn = path.starts_with(self.folder.join(MIRRORS)) && age_of(&path.join("HEAD")) > MIRROR_LIFETIME;
            if is_worn || should_go(unused_for) {
                outcome = outcome.and(self.discard(&path));
            }
        }
        outcome
    }

    /// Unless it is borrowed.
    fn discard(&self, path: &Path) -> io::Result<()> {
        let trash = self.folder.join(format!("{TRASH}-{:x}", fastrand::u64(..)));
        if !self.move_unless_borrowed(path, &trash) {
            return Ok(());
        }
        tracing::info!(path = %path.display(), "no longer kept");
        remove(&trash)
    }

    /// A move, so that nobody finds it half removed.
    pub fn move_unless_borrowed(&self, path: &Path, to: &Path) -> bool {
        let borrowers = self.borrowers.lock();
        !path.ancestors().any(|folder| borrowers.contains_key(folder)) && fs::rename(path, to).is_ok()
    }

    fn longest_unused_first(&self) -> Vec<(Duration, PathBuf)> {
        let paths = [MIRRORS, BASES, CACHES, IMAGES].into_iter().flat_map(|kind| self.kept(kind));
        let mut items: Vec<_> = paths.map(|path| (age_of(&path), path)).collect();
        items.sort_by_key(|(unused_for, _)| std::cmp::Reverse(*unused_for));
        items
    }

    fn unfinished_in_mirrors(&self) -> impl Iterator<Item = PathBuf> {
        self.kept(MIRRORS).flat_map(|mirror| Mirror::unfinished_files(&mirror))
    }

    /// Those of every project.
    fn kept(&self, kind: &str) -> impl Iterator<Item = PathBuf> {
        entries(self.folder.join(kind)).flat_map(entries)
    }
}

impl Borrowers {
    fn lock(&self) -> MutexGuard<'_, HashMap<PathBuf, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        // The folder's own time says when it was last used. It may never have been made.
        let _ = File::open(&self.path).and_then(|folder| folder.set_modified(SystemTime::now()));
        let mut borrowers = self.borrowers.lock();
        borrowers.entry(self.path.clone()).and_modify(|count| *count -= 1);
        borrowers.retain(|_, count| *count > 0);
    }
}

pub(crate) fn age_of(path: &Path) -> Duration {
    let modified = fs::symlink_metadata(path).and_then(|metadata| metadata.modified());
    modified.ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}

fn remove(path: &Path) -> io::Result<()> {
    if path.is_dir() { files::remove_tree(path) } else { fs::remove_file(path) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    fn backdate(path: &Path, days: u32) {
        File::open(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
    }

    #[test]
    fn the_longest_unused_goes_first_and_nothing_goes_while_it_is_used() {
        let folder = tempfile::tempdir().unwrap();
        let item = |name: &str, days| {
            let path = folder.path().join(name);
            fs::create_dir_all(&path).unwrap();
            fs::write(path.join("HEAD"), "").unwrap();
            backdate(&path, days);
            path
        };
        let items = [("mirrors/web/used", 9), ("images/api/fetching", 9), ("caches/web/old", 5), ("images/web/new", 2)];
        let [used, fetching, old, new] = items.map(|(name, days)| item(name, days));
        let worn = item("mirrors/web/worn", 0);
        backdate(&worn.join("HEAD"), 31);
        let shelf = Shelf::new(folder.path());
        let borrowed = [shelf.borrow(&used), shelf.borrow(fetching.parent().unwrap())];

        // As if the disk were short until one has gone.
        shelf.reclaim(|_| old.exists()).unwrap();
        assert_eq!([&used, &fetching, &old, &new, &worn].map(|path| path.exists()), [true, true, false, true, false]);
        drop(borrowed);
        shelf.reclaim(|unused_for| unused_for > DAY).unwrap();
        assert_eq!([&used, &fetching, &new].map(|path| path.exists()), [true, false, false]);
    }

    #[test]
    fn what_was_cut_short_goes_once_nobody_has_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "").unwrap();
            path
        };
        let in_mirror = |name| file(&format!("mirrors/web/shop/{name}"));
        let whole = ["HEAD", "refs/origin/default", "objects/pack/pack-1.pack"].map(in_mirror);
        let unfinished = ["shallow.lock", "refs/origin/default.lock", "objects/pack/tmp_pack_1", "lfs/tmp/.tmp1"];
        let mut left = unfinished.map(in_mirror).to_vec();
        left.push(file("attempts/7-1/workspace/file"));
        let shelf = Shelf::new(folder.path());

        let borrowed = [shelf.borrow(&shelf.mirror("web", "shop")), shelf.borrow(&shelf.attempts().join("7-1"))];
        shelf.reclaim(|_| false).unwrap();
        assert!(left.iter().all(|path| path.exists()));
        drop(borrowed);
        shelf.reclaim(|_| false).unwrap();
        assert!(!left.iter().any(|path| path.exists()));

        let lock = in_mirror("packed-refs.lock");
        shelf.clear_last_start().unwrap();
        assert!(!lock.exists() && whole.iter().all(|path| path.exists()));
    }
}
