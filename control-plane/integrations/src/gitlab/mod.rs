//! GitLab, whose merge requests are pull requests here.

mod checks;
mod reviews;
mod wire;

use std::time::{Duration, SystemTime};

use http::Method;
use tokio::sync::OnceCell;

use crate::api::{Api, Service, if_found, segment};
use crate::{
    Check, Comment, Forge, Issue, Merging, NewPullRequest, Progress, PullRequest, Result, Review, Thread, Tracker,
    listing, mark, merging,
};

pub const SERVICE: Service = Service {
    name: "GitLab",
    headers: &[("accept", "application/json")],
    rights: "The token needs the scope api, and its user the role Developer or a higher one",
};

const DEVELOPER: u32 = 30;
/// A comment does not move an issue's time of change if that is less than this ago.
const TOUCH_INTERVAL: Duration = Duration::from_secs(60);

pub struct GitLab {
    api: Api,
    /// As `projects/group%2Fname`.
    root: String,
    own_user: OnceCell<wire::User>,
}

impl GitLab {
    pub fn new(api: Api, path: &str) -> Self {
        Self { api, root: format!("projects/{}", segment(path)), own_user: OnceCell::new() }
    }

    fn path(&self, rest: &str) -> String {
        format!("{}/{rest}", self.root)
    }

    fn thread_path(&self, thread: &Thread) -> String {
        match thread {
            Thread::Issue(id) => self.path(&format!("issues/{}", segment(id))),
            Thread::PullRequest(number) => self.request_path(*number),
        }
    }

    fn request_path(&self, number: u64) -> String {
        self.path(&format!("merge_requests/{number}"))
    }

    async fn merge_request(&self, number: u64) -> Result<wire::MergeRequest> {
        self.api.get(&self.request_path(number), &[]).await
    }

    async fn notes(&self, thread: &Thread) -> Result<Vec<wire::Note>> {
        let query = [("order_by", "created_at"), ("sort", "asc")];
        self.api.linked_pages::<Vec<_>>(&format!("{}/notes", self.thread_path(thread)), &query).await
    }
}

#[async_trait::async_trait]
impl Tracker for GitLab {
    async fn check_access(&self) -> Result<()> {
        self.api.get::<wire::User>("user", &[]).await?;
        self.api.get::<wire::Project>(&self.root, &[]).await.map(drop)
    }

    async fn issues(&self, label: &str, since: Option<SystemTime>) -> Result<Vec<Issue>> {
        let time = since.map(|since| listing::second_before(since, TOUCH_INTERVAL).to_string());
        // Latest first, so that one which changes meanwhile pushes no other onto a page that has been read.
        let mut query = vec![("order_by", "updated_at"), ("sort", "desc")];
        query.push(time.as_deref().map_or(("state", "opened"), |time| ("updated_after", time)));
        query.extend(listing::label_filter(label));
        let listed = self.api.linked_pages::<Vec<wire::Issue>>(&self.path("issues"), &query).await?;
        Ok(listing::each_once_with_label(label, listed.into_iter().map(Issue::from)))
    }

    async fn set_progress(&self, issue: &str, progress: Progress) -> Result<()> {
        let path = self.thread_path(&Thread::Issue(issue.to_owned()));
        if progress != Progress::Started && Issue::from(self.api.get::<wire::Issue>(&path, &[]).await?).is_open {
            self.api.write(Method::PUT, &path, &wire::StateEvent { state_event: "close" }).await?;
        }
        Ok(())
    }

    async fn comments(&self, thread: &Thread) -> Result<Vec<Comment>> {
        let notes = self.notes(thread).await?;
        let own_user = self.own_user.get_or_try_init(|| self.api.get("user", &[])).await?;
        let read = |note: wire::Note| {
            let is_own = note.author.id == own_user.id;
            mark::comment_in(&note.body, note.id, note.author.into(), is_own)
        };
        // Those with a position are remarks on a file, which the other forges keep apart.
        Ok(notes.into_iter().filter(|note| !note.system && note.position.is_none()).map(read).collect())
    }

