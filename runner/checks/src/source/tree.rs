//! The files of a checkout, of a commit or of git's index. No link is followed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;
use tempfile::TempDir;

use super::{Skipped, Source, language_of, paths, text_of};
use crate::{Error, Result, git};

const MAX_CODE_BYTES: u64 = 1 << 20;
/// An OpenAPI document can be large.
const MAX_TEXT_BYTES: u64 = 32 << 20;
/// Other people's code, even where it is committed.
const FOREIGN_FOLDERS: [&str; 6] = [".git", "node_modules", "vendor", "third_party", ".venv", "__pycache__"];

pub struct Tree {
    root: PathBuf,
    files: BTreeSet<String>,
    /// Holds the files, if they are no checkout's.
    _export: Option<TempDir>,
}

impl Tree {
    /// All that git does not ignore. The folder need be no repository.
    pub fn in_folder(root: &Path) -> Result<Self> {
        let root = root.canonicalize()?;
        let listed = list(git::command(&root).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]));
        // There are none in a folder that a repository above it ignores.
        let files = listed.ok().filter(|files| !files.is_empty()).unwrap_or_else(|| walk(&root));
        Ok(Self::with(root, files, None))
    }

    pub(crate) fn of_commit(checkout: &Path, commit: &str) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        git::output(git::command(checkout).env("GIT_INDEX_FILE", &index).args(["read-tree", commit]))?;
        Self::export(checkout, Some(&index), scratch)
    }

    /// What a commit would hold now.
    pub(crate) fn staged(checkout: &Path) -> Result<Self> {
        Self::export(checkout, None, tempfile::tempdir()?)
    }

    fn export(checkout: &Path, index: Option<&Path>, scratch: TempDir) -> Result<Self> {
        let git = || {
            let mut git = git::command(checkout);
            git.envs(index.map(|index| ("GIT_INDEX_FILE", index))).env("GIT_LFS_SKIP_SMUDGE", "1");
            git
        };
        let top = scratch.path().canonicalize()?.join("files/");
        let mut prefix = OsString::from("--prefix=");
        prefix.push(&top);
        git::output(git().args(["checkout-index", "--all"]).arg(prefix))?;
        let root = top.join(git::ask(checkout, ["rev-parse", "--show-prefix"])?);
        fs::create_dir_all(&root)?;
        Ok(Self::with(root.canonicalize()?, list(git().args(["ls-files", "-z"]))?, Some(scratch)))
    }

    fn with(root: PathBuf, files: Vec<String>, export: Option<TempDir>) -> Self {
        let is_own = |path: &String| !paths::folder(path).split('/').any(|part| FOREIGN_FOLDERS.contains(&part));
        let is_regular = |path: &String| root.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
        let files = files.into_iter().filter(is_own).filter(is_regular).collect();
        Self { root, files, _export: export }
    }

    /// For a file that a person names, though it is ignored.
    pub fn add(&mut self, path: &str) {
        if self.root.join(path).is_file() {
            self.files.insert(path.to_owned());
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// In order.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }

    /// At any depth. A file is within itself.
    pub fn files_within<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> {
        let from_there = self.files.range::<str, _>((Bound::Included(folder), Bound::Unbounded)).map(String::as_str);
        from_there.take_while(move |path| path.starts_with(folder)).filter(move |path| paths::is_within(path, folder))
    }

    pub fn files_named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.files().filter(move |path| paths::name(path) == name)
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    /// `None` if it is missing, binary or huge.
    pub fn text(&self, path: &str) -> Option<String> {
        self.read(path, MAX_TEXT_BYTES).ok()
    }

    /// For a file that says how to check, and so must not be passed over. Empty if it is missing.
    pub fn text_of_definition(&self, path: &str) -> Result<String> {
        let unusable = |problem: String| Error::not_text(path, &problem);
        if self.has(path) { self.read(path, MAX_TEXT_BYTES).map_err(unusable) } else { Ok(String::new()) }
    }

    /// The error says why it is skipped.
    pub fn code(&self, path: &str) -> Result<String, String> {
        self.read(path, MAX_CODE_BYTES)
    }

    fn read(&self, path: &str, max_bytes: u64) -> Result<String, String> {
        let unreadable = |error| format!("it cannot be read: {error}");
        let file = self.files.get(path).map(|path| self.root.join(path)).ok_or("it is not there")?;
        if file.metadata().map_err(unreadable)?.len() > max_bytes {
            return Err(format!("it is over {} MiB", max_bytes >> 20));
        }
        text_of(&fs::read(file).map_err(unreadable)?)
    }

    /// Looks at each of the files that is in a known language, on all cores. No syntax tree outlives its look.
    pub fn parse_each<'a, T: Send>(
        &self,
        files: impl IntoIterator<Item = &'a str>,
        look: impl Fn(&Source<'a>) -> T + Sync,
    ) -> (Vec<(&'a str, T)>, Vec<Skipped>) {
        let known: Vec<_> = files.into_iter().filter_map(|path| Some((path, language_of(path)?))).collect();
        let look_at = |(path, language): (&'a str, _)| match self
            .code(path)
            .and_then(|text| Source::parse(path, language, &text))
        {
            Ok(source) => {
                let broken = source.first_broken_line().map(|line| Skipped::part(path, line.into()));
                (Some((path, look(&source))), broken)
            }
            Err(reason) => (None, Some(Skipped::whole(path, &reason))),
        };
        let (seen, skipped): (Vec<_>, Vec<_>) = known.into_par_iter().map(look_at).unzip();
        (seen.into_iter().flatten().collect(), skipped.into_iter().flatten().collect())
    }

    /// The files that only one of the two has, or that differ.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let is_equal = |path: &str| have_same_bytes(&self.root.join(path), &other.root.join(path)).unwrap_or(false);
        let differs = |path: &&String| !(self.has(path) && other.has(path) && is_equal(path));
        let all: Vec<_> = self.files.union(&other.files).collect();
        all.into_par_iter().filter(differs).cloned().collect()
    }
}

fn have_same_bytes(one: &Path, other: &Path) -> io::Result<bool> {
    let (mut one, mut other) = (BufReader::new(File::open(one)?), BufReader::new(File::open(other)?));
    loop {
        let (ours, theirs) = (one.fill_buf()?, other.fill_buf()?);
        let count = ours.len().min(theirs.len());
        if count == 0 || ours[..count] != theirs[..count] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        one.consume(count);
        other.consume(count);
    }
}

fn list(git: &mut Command) -> Result<Vec<String>> {
    Ok(String::from_utf8_lossy(&git::output(git)?).split_terminator('\0').map(str::to_owned).collect())
}

/// Those that a tree's files could be in, even empty ones.
pub fn own_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = entries(root).filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()));
    folders.map(ignore::DirEntry::into_path)
}

fn walk(root: &Path) -> Vec<String> {
    entries(root).filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect()
}

fn entries(root: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).parents(false).require_git(false);
    walk.filter_entry(|entry| entry.depth() == 0 || FOREIGN_FOLDERS.iter().all(|name| entry.file_name() != *name));
    walk.build().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_file_of_the_same_size_can_differ() {
        let tree_with = |logo: &[u8]| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("logo.png"), logo).unwrap();
            fs::write(folder.path().join("same.png"), [0; 20_000]).unwrap();
            Tree::with(folder.path().to_owned(), walk(folder.path()), Some(folder))
        };
        assert_eq!(tree_with(b"\0one").differences(&tree_with(b"\0two")), BTreeSet::from(["logo.png".to_owned()]));
    }
}
