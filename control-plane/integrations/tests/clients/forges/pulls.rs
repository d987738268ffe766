use baton_integrations::{Merging, PullRequest, PullState, Remark, Thread};
use serde_json::json;

use super::{Site, on_both};
use crate::services::forge::{Outcome, Rules, Verdict};
use crate::services::mock::{Fault, Reply, TOKEN};
use crate::{assert_fails, assert_has, git_in, new_pull};

on_both!(
    pull_requests_are_found_by_branch_in_any_state_but_not_from_forks,
    git_pushes_a_branch_and_fetches_its_pull_request,
    each_reviewer_has_their_latest_decision_unless_it_was_dismissed,
    only_the_head_that_was_seen_is_merged,
    a_merge_waits_for_the_rules_of_the_branch_and_takes_an_allowed_method,
    a_merge_whose_reply_was_lost_is_found_by_repeating_it,
);

impl Site {
    async fn refusal(&self, pull: &PullRequest) -> String {
        match self.forge.merge(pull).await {
            Ok(Merging::NotYet(reason)) => reason,
            other => panic!("{other:?}"),
        }
    }

    fn merged_as_main(&self) -> Merging {
        Merging::Done(self.mock.head_of("main").unwrap())
    }
}

async fn pull_requests_are_found_by_branch_in_any_state_but_not_from_forks(site: Site) {
    assert_eq!(site.forge.pull_requests_from("baton/one").await.unwrap(), []);
    assert_fails!(
        site.forge.open_pull_request(&new_pull("baton/one")).await,
        Refused,
        site.either("head", "source_branch")
    );
    let first = site.pull("baton/one", "one").await;
    let expected = PullRequest {
        number: 1,
        url: format!("{}/acme/web/{}/1", site.mock.url, site.either("pull", "-/merge_requests")),
        body: "Why".into(),
        head: site.mock.head_of("baton/one").unwrap(),
        into: "main".into(),
        state: PullState::Open,
    };
    assert_eq!(first, expected);
    assert_fails!(site.forge.open_pull_request(&new_pull("baton/one")).await, Refused, "already exists");
    assert_fails!(site.forge.pull_request(99).await, NotFound, "/99");

    site.forge.describe_pull_request(1, "Proof").await.unwrap();
    site.forge.close_pull_request(1).await.unwrap();
    let closed = PullRequest { body: "Proof".into(), state: PullState::Closed, ..expected };
    assert_eq!(site.forge.pull_request(1).await.unwrap(), closed);

    site.mock.edit_pull(site.mock.add_pull("baton/one", "From a fork", ""), |pull| pull.is_from_a_fork = true);
    let commit = site.mock.merge_pull(site.mock.add_pull("baton/one", "Again", ""));
    site.pull("baton/one", "more").await;
    site.pull("other", "other").await;
    let found = site.forge.pull_requests_from("baton/one").await.unwrap();
    let found: Vec<_> = found.into_iter().map(|pull| (pull.number, pull.state)).collect();
    assert_eq!(found, [(4, PullState::Open), (3, PullState::Merged(commit)), (1, PullState::Closed)]);
}

async fn git_pushes_a_branch_and_fetches_its_pull_request(site: Site) {
    let folder = tempfile::tempdir().unwrap();
    let git = |arguments: &[&str]| git_in(folder.path(), arguments);
    let url = |token: &str| site.mock.git_url().replace("//", &format!("//{}:{token}@", site.kind.git_user()));
    assert_eq!(git(&["clone", &url("wrong"), "."]), None);
    git(&["clone", &url(TOKEN), "."]).unwrap();
    let push = || {
        git(&["commit", "--allow-empty", "--message=More"]).unwrap();
        git(&["push", "origin", "HEAD:refs/heads/topic"]).unwrap();
        git(&["rev-parse", "HEAD"]).unwrap()
    };

    assert_eq!(push(), site.forge.open_pull_request(&new_pull("topic")).await.unwrap().head);
    let head = push();
    assert_eq!(site.forge.pull_request(1).await.unwrap().head, head);
    assert_has(&git(&["ls-remote", "origin", &site.kind.ref_of_pull_request(1)]).unwrap(), &head);
}

