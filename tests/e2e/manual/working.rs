//! A member's day: the board, the night, chat and the console.

use super::example::examples_of;
use super::reader::PROJECT_FILE;
use crate::harness::{World, assert_has, tool, until};

#[test]
fn board() {
    let [tasks, types, limits] = examples_of("docs/board.md");
    let world = World::reader();
    let _model = world.hire_model();
    assert_has(&world.type_in(&tasks), "T-1\nT-2\n");
    world.until_blocked("T-2", "dependency");

    let repo = world.checkout();
    repo.commit(&[
        (PROJECT_FILE, &types.text),
        (".baton/sops/hotfix.yaml", "name: hotfix\nnodes: { a: { wait: 1h } }"),
    ]);
    repo.baton(&["task", "add", "It is down", "--type", "incident"]).ok();
    assert_eq!(world.task("T-3")["sop"], "hotfix");

    world.type_in(&limits);
    assert_eq!(world.audit().iter().filter(|entry| entry.contains("limit")).count(), 3);
}

#[test]
fn night() {
    let [commands, hours, pacing] = examples_of("docs/night.md");
    let world = World::reader();
    let model = world.hire_model();
    world.checkout().commit(&[(PROJECT_FILE, &hours.text)]);
    world.checkout().baton(&["apply"]).ok();
    world.type_in(&commands);
    assert_has(&world.baton(&["digest"]).ok(), "baton stop --all --undo");

    model.add_account_as(&world, "mine", "anthropic", &["--subscription"]);
    model.add_account_as(&world, "work", "anthropic", &[]);
    world.type_in(&pacing);
    let accounts = world.baton(&["account", "list"]).ok();
    ["keeps 30%", "uses 5000000 tokens"].iter().for_each(|pace| assert_has(&accounts, pace));
}

#[test]
fn chat() {
    let [talking] = examples_of("docs/chat.md");
    let world = World::reader();
    let model = world.hire_model();
    assert_has(&world.type_in(&talking), "Done.");
    let last = model.turns().pop().unwrap().body;
    ["Why is the date test flaky?", "Fix it"].iter().for_each(|message| assert_has(&last, message));
}

#[test]
fn console() {
    let [open] = examples_of("docs/console.md");
    let world = World::reader();
    world.provide("xdg-open", r#"echo "$1" > opened"#);
    let link = world.type_in(&open);
    until("the browser", || std::fs::read_to_string(world.path("repo/opened")).is_ok_and(|it| it == link));
}

#[test]
fn mcp() {
    let [install, over_http] = examples_of("docs/mcp.md");
    let mut world = World::reader();
    world.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    world.baton(&["up"]).ok();
    world.type_in(&over_http.with("https://baton.example.com:7433", &format!("http://{}", world.login().server)));
    let list = format!("cd repo; {} mcp list", tool("node_modules/.bin/claude").display());
    assert_has(&world.shell(&list).ok(), "Connected");

    assert_has(&world.type_in(&install), "claude-code: set up in");
}

#[test]
fn budgets() {
    let [reports, prices] = examples_of("docs/budgets.md");
    let world = World::reader();
    let _model = world.hire_model();
    let run = world.try_sop("nodes: { job: { agent: developer, runtime: api } }", &[]);
    let printed = world.type_in(&reports.with("RUN", &run.id));
    ["scripted", "developer"].iter().for_each(|row| assert_has(&printed, row));
    assert_has(&world.type_in(&prices), "claude-haiku-4-5");
}

#[test]
fn api() {
    let [listing] = examples_of("docs/api.md");
    let world = World::reader();
    let run = world.try_sop("nodes: { job: { wait: 1ms } }", &["--project", "web"]);
    assert_has(&world.type_in(&listing.with("baton.example.com:7433", &world.login().server)), &run.id);
}
