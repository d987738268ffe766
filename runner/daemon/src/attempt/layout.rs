//! Lays out what a sandbox will see: the checkouts, the artifacts of earlier nodes, and the files of its task.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use baton_agents::refs;
use baton_proto::v1::{self, Lfs};
use baton_sandbox::Mount;
use baton_workspace::{Checkout, GitDir, LfsFile, Tag, files};

use super::history::{History, checkouts, commit_at};
use super::process::Process;
use super::{Result, blocking};
use crate::cell::{WORKSPACE, objects_of};

const INPUTS: &str = "/baton/inputs";
const TASK: &str = "/baton/task";

pub(super) struct LaidRepository<'a> {
    pub input: &'a v1::Checkout,
    pub history: History<'a>,
    pub checkout: Checkout,
    pub is_submodule: bool,
}

impl<'a> Process<'a> {
    pub(super) async fn lay_out(&mut self) -> Result<()> {
        let inputs = self.lay_inputs().await?;
        self.cell.mounts.push(Mount::read_only(inputs, INPUTS));
        self.lay_attachments().await?;
        for input in checkouts(&self.job.input) {
            let history = self.attempt.history(&input.repository_id).await?;
            let (commit, refs) = self.fetch_with_refs(&history, input).await?;
            self.lay_repository(input, history, &commit, &refs, false).await?;
            if input.path != "." {
                // A mount cannot be renamed, so the node cannot put a link where its files will be read.
                let folder = self.cell.path_of(WORKSPACE).join(&input.path);
                self.cell.mounts.push(Mount::writable(folder, Path::new(WORKSPACE.inside).join(&input.path)));
            }
        }
        for submodule in self.attempt.plan.extras.iter().flat_map(|extras| &extras.submodules).collect::<Vec<_>>() {
            // Git leaves an empty folder for a submodule, unless an earlier node has removed it.
            let place = files::beneath(&self.cell.path_of(WORKSPACE), Path::new(&submodule.path));
            if place.is_ok_and(|place| fs::read_dir(place).is_ok_and(|mut entries| entries.next().is_none())) {
                let history = self.attempt.history(&submodule.repository_id).await?;
                history.fetch(&[&submodule.commit]).await?;
                self.lay_repository(submodule, history, &submodule.commit, &[], true).await?;
            }
        }
        Ok(())
    }

    /// Returns the input's commit, and the refs that its checkout is to have.
    async fn fetch_with_refs(
        &self,
        history: &History<'_>,
        input: &v1::Checkout,
    ) -> Result<(String, Vec<(String, String)>)> {
        let plan = &self.attempt.plan;
        let mut names = vec![refs::BASE.to_owned()];
        let mut wanted = vec![base_for(checkouts(&plan.base), input)?];
        if plan.first_base.is_some() {
            names.push(refs::START.to_owned());
            wanted.push(base_for(checkouts(&plan.first_base), input)?);
        }
        for ancestor in &self.job.ancestors {
            names.push(refs::of_node(&ancestor.reference));
            wanted.push(commit_at(checkouts(&ancestor.workspace), input)?);
        }
        // First, since a new base has no bundle of its own.
        history.fetch(&[&input.commit]).await?;
        wanted.push(&input.commit);
        let mut commits = history.fetch(&wanted).await?;
        let commit = commits.pop().unwrap_or_default();

        let mut refs: Vec<_> = names.into_iter().zip(commits).collect();
        let v1::SourceExtras { tags, fork_point, .. } = plan.extras.clone().unwrap_or_default();
        refs.extend((!fork_point.is_empty()).then(|| (refs::FORK.to_owned(), fork_point)));
        for v1::Tag { name, commit, annotation } in tags {
            let tag = Tag { name, commit, annotation: annotation.into() };
            refs.push((format!("refs/tags/{}", tag.name), history.mirror.add_tag(&tag).await?));
        }
        Ok((commit, refs))
    }

