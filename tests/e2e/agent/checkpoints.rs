//! What is left of an agent's work when its runner goes.

use nix::sys::signal::Signal;

use super::{ONE_AGENT, QUICK_AGENT};
use crate::harness::{ANY_PORT, Model, Step, World, assert_has, assert_lacks, until};

const FIRST_STEP: &str = "echo half > draft.txt; rm README.md; echo $((6 * 7))-done";

#[test]
fn a_runner_that_is_killed_costs_only_the_work_since_the_last_checkpoint() {
    let mut world = World::new();
    world.set("BATON_LEASE", "5s");
    world.set("BATON_CHECKPOINT_INTERVAL", "1s");
    let _server = world.server(ANY_PORT);
    let first = world.runner("first", &[]);
    let repo = world.repo(&[]);
    let steps = [
        Step::shell(FIRST_STEP),
        Step::shell("touch late.txt").gated(),
        Step::shell("git status --short"),
        Step::Say("Done."),
    ];
    let model = Model::start(steps);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop(ONE_AGENT), &repo.as_source());
    model.until_turns(2);
    until("a checkpoint", || world.baton(&["diff", &run, "implement"]).stdout.contains("+half"));
    assert_has(&world.baton(&["events", &run]).ok(), "saved a checkpoint of `implement`");

    first.signal(Signal::SIGKILL);
    let _second = world.runner("second", &[]);
    assert_eq!(world.watch(&run).outcomes("implement"), ["lost", "passed"]);
    // On a busy host, Claude Code saves a call's result only after it has asked the model.
    assert_has(&model.turns()[2].body, FIRST_STEP);
    assert_has(&model.turns()[3].body, r"D README.md\n?? draft.txt");
}

#[test]
fn a_runner_that_is_told_to_stop_saves_the_work_first() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let mut first = world.runner("first", &[]);
    let repo = world.repo(&[]);
    let model = Model::start([Step::shell(FIRST_STEP), Step::Say("Never said.").gated(), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop(QUICK_AGENT), &repo.as_source());
    model.until_turns(2);

    first.signal(Signal::SIGTERM);
    first.wait().ok();
    let _second = world.runner("second", &[]);
    assert_eq!(world.watch(&run).outcomes("implement"), ["lost", "passed"]);
    assert_has(&model.turns()[2].body, "42-done");
    assert_has(&world.baton(&["diff", &run]).ok(), "+half");
}

#[test]
fn a_checkpoint_holds_no_secret() {
    let world = World::new();
    let steps = [
        Step::shell("echo \"token: $TOKEN\"; echo $TOKEN | tee local.env > /baton/out/token; echo half > draft.txt"),
        Step::Limit(7200),
        Step::shell("cat /baton/out/token"),
        Step::Say("Done."),
    ];
    let model = Model::start(steps);
    model.add_account(&world, &[]);
    world.baton_with_stdin(&["secret", "set", "TOKEN"], "open-sesame-7f3a").ok();
    let run =
        world.start(&world.sop("nodes: { implement: { agent: developer, runtime: api, secrets: [TOKEN] } }"), &[]);
    world.until_node(&run, "implement", "parked");
    until("the attempt's files to be removed", || world.files_holding("open-sesame-7f3a").is_empty());

    world.baton(&["account", "resume", "scripted"]).ok();
    assert_has(&world.watch(&run).warnings("implement"), "`local.env` holds the secret TOKEN");
    assert_has(&world.baton(&["diff", &run]).ok(), "+half");
    assert_has(&model.turns()[3].body, "token: ***");
    assert_lacks(&model.turns()[3].body, "open-sesame");
}

#[test]
fn a_retry_after_a_missing_artifact_has_the_work() {
    let world = World::new();
    let model = Model::start([
        Step::shell("echo half > draft.txt"),
        Step::Say("Done."),
        Step::shell("cp draft.txt report"),
        Step::Say("Done."),
    ]);
    model.add_account(&world, &[]);
    let sop = "nodes: { implement: { agent: developer, runtime: api, retry: 1, artifacts: { report: report } } }";
    assert_eq!(world.succeed(&world.sop(sop), &[]).outcomes("implement"), ["failed", "passed"]);
}
