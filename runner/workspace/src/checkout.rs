//! An attempt's private checkout, and the snapshot of it.
//!
//! The checkout has two git directories. The `.git` inside it is the node's to use and to spoil,
//! and git never runs with it on the host. The snapshot goes through the mirror and an index that
//! lies outside the sandbox.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::{Git, fields};
use crate::repository::NewCommit;
use crate::{At, Mirror, Result, files};

const BRANCH: &str = "refs/heads/work";
const NODE_CONFIG: &str =
    "[core]\nrepositoryformatversion = 0\nbare = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
const MAX_EXCLUDE_BYTES: u64 = 1 << 20;

/// Git's name for a file without content.
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
const GITLINK_MODE: &[u8] = b":160000";

pub struct Checkout {
    mirror: Mirror,
    commit: String,
    folder: PathBuf,
    /// A folder outside the sandbox, for the index.
    private: PathBuf,
}

impl Checkout {
    /// Writes a commit's files into `folder`. Both folders are created.
    pub async fn lay(mirror: Mirror, commit: &str, folder: &Path, private: &Path) -> Result<Self> {
        for folder in [folder, private] {
            fs::create_dir_all(folder).at(folder)?;
        }
        let checkout =
            Self { mirror, commit: commit.to_owned(), folder: folder.to_owned(), private: private.to_owned() };
        checkout.git("read-tree").args(["--reset", "-u", "--end-of-options", commit]).run().await?;
        Ok(checkout)
    }

    /// Call it after changing the files' owner, or each would be read again at every look.
    pub async fn refresh(&self) -> Result<()> {
        self.git("update-index").args(["-q", "--refresh"]).run().await
    }

    /// Writes the node's own `.git`, and returns its path. `objects` is where the sandbox sees the
    /// mirror's, and `refs` are names with their commits.
    pub fn add_git_dir(&self, objects: &Path, refs: &[(String, String)]) -> Result<PathBuf> {
        let git_dir = self.folder.join(".git");
        for folder in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(git_dir.join(folder)).at(&git_dir)?;
        }
        let mut contents = vec![
            ("HEAD", format!("ref: {BRANCH}\n")),
            (BRANCH, format!("{}\n", self.commit)),
            ("config", NODE_CONFIG.to_owned()),
            ("objects/info/alternates", format!("{}\n", objects.display())),
            ("packed-refs", refs.iter().map(|(name, commit)| format!("{commit} {name}\n")).collect()),
        ];
        let shallow = self.mirror.shallow_commits()?;
        if !shallow.is_empty() {
            contents.push(("shallow", shallow.join("\n") + "\n"));
        }
        for (name, content) in contents {
            fs::write(git_dir.join(name), content).at(&git_dir)?;
        }
        copy_index(&self.private.join("index"), &git_dir.join("index")).at(&git_dir)?;
        Ok(git_dir)
    }

    /// Commits the files as they are now, less those that git ignores. Returns the commit and its
    /// tree, or `None` if nothing changed. No process may be writing to the checkout.
    pub async fn snapshot(&self, message: &str) -> Result<Option<(String, String)>> {
        let (mut gone, mut changed) = self.changed_tracked_files().await?;
        // Removed first, so that a folder which replaced a file is looked into.
        self.update_index("--force-remove", &std::mem::take(&mut gone)).await?;
        changed.extend(self.new_files(&mut gone).await?);
        self.update_index("--force-remove", &gone).await?;
        self.update_index("--add", &changed).await?;

        let tree = self.git("write-tree").text().await?;
        if tree == self.mirror.tree_of(&self.commit).await? {
            return Ok(None);
        }
        let new = NewCommit { tree: &tree, parents: &[&self.commit], message, author: None, time: None };
        Ok(Some((self.mirror.commit(new).await?, tree)))
    }

    /// Paths that are gone, and paths that may have changed.
    async fn changed_tracked_files(&self) -> Result<(Vec<Vec<u8>>, Vec<Vec<u8>>)> {
        // To see whether a submodule is dirty, git would run inside it, with the node's configuration.
        let listing = self.git("diff-files").args(["-z", "--raw", "--ignore-submodules=dirty"]).bytes().await?;
        let listed: Vec<_> = fields(&listing).collect();
        let (mut gone, mut changed) = (Vec::new(), Vec::new());
        for [change, path] in listed.as_chunks().0 {
            let kind = fs::symlink_metadata(self.folder.join(OsStr::from_bytes(path))).map(|found| found.file_type());
            let is_storable = kind.is_ok_and(|kind| {
                kind.is_file() || kind.is_symlink() || (kind.is_dir() && change.starts_with(GITLINK_MODE))
            });
            let list = if is_storable && !change.ends_with(b"D") { &mut changed } else { &mut gone };
            list.push(path.to_vec());
        }
        Ok((gone, changed))
    }

    /// Untracked files, those in nested repositories too.
    ///
    /// Git lists a nested repository as one entry, unless the index has a file below it. So each
    /// gets a placeholder, whose path is added to `placeholders` for removal.
    async fn new_files(&self, placeholders: &mut Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let excludes = self.copy_excludes()?;
        loop {
            let others =
                self.git("ls-files").args(["-z", "--others", "--exclude-per-directory=.gitignore", "--exclude-from"]);
            let listing = others.arg(&excludes).bytes().await?;
            let (nested, files): (Vec<_>, Vec<_>) =
                fields(&listing).map(<[u8]>::to_vec).partition(|path| path.ends_with(b"/"));
            let mut entries = Vec::new();
            for folder in nested {
                let placeholder = [&folder[..], b".baton-placeholder"].concat();
                // One that comes again has a path that git refuses to store.
                if !placeholders.contains(&placeholder) {
                    entries.extend([format!("100644 {EMPTY_BLOB}\t").as_bytes(), &placeholder, b"\0"].concat());
                    placeholders.push(placeholder);
                }
            }
            if entries.is_empty() {
                return Ok(files);
            }
            self.git("update-index").args(["-z", "--index-info"]).input(entries).run().await?;
        }
    }

    /// The node's `.git/info/exclude` counts, as it does for its own `git status`. It is only patterns.
    fn copy_excludes(&self) -> Result<PathBuf> {
        let patterns = files::read(&self.folder, Path::new(".git/info/exclude"), MAX_EXCLUDE_BYTES).unwrap_or_default();
        let copy = self.private.join("exclude");
        fs::write(&copy, patterns).at(&copy)?;
        Ok(copy)
    }

    async fn update_index(&self, action: &str, paths: &[Vec<u8>]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.git("update-index").args([action, "--replace", "-z", "--stdin"]).input(paths.join(&0)).run().await
    }

    fn git(&self, command: &'static str) -> Git {
        let git = self.mirror.git(command).in_folder(&self.folder);
        git.env("GIT_WORK_TREE", &self.folder).env("GIT_INDEX_FILE", self.private.join("index"))
    }
}

/// Git trusts an entry only if it is older than the index, so the copy keeps the original's time.
fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::copy(from, to)?;
    fs::File::options().write(true).open(to)?.set_modified(fs::metadata(from)?.modified()?)
}
