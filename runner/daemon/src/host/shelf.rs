//! What a runner keeps warm: mirrors, the bases of overlays, caches and images. Any of it can be had again, so it is removed
//! when it has gone unused or the disk is short, but never while an attempt has it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use baton_workspace::files;

pub(super) const MIRRORS: &str = "mirrors";
pub(super) const BASES: &str = "bases";
pub(super) const CACHES: &str = "caches";
pub(super) const IMAGES: &str = "images";
/// A mirror gathers the commits of every run, so even one in daily use is made anew now and then.
const MIRROR_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct Shelf {
    folder: PathBuf,
    borrowers: Arc<Borrowers>,
}

/// How many have each folder.
#[derive(Default)]
struct Borrowers(Mutex<HashMap<PathBuf, usize>>);

/// Keeps a folder, and all in it, until it is dropped.
pub(crate) struct InUse {
    borrowers: Arc<Borrowers>,
    path: PathBuf,
}

struct Item {
    path: PathBuf,
    unused_for: Duration,
}

impl Shelf {
    pub(super) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), borrowers: Arc::default() }
    }

    pub fn borrow(&self, path: &Path) -> InUse {
        *self.borrowers.lock().entry(path.to_owned()).or_default() += 1;
        InUse { borrowers: self.borrowers.clone(), path: path.to_owned() }
    }

    /// Goes from the longest unused on, and removes each item for which `should_go` holds of that time.
    pub(super) fn reclaim(&self, should_go: impl Fn(Duration) -> bool) -> std::io::Result<()> {
        let trash = self.folder.join("trash");
        files::remove_tree(&trash)?;
        let mut items = self.items();
        items.sort_by_key(|item| std::cmp::Reverse(item.unused_for));
        for Item { path, unused_for } in items {
            let is_worn = path.starts_with(self.folder.join(MIRRORS)) && age_of(&path.join("HEAD")) > MIRROR_LIFETIME;
            if (is_worn || should_go(unused_for)) && self.move_unless_borrowed(&path, &trash) {
                tracing::info!(path = %path.display(), "no longer kept warm");
                files::remove_tree(&trash)?;
            }
        }
        Ok(())
    }

    /// A move, so that nobody finds it half removed.
    pub fn move_unless_borrowed(&self, path: &Path, to: &Path) -> bool {
        let borrowers = self.borrowers.lock();
        !path.ancestors().any(|folder| borrowers.contains_key(folder)) && fs::rename(path, to).is_ok()
    }

    fn items(&self) -> Vec<Item> {
        let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let projects = [MIRRORS, BASES, CACHES, IMAGES].into_iter().flat_map(|kind| entries(self.folder.join(kind)));
        projects.flat_map(entries).map(|path| Item { unused_for: age_of(&path), path }).collect()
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
}
