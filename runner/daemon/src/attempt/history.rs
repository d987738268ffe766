//! Keeps a mirror and the control plane in step: commits come down, and go up, as bundles.

use std::path::PathBuf;

use baton_proto::bundles::{Chain, Step};
use baton_proto::v1::plan::Job;
use baton_proto::v1::{Bundle, Checkout, Workspace};
use baton_workspace::Mirror;

use super::{Attempt, Error, Result};
use crate::host::InUse;

/// One repository's history, for one attempt.
pub(super) struct History<'a> {
    attempt: &'a Attempt,
    repository: &'a str,
    pub mirror: Mirror,
    _in_use: InUse,
}

impl Attempt {
    pub(super) async fn history<'a>(&'a self, repository: &'a str) -> Result<History<'a>> {
        let path = self.mirror_path(repository);
        let in_use = self.shelf().borrow(&path);
        let _turn = self.shelf().lock(&path).await;
        Ok(History { attempt: self, repository, mirror: self.shelf().open_mirror(&path)?, _in_use: in_use })
    }

    /// A sandbox can read every object of its mirror. So one that must not see other runs' work gets its own.
    fn mirror_path(&self, repository: &str) -> PathBuf {
        match &self.plan.job {
            Some(Job::Process(job)) if job.hides_other_commits => self.folder.join("mirrors").join(repository),
            _ => self.shelf().mirror(&self.plan.project, repository),
        }
    }
}

impl History<'_> {
    /// Makes sure that the mirror has these commits. Returns them as git knows them: to the control
    /// plane, the start of a run without a repository has the empty name.
    pub async fn fetch(&self, commits: &[&str]) -> Result<Vec<String>> {
        let mut known = Vec::new();
        for commit in commits {
            known.push(if commit.is_empty() { self.mirror.empty_commit().await? } else { commit.to_string() });
        }
        for commit in self.mirror.missing(&known).await? {
            self.download(&commit).await?;
        }
        Ok(known)
    }

    async fn download(&self, commit: &str) -> Result<()> {
        let remote = &self.attempt.remote;
        let _turn = self.attempt.shelf().lock(&self.attempt.mirror_path(self.repository)).await;
        let file = self.attempt.scratch_file()?;
        let mut chain = Chain::to(commit);
        while let Some(step) = chain.next_step() {
            match step {
                Step::Look(commit) if self.mirror.has(&commit).await? => {}
                Step::Look(commit) => chain.add(remote.bundle(self.repository, &commit).await?),
                Step::Apply(bundle) => {
                    remote.download(&bundle.digest, &file).await?;
                    self.mirror.mark_shallow(&bundle.shallow)?;
                    self.mirror.apply_bundle(&file).await?;
                }
            }
        }
        Ok(())
    }

    /// Stores a commit on the control plane, which has those in `parents` already.
    pub async fn store(&self, commit: &str, tree: &str, parents: &[&str]) -> Result<()> {
        // The empty start has no bundle, so it travels in each that descends from it.
        let requires: Vec<_> = parents.iter().filter(|parent| !parent.is_empty()).map(ToString::to_string).collect();
        let file = self.attempt.scratch_file()?;
        self.mirror.write_bundle(commit, &requires, &file).await?;
        let digest = self.attempt.remote.upload_history(self.repository, &file).await?.digest;
        let (repository_id, commit, tree) = (self.repository.to_owned(), commit.to_owned(), tree.to_owned());
        self.attempt
            .remote
            .add_bundle(Bundle { repository_id, commit, tree, digest, requires, shallow: Vec::new() })
            .await
    }
}

pub(super) fn checkouts(workspace: &Option<Workspace>) -> &[Checkout] {
    workspace.as_ref().map_or(&[], |workspace| &workspace.checkouts)
}

/// The commit that another workspace has at a checkout's path.
pub(super) fn commit_at<'a>(workspace: &'a [Checkout], checkout: &Checkout) -> Result<&'a str> {
    let found = workspace.iter().find(|other| other.path == checkout.path);
    found
        .map(|other| other.commit.as_str())
        .ok_or_else(|| Error::Failed(format!("a workspace has nothing at `{}`", checkout.path)))
}
