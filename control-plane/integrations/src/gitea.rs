//! Gitea, and Forgejo, which has the same API.

use std::collections::BTreeMap;
use std::time::SystemTime;

use http::Method;
use serde::{Deserialize, Serialize};

use crate::api::{Api, Service, segment};
use crate::github_like::{self, Repository, wire};
use crate::{
    Check, Comment, Error, Forge, Issue, Merging, NewPullRequest, Progress, PullRequest, Remark, Result, Review,
    Thread, Tracker, listing, merging,
};

pub const SERVICE: Service = Service {
    name: "Gitea",
    headers: &[("accept", "application/json")],
    rights: "The token needs the scopes write:repository, write:issue and read:user, and its user write access",
};

/// Gitea cannot list pull requests by branch, so of the closed ones only those that changed last are searched.
const CLOSED_PULLS_SEARCHED: usize = 200;

pub struct Gitea {
    repository: Repository,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MergeSettings {
    default_merge_style: String,
    allow_merge_commits: bool,
    allow_squash_merge: bool,
    allow_rebase: bool,
    allow_rebase_explicit: bool,
    allow_fast_forward_only_merge: bool,
}

#[derive(Serialize)]
struct Merge<'a> {
    #[serde(rename = "Do")]
    style: &'a str,
    head_commit_id: &'a str,
}

#[derive(Deserialize)]
struct ReviewComment {
    path: String,
    body: String,
    /// The line in the new file, or 0 for one that was removed.
    #[serde(default)]
    position: u32,
}

impl Gitea {
    pub fn new(api: Api, path: &str) -> Self {
        Self { repository: Repository::new(api, path) }
    }

    fn api(&self) -> &Api {
        &self.repository.api
    }

    /// Gitea tells only a repository's administrators about the rights of others. Anyone may ask who can be assigned,
    /// which in a person's repository is those who may write. In an organisation's it is also those who only read.
    async fn may_write_by_assignees(&self, user: &str) -> Result<bool> {
        let teams = self.api().get::<serde::de::IgnoredAny>(&self.repository.path("teams"), &[]).await;
        match teams {
            // Only an organisation's repository has teams.
            Err(Error::Refused(_)) => {}
            Ok(_) | Err(Error::Denied(_)) => {
                return Err(Error::Denied(format!(
                    "Gitea does not say whether {user} may write. In an organisation's repository, \
                     make the token's user an administrator of the repository"
                )));
            }
            Err(other) => return Err(other),
        }
        let assignees: Option<Vec<wire::User>> = self.api().get(&self.repository.path("assignees"), &[]).await?;
        Ok(assignees.unwrap_or_default().iter().any(|assignee| assignee.login.eq_ignore_ascii_case(user)))
    }

    async fn remarks(&self, pull: u64, review: &str) -> Result<Vec<Remark>> {
        let path = self.repository.path(&format!("pulls/{pull}/reviews/{review}/comments"));
        let comments: Option<Vec<ReviewComment>> = self.api().get(&path, &[]).await?;
        let remark = |comment: ReviewComment| Remark {
            file: comment.path,
            line: Some(comment.position).filter(|line| *line > 0),
            text: comment.body,
        };
        let mut remarks: Vec<_> = comments.unwrap_or_default().into_iter().map(remark).collect();
        // They come in another order each time.
        remarks.sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
        Ok(remarks)
    }
}

#[async_trait::async_trait]
impl Tracker for Gitea {
    async fn check_access(&self) -> Result<()> {
        self.repository.check_access().await
    }

    async fn issues(&self, label: &str, since: Option<SystemTime>) -> Result<Vec<Issue>> {
        let time = since.map(github_like::since_parameter);
        let mut query = vec![("type", "issues"), ("state", if since.is_some() { "all" } else { "open" })];
        query.extend(listing::label_filter(label));
        query.extend(time.as_deref().map(|time| ("since", time)));
        let listed = self.api().numbered_pages::<Vec<_>>(&self.repository.path("issues"), &query, None).await?;
        Ok(github_like::issues_among(listed, label, since))
    }

    async fn set_progress(&self, issue: &str, progress: Progress) -> Result<()> {
        match progress {
            Progress::Started => Ok(()),
            Progress::Done | Progress::Dropped => self.repository.close_issue(issue, None).await,
        }
    }

