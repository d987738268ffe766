//! From what a node left in its checkout to a commit. No process may be writing to the checkout,
//! so one that is in use is captured first.

use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::checkout::{copy_index, joined};
use crate::git::{complaint_in, fields, path_of};
use crate::repository::NewCommit;
use crate::{At, Author, Checkout, Error, Result, blocking, files, live};

const MAX_EXCLUDE_BYTES: u64 = 1 << 20;
/// Git's name for a file without content.
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// How a checkout differs from its commit. No object has been written for it yet.
#[derive(Debug, Default)]
pub struct Changes {
    /// Files and links that are new or may have changed. No link lies on the way to one.
    pub present: Vec<PathBuf>,
    pub gone: Vec<PathBuf>,
}

impl Checkout {
    /// Ignored files are left out, but for those in `forced`, which the node itself added to git.
    pub async fn changes(&self, forced: &[PathBuf]) -> Result<Changes> {
        let mut changes = self.listed_changes().await?;
        changes.present.extend(forced.iter().filter(|path| files::is_storable(&self.folder, path)).cloned());
        for path in changes.present.iter().map(|path| self.folder.join(path)) {
            files::open_to_owner(&path).at(&path)?;
        }
        self.refuse_new_submodules(&changes).await?;
        Ok(changes)
    }

    /// Copies the changed files of a checkout whose sandbox still runs into `spare`, an empty folder. Returns a
    /// checkout of those alone, which is ready to commit. Of the live one, git only lists names.
    pub async fn capture(&self, spare: &Path) -> Result<(Self, Changes)> {
        let (folder, private) = (spare.join("files"), spare.join("private"));
        [&folder, &private].into_iter().try_for_each(fs::create_dir).at(spare)?;
        copy_index(&self.private.join("index"), &private.join("index")).at(spare)?;
        let live = Self::unlaid(self.mirror.clone(), &self.commit, &self.folder, &private, self.layers.clone())?;
        let Changes { present, gone } = live.listed_changes().await?;

        let (from, to) = (self.folder.clone(), folder.clone());
        let copy_all = move || {
            let mut copied = Vec::new();
            for path in present {
                if live::copy(&from, &path, &to).at(&path)? {
                    copied.push(path);
                }
            }
            Ok(copied)
        };
        let present = blocking(spare, copy_all).await?;
        Ok((Self { folder, layers: None, ..live }, Changes { present, gone }))
    }

    /// Returns the commit and its tree, or `None` if nothing changed after all.
    pub async fn commit(
        &self,
        changes: &Changes,
        message: &str,
        author: Option<&Author>,
    ) -> Result<Option<(String, String)>> {
        if changes.present.is_empty() && changes.gone.is_empty() {
            return Ok(None);
        }
        self.update_index("--add", &changes.present).await?;
        let tree = self.git("write-tree").without_index_hash().text().await?;
        if tree == self.mirror.tree_of(&self.commit).await? {
            return Ok(None);
        }
        let new = NewCommit { tree: &tree, parents: &[&self.commit], message, author, time: None };
        let commit = self.mirror.commit(new).await?;
        self.mirror.remember(commit.clone());
        Ok(Some((commit, tree)))
    }

    async fn listed_changes(&self) -> Result<Changes> {
        let scope = match self.touched() {
            Some(touched) if touched.is_empty() => return Ok(Changes::default()),
            touched => touched.unwrap_or_default(),
        };
        let mut changes = self.tracked_changes(&scope).await?;
        // Removed first, so that a folder which replaced a file is looked into.
        self.update_index("--force-remove", &changes.gone).await?;
        changes.present.extend(self.new_files(&scope).await?);
        Ok(changes)
    }

    /// Untracked files, those in nested repositories too. An empty `scope` is the whole checkout.
    ///
    /// Git lists a nested repository as one entry, unless the index has a file below it. So each
    /// gets a placeholder for a while.
    async fn new_files(&self, scope: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let excludes = self.copy_excludes()?;
        let mut placeholders = Vec::new();
        loop {
            let options = ["-z", "--others", "--exclude-per-directory=.gitignore", "--exclude-from"];
            let listing = self.git("ls-files").args(options).arg(&excludes).paths(scope).bytes().await?;
            let (nested, files): (Vec<_>, Vec<_>) = fields(&listing).partition(|path| path.ends_with(b"/"));
            let mut entries = Vec::new();
            for placeholder in nested.into_iter().map(|folder| path_of(folder).join(".baton-placeholder")) {
                // One that comes again has a path that git refuses to store.
                if !placeholders.contains(&placeholder) {
                    entries.extend(
                        [b"100644 ", EMPTY_BLOB.as_bytes(), b"\t", placeholder.as_os_str().as_bytes(), b"\0"].concat(),
                    );
                    placeholders.push(placeholder);
                }
            }
            if entries.is_empty() {
                self.update_index("--force-remove", &placeholders).await?;
                return Ok(files.into_iter().map(path_of).collect());
            }
            self.git("update-index").args(["-z", "--index-info"]).input(entries).run().await?;
        }
    }

    /// The node's `.git/info/exclude` counts, as it does for its own `git status`. It is only patterns.
    fn copy_excludes(&self) -> Result<PathBuf> {
        let mut patterns = Vec::new();
        if let Ok(file) = live::open(&self.folder, Path::new(".git/info/exclude")) {
            file.take(MAX_EXCLUDE_BYTES).read_to_end(&mut patterns).at(&self.folder)?;
        }
        let copy = self.private.join("exclude");
        fs::write(&copy, patterns).at(&copy)?;
        Ok(copy)
    }

    async fn update_index(&self, action: &str, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut update = self
            .git("update-index")
            .args([action, "--replace", "-z", "--stdin"])
            .without_index_hash()
            .input(joined(paths));
        let output = update.finish().await?;
        // Git only remarks on a name that some file system would take for `.git`, and goes on without the file.
        let remarks = String::from_utf8_lossy(&output.stderr);
        match remarks.lines().find_map(|line| line.strip_prefix("Ignoring path ")) {
            Some(path) => Err(Error::Unusable(format!("git stores no file named `{path}`: rename or remove it"))),
            None if output.status.success() => Ok(()),
            None => Err(Error::Git { command: "update-index".into(), complaint: complaint_in(&output.stderr) }),
        }
    }
}
