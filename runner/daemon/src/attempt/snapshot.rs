//! Commits what a node changed, unless that holds a secret, and stores the commit.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use baton_proto::v1::{Checkout, Lfs, Workspace};
use baton_workspace::{Author, Changes, RUN_TRAILER, files};

use super::agent::Occasion;
use super::commands::FORCED_FILES;
use super::layout::LaidRepository;
use super::process::Process;
use super::{Error, Result, blocking};
use crate::cell::WORKSPACE;

const STEP_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_FORCED_LIST_BYTES: u64 = 16 << 20;

impl Process<'_> {
    pub(super) async fn store_workspace(&mut self, occasion: Occasion) -> Result<Workspace> {
        for tidy in self
            .repositories
            .iter()
            .filter(|laid| !laid.is_submodule)
            .map(|laid| laid.checkout.tidy())
            .collect::<Vec<_>>()
        {
            blocking(move || Ok(tidy()?)).await?;
        }
        let (workspace, warnings) = self.store_repositories(occasion).await?;
        self.footprint.warnings.extend(warnings);
        Ok(workspace)
    }

    async fn store_repositories(&self, occasion: Occasion) -> Result<(Workspace, Vec<String>)> {
        let (mut checkouts, mut warnings) = (Vec::new(), Vec::new());
        for laid in &self.repositories {
            if !laid.is_submodule {
                checkouts.push(self.store_repository(laid, occasion).await?);
            } else if let Some(file) = in_time(self.change_in_submodule(laid)).await? {
                let (path, file) = (&laid.input.path, file.display());
                warnings
                    .push(format!("its changes in the submodule `{path}`, such as to `{file}`, were not handed on"));
            } else if laid.checkout.has_left_its_commit() {
                warnings.push(format!("the other commit of the submodule `{}` was not handed on", laid.input.path));
            }
        }
        Ok((Workspace { checkouts }, warnings))
    }

    /// While the sandbox runs. A tree that `latest` has is not stored again.
    pub(super) async fn store_live_workspace(&self, latest: &Workspace) -> Result<Workspace> {
        let mut checkouts = Vec::new();
        for laid in self.repositories.iter().filter(|laid| !laid.is_submodule) {
            let spare = self.attempt.scratch_folder()?;
            let (copy, changes) = in_time(laid.checkout.capture(spare.path())).await?;
            let changes = self.without_secrets(&copy, changes, Occasion::Checkpoint).await?;
            let stored = latest.checkouts.iter().find(|checkout| checkout.path == laid.input.path);
            checkouts.push(self.store_commit(laid, &copy, changes, stored).await?);
        }
        Ok(Workspace { checkouts })
    }

    async fn store_repository(&self, laid: &LaidRepository<'_>, occasion: Occasion) -> Result<Checkout> {
        let changes = in_time(laid.checkout.changes(&self.forced_files())).await?;
        let changes = self.without_secrets(&laid.checkout, changes, occasion).await?;
        self.store_commit(laid, &laid.checkout, changes, None).await
    }

    /// Before git sees the files: the mirror is shared with other attempts. An agent may still mean to remove
    /// one, so it does not cost a checkpoint all the others.
    async fn without_secrets(
        &self,
        checkout: &baton_workspace::Checkout,
        mut changes: Changes,
        occasion: Occasion,
    ) -> Result<Changes> {
        for leak in in_time(self.new_leaks(checkout, changes.present.clone())).await? {
            let (Occasion::Checkpoint, Some(desk)) = (occasion, &self.desk) else { return Err(leak.into()) };
            changes.present.retain(|path| *path != leak.file);
            desk.warn(Error::from(leak).to_string());
        }
        Ok(changes)
    }

    async fn store_commit(
        &self,
        LaidRepository { input, history, .. }: &LaidRepository<'_>,
        checkout: &baton_workspace::Checkout,
        changes: Changes,
        stored: Option<&Checkout>,
    ) -> Result<Checkout> {
        if self.attempt.lfs() != Lfs::Unspecified {
            let digests = in_time(checkout.leave_pointers(&changes)).await?;
            for digest in self.attempt.remote.missing_blobs(&digests).await? {
                self.attempt.remote.upload_history(&input.repository_id, &history.mirror.lfs_object(&digest)).await?;
            }
        }
        let plan = &self.attempt.plan;
        let person = self.job.terminal.as_ref().map(|terminal| &terminal.user);
        let author = person.map(|user| Author { name: user.clone(), email: format!("{user}@baton.invalid") });
        let subject = match person {
            Some(user) => format!("Changes by {user} in a shell"),
            None => format!("{}, attempt {}", plan.node, plan.number),
        };
        let message = format!("{subject}\n\n{RUN_TRAILER}: {}", plan.run);
        let Some((commit, tree)) = in_time(checkout.commit(&changes, &message, author.as_ref())).await? else {
            return Ok((*input).clone());
        };
        if let Some(stored) = stored.filter(|stored| stored.tree == tree) {
            return Ok(stored.clone());
        }
        history.store(&commit, &tree, &[&input.commit]).await?;
        Ok(Checkout { commit, tree, ..(*input).clone() })
    }

    async fn change_in_submodule(
        &self,
        LaidRepository { input, checkout, .. }: &LaidRepository<'_>,
    ) -> Result<Option<PathBuf>> {
        // The node may have removed it, or put a link in its place.
        if !files::beneath(&self.cell.path_of(WORKSPACE), Path::new(&input.path)).is_ok_and(|place| place.is_dir()) {
            return Ok(None);
        }
        let mut changes = checkout.changes(&[]).await?;
        if changes.gone.is_empty() && !changes.present.is_empty() {
            // Files that were only touched, or filled from LFS, are no change.
            checkout.leave_pointers(&changes).await?;
            checkout.refresh().await?;
            changes = checkout.changes(&[]).await?;
        }
        Ok(changes.gone.into_iter().chain(changes.present).next())
    }

    fn forced_files(&self) -> Vec<PathBuf> {
        let listing =
            files::read(&self.attempt.folder, Path::new(FORCED_FILES), MAX_FORCED_LIST_BYTES).unwrap_or_default();
        listing.split(|&byte| byte == 0).map(|path| OsStr::from_bytes(path).into()).collect()
    }
}

/// For the steps that read a node's files. Uploads have no limit: they wait out any outage.
async fn in_time<T, E: Into<Error>>(step: impl Future<Output = std::result::Result<T, E>>) -> Result<T> {
    let too_slow = |_| Error::Failed("its workspace could not be read in ten minutes".into());
    tokio::time::timeout(STEP_TIMEOUT, step).await.map_err(too_slow)?.map_err(Into::into)
}
