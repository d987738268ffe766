//! Merges and diffs. Like deliveries and fetches they run outside a sandbox, and touch no file that a node wrote,
//! only commits.

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{Checkout, DiffJob, DiffReport, MergeJob, MergeReport, Workspace};
use baton_workspace::Merged;

use super::history::{History, checkouts, commit_at};
use super::{Attempt, Error, Result};

impl Attempt {
    pub(super) async fn merge(&self, job: &MergeJob) -> Result<Report> {
        let mut report = MergeReport::default();
        for base in checkouts(&self.plan.base) {
            let history = self.history(&base.repository_id).await?;
            let (Merged { commit, conflicts }, tree) =
                merge_commits(&history, &commits_at(&job.parents, base)?).await?;
            let new_base = latest_base(&history, &job.parents, base).await?;
            report.workspace.get_or_insert_default().checkouts.push(Checkout {
                commit,
                tree,
                new_base,
                ..base.clone()
            });
            report.conflicts.extend(conflicts.iter().map(|file| folder_of(base) + file));
        }
        Ok(Report::Merge(report))
    }

    pub(super) async fn diff(&self, job: &DiffJob) -> Result<Report> {
        let (patch, mut summaries, mut compared) = (self.scratch_file()?, Vec::new(), Vec::new());
        for base in checkouts(&self.plan.base) {
            let history = self.history(&base.repository_id).await?;
            let (Merged { commit, .. }, tree) = merge_commits(&history, &commits_at(&job.parents, base)?).await?;
            history.fetch(&[&base.commit]).await?;
            // What others have put on the target since is no part of the change.
            let (folder, new_base) = (folder_of(base), latest_base(&history, &job.parents, base).await?);
            let old = if new_base.is_empty() || new_base == base.new_base { &base.tree } else { &new_base };
            let summary = history.mirror.diff(old, &commit, &folder, &patch).await?;
            summaries.extend(
                (!summary.is_empty()).then(|| format!("{folder}\n{summary}").trim_start_matches('\n').to_owned()),
            );
            compared.push(Checkout { commit, tree, ..base.clone() });
        }
        let (digest, workspace) = (self.remote.upload(&patch).await?.digest, Some(Workspace { checkouts: compared }));
        Ok(Report::Diff(DiffReport { digest, summary: summaries.join("\n"), workspace }))
    }
}

/// What goes before a path in the repository to make it one in the workspace.
pub(super) fn folder_of(checkout: &Checkout) -> String {
    if checkout.path == "." { String::new() } else { format!("{}/", checkout.path) }
}

fn commits_at<'a>(workspaces: &'a [Workspace], checkout: &Checkout) -> Result<Vec<&'a str>> {
    workspaces.iter().map(|workspace| commit_at(&workspace.checkouts, checkout)).collect()
}

/// Empty if none of them has merged a target in.
async fn latest_base(history: &History<'_>, workspaces: &[Workspace], checkout: &Checkout) -> Result<String> {
    let own = workspaces.iter().flat_map(|workspace| &workspace.checkouts).filter(|other| other.path == checkout.path);
    let mut latest = String::new();
    for new_base in own.map(|other| &other.new_base).filter(|new_base| !new_base.is_empty()) {
        if latest.is_empty() || history.mirror.is_ancestor(&latest, new_base).await? {
            latest.clone_from(new_base);
        }
    }
    Ok(latest)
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
