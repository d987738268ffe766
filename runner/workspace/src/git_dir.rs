//! The `.git` that a sandbox is given. It is the node's to use and to spoil, so git never runs with
//! it on the host. Its history is borrowed from objects that the sandbox can only read.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{At, Repository, Result};

const BRANCH: &str = "refs/heads/work";
const CONFIG: &str = "\
[core]
repositoryformatversion = 0
bare = false
[gc]
auto = 0
[maintenance]
auto = false
[submodule]
active = .
";

pub struct GitDir<'a> {
    /// Where the sandbox sees the repository's objects.
    pub objects: &'a Path,
    /// Names with their objects.
    pub refs: &'a [(String, String)],
}

impl GitDir<'_> {
    /// Writes all but the index, and returns the new folder's path.
    pub(crate) fn write(&self, checkout: &Path, repository: &Repository, commit: &str) -> Result<PathBuf> {
        let git_dir = checkout.join(".git");
        for folder in ["objects/info", "refs/heads", "info"] {
            fs::create_dir_all(git_dir.join(folder)).at(&git_dir)?;
        }
        let mut contents = vec![
            ("HEAD", format!("ref: {BRANCH}\n")),
            (BRANCH, format!("{commit}\n")),
            ("config", CONFIG.to_owned()),
            ("objects/info/alternates", format!("{}\n", self.objects.display())),
            ("packed-refs", self.refs.iter().map(|(name, object)| format!("{object} {name}\n")).collect()),
        ];
        let shallow = repository.shallow_commits()?;
        if !shallow.is_empty() {
            contents.push(("shallow", shallow.join("\n") + "\n"));
        }
        for (name, content) in contents {
            fs::write(git_dir.join(name), content).at(&git_dir)?;
        }
        Ok(git_dir)
    }
}