    async fn lay_repository(
        &mut self,
        input: &'a v1::Checkout,
        history: History<'a>,
        commit: &str,
        refs: &[(String, String)],
        is_submodule: bool,
    ) -> Result<()> {
        let number = self.repositories.len();
        // A path that ends in `.` cannot be created.
        let folder: PathBuf = self.cell.path_of(WORKSPACE).join(&input.path).components().collect();
        let private = self.attempt.folder.join(format!("git-{number}"));
        let (mirror, mut filled) = (history.mirror.clone(), Vec::new());
        let checkout = if input.commit.is_empty() {
            Checkout::empty(mirror, commit, &folder, &private)?
        } else if self.can_use_overlay() {
            self.lay_overlay(&mirror, (&input.repository_id, commit), &folder, &private).await?
        } else {
            let checkout = Checkout::lay(mirror, commit, &folder, &private).await?;
            filled = self.fill_lfs_files(&history, &checkout, commit).await?;
            self.cell.give(folder).await?;
            checkout.refresh().await?;
            checkout
        };

        let objects = objects_of(number);
        let head = self.head_of(input, &history).await?;
        let git_dir = checkout.add_git_dir(GitDir { objects: &objects, refs }, head.as_deref(), &filled).await?;
        self.attempt.host().user.give(&git_dir)?;
        self.cell.mounts.push(Mount::read_only(history.mirror.objects(), objects));
        self.repositories.push(LaidRepository { input, history, checkout, is_submodule });
        Ok(())
    }

    /// Set where the input is an interrupted attempt's work, which is to show as uncommitted.
    async fn head_of(&self, input: &v1::Checkout, history: &History<'_>) -> Result<Option<String>> {
        match checkouts(&self.job.head).iter().find(|head| head.path == input.path) {
            Some(head) => Ok(history.fetch(&[&head.commit]).await?.pop()),
            None => Ok(None),
        }
    }

    async fn fill_lfs_files(&self, history: &History<'_>, checkout: &Checkout, commit: &str) -> Result<Vec<LfsFile>> {
        if self.attempt.lfs() != Lfs::Fetch {
            return Ok(Vec::new());
        }
        let lfs_files = history.mirror.lfs_files(commit).await?;
        for file in &lfs_files {
            self.attempt.download_lfs_object(&history.mirror, &file.digest).await?;
            checkout.fill(file).await?;
        }
        Ok(lfs_files)
    }

    async fn lay_inputs(&self) -> Result<PathBuf> {
        let inputs = self.attempt.folder.join("inputs");
        files::create_shared_folder(&inputs)?;
        for ancestor in &self.job.ancestors {
            let folder = inputs.join(&ancestor.node);
            for artifact in &ancestor.artifacts {
                files::create_shared_folder(&folder)?;
                self.lay_artifact(artifact, folder.join(&artifact.name)).await?;
            }
        }
        Ok(inputs)
    }

    async fn lay_attachments(&mut self) -> Result<()> {
        if self.job.attachments.is_empty() {
            return Ok(());
        }
        let folder = self.attempt.folder.join("task");
        files::create_shared_folder(&folder)?;
        for attachment in &self.job.attachments {
            let path = folder.join(&attachment.name);
            self.attempt.remote.download(&attachment.digest, &path).await?;
            fs::set_permissions(&path, Permissions::from_mode(0o644))?;
        }
        self.cell.mounts.push(Mount::read_only(folder, TASK));
        Ok(())
    }

    async fn lay_artifact(&self, artifact: &v1::Artifact, path: PathBuf) -> Result<()> {
        let remote = &self.attempt.remote;
        if artifact.folder {
            let archive = self.attempt.scratch_file()?;
            remote.download(&artifact.digest, &archive).await?;
            return blocking(move || Ok(files::unpack(&archive, &path)?)).await;
        }
        remote.download(&artifact.digest, &path).await?;
        // A blob has no mode, and the file may be a program that an earlier node built.
        Ok(fs::set_permissions(&path, Permissions::from_mode(0o755))?)
    }
}

/// A target that was merged in since the start takes the base's place, so that the change is still the run's own.
fn base_for<'a>(base: &'a [v1::Checkout], input: &'a v1::Checkout) -> Result<&'a str> {
    let has_it = base.iter().any(|base| base.path == input.path && base.new_base == input.new_base);
    if has_it || input.new_base.is_empty() { commit_at(base, input) } else { Ok(&input.new_base) }
}
