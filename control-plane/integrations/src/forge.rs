//! What Baton needs of a forge.

use crate::{Result, Tracker};

/// One repository on a forge.
#[async_trait::async_trait]
pub trait Forge: Tracker {
    /// Those from a branch of the repository itself, in any state, newest first. None from a fork.
    async fn pull_requests_from(&self, branch: &str) -> Result<Vec<PullRequest>>;
    async fn pull_request(&self, number: u64) -> Result<PullRequest>;
    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest>;
    async fn describe_pull_request(&self, number: u64, body: &str) -> Result<()>;
    async fn close_pull_request(&self, number: u64) -> Result<()>;
    /// The latest result of each check of its head.
    async fn checks(&self, pull: &PullRequest) -> Result<Vec<Check>>;
    /// Each reviewer's latest approval or request for changes, unless that was dismissed.
    async fn reviews(&self, pull: &PullRequest) -> Result<Vec<Review>>;
    /// Merges only while its head is still that commit, by a method that the repository allows.
    async fn merge(&self, pull: &PullRequest) -> Result<Merging>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct PullRequest {
    pub number: u64,
    /// Its page.
    pub url: String,
    pub body: String,
    /// The commit.
    pub head: String,
    /// The branch that it is to be merged into.
    pub into: String,
    pub state: PullState,
}

#[derive(Debug, Clone, PartialEq)]
pub enum PullState {
    Open,
    /// With the commit that it became on its target.
    Merged(String),
    Closed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct NewPullRequest {
    pub branch: String,
    pub into: String,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    pub name: String,
    pub state: CheckState,
    /// Empty if it has no page.
    pub url: String,
    /// For one that failed: its summary, annotations or the end of its log, in up to 8 KiB.
    pub details: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckState {
    Pending,
    /// Also one that was skipped, is neutral, or is allowed to fail.
    Passed,
    Failed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    /// The same on every reading, and another each time that its author decides again.
    pub id: String,
    pub author: String,
    pub approves: bool,
    /// The head that was reviewed, where the forge says.
    pub commit: Option<String>,
    pub text: String,
    /// Only for a request for changes.
    pub remarks: Vec<Remark>,
}

/// A reviewer's comment on a file.
#[derive(Debug, Clone, PartialEq)]
pub struct Remark {
    pub file: String,
    pub line: Option<u32>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Merging {
    /// With the commit that it became on its target.
    Done(String),
    HeadMoved,
    /// In the forge's words: it is still checking, finds a conflict, or a rule of the branch is not met yet.
    NotYet(String),
}