    async fn add_comment(&self, thread: &Thread, mark: &str, text: &str) -> Result<()> {
        let path = format!("{}/notes", self.thread_path(thread));
        let body = &mark::body_with(Some(mark), text)?;
        self.api.write(Method::POST, &path, &wire::Body { body }).await.map(drop)
    }

    async fn edit_comment(&self, thread: &Thread, comment: &Comment, text: &str) -> Result<()> {
        let path = format!("{}/notes/{}", self.thread_path(thread), segment(&comment.id));
        let body = &mark::body_with(comment.mark.as_deref(), text)?;
        self.api.write(Method::PUT, &path, &wire::Body { body }).await.map(drop)
    }

    async fn may_write(&self, user: &str) -> Result<bool> {
        let found: Option<Vec<wire::User>> = self.api.get("users", &[("username", user)]).await?;
        let Some(user) = found.iter().flatten().find(|found| found.username.eq_ignore_ascii_case(user)) else {
            return Ok(false);
        };
        // `all` has those too who are members through a group.
        let member = self.api.get::<wire::Member>(&self.path(&format!("members/all/{}", user.id)), &[]).await;
        Ok(if_found(member)?.is_some_and(|member| member.state == "active" && member.access_level >= DEVELOPER))
    }
}

#[async_trait::async_trait]
impl Forge for GitLab {
    async fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let query = [("source_branch", branch), ("state", "all"), ("order_by", "created_at"), ("sort", "desc")];
        let listed = self.api.linked_pages::<Vec<wire::MergeRequest>>(&self.path("merge_requests"), &query).await?;
        let own = listed.into_iter().filter(|request| request.source_project_id == Some(request.target_project_id));
        Ok(own.map(PullRequest::from).collect())
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest> {
        Ok(self.merge_request(number).await?.into())
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        let new = wire::NewMergeRequest {
            source_branch: &new.branch,
            target_branch: &new.into,
            title: &new.title,
            description: &new.body,
        };
        let reply = self.api.write(Method::POST, &self.path("merge_requests"), &new).await?;
        Ok(self.api.parse::<wire::MergeRequest>(&reply)?.into())
    }

    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()> {
        let description = wire::Description { description: body };
        self.api.write(Method::PUT, &self.request_path(number), &description).await.map(drop)
    }

    async fn close_pull_request(&self, number: u64) -> Result<()> {
        let closing = wire::StateEvent { state_event: "close" };
        self.api.write(Method::PUT, &self.request_path(number), &closing).await.map(drop)
    }

    async fn checks(&self, pull: &PullRequest) -> Result<Vec<Check>> {
        checks::of_head(self, pull).await
    }

    async fn reviews(&self, pull: &PullRequest) -> Result<Vec<Review>> {
        reviews::standing(self, pull.number).await
    }

    async fn merge(&self, pull: &PullRequest) -> Result<Merging> {
        // The project sets the method. Only squashing is asked for, and must agree with it.
        let project: wire::Project = self.api.get(&self.root, &[]).await?;
        let squash = match project.squash_option.as_deref() {
            Some("always") => Some(true),
            Some("never") => Some(false),
            _ => None,
        };
        let path = format!("{}/merge", self.request_path(pull.number));
        let reply = self.api.try_write(Method::PUT, &path, &wire::Merge { sha: &pull.head, squash }).await?;

        let words = self.api.words_of(&reply);
        let now = match reply.status.as_u16() {
            // The token was good a moment ago, so it is the right to merge that is missing.
            401 => return Err(merging::forbidden(pull)),
            409 if words.contains("SHA does not match") => return Ok(Merging::HeadMoved),
            405 | 406 | 409 | 422 => self.merge_request(pull.number).await?,
            _ => self.api.parse(&self.api.accept(reply)?)?,
        };
        // Its reply mostly just repeats the status.
        let refusal = match &now.detailed_merge_status {
            Some(status) if status != "mergeable" => status.replace('_', " "),
            _ => words,
        };
        Ok(merging::outcome(pull, now.into(), refusal))
    }
}
