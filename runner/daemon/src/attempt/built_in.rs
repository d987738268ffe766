//! The jobs that are git alone: merge, diff and deliver. They run outside a sandbox, and touch no
//! file that a node wrote, only commits.

use std::path::Path;

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{
    Checkout, DeliverJob, DeliverReport, DiffJob, DiffReport, Lfs, MergeJob, MergeReport, Workspace,
};
use baton_workspace::{Author, Delivered, Delivery, Earlier, LocalRepository, Merged};

use super::history::{History, checkouts, commit_at};
use super::{Attempt, Error, Result, duration_of};

impl Attempt {
    pub(super) async fn merge(&self, job: &MergeJob) -> Result<Report> {
        let mut report = MergeReport::default();
        for base in checkouts(&self.plan.base) {
            let history = self.history(&base.repository).await?;
            let (Merged { commit, conflicts }, tree) =
                merge_commits(&history, &commits_at(&job.parents, base)?).await?;
            report.workspace.get_or_insert_default().checkouts.push(Checkout { commit, tree, ..base.clone() });
            let in_workspace = |file| if base.path == "." { file } else { format!("{}/{file}", base.path) };
            report.conflicts.extend(conflicts.into_iter().map(in_workspace));
        }
        Ok(Report::Merge(report))
    }

    pub(super) async fn diff(&self, job: &DiffJob) -> Result<Report> {
        let base = self.only_repository()?;
        let history = self.history(&base.repository).await?;
        let (Merged { commit, .. }, _) = merge_commits(&history, &commits_at(&job.parents, base)?).await?;
        history.fetch(&[&base.commit]).await?;
        let patch = self.scratch_file()?;
        let summary = history.mirror.diff(&base.tree, &commit, &patch).await?;
        Ok(Report::Diff(DiffReport { digest: self.remote.upload(&patch).await?.digest, summary, commit }))
    }

    pub(super) async fn deliver(&self, job: &DeliverJob) -> Result<Report> {
        let base = self.only_repository()?;
        let history = self.history(&base.repository).await?;
        let mut wanted = vec![base.commit.as_str(), commit_at(checkouts(&job.input), base)?];
        wanted.extend(job.earlier.iter().flat_map(|earlier| [earlier.snapshot.as_str(), &earlier.commit]));
        let commits = history.fetch(&wanted).await?;

        let author = job.author.clone().unwrap_or_default();
        let delivery = Delivery {
            base: &commits[0],
            snapshot: &commits[1],
            branch: &job.branch,
            message: &format!("{}\n\nBaton-Run: {}", job.message.trim(), self.plan.run),
            author: &Author { name: author.name, email: author.email },
            origin: Some(Path::new(&job.origin)).filter(|_| !job.origin.is_empty()),
            earlier: job.earlier.as_ref().map(|_| Earlier { snapshot: &commits[2], commit: &commits[3] }),
        };
        if let Some(origin) = delivery.origin.filter(|_| self.lfs() != Lfs::Unspecified) {
            // First, so that the branch never points to a content that is not there.
            let gone = || Error::Failed(format!("there is no repository at {} any more", origin.display()));
            let origin = LocalRepository::around(origin).await?.ok_or_else(gone)?;
            for digest in history.mirror.new_lfs_digests(delivery.base, delivery.snapshot).await? {
                self.download_lfs_object(&origin, &digest).await?;
            }
        }
        // A push cannot be frozen, so none begins past the lease.
        self.term.until_valid().await;
        let timeout = duration_of(job.timeout);
        let delivered = tokio::time::timeout(timeout, history.mirror.deliver(&delivery)).await;
        Ok(Report::Deliver(match delivered.map_err(|_| Error::TimedOut(timeout))?? {
            Delivered::Nothing => DeliverReport::default(),
            Delivered::Conflicts(conflicts) => DeliverReport { conflicts, ..DeliverReport::default() },
            Delivered::Commit { commit, previous } => {
                history.store(&commit, &history.mirror.tree_of(&commit).await?, &[&base.commit]).await?;
                DeliverReport { commit, previous: previous.unwrap_or_default(), conflicts: Vec::new() }
            }
        }))
    }

    fn only_repository(&self) -> Result<&Checkout> {
        match checkouts(&self.plan.base) {
            [only] => Ok(only),
            _ => Err(Error::Failed("this runner compares and delivers workspaces of one repository only".into())),
        }
    }
}

fn commits_at<'a>(workspaces: &'a [Workspace], checkout: &Checkout) -> Result<Vec<&'a str>> {
    workspaces.iter().map(|workspace| commit_at(&workspace.checkouts, checkout)).collect()
}

/// Merges, and stores the merge if it is a new commit. Also returns its tree.
async fn merge_commits(history: &History<'_>, parents: &[&str]) -> Result<(Merged, String)> {
    let commits = history.fetch(parents).await?;
    let (first, others) = commits.split_first().ok_or_else(|| Error::Failed("there is nothing to merge".into()))?;
    let merged = history.mirror.merge(first, others).await?;
    let tree = history.mirror.tree_of(&merged.commit).await?;
    if !parents.contains(&merged.commit.as_str()) {
        history.store(&merged.commit, &tree, parents).await?;
    }
    Ok((merged, tree))
}
