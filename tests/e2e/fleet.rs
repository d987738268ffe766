//! Separate daemons, and their deaths.

use nix::sys::signal::Signal;

use crate::harness::{Site, World, assert_has, assert_lacks, until};

const ANY_PORT: &str = "127.0.0.1:0";

#[test]
fn a_join_token_works_once_and_the_runner_remembers_who_it_is() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let token = world.baton(&["fleet", "invite"]).ok();
    let first = world.runner_with_token("first", token.trim(), &[]);
    until("the first runner", || world.baton(&["fleet", "list"]).ok().contains("connected"));
    assert_has(&world.runner_with_token("second", token.trim(), &[]).wait().fails(1), "works only once");
    assert_lacks(&world.baton(&["fleet", "list"]).ok(), "second");

    drop(first);
    until("the runner to be away", || world.baton(&["fleet", "list"]).ok().contains("away"));
    let mut again = world.command(&["runner"]);
    again.env("BATON_HOME", world.path("first"));
    let _again = world.background(again);
    let status = world.succeed(&world.sop("nodes: { job: { run: 'true' } }"), &[]);
    assert_eq!(status.node("job").attempts[0].runner, "first");
}

#[test]
fn a_node_says_why_it_waits_and_its_input_follows_it_to_another_runner() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let _office = world.runner("office", &[]);
    let sop = world.sop(
        "
        nodes:
          make: { run: echo carried > file }
          use: { needs: [make], run: cat file, runs_on: { zone: lab } }
    ",
    );
    let run = world.start(&sop, &[]);
    until("a reason that names the label", || world.status(&run).node("use").reason.contains("zone=lab"));
    let _lab = world.runner("lab", &["--label", "zone=lab"]);
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).node("use").attempts[0].runner, "lab");
    assert_eq!(world.log(&run, "use"), "carried\n");
}

#[test]
fn a_killed_control_plane_loses_no_attempt_and_no_log_byte() {
    let (world, site) = (World::new(), Site::start());
    let server = world.server(ANY_PORT);
    let _runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!("defaults: {defaults}\nnodes: {{ count: {{ run: seq 5; {wait}; seq 6 9 }} }}"));
    let run = world.start(&sop, &[]);
    world.until_logged(&run, "count", "5");

    drop(server);
    site.open_gate();
    let _server = world.server(&world.login().server);
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("count"), ["passed"]);
    assert_eq!(world.log(&run, "count").replace('\n', ""), "123456789");
}

#[test]
fn a_runner_that_returns_after_its_lease_changes_nothing() {
    let (mut world, site) = (World::new(), Site::start());
    world.set("BATON_LEASE", "3s");
    let _server = world.server(ANY_PORT);
    let silent = world.runner("silent", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!(
        "
        defaults: {defaults}
        nodes:
          make: {{ run: echo started; {wait}; echo attempt $BATON_ATTEMPT | tee file }}
          accept: {{ needs: [make], approval: Go on? }}
          use: {{ needs: [accept], run: cat file }}
        "
    ));
    let run = world.start(&sop, &[]);
    world.until_logged(&run, "make", "started");
    silent.signal(Signal::SIGSTOP);
    site.open_gate();
    let _other = world.runner("other", &[]);
    world.until_node(&run, "accept", "waiting");

    silent.signal(Signal::SIGCONT);
    until("its result to be refused", || silent.stderr().contains("a result was not taken"));
    world.baton(&["approve", &run, "accept"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("make"), ["lost", "passed"]);
    assert_eq!(world.baton(&["logs", &run, "make", "--attempt", "1"]).ok(), "started\n");
    assert_eq!(world.log(&run, "use"), "attempt 2\n");
}

#[test]
fn a_node_that_ran_at_down_runs_again_after_up_however_often() {
    let world = World::new();
    let sop = world.sop("nodes: { job: { run: echo try $BATON_ATTEMPT; test $BATON_ATTEMPT = 5 || sleep 600 } }");
    let run = world.start(&sop, &[]);
    for attempt in 1..5 {
        world.until_logged(&run, "job", &format!("try {attempt}"));
        world.baton(&["down"]).ok();
        world.baton(&["up"]).ok();
    }
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&run).outcomes("job"), ["lost", "lost", "lost", "lost", "passed"]);
}

#[test]
fn files_with_keys_are_private() {
    let world = World::new();
    world.baton(&["up"]).ok();
    for file in ["server/vault.key", "server/login.json", "server/baton.db", "runner/runner.key"] {
        assert_eq!(world.mode_of(&format!("home/{file}")), 0o600, "{file}");
    }
}