async fn each_reviewer_has_their_latest_decision_unless_it_was_dismissed(site: Site) {
    let first = site.pull("topic", "file").await;
    assert_eq!(site.forge.reviews(&first).await.unwrap(), []);
    site.mock.review(1, "ada", Verdict::RequestChanges, "No", &[("file", 9, "Old")]);
    site.mock.review(1, "bob", Verdict::RequestChanges, "No", &[("file", 9, "Old")]);
    let objections = site.forge.reviews(&first).await.unwrap();
    site.mock.review(1, "ada", Verdict::Approve, "Yes", &[("file", 1, "Nice")]);
    site.mock.review(1, "cy", Verdict::Comment, "By the way", &[("file", 1, "Hm")]);

    let head = site.mock.commit("topic", "file", "mended");
    site.mock.review(1, "bob", Verdict::RequestChanges, "Two things", &[("file", 1, "First"), ("file", 2, "Second")]);
    let pull = site.forge.pull_request(1).await.unwrap();
    let reviews = site.forge.reviews(&pull).await.unwrap();
    let seen: Vec<_> = reviews.iter().map(|it| (&*it.author, it.approves, &*it.text, it.commit.clone())).collect();
    assert_eq!(seen, [("ada", true, "Yes", Some(first.head)), ("bob", false, "Two things", Some(head))]);
    let remark = |line, text: &str| Remark { file: "file".into(), line: Some(line), text: text.into() };
    assert_eq!(reviews[0].remarks, []);
    assert_eq!(reviews[1].remarks, [remark(1, "First"), remark(2, "Second")]);
    assert_ne!(reviews[1].id, objections[1].id);
    let comments = site.forge.comments(&Thread::PullRequest(1)).await.unwrap();
    assert!(comments.iter().all(|comment| comment.text != "First"), "a remark is no comment");

    site.mock.dismiss(1, "bob");
    assert_eq!(site.forge.reviews(&pull).await.unwrap(), reviews[..1]);
}

async fn only_the_head_that_was_seen_is_merged(site: Site) {
    let stale = site.pull("topic", "file").await;
    let head = site.mock.commit("topic", "later", "more");
    assert_eq!(site.forge.merge(&stale).await.unwrap(), Merging::HeadMoved);

    let pull = site.forge.pull_request(1).await.unwrap();
    assert_eq!(pull.state, PullState::Open);
    assert_eq!(site.forge.merge(&pull).await.unwrap(), site.merged_as_main());
    assert_eq!(site.mock.git(&["rev-parse", "main^2"]), head);
}

async fn a_merge_waits_for_the_rules_of_the_branch_and_takes_an_allowed_method(site: Site) {
    let (pull, conflicting) = (site.pull("topic", "file").await, site.pull("rival", "file").await);
    site.mock.set_rules(Rules { needs_approval: true, needs_checks: true, squashes_only: true });
    assert_has(&site.refusal(&pull).await, site.either("approving review", "not approved"));
    site.mock.review(pull.number, "ada", Verdict::Approve, "", &[]);
    assert_has(&site.refusal(&pull).await, site.either("status checks", "ci must pass"));
    site.mock.job(&pull.head, "test", Outcome::Passed, "");
    assert_eq!(site.forge.merge(&pull).await.unwrap(), site.merged_as_main());
    assert_eq!(site.mock.git(&["rev-list", "--count", "main"]), "2");

    site.mock.set_rules(Rules::default());
    assert_has(&site.refusal(&conflicting).await, site.either("not mergeable", "conflict"));
    site.mock.close_pull(conflicting.number);
    assert_eq!(site.refusal(&conflicting).await, "it is closed");
}

async fn a_merge_whose_reply_was_lost_is_found_by_repeating_it(site: Site) {
    let pull = site.pull("topic", "file").await;
    site.mock.fail("PUT", 1, Fault::LostReply);
    assert_fails!(site.forge.merge(&pull).await, Unavailable, "502");
    let done = site.merged_as_main();
    assert_eq!(site.forge.merge(&pull).await.unwrap(), done);
}

#[tokio::test]
async fn github_merges_by_a_method_that_rulesets_and_protections_allow() {
    let site = Site::github();
    let pull = site.pull("topic", "file").await;
    let rules = |rules| site.mock.fail("rules/branches/main", 1, Fault::Reply(Reply::json(200, rules)));
    let linear = json!({ "type": "required_linear_history" });
    rules(json!([linear, { "type": "pull_request", "parameters": { "allowed_merge_methods": ["merge"] } }]));
    assert_fails!(site.forge.merge(&pull).await, Refused, "no way of merging into main");

    rules(json!([linear]));
    site.mock.fail("PUT", 1, Fault::Bare(405, r#"{"message":"Squash merges are not allowed on this repository."}"#));
    assert_eq!(site.forge.merge(&pull).await.unwrap(), site.merged_as_main());
    let tried: Vec<_> = site.mock.writes()[1..].iter().map(|call| call.body["merge_method"].clone()).collect();
    assert_eq!(tried, ["squash", "rebase"]);
}

#[tokio::test]
async fn github_merges_on_a_plan_without_rulesets() {
    let site = Site::github();
    let pull = site.pull("topic", "file").await;
    site.mock.fail("rules/branches", 1, Fault::Bare(403, r#"{"message":"Upgrade to enable this feature."}"#));
    assert_eq!(site.forge.merge(&pull).await.unwrap(), site.merged_as_main());
}

#[tokio::test]
async fn gitlab_denies_a_merge_with_the_status_of_a_wrong_token() {
    let site = Site::gitlab();
    let pull = site.pull("topic", "file").await;
    site.mock.fail("PUT", 1, Fault::Bare(401, r#"{"message":"401 Unauthorized"}"#));
    assert_fails!(site.forge.merge(&pull).await, Refused, "may not merge into main");
}
