//! Git, as runners and the CLI need it: mirrors, bundles, checkouts, snapshots, merges and pushes.
//!
//! Git only ever runs with a git directory that no sandbox could write, so nothing that a node left
//! is executed here. Dropping a future ends the git process behind it.

mod bundle;
mod checkout;
mod deliver;
mod fetch;
pub mod files;
mod git;
mod git_dir;
mod layers;
mod lfs;
pub mod live;
mod local;
mod merge;
mod mirror;
mod origin;
mod process;
mod repository;
mod snapshot;
mod submodules;
mod tags;
#[cfg(test)]
mod tests;
mod tracked;
mod working_copy;

use std::path::{Path, PathBuf};

pub use checkout::Checkout;
pub use deliver::{Delivery, Earlier, Prepared, RUN_TRAILER};
pub use fetch::Fetched;
pub use git::check_version;
pub use git_dir::GitDir;
pub use layers::Base;
pub use lfs::LfsFile;
pub use local::{LocalRepository, Received, author_in};
pub use merge::{Merged, has_conflict_markers};
pub use mirror::Mirror;
pub use origin::{Credentials, Listing, Origin};
pub use repository::{Author, Repository};
pub use snapshot::Changes;
pub use submodules::Submodule;
pub use tags::Tag;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git cannot be run: {0}; install git 2.38 or later")]
    NoGit(std::io::Error),
    #[error("{0} is too old: install git 2.38 or later")]
    OldGit(String),
    #[error("`git {command}` failed: {complaint}")]
    Git { command: String, complaint: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{} refused the branch `{branch}`: {complaint}", repository.display())]
    Push { repository: PathBuf, branch: String, complaint: String },
    #[error("{0}")]
    Unusable(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Says which file an I/O error is about.
trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for std::io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::File { path: path.to_owned(), cause })
    }
}

/// Keeps file work of any size off the async workers. A panic becomes an error about `path`.
async fn blocking<T: Send + 'static>(path: &Path, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from).at(path)?
}
