//! A copy of a person's checkout as it is now, for a sandbox to work on.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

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

    /// A folder with HEAD's history that any user can read: the repository's own, or else a copy in `spare`.
    pub async fn objects_to_lend(&self, spare: &Path) -> Result<PathBuf> {
        let is_open =
            |entry: walkdir::DirEntry| entry.metadata().is_ok_and(|found| found.permissions().mode() & 0o004 != 0);
        let objects = self.objects();
        if !objects.join("info/alternates").exists() && WalkDir::new(&objects).into_iter().flatten().all(is_open) {
            return Ok(objects);
        }
        let packs = spare.join("pack");
        fs::create_dir_all(&packs).at(&packs)?;
        let head = self.resolve("HEAD").await?.map(|head| head + "\n").unwrap_or_default();
        self.git("pack-objects").args(["--revs", "--quiet"]).arg(packs.join("pack")).input(head).run().await?;
        for entry in WalkDir::new(spare).into_iter().flatten() {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o755)).at(entry.path())?;
        }
        Ok(spare.to_owned())
    }

    /// Gives the copy a `.git` of its own, at this repository's HEAD.
    pub async fn add_git_dir_to(&self, copy: &Path, git_dir: GitDir<'_>) -> Result<()> {
        let Some(head) = self.resolve("HEAD").await? else { return Ok(()) };
        let index = git_dir.write(copy, self, &head)?.join("index");
        self.git("read-tree").env("GIT_INDEX_FILE", index).args(["--no-sparse-checkout", &head]).run().await
    }
}
