use baton_integrations::CheckState::{Failed, Passed, Pending};
use baton_integrations::{ForgeKind, Merging, PullRequest, PullState, Remark};
use serde_json::{Value, json};

use super::{REPOSITORY, Site};
use crate::{assert_fails, assert_has, git_in, new_pull, sorted_states, until};

impl Site {
    /// Gitea refuses for as long as it checks a pull request in the background.
    async fn merged(&self, pull: &PullRequest) -> String {
        let merge = async || self.forge.merge(pull).await.unwrap();
        match until(merge, |merging| !matches!(merging, Merging::NotYet(_))).await {
            Merging::Done(commit) => commit,
            other => panic!("{other:?}"),
        }
    }

    async fn until_refused(&self, pull: &PullRequest, words: &str) {
        let merge = async || match self.forge.merge(pull).await.unwrap() {
            Merging::NotYet(reason) => reason,
            other => panic!("{other:?}"),
        };
        until(merge, |reason| reason.contains(words)).await;
    }

    async fn numbers_from(&self, branch: &str) -> Vec<u64> {
        self.forge.pull_requests_from(branch).await.unwrap().iter().map(|pull| pull.number).collect()
    }

    fn as_owner(&self, method: &str, path: &str, body: Value) -> Value {
        self.gitea.api(&self.ada, method, &format!("repos/{REPOSITORY}{path}"), body)
    }
}

#[tokio::test]
async fn pull_requests_are_found_by_branch_in_any_state_but_not_from_forks() {
    let site = Site::start();
    assert_eq!(site.numbers_from("baton/one").await, [0; 0]);
    let first = site.pull("baton/one", "one").await;
    let expected = PullRequest {
        number: 1,
        url: format!("{}/ada/web/pulls/1", site.gitea.url),
        body: "Why".into(),
        head: site.gitea.head_of(REPOSITORY, "baton/one").unwrap(),
        into: "main".into(),
        state: PullState::Open,
    };
    assert_eq!(first, expected);
    assert_fails!(site.forge.open_pull_request(&new_pull("baton/one")).await, Refused, "already exists");
    assert_fails!(site.forge.pull_request(99).await, NotFound, "pulls/99");

    site.forge.describe_pull_request(1, "Proof").await.unwrap();
    site.forge.close_pull_request(1).await.unwrap();
    let closed = PullRequest { body: "Proof".into(), state: PullState::Closed, ..expected };
    assert_eq!(site.forge.pull_request(1).await.unwrap(), closed);

    site.forge.open_pull_request(&new_pull("baton/one")).await.unwrap();
    site.pull("two", "two").await;
    site.pull("three", "three").await;
    let eve = site.member("eve", "read");
    site.gitea.api(&eve, "POST", "repos/ada/web/forks", json!({}));
    site.gitea.commit("eve/web", "baton/one", "other", "from a fork");
    site.gitea.api(
        &eve,
        "POST",
        "repos/ada/web/pulls",
        json!({ "head": "eve:baton/one", "base": "main", "title": "x" }),
    );
    assert_eq!(site.numbers_from("baton/one").await, [2, 1]);

    site.gitea.close(REPOSITORY, 2);
    site.as_owner("DELETE", "/branches/baton/one", Value::Null);
    assert_eq!(site.numbers_from("baton/one").await, [2, 1]);
}

#[tokio::test]
async fn git_pushes_with_the_same_token_and_finds_the_pull_request() {
    let (site, folder) = (Site::start(), tempfile::tempdir().unwrap());
    let git = |arguments: &[&str]| git_in(folder.path(), arguments).unwrap();
    let login = format!("//{}:{}@", ForgeKind::Gitea.git_user(), site.token);
    git(&["clone", &site.gitea.http_url(REPOSITORY).replace("//", &login), "."]);
    git(&["commit", "--allow-empty", "--message=More"]);
    git(&["push", "origin", "HEAD:refs/heads/topic"]);

    let pull = site.forge.open_pull_request(&new_pull("topic")).await.unwrap();
    assert_eq!(pull.head, git(&["rev-parse", "HEAD"]));
    assert_has(&git(&["ls-remote", "origin", &ForgeKind::Gitea.ref_of_pull_request(pull.number)]), &pull.head);
}

#[tokio::test]
async fn each_check_has_its_latest_result() {
    let site = Site::start();
    let pull = site.pull("topic", "file").await;
    assert_eq!(site.forge.checks(&pull).await.unwrap(), []);

    let statuses = [
        ("build", "failure"),
        ("build", "success"),
        ("deploy", "error"),
        ("docs", "success"),
        ("lint", "pending"),
        ("test", "failure"),
    ];
    for (name, state) in statuses {
        site.gitea.status(REPOSITORY, &pull.head, name, state, &format!("{name} says {state}"));
    }
    let checks = site.forge.checks(&pull).await.unwrap();
    let expected = [("build", Passed), ("deploy", Failed), ("docs", Passed), ("lint", Pending), ("test", Failed)];
    assert_eq!(sorted_states(&checks), expected);
    assert_eq!(checks.iter().find(|check| check.name == "test").unwrap().details, "test says failure");
}

