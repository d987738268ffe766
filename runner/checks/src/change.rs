//! What HEAD changes in the repositories of a workspace, and the same files without it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::GlobSet;
use similar::{ChangeTag, TextDiff};

use crate::{Error, Result, git, test_code};

const RECIPE_FILES: [&str; 4] = ["Makefile", "justfile", "package.json", "tox.ini"];

pub struct Change {
    repositories: Vec<Repository>,
    pub(crate) files: Vec<ChangedFile>,
}

struct Repository {
    folder: PathBuf,
    since: String,
    head: String,
}

/// A text is `None` where there is no file.
pub(crate) struct ChangedFile {
    /// From the top of the workspace.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Before,
    After,
}

/// The workspace itself, or if that is no repository, those of its folders that are.
pub fn repositories_in(workspace: &Path) -> Vec<PathBuf> {
    let is_repository = |folder: &PathBuf| folder.join(".git").exists();
    if is_repository(&workspace.to_owned()) {
        return vec![workspace.to_owned()];
    }
    let folders = fs::read_dir(workspace).into_iter().flatten().flatten().map(|entry| entry.path());
    Vec::from_iter(folders.filter(is_repository).collect::<BTreeSet<_>>())
}

impl Change {
    /// `since` may be empty.
    pub fn in_workspace(top: &Path, since: &str) -> Result<Self> {
        let mut change = Self { repositories: Vec::new(), files: Vec::new() };
        for folder in repositories_in(top) {
            let repository = Repository::at(folder, since)?;
            for path in repository.changed_paths()? {
                let [before, after] =
                    [&repository.since, &repository.head].map(|commit| repository.text(commit, &path));
                let path = repository.folder.strip_prefix(top).unwrap_or(top).join(path).display().to_string();
                change.files.push(ChangedFile { path, before, after });
            }
            change.repositories.push(repository);
        }
        if change.repositories.is_empty() { Err(Error::NoStart) } else { Ok(change) }
    }

    /// What the base's Makefiles and their like say, which may name scripts that the tests run through.
    pub(crate) fn recipes(&self) -> String {
        let texts_of = |it: &Repository| RECIPE_FILES.map(|name| it.text(&it.since, Path::new(name)));
        self.repositories.iter().flat_map(texts_of).flatten().collect::<Vec<_>>().join("\n")
    }

    /// Puts the files back as they were before the change.
    pub fn undo(&self) -> Result<()> {
        self.repositories.iter().try_for_each(|it| it.git(["reset", "--quiet", "--hard", &it.since]).map(drop))
    }

    /// The same, but for its tests.
    pub fn undo_all_but_tests(&self) -> Result<()> {
        self.undo()?;
        for repository in &self.repositories {
            for path in repository.changed_paths()? {
                let [before, after] =
                    [&repository.since, &repository.head].map(|commit| repository.text(commit, &path));
                let name = path.to_string_lossy();
                if test_code::is_test_file(&name) {
                    repository.restore(&repository.head, &path)?;
                } else if let Some(text) = after.and_then(|after| test_code::grafted(&name, &before?, &after)) {
                    fs::write(repository.folder.join(path), text)?;
                }
            }
        }
        Ok(())
    }

    /// Undoes what HEAD has done to the tests, and to all else that decides how `commands` judge it. They are then as
    /// in the commit that the change is compared with. `base` is where the work began. Returns the paths.
    pub fn undo_in_checks(&self, base: &str, commands: &str, protected: &GlobSet) -> Result<Vec<PathBuf>> {
        let mut undone = Vec::new();
        let commands = format!("{commands}\n{}", self.recipes());
        for repository in &self.repositories {
            let has_solution = git::commit_of(&repository.folder, base).as_ref() != Some(&repository.since);
            for path in repository.changed_paths()? {
                let [wanted, present] = [&repository.since, &repository.head].map(|it| repository.text(it, &path));
                let name = path.to_string_lossy();
                let texts = [&wanted, &present].map(|text| text.as_deref().unwrap_or_default());
                // A command also names the very file that is to be changed.
                let is_no_product = repository.text(base, &path) == wanted && (has_solution || name.ends_with(".sh"));
                let naming = if is_no_product { commands.as_str() } else { "" };
                let is_a_check = test_code::is_test_file(&name) || test_code::is_check_script(&name, naming, texts);
                if is_a_check || protected.is_match(&path) {
                    repository.restore(&repository.since, &path)?;
                } else if let Some(text) = present.and_then(|present| test_code::grafted(&name, &present, &wanted?)) {
                    fs::write(repository.folder.join(&path), text)?;
                } else {
                    continue;
                }
                undone.push(path);
            }
        }
        Ok(undone)
    }

    /// Of all its repositories.
    pub fn patch(&self) -> Result<String> {
        let patches = self.repositories.iter().map(|it| it.git(["diff-tree", "-p", "-M", &it.since, &it.head]));
        Ok(String::from_utf8_lossy(&patches.collect::<Result<Vec<_>>>()?.concat()).into_owned())
    }
}

impl Repository {
    fn at(folder: PathBuf, since: &str) -> Result<Self> {
        let resolve = |name: &str| git::commit_of(&folder, name);
        let since = match since {
            "" => git::start_of_proof(&folder),
            name => Some(resolve(name).ok_or_else(|| Error::NoCommit(name.to_owned()))?),
        };
        let (since, head) = since.zip(resolve("HEAD")).ok_or(Error::NoStart)?;
        Ok(Self { folder, since, head })
    }

    fn changed_paths(&self) -> Result<Vec<PathBuf>> {
        let listing = self.git(["diff-tree", "-r", "-z", "--name-only", "--no-renames", &self.since, &self.head])?;
        let names = listing.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    fn text(&self, commit: &str, path: &Path) -> Option<String> {
        let content = self.git(["cat-file", "blob", &format!("{commit}:{}", path.display())]).ok()?;
        Some(String::from_utf8_lossy(&content).into_owned())
    }

    /// Makes a path as it is in a commit, in the index too.
    fn restore(&self, commit: &str, path: &Path) -> Result<()> {
        let options = ["restore", "--source", commit, "--staged", "--worktree", "--"];
        git::output(git::command(&self.folder).args(options).arg(path)).map(drop)
    }

    fn git(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        git::output(git::command(&self.folder).args(arguments))
    }
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

impl ChangedFile {
    /// Empty where there is no file.
    pub fn text(&self, side: Side) -> &str {
        let text = match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        };
        text.as_deref().unwrap_or_default()
    }

    pub fn texts(&self) -> [&str; 2] {
        [self.text(Side::Before), self.text(Side::After)]
    }

    pub fn new_lines(&self) -> BTreeSet<u32> {
        let [before, after] = self.texts();
        new_lines(before, after)
    }
}

/// They count from 1.
pub(crate) fn new_lines(before: &str, after: &str) -> BTreeSet<u32> {
    let diff = TextDiff::from_lines(before, after);
    let inserted = diff.iter_all_changes().filter(|line| line.tag() == ChangeTag::Insert);
    inserted.filter_map(|line| u32::try_from(line.new_index()? + 1).ok()).collect()
}
