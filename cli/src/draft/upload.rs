//! Sends a commit to the control plane, with its submodules, LFS contents and tags. Only what the
//! control plane lacks is sent.

use anyhow::ensure;
use baton_proto::v1::{AddBundleRequest, Bundle, Checkout, EnsureRepositoryRequest, Lfs, SourceExtras, Tag};
use baton_sop::{Fetching, Project};
use baton_workspace::{LocalRepository, Submodule};

use crate::client::Client;
use crate::context::host_name;
use crate::progress::Progress;

const QUICK_ON_LOOPBACK: u64 = 32 << 20;

pub struct Uploader<'a> {
    pub client: &'a Client,
    pub project: &'a str,
    pub settings: &'a Project,
    pub is_remote: bool,
}

impl Uploader<'_> {
    /// Returns the repository's id.
    pub async fn upload(&self, local: &LocalRepository, commit: &str) -> anyhow::Result<(String, SourceExtras)> {
        let mut extras = SourceExtras::default();
        let mut pending = vec![Submodule { path: String::new(), commit: commit.to_owned(), repository: local.clone() }];
        let mut checkouts = Vec::new();
        while let Some(Submodule { path, commit, repository }) = pending.pop() {
            if self.settings.submodules == Fetching::Fetch {
                let below = |inner: Submodule| Submodule {
                    path: format!("{path}/{}", inner.path).trim_start_matches('/').into(),
                    ..inner
                };
                pending.extend(repository.submodules(&commit).await?.into_iter().map(below));
            }
            let checkout = Checkout { path, ..self.upload_history(&repository, commit).await? };
            if repository.uses_lfs(&checkout.commit).await? {
                extras.set_lfs(self.upload_lfs(&repository, &checkout).await?);
            }
            checkouts.push(checkout);
        }

        let tag =
            |tag: baton_workspace::Tag| Tag { name: tag.name, commit: tag.commit, annotation: tag.annotation.into() };
        extras.tags = local.nearest_tags(commit).await?.into_iter().map(tag).collect();
        extras.fork_point = local.fork_point(commit).await.unwrap_or_default();
        extras.submodules = checkouts.split_off(1);
        Ok((checkouts.remove(0).repository_id, extras))
    }

    async fn upload_history(&self, local: &LocalRepository, commit: String) -> anyhow::Result<Checkout> {
        let project = self.project.to_owned();
        let shallow = local.shallow_commits()?;
        // A clone that was deepened has history behind the commits that it sent, so it counts as another.
        let key = format!("{}:{} {}", host_name(), local.git_dir().display(), shallow.join(" ")).trim_end().to_owned();
        let request = EnsureRepositoryRequest { project: project.clone(), key };
        let known = self.client.bundles().ensure_repository(request).await?.into_inner();

        let (repository_id, tree) = (known.repository_id, local.tree_of(&commit).await?);
        if !known.commits.contains(&commit) {
            let requires = local.present(&known.commits).await?;
            let file = tempfile::NamedTempFile::new()?.into_temp_path();
            local.write_bundle(&commit, &requires, &file).await?;
            let progress = self.progress("commits", file.metadata()?.len());
            let digest =
                progress.upload(&self.client.blobs(&project).of_repository(&repository_id), &file).await?.digest;
            let (repository_id, commit, tree) = (repository_id.clone(), commit.clone(), tree.clone());
            let bundle = Bundle { repository_id, commit, tree, digest, requires, shallow };
            self.client.bundles().add_bundle(AddBundleRequest { project, bundle: Some(bundle), lease: None }).await?;
        }
        Ok(Checkout { repository_id, commit, tree, ..Checkout::default() })
    }

    async fn upload_lfs(
        &self,
        local: &LocalRepository,
        Checkout { repository_id, commit, .. }: &Checkout,
    ) -> anyhow::Result<Lfs> {
        if self.settings.lfs == Fetching::Skip {
            return Ok(Lfs::Skip);
        }
        let (blobs, files) =
            (self.client.blobs(self.project).of_repository(repository_id), local.lfs_files(commit).await?);
        let digests: Vec<_> = files.iter().map(|file| file.digest.clone()).collect();
        let missing = blobs.missing(&digests).await?;
        if missing.iter().any(|digest| !local.lfs_object(digest).exists()) {
            local.fetch_lfs(commit).await;
        }
        let mut missing: std::collections::HashSet<_> = missing.into_iter().collect();
        let files: Vec<_> = files.iter().filter(|file| missing.remove(&file.digest)).collect();
        let sizes = files.iter().filter_map(|file| local.lfs_object(&file.digest).metadata().ok());
        let progress = self.progress("LFS files", sizes.map(|metadata| metadata.len()).sum());
        for file in files {
            let object = local.lfs_object(&file.digest);
            ensure!(
                object.exists() && progress.upload(&blobs, &object).await?.digest == file.digest,
                "the content of `{}` is not in this clone's LFS store: run `git lfs pull`, or set `lfs: skip` in .baton/project.yaml",
                file.path.display()
            );
        }
        Ok(Lfs::Fetch)
    }

    fn progress(&self, what: &str, bytes: u64) -> Progress {
        match bytes >= if self.is_remote { 1 } else { QUICK_ON_LOOPBACK } {
            true => Progress::new(format!("Uploading {what}"), Some(bytes)),
            false => Progress::hidden(),
        }
    }
}
