//! Users, logins, tokens, projects and the audit log.

use baton_proto::dial::{Proof, dial};
use baton_proto::token::LoginWord;
use baton_proto::v1::LoginRequest;
use baton_proto::v1::user_service_client::UserServiceClient;
use serde_json::json;

use super::{ONE_APPROVAL, SECRET};
use crate::harness::{World, assert_has, assert_lacks, until};

#[test]
fn a_login_word_works_once_and_only_hashes_are_stored() {
    let admin = World::up();
    let word = admin.baton(&["user", "invite", "ada"]).ok();
    let laptop = World::without_database();
    assert_has(&laptop.baton(&["login", &word[..word.len() - 5]]).fails(2), "not a whole login word");
    laptop.baton_with_stdin(&["login"], &word).ok();
    assert_eq!(laptop.json(&["whoami"])["roles"], json!({ "default": "member" }));
    assert_eq!(laptop.mode_of("home/login.json"), 0o600);
    assert_has(&World::without_database().baton(&["login", &word]).fails(1), "works only once");

    let token = laptop.token(&[]);
    for secret in [word.split('.').nth(2), token.split('.').nth(1)] {
        assert_eq!(admin.files_holding(secret.unwrap()), [""; 0]);
    }
    laptop.baton(&["logout"]).ok();
    assert_has(&laptop.baton(&["whoami"]).fails(1), "baton login");
    assert_eq!(admin.json(&["token", "list", "--user", "ada"]).as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_login_whose_answer_was_lost_can_be_repeated() {
    let admin = World::up();
    let word = admin.baton(&["user", "invite", "ada"]).ok();
    let LoginWord(introduction) = word.parse().unwrap();
    let client = UserServiceClient::new(dial(&introduction.server, introduction.ca, Proof::Nothing).unwrap());
    let log_in = async |id: &str| {
        let request = LoginRequest { request_id: id.into(), word: word.clone(), label: String::new() };
        client.clone().login(request).await.ok().map(|answer| answer.into_inner().access_token)
    };
    let first = log_in("one").await;
    assert!(first.is_some());
    assert_eq!([log_in("one").await, log_in("two").await], [first, None]);
}

#[test]
fn logins_words_and_tokens_expire() {
    let mut admin = World::new();
    admin.set("BATON_LOGIN_LIFETIME", "1s");
    admin.baton(&["up"]).ok();
    let word = admin.baton(&["user", "invite", "ben", "--expires", "1s"]).ok();
    let (ada, token) = (admin.colleague("ada", &[]), admin.token(&["--expires", "1s"]));
    admin.set("BATON_TOKEN", token);
    for person in [&ada, &admin] {
        until("the token to expire", || person.baton(&["whoami"]).stderr.contains("has expired"));
    }
    assert_has(&ada.baton(&["login", &word]).fails(1), "has expired");
}

#[test]
fn a_stream_ends_when_its_token_or_its_role_does() {
    let admin = World::up();
    let run = admin.start(&admin.sop(ONE_APPROVAL), &[]);
    let people = ["ada", "ben", "cy"].map(|name| admin.colleague(name, &[]));
    let mut watchers = people.each_ref().map(|person| person.background(person.command(&["watch", &run])));
    watchers.iter().for_each(|watcher| until("the watch", || watcher.stderr().contains("Ship it?")));

    admin.baton(&["token", "revoke", people[0].json(&["whoami"])["token"]["id"].as_str().unwrap()]).ok();
    assert_has(&watchers[0].wait().fails(1), "was revoked");
    admin.baton(&["project", "revoke", "ben"]).ok();
    assert_has(&watchers[1].wait().fails(1), "ben has no role in the project `default`");
    admin.baton(&["project", "grant", "cy", "viewer"]).ok();
    admin.baton(&["approve", &run, "accept"]).ok();
    watchers[2].wait().ok();
}

#[test]
fn a_limited_token_gives_its_runs_no_more_than_it_has() {
    let mut admin = World::up();
    let sop = admin.sop("nodes: { accept: { approval: Ship it?, approvers: maintainer } }");
    admin.set("BATON_TOKEN", admin.token(&["--role", "member"]));
    let run = admin.start(&sop, &["--yes"]);
    assert_eq!(admin.status(&run).status, "waiting");
    assert_has(&admin.baton(&["status", "--project", "other"]).fails(1), "limited to the project `default`");
    assert_has(&admin.baton(&["token", "create", "more"]).fails(1), "cannot make");
}

#[test]
fn a_removed_user_loses_tokens_roles_and_subscriptions_for_good() {
    let admin = World::up();
    let ada = admin.colleague("ada", &[]);
    let subscription = ["account", "add", "adas", "--provider", "anthropic", "--subscription"];
    ada.baton_with_stdin(&subscription, "dummy-token").ok();
    let ben = admin.colleague("ben", &[]);
    assert_has(&ben.baton_with_stdin(&subscription, "dummy-token").fails(1), "not their own");
    assert_has(&ben.baton(&["account", "remove", "adas"]).fails(1), "not their own");
    let set_key = ["account", "set-key", "adas"];
    assert_has(&admin.baton_with_stdin(&set_key, "another-dummy-token").fails(1), "a subscription of ada");
    ada.baton_with_stdin(&set_key, "another-dummy-token").ok();

    admin.baton(&["user", "remove", "ada"]).ok();
    assert_eq!(admin.json(&["account", "list"]), json!([]));
    let successor = admin.colleague("ada", &["--role", "viewer", "--project", "web"]);
    assert_eq!(successor.json(&["whoami"])["roles"], json!({ "web": "viewer" }));
    assert_has(&ada.baton(&["whoami"]).fails(1), "was revoked");
}

#[test]
fn the_first_admin_always_has_a_way_back_in() {
    let admin = World::up();
    let other = admin.colleague("ada", &["--role", "admin"]);
    for verb in ["remove", "demote"] {
        assert_has(&other.baton(&["user", verb, "admin"]).fails(1), "stays an admin");
    }
    other.baton(&["token", "revoke", admin.json(&["whoami"])["token"]["id"].as_str().unwrap()]).ok();
    assert_has(&admin.baton(&["whoami"]).fails(1), "was revoked");
    admin.baton(&["down"]).ok();
    admin.baton(&["up"]).ok();
    admin.baton(&["user", "demote", "ada"]).ok();
    assert_has(&other.baton(&["user", "list"]).fails(1), "only an admin");
}

#[test]
fn people_see_only_their_own_projects() {
    let admin = World::up();
    admin.baton_with_stdin(&["secret", "set", "TOKEN", "--project", "payroll"], SECRET).ok();
    admin.baton(&["fleet", "quota", "--project", "payroll", "--weight", "2"]).ok();
    let _runner = admin.runner_with_token("vault", &admin.invite(&["--project", "payroll"]), &[]);
    admin.until_runner("vault", "connected");
    let ada = admin.colleague("ada", &["--project", "web"]);
    for command in [["project", "list"], ["fleet", "list"], ["fleet", "quota"]] {
        assert_has(&admin.json(&command).to_string(), "payroll");
        assert_lacks(&ada.json(&command).to_string(), "payroll");
    }
    assert_has(&ada.baton(&["status"]).fails(1), "choose from `web` with `--project`");

    assert_has(&admin.baton(&["project", "remove", "payroll"]).fails(1), "has secrets");
    admin.baton(&["project", "remove", "web"]).ok();
    assert_eq!(ada.json(&["project", "list"]), json!([]));
}

#[test]
fn the_audit_log_has_changes_and_forbidden_calls_and_no_secret() {
    let admin = World::up();
    let before = admin.audit().len();
    let ada = admin.colleague("ada", &[]);
    admin.baton_with_stdin(&["secret", "set", "TOKEN"], SECRET).ok();
    ada.baton(&["secret", "remove", "TOKEN"]).fails(1);
    admin.baton(&["secret", "remove", "MISSING"]).fails(1);
    let run = ada.start(&ada.sop(ONE_APPROVAL), &[]);
    admin.baton(&["approve", &run, "accept"]).ok();

    let expected = [
        "user:admin project_created default",
        "user:admin member_set ada",
        "user:admin user_invited ada",
        "user:ada user_logged_in ada",
        "user:admin secret_set TOKEN",
        "user:ada call_forbidden RemoveSecret",
        &format!("user:ada run_started {run}"),
        &format!("user:admin node_approved {run}"),
    ];
    assert_eq!(admin.audit()[before..], expected);
    assert_lacks(&admin.baton(&["audit", "--all"]).ok(), SECRET);
    assert_eq!(admin.json(&["audit", "--user", "ada", "--since", "1h"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_limited_token_sees_no_other_and_ends_with_its_project() {
    let admin = World::up();
    let token = admin.token(&["--role", "viewer", "--project", "brief"]);
    let list = || admin.shell(&format!("BATON_TOKEN={token} {} token list --json", admin.binary()));
    assert_eq!(list().ok().matches("\"id\"").count(), 1);
    admin.baton(&["project", "remove", "brief"]).ok();
    assert_has(&list().fails(1), "revoked");
}

#[test]
fn inviting_someone_again_gives_them_no_new_role_and_their_new_login_ends_the_old() {
    let admin = World::up();
    let cy = admin.colleague("cy", &["--project", "web"]);
    cy.baton(&["login", admin.baton(&["user", "invite", "cy"]).ok().trim()]).ok();
    assert_has(&cy.baton(&["whoami"]).ok(), "cy (member of web)");
    assert_eq!(cy.json(&["token", "list"]).as_array().unwrap().len(), 1);
}
