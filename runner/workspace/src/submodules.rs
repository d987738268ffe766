//! The submodules in a person's repository, and what a node did to them. A snapshot holds none of that, since no
//! other runner has their new commits.

use std::fs;
use std::path::Path;

use crate::git::{fields, text_of};
use crate::{At, Changes, Checkout, Error, LocalRepository, Result, files};

const MODULES_FILE: &str = ".gitmodules";
const MAX_FILE_BYTES: u64 = 1 << 20;

pub struct Submodule {
    /// From the top of the repository that has it.
    pub path: String,
    pub commit: String,
    pub repository: LocalRepository,
}

impl LocalRepository {
    /// The submodules directly in a commit. Each must have been cloned, and have its commit.
    pub async fn submodules(&self, commit: &str) -> Result<Vec<Submodule>> {
        let modules_file = format!("{commit}:{MODULES_FILE}");
        if self.git("rev-parse").args(["--verify", "--quiet", &modules_file]).optional_text().await?.is_none() {
            return Ok(Vec::new());
        }
        let (_, listing) = self.git("config").args(["-z", "--list", "--blob", &modules_file]).answer().await?;
        let settings: Vec<_> = fields(&listing).map(text_of).collect();
        let mut submodules = Vec::new();
        for setting in &settings {
            let Some((name, path)) = setting.strip_prefix("submodule.").and_then(|rest| rest.split_once(".path\n"))
            else {
                continue;
            };
            if settings.contains(&format!("submodule.{name}.update\nnone")) {
                continue;
            }
            let path = path.trim_end_matches('/');
            let entry = self.git("ls-tree").args(["--full-tree", "--end-of-options", commit, path]).text().await?;
            if let Some(commit) = entry.strip_prefix("160000 commit ").and_then(|rest| rest.get(..40)) {
                let repository = self.clone_of_submodule(name, path, commit).await?;
                submodules.push(Submodule { path: path.to_owned(), commit: commit.to_owned(), repository });
            }
        }
        Ok(submodules)
    }

    async fn clone_of_submodule(&self, name: &str, path: &str, commit: &str) -> Result<Self> {
        let in_checkout = self.top().await.map(|top| top.join(path)).filter(|folder| folder.join(".git").exists());
        let put_away = Some(self.git_dir().join("modules").join(name)).filter(|folder| folder.join("HEAD").exists());
        for folder in [in_checkout, put_away].into_iter().flatten() {
            if let Ok(Some(repository)) = Self::around(&folder).await
                && repository.has(commit).await?
            {
                return Ok(repository);
            }
        }
        Err(Error::Unusable(format!(
            "the submodule `{path}` does not have its commit {commit:.10}: run `git submodule update --init --recursive`, \
            or set `submodules: skip` in .baton/project.yaml"
        )))
    }
}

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
