//! Who is in a fleet: invites, certificates, draining and removal.

use std::os::unix::net::UnixDatagram;

use crate::harness::{ANY_PORT, Site, World, assert_has, assert_lacks, until};

const TRIVIAL: &str = "nodes: { job: { run: 'true' } }";

#[test]
fn a_control_plane_answers_once_it_has_told_systemd_that_it_is_ready() {
    let mut world = World::new();
    let systemd = UnixDatagram::bind(world.path("systemd")).unwrap();
    systemd.set_nonblocking(true).unwrap();
    world.set("NOTIFY_SOCKET", world.path("systemd"));
    let _server = world.background(world.command(&["server", "--listen", ANY_PORT]));
    let mut message = [0; 8];
    until("its word", || systemd.recv(&mut message).is_ok());
    assert_eq!(&message, b"READY=1\n");
    world.invite(&[]);
}

#[test]
fn a_join_token_works_once_and_the_runner_remembers_who_it_is() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let token = world.invite(&[]);
    let first = world.runner_with_token("first", &token, &[]);
    world.until_runner("first", "connected");
    assert_has(&world.runner_with_token("second", &token, &[]).wait().fails(1), "works only once");
    assert_lacks(&world.baton(&["fleet", "list"]).ok(), "second");

    drop(first);
    world.until_runner("first", "away");
    let _again = world.runner_in("first", &[]);
    assert_eq!(world.succeed(&world.sop(TRIVIAL), &[]).node("job").attempts[0].runner, "first");
}

#[test]
fn a_reusable_invite_serves_many_until_it_expires_or_is_revoked() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let (token, brief) = (world.invite(&["--reusable"]), world.invite(&["--reusable", "--expires", "1ms"]));
    let _clones = ["a", "b"].map(|home| world.runner_in(home, &["--join", &token, "--name", "clone"]));
    until("two names", || world.baton(&["fleet", "list"]).ok().matches("\nclone").count() == 2);
    assert_has(&world.runner_with_token("late", &brief, &[]).wait().fails(1), "has expired");

    let invites: serde_json::Value = serde_json::from_str(&world.baton(&["fleet", "invites", "--json"]).ok()).unwrap();
    assert_eq!((invites.as_array().unwrap().len(), &invites[0]["uses"]), (1, &2.into()));
    world.baton(&["fleet", "revoke", invites[0]["id"].as_str().unwrap()]).ok();
    assert_has(&world.runner_with_token("late", &token, &[]).wait().fails(1), "was revoked");
    world.succeed(&world.sop(TRIVIAL), &[]);
}

#[test]
fn an_invite_fixes_the_projects_and_labels_of_its_runner() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let token = world.invite(&["--project", "web", "--project", "api", "--label", "zone=lab"]);
    let greedy = ["--label", "zone=prod"];
    assert_has(&world.runner_with_token("lab", &token, &greedy).wait().fails(1), "drop `zone=prod`");
    let runner = world.runner_with_token("lab", &token, &[]);

    let sop = world.sop("nodes: { job: { run: 'true', runs_on: { zone: lab } } }");
    let foreign = world.start(&sop, &["--project", "secret"]);
    world.succeed(&sop, &["--project", "web"]);
    world.succeed(&sop, &["--project", "api"]);
    assert_has(&world.status(&foreign).node("job").reason, "no connected runner serves the project `secret`");
    drop(runner);
    assert_has(&world.runner_in("lab", &greedy).wait().fails(1), "drop `zone=prod`");
}

