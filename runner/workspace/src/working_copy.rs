//! A copy of a person's checkout as it is now, for a sandbox to work on.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::git::{fields, path_of};
use crate::{At, GitDir, LocalRepository, Result};

impl LocalRepository {
    /// Copies the files that git tracks or would add, those of submodules too.
    pub async fn copy_files(&self, to: &Path) -> Result<()> {
        let Some(top) = self.top().await else { return Ok(()) };
        let options = ["-z", "--cached", "--others", "--exclude-standard", "--deduplicate"];
        let listing = self.git_here("ls-files").in_folder(&top).args(options).bytes().await?;
        for path in fields(&listing).map(path_of) {
            let (source, target) = (top.join(&path), to.join(&path));
            let kind = match fs::symlink_metadata(&source) {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
                metadata => metadata.at(&source)?.file_type(),
            };
            if !kind.is_dir() && !crate::files::is_storable(&top, &path) {
                continue;
            }
            fs::create_dir_all(if kind.is_dir() { &target } else { target.parent().unwrap_or(to) }).at(&target)?;
            if kind.is_symlink() {
                std::os::unix::fs::symlink(fs::read_link(&source).at(&source)?, &target).at(&target)?;
            } else if kind.is_file() {
                fs::copy(&source, &target).at(&source)?;
            } else if source.join(".git").exists()
                && let Some(nested) = Self::around(&source).await?
            {
                Box::pin(nested.copy_files(&target)).await?;
            }
        }
        Ok(())
    }

    /// Gives the copy a `.git` of its own, at this repository's HEAD.
    pub async fn add_git_dir_to(&self, copy: &Path, git_dir: GitDir<'_>) -> Result<()> {
        let Some(head) = self.resolve("HEAD").await? else { return Ok(()) };
        let index = git_dir.write(copy, self, &head)?.join("index");
        self.git("read-tree").env("GIT_INDEX_FILE", index).args(["--no-sparse-checkout", &head]).run().await
    }
}