    async fn comments(&self, thread: &Thread) -> Result<Vec<Comment>> {
        // This list has no pages.
        let comments: Option<Vec<_>> = self.api().get(&self.repository.comments_path(thread), &[]).await?;
        self.repository.with_marks(comments.unwrap_or_default()).await
    }

    async fn add_comment(&self, thread: &Thread, mark: &str, text: &str) -> Result<()> {
        self.repository.add_comment(thread, mark, text).await
    }

    async fn edit_comment(&self, _thread: &Thread, comment: &Comment, text: &str) -> Result<()> {
        self.repository.edit_comment(comment, text).await
    }

    async fn may_write(&self, user: &str) -> Result<bool> {
        match self.repository.may_write(user).await {
            Err(Error::Denied(_)) => {
                // This fails if it was the token that was refused.
                self.repository.check_access().await?;
                self.may_write_by_assignees(user).await
            }
            answer => answer,
        }
    }
}

#[async_trait::async_trait]
impl Forge for Gitea {
    async fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let path = self.repository.path("pulls");
        let open = self.api().numbered_pages::<Vec<wire::Pull>>(&path, &[("state", "open")], None).await?;
        let query = [("state", "closed"), ("sort", "recentupdate")];
        let closed = self.api().numbered_pages::<Vec<_>>(&path, &query, Some(CLOSED_PULLS_SEARCHED)).await?;

        // The label is still the branch's name when the branch has been deleted.
        let found = open.into_iter().chain(closed).filter(|pull| pull.head.label == branch && !pull.is_from_a_fork());
        let by_number: BTreeMap<_, _> = found.map(|pull| (pull.number, pull)).collect();
        Ok(by_number.into_values().rev().map(PullRequest::from).collect())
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
        let path = self.repository.path(&format!("commits/{}/status", segment(&pull.head)));
        let statuses = self.api().numbered_pages::<wire::CombinedStatus>(&path, &[], None).await?;
        let mut checks: Vec<_> = statuses.into_iter().map(Check::from).collect();
        // Its own workflows link to their runs by a path alone.
        let page = url::Url::parse(&pull.url);
        for check in checks.iter_mut().filter(|check| check.url.starts_with('/')) {
            if let Ok(Ok(whole)) = page.as_ref().map(|page| page.join(&check.url)) {
                check.url = whole.into();
            }
        }
        Ok(checks)
    }

    async fn reviews(&self, pull: &PullRequest) -> Result<Vec<Review>> {
        let path = self.repository.path(&format!("pulls/{}/reviews", pull.number));
        let mut reviews = github_like::standing_reviews(self.api().numbered_pages::<Vec<_>>(&path, &[], None).await?);
        for review in reviews.iter_mut().filter(|review| !review.approves) {
            review.remarks = self.remarks(pull.number, &review.id).await?;
        }
        Ok(reviews)
    }

    async fn merge(&self, pull: &PullRequest) -> Result<Merging> {
        let settings: MergeSettings = self.api().get(&self.repository.root, &[]).await?;
        let merge = Merge { style: settings.style()?, head_commit_id: &pull.head };
        let path = self.repository.path(&format!("pulls/{}/merge", pull.number));
        let reply = self.api().try_write(Method::POST, &path, &merge).await?;

        let words = self.api().words_of(&reply);
        let refusal = match reply.status.as_u16() {
            405 if words.contains("not allowed to merge") => return Err(merging::forbidden(pull)),
            // It has the same words for both.
            405 if words.contains("try again later") => "it has a conflict, or is still being checked for one".into(),
            // It answers 404 for one that is closed.
            404 | 405 | 409 => words,
            _ => self.api().accept(reply).map(|_| words)?,
        };
        // Even a success does not name the commit.
        Ok(merging::outcome(pull, self.pull_request(pull.number).await?, refusal))
    }
}

impl MergeSettings {
    fn style(&self) -> Result<&'static str> {
        let styles = [
            ("merge", self.allow_merge_commits),
            ("squash", self.allow_squash_merge),
            ("rebase", self.allow_rebase),
            ("rebase-merge", self.allow_rebase_explicit),
            ("fast-forward-only", self.allow_fast_forward_only_merge),
        ];
        let mut allowed = styles.into_iter().filter_map(|(style, is_allowed)| is_allowed.then_some(style));
        let default = allowed.clone().find(|style| *style == self.default_merge_style);
        let remedy = "the repository allows no way of merging. Allow one in its settings on Gitea";
        default.or_else(|| allowed.next()).ok_or_else(|| Error::Refused(remedy.into()))
    }
}