#[test]
fn a_drained_runner_finishes_its_work_and_takes_no_more() {
    let (world, site) = (World::new(), Site::start());
    let _server = world.server(ANY_PORT);
    let _runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let nodes = format!("{{ first: {{ run: echo started; {wait} }}, second: {{ needs: [first], run: 'true' }} }}");
    let run = world.start(&world.sop(&format!("defaults: {defaults}\nnodes: {nodes}")), &[]);
    world.until_logged(&run, "first", "started");

    let mut drain = world.background(world.command(&["fleet", "drain", "only", "--wait"]));
    world.until_runner("only", "draining");
    site.open_gate();
    drain.wait().ok();
    let status = world.status(&run);
    assert_eq!(status.outcomes("first"), ["passed"]);
    assert_has(&status.node("second").reason, "every fitting runner is drained (`only`)");
    world.baton(&["fleet", "resume", "only"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_has(&world.baton(&["fleet", "drain", "onyl"]).fails(1), "`only`");
}

#[test]
fn a_removed_runner_is_out_at_once_and_returns_only_with_a_new_invite() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let token = world.invite(&["--reusable"]);
    let mut runner = world.runner_with_token("old", &token, &[]);
    let run =
        world.start(&world.sop("nodes: { job: { run: echo started; test $BATON_ATTEMPT = 2 || sleep 600 } }"), &[]);
    world.until_logged(&run, "job", "started");

    world.baton(&["fleet", "remove", "old"]).ok();
    assert_eq!(world.status(&run).outcomes("job"), ["lost"]);
    assert_has(&runner.wait().fails(1), "was removed from the fleet");
    assert_has(&world.runner_with_token("old", &token, &[]).wait().fails(1), "was removed from the fleet");
    let _again = world.runner("old", &[]);
    world.baton(&["watch", &run]).ok();
}

#[test]
fn a_delivery_whose_runner_was_removed_is_left_for_pull() {
    let world = World::new();
    let repo = world.repo(&[]);
    let nodes = "edit: { run: echo new > file }, ask: { needs: [edit], approval: Go? }, ship: { needs: [ask], deliver: branch }";
    let run = world.start(&world.sop(&format!("nodes: {{ {nodes} }}")), &repo.as_source());
    let local = world.until_node(&run, "ask", "waiting").node("edit").attempts[0].runner.clone();
    let _other = world.runner("other", &[]);
    world.baton(&["fleet", "remove", &local]).ok();
    world.baton(&["approve", &run, "ask"]).ok();
    assert_has(&world.baton(&["watch", &run]).ok(), "baton pull");
    let branch = world.baton(&["pull", &run, "--repo", &repo.path]).ok();
    assert_eq!(repo.show(&format!("{}:file", branch.trim())), "new\n");
}

#[test]
fn a_certificate_renews_itself_and_one_that_expired_needs_an_invite() {
    let mut world = World::new();
    world.set("BATON_LEASE", "6s");
    world.set("BATON_CERTIFICATE_LIFETIME", "8s");
    let server = world.server(ANY_PORT);
    let runner = world.runner("only", &[]);
    until("the first to be long expired", || runner.stderr().matches("certificate was renewed").count() >= 3);
    drop(server);
    let _server = world.server(&world.login().server);
    world.succeed(&world.sop(TRIVIAL), &[]);

    drop(runner);
    let unreachable = world.runner_in("only", &["--server", "127.0.0.1:1"]);
    until("the last to expire", || unreachable.stderr().contains("its certificate expired"));
    drop(unreachable);
    let expired = world.runner_in("only", &["--server", &world.login().server]);
    until("the refusal", || expired.stderr().contains("start it with `--join`"));
    assert_lacks(&world.baton(&["fleet", "list"]).ok(), "connected");
    drop(expired);
    let _again = world.runner("only", &[]);
    assert_eq!(world.baton(&["fleet", "list"]).ok().lines().count(), 2);
}

#[test]
fn files_with_keys_are_private() {
    let world = World::new();
    world.baton(&["up"]).ok();
    let database = std::env::var_os("BATON_TEST_POSTGRES").is_none().then_some("server/baton.db");
    for file in ["server/vault.key", "server/login.json", "runner/runner.key"].into_iter().chain(database) {
        assert_eq!(world.mode_of(&format!("home/{file}")), 0o600, "{file}");
    }
}

#[test]
fn of_two_copies_of_a_runner_the_first_exits() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let mut first = world.runner("first", &[]);
    world.shell("cp -r first copy").ok();
    let _copy = world.runner_in("copy", &[]);
    assert_has(&first.wait().fails(1), "another process has connected as this runner");
}

#[test]
fn a_runner_that_breaks_a_new_invites_terms_does_not_keep_its_old_ones() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    drop(world.runner("wide", &[]));
    let token = world.invite(&["--project", "web", "--label", "zone=cloud"]);
    assert_has(&world.runner_with_token("wide", &token, &["--label", "zone=lab"]).wait().fails(1), "drop `zone=lab`");
}

#[test]
fn settings_that_could_be_misread_are_refused() {
    let world = World::new();
    assert_has(&world.baton(&["gc", "--older-than", "6M"]).fails(2), "like 12h or 30d");
    assert_has(&world.baton(&["gc", "--project", "web"]).fails(2), "for all projects");
    assert_has(&world.baton(&["server", "--advertise", "localhost"]).fails(2), "HOST:PORT");
    world.write("home/server/ca.pem", "");
    let mut without_its_database = world.command(&["server", "--listen", ANY_PORT]);
    without_its_database.env_remove("BATON_DATABASE");
    assert_has(&world.background(without_its_database).wait().fails(1), "has had another database");
}
