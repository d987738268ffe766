//! People, accounts and shares.

use serde_json::json;

use super::example::examples_of;
use crate::harness::{Model, World, assert_has};
use crate::services::curl;
use crate::services::gitea::Gitea;

#[test]
fn accounts() {
    let [adding] = examples_of("docs/accounts.md");
    let [add_key, _setup_token, add_subscription, list] = adding.lines();
    let world = World::reader();
    world.write("repo/key.txt", Model::KEY);
    world.type_in(&add_key);
    world.type_in(&add_subscription.with("--subscription", "--subscription <<< dummy-token-5d1f"));
    let listed = world.type_in(&list);
    ["work", "team", "mine", "subscription"].iter().for_each(|word| assert_has(&listed, word));
}

#[test]
fn team() {
    let [joining, tokens, approval, permissions, audit] = examples_of("docs/team.md");
    let [invite, login, fix] = joining.lines();
    let (mut admin, mut ada) = (World::reader(), World::reader());
    admin.set("BATON_PROJECT", "web");
    let _model = admin.hire_model();
    ada.type_in(&login.with("WORD", admin.type_in(&invite).trim()));
    ada.set("BATON_PROJECT", "web");
    ada.type_in_and_approve(&fix.with("~/code/web", "."));
    assert_has(&ada.checkout().git(&["log", "--all", "--format=%s"]), "Accept ISO weeks");

    let [create, list, revoke] = tokens.lines();
    ada.type_in(&create);
    assert_has(&ada.type_in(&list), "nightly CI");
    let listed = ada.json(&["token", "list"]);
    let token = listed.as_array().unwrap().iter().find(|token| token["label"] == "nightly CI").unwrap();
    ada.type_in(&revoke.with("ID", token["id"].as_str().unwrap()));

    let ben = admin.colleague("ben", &["--project", "web"]);
    let run = admin.start(&admin.sop(&approval.after_nodes("")), &[]);
    admin.until_node(&run, "accept", "waiting");
    admin.baton(&["approve", &run, "accept"]).fails(1);
    ada.baton(&["approve", &run, "accept"]).ok();
    assert_eq!(admin.status(&run).status, "waiting");
    ben.baton(&["approve", &run, "accept"]).ok();
    admin.watch(&run);

    let triage = admin.try_sop(&permissions.after_nodes(""), &[]);
    assert_has(&admin.baton(&["status"]).ok(), admin.log(&triage.id, "triage").lines().last().unwrap());
    assert_has(&admin.type_in(&audit), "nightly CI");
}

#[test]
fn signing_in() {
    let [link, passwords, provider] = examples_of("docs/signing-in.md");
    let (world, gitea) = (World::reader(), Gitea::start());
    world.configure(&provider.with("https://git.example.com", &gitea.url).with("…", "dummy"));
    world.provide("xdg-open", "");
    assert_has(&world.type_in(&link), "/sign-in/");
    let (_, page) = curl::send("GET", &format!("http://{}/", world.login().server), &[], None);
    assert_has(&page, "/sign-in/provider");

    let ada = world.colleague("ada", &[]);
    ada.baton_with_stdin(&["user", "password"], "another dummy password").ok();
    world.type_in(&passwords.with("password   ", "password <<< 'a long dummy password'"));
    assert_has(&world.audit().pop().unwrap(), "ada");
}

#[test]
fn scheduling() {
    let [quotas] = examples_of("docs/scheduling.md");
    let world = World::reader();
    world.baton(&["up"]).ok();
    assert_has(&world.type_in(&quotas), "web");
    let quota = &world.json(&["fleet", "quota", "--project", "web"])[0];
    assert_eq!(json!([quota["weight"], quota["max_running"], quota["max_per_person"]]), json!([3, null, 5]));
}
