//! An attempt's private checkout. On the host, git works on it through the mirror and an index that
//! lies outside the sandbox.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::Git;
use crate::layers::Layers;
use crate::{At, GitDir, LfsFile, Mirror, Result};

pub struct Checkout {
    pub(crate) mirror: Mirror,
    pub(crate) commit: String,
    pub(crate) folder: PathBuf,
    /// A folder outside the sandbox, for the index.
    pub(crate) private: PathBuf,
    pub(crate) layers: Option<Layers>,
}

impl Checkout {
    /// Writes a commit's files into `folder`. Both folders are created.
    pub async fn lay(mirror: Mirror, commit: &str, folder: &Path, private: &Path) -> Result<Self> {
        let checkout = Self::unlaid(mirror, commit, folder, private, None)?;
        checkout.git("read-tree").args(["--reset", "-u", "--end-of-options", commit]).run().await?;
        Ok(checkout)
    }

    pub(crate) fn unlaid(
        mirror: Mirror,
        commit: &str,
        folder: &Path,
        private: &Path,
        layers: Option<Layers>,
    ) -> Result<Self> {
        for folder in [folder, private] {
            fs::create_dir_all(folder).at(folder)?;
        }
        Ok(Self { mirror, commit: commit.to_owned(), folder: folder.to_owned(), private: private.to_owned(), layers })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Call it after changing the files' owner, or each would be read again at every look.
    pub async fn refresh(&self) -> Result<()> {
        self.git("update-index").args(["-q", "--ignore-submodules", "--refresh"]).run().await
    }

    /// Returns its path. `filled` are the LFS files that hold their content. With another `head`, the files
    /// show as uncommitted changes to that.
    pub async fn add_git_dir(&self, git_dir: GitDir<'_>, head: Option<&str>, filled: &[LfsFile]) -> Result<PathBuf> {
        let path = git_dir.write(&self.folder, &self.mirror, head.unwrap_or(&self.commit))?;
        let index = path.join("index");
        if self.layers.as_ref().is_none_or(|layers| !layers.is_bare) {
            copy_index(&self.private.join("index"), &index).at(&index)?;
        }
        if !filled.is_empty() {
            // Without the LFS filter, the node's git would take each for changed.
            let mark =
                self.git("update-index").env("GIT_INDEX_FILE", &index).args(["--assume-unchanged", "-z", "--stdin"]);
            mark.input(joined(filled.iter().map(|file| &file.path))).run().await?;
        }
        if let Some(head) = head {
            // As a merge, so that the entries which stay keep their marks and need not be read again.
            self.git("read-tree")
                .env("GIT_INDEX_FILE", &index)
                .args(["-i", "-m", "--end-of-options", head])
                .run()
                .await?;
        }
        Ok(path)
    }

    /// Keeps the node's own git from showing changes at or below these paths. Call it before the sandbox starts.
    pub async fn overlook(&self, paths: &[&str]) -> Result<()> {
        let own_git = |command| self.git(command).env("GIT_INDEX_FILE", self.folder.join(".git/index"));
        let files = own_git("ls-files").args(["-z", "--"]).args(paths).bytes().await?;
        own_git("update-index").args(["--assume-unchanged", "-z", "--stdin"]).input(files).run().await
    }

    /// What a file held when it was laid. `None` for a new one.
    pub async fn original(&self, path: &Path) -> Option<Vec<u8>> {
        let mut name = OsString::from(format!("{}:", self.commit));
        name.push(path);
        self.mirror.git("cat-file").arg("blob").arg(name).bytes().await.ok()
    }

    /// Whether a `.gitignore` ignores a folder, which need not exist.
    pub async fn ignores(&self, folder: &Path) -> Result<bool> {
        // With a final slash, patterns for folders match too.
        let query = joined([Path::new(".").join(folder).join("")]);
        Ok(self.git("check-ignore").args(["-z", "--stdin"]).input(query).answer().await?.0)
    }

    pub(crate) fn git(&self, command: &'static str) -> Git {
        let git = self.mirror.git(command).in_folder(&self.folder);
        git.env("GIT_WORK_TREE", &self.folder).env("GIT_INDEX_FILE", self.private.join("index"))
    }
}

/// As git takes paths with `-z --stdin`.
pub(crate) fn joined(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Git trusts an entry only if it is older than the index, so the copy keeps the original's time. An empty
/// checkout has none.
pub(crate) fn copy_index(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.exists() {
        return Ok(());
    }
    fs::copy(from, to)?;
    fs::File::options().write(true).open(to)?.set_modified(fs::metadata(from)?.modified()?)
}
