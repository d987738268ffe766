//! Against the mocks of Jira Cloud and Jira Data Center.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_integrations::{Comment, Connector, JiraAddress, Person, Progress, Thread, Tracker, text};
use serde_json::json;

use crate::services::jira::{Edition, MockJira, PROJECT, Status, Transition, email_of};
use crate::services::mock::{BOT, Fault, Reply, TOKEN};
use crate::{LABEL, assert_fails, assert_waits, for_each, sorted_titles};

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        for_each!(cloud: super::Site::start(super::Edition::Cloud), $($test),*);
        for_each!(data_center: super::Site::start(super::Edition::DataCenter), $($test),*);
    };
}

on_both!(
    a_wrong_token_is_told_from_a_missing_project_and_from_no_issues,
    issues_are_listed_by_label_across_pages,
    what_changed_since_a_time_is_listed_in_any_state,
    an_issue_moves_forward_once_and_is_never_reopened,
    a_workflow_is_read_by_categories_and_resolutions,
    only_its_own_comments_have_marks,
    every_method_reports_a_limit,
    an_empty_reply_is_an_empty_list,
);

/// Lists have two items on a page.
struct Site {
    mock: MockJira,
    address: JiraAddress,
    jira: Box<dyn Tracker>,
}

impl Site {
    fn start(edition: Edition) -> Self {
        let mock = MockJira::new(edition);
        mock.set_page_size(2);
        let user = (edition == Edition::Cloud).then(|| email_of(BOT));
        let address = JiraAddress { url: format!("{}/", mock.url), project: PROJECT.into(), user };
        Self { jira: client(&address, TOKEN), mock, address }
    }

    fn issue(&self, title: &str, labels: &[&str]) -> String {
        self.mock.add_issue("ada", title, "Details", labels)
    }

    /// The status and the resolution that a new issue ends in.
    async fn after(&self, steps: &[Progress]) -> (&'static str, Option<&'static str>) {
        let id = self.mock.issue(&self.issue("a", &[])).id;
        for progress in steps {
            self.jira.set_progress(&id, *progress).await.unwrap();
        }
        let issue = self.mock.issue(&id);
        (issue.status.name, issue.resolution)
    }

    async fn markup_of(&self, markdown: &str) -> String {
        let key = self.issue("a", &[]);
        self.jira.add_comment(&Thread::Issue(key.clone()), "mark", markdown).await.unwrap();
        self.mock.issue(&key).comments.remove(0).body
    }
}

fn client(address: &JiraAddress, token: &str) -> Box<dyn Tracker> {
    Connector::default().jira(address, token).unwrap()
}

async fn a_wrong_token_is_told_from_a_missing_project_and_from_no_issues(site: Site) {
    site.jira.check_access().await.unwrap();
    assert_fails!(client(&site.address, "wrong").check_access().await, Denied, "Check the user and the token");
    assert_fails!(client(&site.address, "wrong").issues(LABEL, None).await, Denied, "Check the user and the token");
    let other = JiraAddress { project: "OTHER".into(), ..site.address.clone() };
    assert_fails!(client(&other, TOKEN).check_access().await, NotFound, "project/OTHER");
    assert_eq!(site.jira.may_write(BOT).await, Ok(false));
}

