//! What a node did to submodules. A snapshot holds none of it, since no other runner has their new commits.

use std::fs;
use std::path::Path;

use crate::git::{fields, text_of};
use crate::{At, Changes, Checkout, Error, Result, files};

const MODULES_FILE: &str = ".gitmodules";
const MAX_FILE_BYTES: u64 = 1 << 20;

impl Checkout {
    /// Otherwise the submodule's files would be stored as the repository's own.
    pub(crate) async fn refuse_new_submodules(&self, changes: &Changes) -> Result<()> {
        if !changes.present.iter().any(|path| path == Path::new(MODULES_FILE)) {
            return Ok(());
        }
        let copy = self.private.join("gitmodules");
        let content = files::read(&self.folder, Path::new(MODULES_FILE), MAX_FILE_BYTES).unwrap_or_default();
        fs::write(&copy, content).at(&copy)?;
        let listing = self.git("config").args(["-z", "--list", "--no-includes", "--file"]).arg(&copy).finish().await?;
        let settings: Vec<_> = fields(&listing.stdout).map(text_of).collect();
        for setting in &settings {
            let Some((_, path)) = setting.split_once(".path\n") else { continue };
            if files::beneath(&self.folder, Path::new(path)).is_ok() && !self.had(path.trim_end_matches('/')).await? {
                return Err(Error::Unusable(format!(
                    "it added a submodule at `{path}` or moved one there, which no snapshot can hold: \
                    make that change in your own clone"
                )));
            }
        }
        Ok(())
    }

    async fn had(&self, path: &str) -> Result<bool> {
        let entry = self.git("ls-tree").args(["--full-tree", "--end-of-options", &self.commit, path]).text().await?;
        Ok(!entry.is_empty())
    }

    /// Whether the node's own git is at another commit than it was given.
    pub fn has_left_its_commit(&self) -> bool {
        let read = |name: &str| files::read(&self.folder, &Path::new(".git").join(name), MAX_FILE_BYTES).ok();
        let Some(head) = read("HEAD").map(|head| text_of(&head)) else { return false };
        let commit = match head.strip_prefix("ref: ") {
            Some(branch) => read(branch).map(|commit| text_of(&commit)),
            None => Some(head),
        };
        commit.is_some_and(|commit| commit != self.commit)
    }
}
