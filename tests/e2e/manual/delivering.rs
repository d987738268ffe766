//! What reaches the outside: forges, trackers, releases, triggers and notices.

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use super::example::examples_of;
use super::reader::PROJECT_FILE;
use crate::harness::{Server, World, assert_has, free_ports, until, until_some};
use crate::loops::alerts::Alertmanager;
use crate::loops::receiver::Receiver;
use crate::services::forge::{Dialect, MockForge, Outcome, Verdict};
use crate::services::jira::{Edition, MockJira, PROJECT, email_of};
use crate::services::mock::{BOT, TOKEN};

fn polling_reader() -> (World, MockForge) {
    let (mut world, forge) = (World::reader(), MockForge::new(Dialect::GitHub));
    world.set("BATON_POLL_INTERVAL", "1s");
    world.write("repo/token.txt", TOKEN);
    forge.add_member("rita", true);
    (world, forge)
}

#[test]
fn delivery() {
    let [registering, nodes, review] = examples_of("docs/delivery.md");
    let (world, forge) = polling_reader();
    let _model = world.hire_model();
    world.type_in(&registering.with("https://github.com/acme/web.git", &format!("{} --forge github", forge.git_url())));
    world.baton(&["task", "drop", "T-1"]).ok();

    let before = "implement: { run: touch new }\nreview: { needs: implement, run: 'true' }";
    world.write(".baton/sops/ship.yaml", format!("name: ship\n{}", nodes.after_nodes(before)));
    world.baton(&["apply"]).ok();
    let run = world.start("ship", &["--repo", "web"]);
    let pull = until_some("a pull request", || forge.pulls().pop());

    world.type_in(&review.with("12", &pull.number.to_string()));

    forge.job(&forge.head_of(&format!("baton/{run}")).unwrap(), "ci", Outcome::Passed, "");
    forge.review(pull.number, "rita", Verdict::Approve, "", &[]);
    world.watch(&run);
    assert_has(&forge.git(&["ls-tree", "main"]), "new");
}

#[test]
fn trackers() {
    let [adding] = examples_of("docs/trackers.md");
    let ((world, forge), jira) = (polling_reader(), MockJira::new(Edition::Cloud));
    world.register(&forge.git_url(), "github", TOKEN, &[]);
    forge.add_issue("passer-by", "From the forge", "", &["baton"]);
    jira.add_issue("passer-by", "From Jira", "", &["baton"]);
    let adding = adding.with("https://example.atlassian.net", &jira.url).with("WEB", PROJECT);
    world.type_in(&adding.with("ada@example.com", &email_of("ada")).with("bot@example.com", &email_of(BOT)));
    until("both tasks", || world.json(&["task", "list"]).as_array().unwrap().len() == 2);
}

#[test]
fn releases() {
    let [profile, commands] = examples_of("docs/releases.md");
    let routes = Router::new().route("/health", get("ok")).route("/version", get("1.4.0"));
    let site = Server::start("127.0.0.1", routes);
    let url = format!("http://{}", site.address);
    let profile = profile.with("https://staging.example.com", &url).with("https://example.com", &url);
    let profile = profile.with("30m", "1s").with("staging:", "staging:\n      soak: 1s");
    // A test's machine may be busy.
    let profile = profile.with("500ms", "60s");

    let world = World::reader();
    world.provide("npm", "mkdir -p dist; touch dist/index.js");
    world.baton_with_stdin(&["secret", "set", "DEPLOY_TOKEN"], "dummy-token-5d1f").ok();
    let (_model, repo) = (world.hire_model(), world.checkout());
    repo.git(&["tag", "v1.3.0"]);
    repo.write("scripts/deploy", "#!/bin/sh\ntest -e $1/index.js\n");
    world.set_mode("repo/scripts/deploy", 0o755);
    repo.commit(&[(PROJECT_FILE, &profile.text)]);
    repo.git(&["commit", "--quiet", "--amend", "--message=feat: Export the report"]);
    assert_has(&world.type_in_and_approve(&commands), "Export the report");
    assert_eq!(world.json(&["release", "list"])[0]["state"], "verified");
}

#[test]
fn triggers() {
    let [adding, signing, alerts, receiver] = examples_of("docs/triggers.md");
    let (mut world, forge) = polling_reader();
    world.register(&forge.git_url(), "github", TOKEN, &[]);
    let _model = world.hire_model();
    world.type_in(&adding);
    assert_has(&world.baton(&["trigger", "list"]).ok(), "30 2 * * MON-FRI");

    let orders = world.add_trigger("orders", "nodes: { job: { wait: 1ms } }", &["--webhook"]);
    world.set("URL", orders["webhook"]["url"].as_str().unwrap());
    world.set("SECRET", orders["webhook"]["secret"].as_str().unwrap());
    world.type_in(&signing);
    world.until_fired("orders", 1);

    let monitor: Value = serde_json::from_str(&world.type_in(&alerts.with("--start", "--start --json"))).unwrap();
    world.write("etc/baton-secret", monitor["webhook"]["secret"].as_str().unwrap());
    world.write("etc/baton-ca.pem", world.baton(&["whoami", "--ca"]).ok());
    let receiver = receiver.with("baton.example.com:7433", &world.login().server).with("/etc/alertmanager", "etc");
    let alertmanager =
        Alertmanager::start(&world, &format!("{}route: {{ receiver: baton, group_wait: 0s }}", receiver.text));
    alertmanager.post(json!({ "labels": { "alertname": "DiskFull" } }));
    until("an incident", || world.baton(&["task", "list"]).ok().contains("DiskFull"));
}

#[test]
fn notifications() {
    let [adding, settings] = examples_of("docs/notifications.md");
    let mut world = World::reader();
    let (chat, mail) = (Receiver::of(&mut world), format!("127.0.0.1:{}", free_ports::<1>()[0]));
    world.configure(&settings.with("smtps://baton:password@mail.example.com", &format!("smtp://{mail}")));
    world.write("repo/url.txt", chat.url("team"));
    world.type_in(&adding);
    chat.until("team", 1);
    assert_has(&world.baton(&["notify", "list"]).ok(), "ada");
}