async fn issues_are_listed_by_label_across_pages(site: Site) {
    assert_eq!(site.jira.issues(LABEL, None).await.unwrap(), []);
    site.mock.add_issue("ada", "a", "", &[LABEL]);
    for title in ["b", "c", "d", "e"] {
        site.issue(title, &[LABEL]);
    }
    site.issue("quoted", &[r#"a"b\c"#]);
    site.mock.edit_issue(&site.issue("closed", &[LABEL]), |issue| issue.status = Status::DONE);

    let issues = site.jira.issues(LABEL, None).await.unwrap();
    assert_eq!(sorted_titles(&issues), ["a", "b", "c", "d", "e"]);
    assert_eq!(sorted_titles(&site.jira.issues(r#"a"b\c"#, None).await.unwrap()), ["quoted"]);
    let first = issues.iter().find(|issue| issue.title == "a").unwrap();
    assert_eq!((&*first.id, &*first.name, &*first.body, first.is_open), ("10001", "WEB-1", "", true));
    assert_eq!(first.url, format!("{}/browse/WEB-1", site.mock.url));
    let ids = if site.address.user.is_some() { ["account-of-ada", "ada@example.test"] } else { ["ada", "key-of-ada"] };
    assert_eq!(first.author, Person { name: "ADA".into(), ids: ids.map(String::from).into() });
}

async fn what_changed_since_a_time_is_listed_in_any_state(site: Site) {
    let since = UNIX_EPOCH + Duration::from_millis(1_700_000_000_250);
    let [old, just_then, commented, closed] =
        ["old", "just then", "commented", "closed"].map(|it| site.issue(it, &[LABEL]));
    site.mock.edit_issue(&old, |issue| issue.update_time = since - Duration::from_secs(1));
    site.mock.edit_issue(&just_then, |issue| issue.update_time = since);
    site.mock.edit_issue(&commented, |issue| issue.update_time = UNIX_EPOCH);
    site.mock.comment(&commented, "ada", "More");
    site.mock.edit_issue(&closed, |issue| issue.status = Status::WONT_DO);

    let changed = site.jira.issues(LABEL, Some(since)).await.unwrap();
    assert_eq!(sorted_titles(&changed), ["closed", "commented", "just then"]);
    assert!(changed.iter().all(|issue| issue.is_open == (issue.title != "closed")));
    assert_eq!(changed.last().unwrap().update_time, since);
}

#[tokio::test]
async fn a_time_finer_than_a_millisecond_misses_no_change() {
    let site = Site::start(Edition::Cloud);
    let (key, since) = (site.issue("a", &[LABEL]), SystemTime::now());
    site.mock.edit_issue(&key, |issue| issue.update_time = since);
    assert_eq!(sorted_titles(&site.jira.issues(LABEL, Some(since)).await.unwrap()), ["a"]);
}

async fn an_issue_moves_forward_once_and_is_never_reopened(site: Site) {
    use Progress::{Done, Dropped, Started};
    assert_eq!(site.after(&[Started, Started]).await, ("In Progress", None));
    assert_eq!(site.after(&[Done, Done, Started, Dropped]).await, ("Done", None));
    assert_eq!(site.after(&[Dropped, Done]).await, ("Won't Do", None));
    assert_eq!(site.mock.writes().len(), 3);
    assert_fails!(site.jira.set_progress("99", Done).await, NotFound, "issue/99");
}

async fn a_workflow_is_read_by_categories_and_resolutions(site: Site) {
    let under_way = |name| Transition::from(Status { name, category: "indeterminate" });
    let closed = Status { name: "Closed", category: "done" };
    let closing = Transition { to: closed, resolutions: &["Duplicate", "Won't Fix", "Fixed"] };
    site.mock.set_workflow(vec![under_way("Blocked"), under_way("In Arbeit"), closing]);
    assert_eq!(site.after(&[Progress::Started]).await, ("In Arbeit", None));
    assert_eq!(site.after(&[Progress::Done]).await, ("Closed", Some("Fixed")));
    assert_eq!(site.after(&[Progress::Dropped]).await, ("Closed", Some("Won't Fix")));

    site.mock.set_workflow(vec![Status::DONE.into()]);
    assert_eq!(site.after(&[Progress::Started, Progress::Dropped]).await, ("To Do", None));
    site.mock.set_workflow(vec![Status::WONT_DO.into()]);
    assert_fails!(site.jira.set_progress(&site.issue("a", &[]), Progress::Done).await, Refused, "from `To Do`");
}

async fn only_its_own_comments_have_marks(site: Site) {
    let key = site.issue("a", &[]);
    let thread = Thread::Issue(site.mock.issue(&key).id);
    assert_eq!(site.jira.comments(&thread).await.unwrap(), []);
    site.jira.add_comment(&thread, "task/1", "Started").await.unwrap();
    site.mock.comment(&key, "ada", "Passed off");
    site.mock.comment(&key, "ada", "Third");
    site.mock.edit_issue(&key, |issue| {
        issue.comments[1].properties = issue.comments[0].properties.clone();
        issue.comments[2].properties = json!([{ "key": "another-app", "value": [1] }]);
    });

    let own = site.jira.comments(&thread).await.unwrap().remove(0);
    site.jira.edit_comment(&thread, &own, "Finished").await.unwrap();
    let comments = site.jira.comments(&thread).await.unwrap();
    let seen: Vec<_> = comments.iter().map(|it| (&*it.author.name, &*it.text, it.mark.as_deref())).collect();
    assert_eq!(seen, [("BATON-BOT", "Finished", Some("task/1")), ("ADA", "Passed off", None), ("ADA", "Third", None)]);
    assert_fails!(site.jira.comments(&Thread::PullRequest(1)).await, Refused, "no pull requests");
    assert_fails!(
        site.jira.add_comment(&thread, "long", &"x".repeat(40_000)).await,
        Refused,
        "comment: It is empty or too long"
    );
}

async fn every_method_reports_a_limit(site: Site) {
    let (jira, key) = (&site.jira, site.issue("a", &[LABEL]));
    let thread = Thread::Issue(key.clone());
    let comment = Comment { id: "1".into(), author: Person::default(), text: String::new(), mark: None };
    site.mock.fail("", usize::MAX, Fault::Exhausted(90));
    let results = [
        jira.check_access().await,
        jira.issues(LABEL, None).await.map(drop),
        jira.set_progress(&key, Progress::Done).await,
        jira.comments(&thread).await.map(drop),
        jira.add_comment(&thread, "mark", "Text").await,
        jira.edit_comment(&thread, &comment, "Text").await,
    ];
    assert_eq!(site.mock.calls().len(), results.len());
    results.into_iter().for_each(|result| assert_waits(result, 90..=90));

    site.mock.stop_failing();
    let reset_alone = Reply::text(429, "").with("date", "Fri, 02 Jan 2026 03:04:30 GMT");
    site.mock.fail("", 1, Fault::Reply(reset_alone.with("x-ratelimit-reset", "2026-01-02T03:06Z")));
    assert_waits(jira.issues(LABEL, None).await, 90..=90);
    site.mock.fail("", 1, Fault::RetryAfter(503, 5));
    assert_waits(jira.issues(LABEL, None).await, 5..=5);
    site.mock.fail("", 1, Fault::Bare(403, ""));
    assert_fails!(jira.issues(LABEL, None).await, Denied, "Browse Projects");
}

async fn an_empty_reply_is_an_empty_list(site: Site) {
    let key = site.issue("a", &[LABEL]);
    site.mock.comment(&key, "ada", "More");
    let bodies = ["null", "[]", "{}", r#"{"issues":null,"comments":null,"transitions":null,"total":9}"#];
    for (status, body) in bodies.map(|body| (200, body)).into_iter().chain([(204, "")]) {
        for list in ["search", "comment", "transitions"] {
            site.mock.fail(list, 1, Fault::Bare(status, body));
        }
        assert_eq!(site.jira.issues(LABEL, None).await, Ok(vec![]), "{body}");
        assert_eq!(site.jira.comments(&Thread::Issue(key.clone())).await, Ok(vec![]), "{body}");
        assert_eq!(site.jira.set_progress(&key, Progress::Started).await, Ok(()), "{body}");
    }
}

#[tokio::test]
async fn behind_the_gateway_an_issue_links_to_its_site() {
    let site = Site::start(Edition::Cloud);
    site.issue("a", &[LABEL]);
    let gateway = JiraAddress { url: format!("{}/ex/jira/1234", site.mock.url), ..site.address.clone() };
    let issues = client(&gateway, TOKEN).issues(LABEL, None).await.unwrap();
    assert_eq!(issues[0].url, format!("{}/browse/WEB-1", site.mock.url));
}

#[tokio::test]
async fn markdown_becomes_wiki_markup() {
    let site = Site::start(Edition::Cloud);
    let examples = [
        (
            "## Done\n\n**All** `a_b` [passed](https://ci.test/1)",
            "h2. Done\n\n*All* {{a_b}} [passed|https://ci.test/1]",
        ),
        ("- one\n  1. two\n- three", "* one\n*# two\n* three"),
        ("| a | b |\n|---|---|\n| 1 | 2 |", "|| a || b ||\n| 1 | 2 |"),
        ("```\n*as is* {noformat}\n```", "{noformat}\n*as is* {\u{2060}noformat}\n{noformat}"),
        ("> said\n\nat https://ci.test/a_b.", "{quote}\nsaid\n{quote}\n\nat [https://ci.test/a_b]."),
        ("![shot](https://ci.test/a.png) [x](javascript:y)", "[shot|https://ci.test/a.png] x"),
    ];
    for (markdown, markup) in examples {
        assert_eq!(site.markup_of(markdown).await, markup);
    }
    let inert = site.markup_of(&text::inert("[~ada] !a.png! {code}\nh1. Title")).await;
    assert_eq!(inert.replace('\u{2060}', ""), "\\[\\~ada\\] \\!a.png! \\{code\\}\nh1. Title");
}
