//! Reads a commit of a registered repository, and stores it on the control plane.

use std::time::Duration;

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{DefinitionFile, FetchJob, FetchReport, SourceExtras, Tag};
use baton_workspace::{Fetched, Origin};

use super::history::History;
use super::parcel::origin_of;
use super::{Attempt, Error, Result};

const TIMEOUT: Duration = Duration::from_secs(3600);

impl Attempt {
    pub(super) async fn fetch(&self, job: &FetchJob) -> Result<Report> {
        let (origin, history) =
            (origin_of(job.origin.clone().unwrap_or_default())?, self.history(&job.repository_id).await?);
        let turn = self.shelf().lock(&self.shelf().mirror(&self.plan.project, &job.repository_id)).await;
        let fetched = tokio::time::timeout(TIMEOUT, history.mirror.fetch_revision(&origin, &job.revision)).await;
        let Fetched { commit, branch, default_branch } = fetched.map_err(|_| Error::TimedOut(TIMEOUT))??;
        drop(turn);

        let (branch, host_key) = (branch.unwrap_or_default(), origin.host_key());
        let mut report = FetchReport { commit, branch, default_branch, host_key, ..FetchReport::default() };
        if job.definitions_only {
            let file = |(path, content): (String, Vec<u8>)| DefinitionFile { path, content: content.into() };
            report.files = history.mirror.definition_files(&report.commit).await?.into_iter().map(file).collect();
        } else {
            report.extras = Some(store(&history, &origin, job, &report.commit).await?);
            report.root_commit = history.mirror.root_of(&report.commit).await?;
        }
        Ok(Report::Fetch(report))
    }
}

async fn store(history: &History<'_>, origin: &Origin, job: &FetchJob, commit: &str) -> Result<SourceExtras> {
    let mirror = &history.mirror;
    if job.stored_commits.iter().all(|stored| stored != commit) {
        let parents = mirror.nearest_ancestors(commit, &job.stored_commits).await?;
        let parents: Vec<_> = parents.iter().map(String::as_str).collect();
        history.store(commit, &mirror.tree_of(commit).await?, &parents).await?;
    }
    let tag = |tag: baton_workspace::Tag| Tag { name: tag.name, commit: tag.commit, annotation: tag.annotation.into() };
    Ok(SourceExtras {
        tags: mirror.nearest_tags(commit).await?.into_iter().map(tag).collect(),
        fork_point: mirror.fork_point_in(origin, commit, &job.target).await?.unwrap_or_default(),
        ..SourceExtras::default()
    })
}