#[tokio::test]
async fn each_reviewer_has_their_latest_decision_unless_it_was_dismissed() {
    let site = Site::start();
    let bob = site.member("bob", "write");
    let pull = site.pull("topic", "file").await;
    let review = |token, event, text, remarks| site.gitea.review(token, REPOSITORY, pull.number, event, text, remarks);
    assert_eq!(site.forge.reviews(&pull).await.unwrap(), []);

    review(&site.ada, "REQUEST_CHANGES", "No", &[]);
    let objection = site.forge.reviews(&pull).await.unwrap().remove(0);
    review(&site.ada, "APPROVED", "Yes", &[]);
    review(&site.ada, "COMMENT", "By the way", &[]);
    review(&bob, "REQUEST_CHANGES", "Two things", &[("file", 2, "Second"), ("file", 1, "First")]);

    let reviews = site.forge.reviews(&pull).await.unwrap();
    let seen: Vec<_> = reviews.iter().map(|review| (&*review.author, review.approves, &*review.text)).collect();
    assert_eq!(seen, [("ada", true, "Yes"), ("bob", false, "Two things")]);
    assert_ne!(reviews[0].id, objection.id);
    assert_eq!(reviews[1].commit.as_ref(), Some(&pull.head));
    let remark = |line, text: &str| Remark { file: "file".into(), line: Some(line), text: text.into() };
    assert_eq!(reviews[1].remarks, [remark(1, "First"), remark(2, "Second")]);

    site.as_owner("POST", &format!("/pulls/1/reviews/{}/dismissals", reviews[1].id), json!({ "message": "Done" }));
    assert_eq!(site.forge.reviews(&pull).await.unwrap(), reviews[..1]);
}

#[tokio::test]
async fn only_the_head_that_was_seen_is_merged() {
    let site = Site::start();
    let stale = site.pull("topic", "file").await;
    let head = site.gitea.commit(REPOSITORY, "topic", "later", "more");
    let before = site.gitea.head_of(REPOSITORY, "main");
    // A merge that comes while Gitea takes in a push can leave it checking for good.
    let pull = until(async || site.forge.pull_request(1).await.unwrap(), |pull| pull.head == head).await;
    let merge = async || site.forge.merge(&stale).await.unwrap();
    assert_eq!(until(merge, |merging| !matches!(merging, Merging::NotYet(_))).await, Merging::HeadMoved);
    assert_eq!(site.gitea.head_of(REPOSITORY, "main"), before);

    let commit = site.merged(&pull).await;
    assert_eq!(site.gitea.head_of(REPOSITORY, "main"), Some(commit.clone()));
    assert_eq!(site.forge.pull_request(1).await.unwrap().state, PullState::Merged(commit.clone()));

    site.as_owner("DELETE", "/branches/topic", Value::Null);
    assert_eq!(site.forge.merge(&pull).await.unwrap(), Merging::Done(commit), "a repetition has the same result");
}

#[tokio::test]
async fn a_merge_waits_for_the_rules_of_the_branch_and_takes_an_allowed_method() {
    let site = Site::start();
    let (pull, conflicting) = (site.pull("topic", "file").await, site.pull("rival", "file").await);
    site.as_owner("PATCH", "", json!({ "has_pull_requests": true, "allow_merge_commits": false }));
    site.as_owner("POST", "/branch_protections", json!({ "rule_name": "main", "required_approvals": 1 }));
    site.until_refused(&pull, "approvals").await;

    site.gitea.review(&site.ada, REPOSITORY, pull.number, "APPROVED", "", &[]);
    let commit = site.as_owner("GET", &format!("/git/commits/{}", site.merged(&pull).await), Value::Null);
    assert_eq!(commit["parents"].as_array().unwrap().len(), 1);

    site.gitea.review(&site.ada, REPOSITORY, conflicting.number, "APPROVED", "", &[]);
    site.until_refused(&conflicting, "conflict").await;
    site.gitea.close(REPOSITORY, conflicting.number);
    site.until_refused(&conflicting, "it is closed").await;
}

#[tokio::test]
async fn a_user_whom_the_branch_does_not_let_merge_is_refused() {
    let site = Site::start();
    let pull = site.pull("topic", "file").await;
    let rule = json!({ "rule_name": "main", "enable_merge_whitelist": true, "merge_whitelist_usernames": ["ada"] });
    site.as_owner("POST", "/branch_protections", rule);
    assert_fails!(site.forge.merge(&pull).await, Refused, "may not merge into main");
}
