//! Keeps ignored folders from one attempt of a node to the next.
//!
//! They are moved, never copied, so an attempt has them to itself, and one that runs at the same time
//! starts cold. Their contents are a node's, and the runner never looks inside.

use std::path::{Path, PathBuf};
use std::{fs, io};

use baton_workspace::files;
use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::blocking;
use super::process::Process;
use crate::cell::{HOME_FOLDER, Place, WORKSPACE};

/// Lists the kept folders, which lie beside it under their numbers.
const MANIFEST: &str = "folders.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Folder {
    in_home: bool,
    path: PathBuf,
}

struct Pattern {
    in_home: bool,
    glob: GlobMatcher,
    /// How far down a match can lie.
    depth: usize,
}

impl Process<'_> {
    /// A cache is never synced, so a power cut may have damaged it. The attempt then starts colder.
    pub(super) async fn restore_cache(&mut self) {
        let Some((slot, patterns)) = self.cache() else { return };
        let taken = self.attempt.folder.join("cache-in");
        if fs::rename(slot, &taken).is_ok()
            && let Err(error) = self.restore_folders(&taken, &patterns).await
        {
            self.footprint.warnings.push(format!("its cache was damaged, and not all of it was used: {error}"));
        }
    }

    async fn restore_folders(&mut self, taken: &Path, patterns: &[Pattern]) -> io::Result<()> {
        let folders: Vec<Folder> = serde_json::from_slice(&fs::read(taken.join(MANIFEST))?)?;
        // One that was inside another was taken out first.
        for (number, folder) in folders.iter().enumerate().rev() {
            if !patterns.iter().any(|pattern| pattern.matches(folder)) {
                continue;
            }
            if !folder.in_home && !self.is_ignored(&folder.path).await {
                let path = folder.path.display();
                self.footprint.warnings.push(format!("`{path}` is not kept warm, because no .gitignore ignores it"));
                continue;
            }
            self.move_into_place(&taken.join(number.to_string()), folder)?;
        }
        Ok(())
    }

    fn move_into_place(&self, kept: &Path, folder: &Folder) -> io::Result<()> {
        let root = self.cell.path_of(folder.place());
        let Ok(path) = files::make_way(&root, &folder.path) else { return Ok(()) };
        // The node must be able to write to the folders on the way, even if the move fails.
        self.cell.give_path(&root, folder.path.parent().unwrap_or(Path::new("")))?;
        fs::rename(kept, path)?;
        self.cell.give_path(&root, &folder.path)
    }

    /// Asks the innermost repository, whose files no sandbox has touched yet.
    async fn is_ignored(&self, path: &Path) -> bool {
        let path = self.cell.path_of(WORKSPACE).join(path);
        let in_repository = self
            .repositories
            .iter()
            .rev()
            .find_map(|laid| Some((&laid.checkout, path.strip_prefix(laid.checkout.folder()).ok()?.to_owned())));
        let Some((checkout, path)) = in_repository else { return false };
        checkout.ignores(&path).await.unwrap_or(false)
    }

    /// Call it after the snapshot. A cache is never worth failing an attempt for.
    pub(super) async fn save_cache(&mut self) {
        let Some((slot, patterns)) = self.cache() else { return };
        let (workspace, home) = (self.cell.path_of(WORKSPACE), self.cell.path_of(HOME_FOLDER));
        let (draft, replaced) = (self.attempt.folder.join("cache-out"), self.attempt.folder.join("cache-replaced"));
        let saved = blocking(move || {
            fs::create_dir(&draft)?;
            let mut folders = Vec::new();
            for pattern in &patterns {
                let root = if pattern.in_home { &home } else { &workspace };
                for path in pattern.folders_in(root) {
                    // Go makes its module folders read-only, and a move changes both a folder and its parent.
                    path.ancestors().take(2).try_for_each(|folder| files::open_to_owner(&root.join(folder)))?;
                    fs::rename(root.join(&path), draft.join(folders.len().to_string()))?;
                    folders.push(Folder { in_home: pattern.in_home, path });
                }
            }
            fs::write(draft.join(MANIFEST), serde_json::to_vec(&folders).map_err(io::Error::from)?)?;
            fs::create_dir_all(slot.parent().unwrap_or(&slot))?;
            // An attempt that ran at the same time may have filled it.
            let _ = fs::rename(&slot, replaced);
            Ok(fs::rename(draft, slot)?)
        });
        if let Err(error) = saved.await {
            self.footprint.warnings.push(format!("its cache was not kept: {error}"));
        }
    }

    /// Where the folders are kept between attempts, and which they are.
    fn cache(&self) -> Option<(PathBuf, Vec<Pattern>)> {
        let cache = self.job.cache.as_ref().filter(|cache| !cache.patterns.is_empty())?;
        let slot = self.attempt.shelf().cache(&self.attempt.plan.project, &cache.key);
        Some((slot, cache.patterns.iter().filter_map(|text| Pattern::parse(text)).collect()))
    }
}

impl Folder {
    fn place(&self) -> Place {
        if self.in_home { HOME_FOLDER } else { WORKSPACE }
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let below = text.strip_prefix("~/").unwrap_or(text);
        let glob = GlobBuilder::new(below).literal_separator(true).build().ok()?.compile_matcher();
        let depth = if below.contains("**") { usize::MAX } else { below.split('/').count() };
        Some(Self { in_home: text.starts_with("~/"), glob, depth })
    }

    fn matches(&self, folder: &Folder) -> bool {
        self.in_home == folder.in_home && self.glob.is_match(&folder.path)
    }

    /// The outermost folders that match. No link is followed.
    fn folders_in(&self, root: &Path) -> Vec<PathBuf> {
        let walk = WalkDir::new(root).min_depth(1).max_depth(self.depth).into_iter();
        let mut walk = walk.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != ".git");
        let mut folders = Vec::new();
        while let Some(entry) = walk.next() {
            let path = entry.ok().and_then(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
            if let Some(path) = path.filter(|path| self.glob.is_match(path)) {
                folders.push(path);
                walk.skip_current_dir();
            }
        }
        folders
    }
}
