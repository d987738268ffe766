//! GitHub, and GitHub Enterprise Server.

mod checks;
mod merge;

use std::time::SystemTime;

use serde::Deserialize;

use crate::api::{Api, Service};
use crate::github_like::{self, Repository, wire};
use crate::{
    Check, Comment, Forge, Issue, Merging, NewPullRequest, Progress, PullRequest, Remark, Result, Review, Thread,
    Tracker, listing,
};

pub const SERVICE: Service = Service {
    name: "GitHub",
    headers: &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")],
    rights: "A classic token needs the scope repo, and its user write access. \
             A fine-grained token cannot read the check runs of a private repository",
};

pub struct GitHub {
    repository: Repository,
}

#[derive(Deserialize)]
struct Owned {
    owner: wire::User,
}

#[derive(Deserialize)]
struct ReviewComment {
    pull_request_review_id: Option<u64>,
    path: String,
    /// None once the line has changed.
    line: Option<u32>,
    original_line: Option<u32>,
    body: String,
}

impl GitHub {
    pub fn new(api: Api, path: &str) -> Self {
        Self { repository: Repository::new(api, path) }
    }

    fn api(&self) -> &Api {
        &self.repository.api
    }
}

#[async_trait::async_trait]
impl Tracker for GitHub {
    async fn check_access(&self) -> Result<()> {
        self.repository.check_access().await
    }

    async fn issues(&self, label: &str, since: Option<SystemTime>) -> Result<Vec<Issue>> {
        let time = since.map(github_like::since_parameter);
        // Latest first, so that one which changes meanwhile pushes no other onto a page that has been read.
        let mut query = vec![("state", if since.is_some() { "all" } else { "open" }), ("sort", "updated")];
        query.extend(listing::label_filter(label));
        query.extend(time.as_deref().map(|time| ("since", time)));
        let listed = self.api().linked_pages::<Vec<_>>(&self.repository.path("issues"), &query).await?;
        Ok(github_like::issues_among(listed, label, since))
    }

    async fn set_progress(&self, issue: &str, progress: Progress) -> Result<()> {
        match progress {
            Progress::Started => Ok(()),
            Progress::Done => self.repository.close_issue(issue, Some("completed")).await,
            Progress::Dropped => self.repository.close_issue(issue, Some("not_planned")).await,
        }
    }

    async fn comments(&self, thread: &Thread) -> Result<Vec<Comment>> {
        let comments = self.api().linked_pages::<Vec<_>>(&self.repository.comments_path(thread), &[]).await?;
        self.repository.with_marks(comments).await
    }

    async fn add_comment(&self, thread: &Thread, mark: &str, text: &str) -> Result<()> {
        self.repository.add_comment(thread, mark, text).await
    }

    async fn edit_comment(&self, _thread: &Thread, comment: &Comment, text: &str) -> Result<()> {
        self.repository.edit_comment(comment, text).await
    }

    async fn may_write(&self, user: &str) -> Result<bool> {
        self.repository.may_write(user).await
    }
}

#[async_trait::async_trait]
impl Forge for GitHub {
    async fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        // After a transfer the old path still leads to the repository, but the filter needs its present owner.
        let Owned { owner } = self.api().get(&self.repository.root, &[]).await?;
        let head = format!("{}:{branch}", owner.login);
        let query = [("state", "all"), ("head", &head), ("sort", "created"), ("direction", "desc")];
        let pulls = self.api().linked_pages::<Vec<wire::Pull>>(&self.repository.path("pulls"), &query).await?;
        let found = pulls.into_iter().filter(|pull| pull.head.name == branch && !pull.is_from_a_fork());
        Ok(found.map(PullRequest::from).collect())
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        self.repository.pull_request(number).await
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        self.repository.open_pull_request(new).await
    }

    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()> {
        self.repository.describe_pull_request(number, body).await
    }

    async fn close_pull_request(&self, number: u64) -> Result<()> {
        self.repository.close_pull_request(number).await
    }

    async fn checks(&self, pull: &PullRequest) -> Result<Vec<Check>> {
        checks::of_commit(&self.repository, &pull.head).await
    }

    async fn reviews(&self, pull: &PullRequest) -> Result<Vec<Review>> {
        let path = |list| self.repository.path(&format!("pulls/{}/{list}", pull.number));
        let mut reviews =
            github_like::standing_reviews(self.api().linked_pages::<Vec<_>>(&path("reviews"), &[]).await?);
        if reviews.iter().all(|review| review.approves) {
            return Ok(reviews);
        }

        // A review's own list of comments need not have their lines.
        for comment in self.api().linked_pages::<Vec<ReviewComment>>(&path("comments"), &[]).await? {
            let id = comment.pull_request_review_id.unwrap_or_default().to_string();
            if let Some(review) = reviews.iter_mut().find(|review| review.id == id && !review.approves) {
                let line = comment.line.or(comment.original_line);
                review.remarks.push(Remark { file: comment.path, line, text: comment.body });
            }
        }
        Ok(reviews)
    }

    async fn merge(&self, pull: &PullRequest) -> Result<Merging> {
        merge::merge(&self.repository, pull).await
    }
}
