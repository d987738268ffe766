//! An account keeps a part of itself for work hours.

use super::hours_from_now;
use crate::harness::{ANY_PORT, Model, Step, World, assert_has};

const HOUR: u64 = 3600;

#[test]
fn a_window_that_reaches_into_the_morning_keeps_its_reserve_until_then() {
    let world = World::new();
    let server = world.server(ANY_PORT);
    let (address, _runner) = (world.login().server, world.runner("only", &[]));
    let in_window = |used, hours: u64, step| Step::InWindow(used, hours * HOUR, Box::new(step));
    let model = Model::start([
        in_window(0.95, 1, Step::shell("true")),
        in_window(0.69, 5, Step::shell("true")),
        in_window(0.70, 5, Step::shell("true")),
        in_window(0.99, 1, Step::shell("true")),
        in_window(0.99, 9, Step::Say("Done.")),
    ]);
    model.add_account(&world, &["--subscription"]);
    assert_has(&world.baton(&["account", "pace", "scripted", "--reserve", "30%"]).fails(1), "needs work hours");
    world.apply_hours(&format!("work: {}", hours_from_now(3, 11)));
    world.baton(&["account", "pace", "scripted", "--reserve", "30%", "--allowance", "1k"]).ok();

    let run = world.start(&world.sop("nodes: { implement: { agent: developer } }"), &[]);
    let parked = world.until_node(&run, "implement", "parked");
    assert_has(&parked.node("implement").reason, "keeps the rest for work hours (70% of a usage window is used)");
    assert_eq!(model.turns().len(), 3);

    drop(server);
    let _morning = world.later_server(&address, 4);
    assert_eq!(world.watch(&run).outcomes("implement"), ["limited", "passed"]);
    assert_eq!(world.json(&["account", "list"])[0]["hold"], serde_json::Value::Null);
}

#[test]
fn a_subscription_with_a_reserve_alone_does_not_become_a_key() {
    let world = World::up();
    Model::start([]).add_account(&world, &["--subscription"]);
    world.apply_hours(&format!("work: {}", hours_from_now(3, 11)));
    world.baton(&["account", "pace", "scripted", "--reserve", "30%"]).ok();
    let as_key = ["account", "add", "scripted", "--provider", "anthropic", "--base-url", "http://127.0.0.1:9"];
    assert_has(&world.baton_with_stdin(&as_key, "dummy-key").fails(1), "first give it an allowance");
    assert_eq!(world.json(&["account", "list"])[0]["subscription"], true);
}

#[test]
fn where_no_window_is_reported_the_allowance_binds_until_a_person_lifts_it() {
    let world = World::up();
    let model = Model::start([Step::shell("true"), Step::shell("true"), Step::shell("true"), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    world.apply_hours(&format!("work: {}", hours_from_now(3, 11)));
    assert_has(&world.baton(&["account", "pace", "scripted", "--reserve", "30%"]).fails(2), "give `--allowance`");
    assert_has(&world.baton(&["account", "pace", "scripted"]).fails(2), "required arguments were not provided");
    world.baton(&["account", "pace", "scripted", "--allowance", "2k"]).ok();
    model.add_account(&world, &[]);

    let run = world.start(&world.sop("nodes: { implement: { agent: developer, runtime: api } }"), &[]);
    world.until_node(&run, "implement", "parked");
    assert_eq!(model.turns().len(), 2);
    world.baton_with_stdin(&["account", "set-key", "scripted"], "another-dummy-key").ok();
    assert_has(&world.baton(&["account", "list"]).ok(), "its allowance of 2000 tokens is used");
    assert_eq!(model.turns().len(), 2);
    world.baton(&["account", "resume", "scripted"]).ok();
    assert_eq!(world.watch(&run).outcomes("implement"), ["limited", "passed"]);
}
