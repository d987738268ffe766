//! The calls that GitHub and Gitea have in common, Gitea's API being modelled on GitHub's.

pub mod wire;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use http::Method;
use tokio::sync::OnceCell;

use crate::api::{Api, if_found, segment};
use crate::{Comment, Issue, NewPullRequest, PullRequest, Result, Review, Thread, listing, mark};

pub struct Repository {
    pub api: Api,
    /// As `repos/owner/name`.
    pub root: String,
    own_user: OnceCell<wire::User>,
}

impl Repository {
    pub fn new(api: Api, path: &str) -> Self {
        let path: Vec<_> = path.split('/').map(segment).collect();
        Self { api, root: format!("repos/{}", path.join("/")), own_user: OnceCell::new() }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("{}/{rest}", self.root)
    }

    pub async fn check_access(&self) -> Result<()> {
        // A public repository can be read with a token that cannot tell Baton's comments from others.
        self.api.get::<wire::User>("user", &[]).await?;
        self.api.get::<wire::RepositoryId>(&self.root, &[]).await.map(drop)
    }

    pub async fn close_issue(&self, issue: &str, state_reason: Option<&'static str>) -> Result<()> {
        let path = self.path(&format!("issues/{}", segment(issue)));
        if Issue::from(self.api.get::<wire::Issue>(&path, &[]).await?).is_open {
            self.api.write(Method::PATCH, &path, &wire::Closing { state: "closed", state_reason }).await?;
        }
        Ok(())
    }

    /// A pull request is an issue too.
    pub fn comments_path(&self, thread: &Thread) -> String {
        match thread {
            Thread::Issue(id) => self.path(&format!("issues/{}/comments", segment(id))),
            Thread::PullRequest(number) => self.path(&format!("issues/{number}/comments")),
        }
    }

    pub async fn with_marks(&self, comments: Vec<wire::Comment>) -> Result<Vec<Comment>> {
        let own_user = self.own_user.get_or_try_init(|| self.api.get("user", &[])).await?;
        let read = |comment: wire::Comment| {
            let is_own = comment.user.id == own_user.id;
            mark::comment_in(&comment.body, comment.id, comment.user.into(), is_own)
        };
        Ok(comments.into_iter().map(read).collect())
    }

    pub async fn add_comment(&self, thread: &Thread, mark: &str, text: &str) -> Result<()> {
        let body = &mark::body_with(Some(mark), text)?;
        self.api.write(Method::POST, &self.comments_path(thread), &wire::Body { body }).await.map(drop)
    }

    pub async fn edit_comment(&self, comment: &Comment, text: &str) -> Result<()> {
        let path = self.path(&format!("issues/comments/{}", segment(&comment.id)));
        let body = &mark::body_with(comment.mark.as_deref(), text)?;
        self.api.write(Method::PATCH, &path, &wire::Body { body }).await.map(drop)
    }

    pub async fn may_write(&self, user: &str) -> Result<bool> {
        let path = self.path(&format!("collaborators/{}/permission", segment(user)));
        let found = if_found(self.api.get::<wire::Permission>(&path, &[]).await)?;
        Ok(found.is_some_and(|found| matches!(found.permission.as_str(), "write" | "admin" | "owner")))
    }

    pub async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.api.get::<wire::Pull>(&self.path(&format!("pulls/{number}")), &[]).await?.into())
    }

    pub async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let new = wire::NewPull { head: &new.branch, base: &new.into, title: &new.title, body: &new.body };
        let reply = self.api.write(Method::POST, &self.path("pulls"), &new).await?;
        Ok(self.api.parse::<wire::Pull>(&reply)?.into())
    }

    pub async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()> {
        self.api.write(Method::PATCH, &self.path(&format!("pulls/{number}")), &wire::Body { body }).await.map(drop)
    }

    pub async fn close_pull_request(&self, number: u64) -> Result<()> {
        let closing = wire::Closing { state: "closed", state_reason: None };
        self.api.write(Method::PATCH, &self.path(&format!("pulls/{number}")), &closing).await.map(drop)
    }
}

/// The value for `since`. It is a second early, because GitHub promises only what changed after it.
pub fn since_parameter(since: SystemTime) -> String {
    listing::second_before(since, Duration::from_secs(1)).to_string()
}

pub fn issues_among(listed: Vec<wire::Issue>, label: &str, since: Option<SystemTime>) -> Vec<Issue> {
    let issues = listed.into_iter().filter(|issue| issue.pull_request.is_none()).map(Issue::from);
    listing::each_once_with_label(label, issues.filter(|issue| listing::has_changed(issue, since)))
}

/// Each reviewer's latest decision, unless that was dismissed. They have no remarks yet.
pub fn standing_reviews(mut reviews: Vec<wire::Review>) -> Vec<Review> {
    reviews
        .retain(|review| matches!(&*review.state, "APPROVED" | "CHANGES_REQUESTED" | "REQUEST_CHANGES" | "DISMISSED"));
    // A review has its id from when it was begun.
    reviews.sort_by_key(|review| (review.submitted_at, review.id));
    let by_author = reviews.into_iter().filter_map(|mut review| Some((review.user.take()?.login, review)));
    let latest: BTreeMap<_, _> = by_author.collect();

    let standing = latest.into_iter().filter(|(_, review)| !review.dismissed && review.state != "DISMISSED");
    let convert = |(author, review): (String, wire::Review)| Review {
        id: review.id.to_string(),
        author,
        approves: review.state == "APPROVED",
        commit: review.commit_id.filter(|commit| !commit.is_empty()),
        text: review.body,
        remarks: Vec::new(),
    };
    standing.map(convert).collect()
}
