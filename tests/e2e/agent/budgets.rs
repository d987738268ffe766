//! What is spent, and the caps on it. Each answer of the scripted model costs $0.00125.

use serde_json::json;

use super::QUICK_AGENT;
use crate::harness::{Model, Step, World, assert_has, until};

fn three_steps() -> Model {
    Model::start([Step::shell("echo one > work.txt"), Step::shell("echo two >> work.txt"), Step::Say("Done.")])
}

/// Runs until the cap is met after two requests, raises it, and sees that nothing was lost.
fn waits_until_raised(world: &World, sop: &str, reason: &str, raise: impl Fn(&str)) {
    let model = three_steps();
    model.add_account(world, &[]);
    let run = world.start(&world.sop(sop), &[]);
    assert_has(&world.until_node(&run, "implement", "waiting").node("implement").reason, reason);
    assert_eq!(model.turns().len(), 2);

    raise(&run);
    assert_eq!(world.watch(&run).outcomes("implement"), ["limited", "passed"]);
    assert_has(&model.turns()[2].body, "echo two");
    assert_has(&world.baton(&["diff", &run]).ok(), "+one\n+two\n");
}

#[test]
fn a_nodes_own_cap() {
    let world = World::new();
    let sop = "nodes: { implement: { agent: developer, runtime: api, budget: { usd: 0.002 } } }";
    waits_until_raised(&world, sop, "implement.usd", |run| {
        drop(world.baton(&["resume", run, "--budget", "implement.usd=1"]).ok())
    });
}

#[test]
fn a_runs_cap() {
    let world = World::new();
    let sop = "budget: { tokens: 2000 }\nnodes: { implement: { agent: developer, runtime: api } }";
    waits_until_raised(&world, sop, "tokens", |run| drop(world.baton(&["resume", run, "--budget", "tokens=1M"]).ok()));
}

#[test]
fn a_projects_caps_for_all_time_and_for_a_day() {
    for flag in ["--usd", "--daily-usd"] {
        let world = World::new();
        world.baton(&["up"]).ok();
        world.baton(&["budget", flag, "0.002", "--tokens", "5M"]).ok();
        waits_until_raised(&world, QUICK_AGENT, flag, |_| drop(world.baton(&["budget", flag, "none"]).ok()));
        assert_eq!(
            world.json(&["budget"])["total"],
            json!({ "usd": 0.00375, "max_usd": null, "tokens": 3150, "max_tokens": 5_000_000 })
        );
    }
}

#[test]
fn an_unknown_model_is_unpriced_until_it_is_given_a_price() {
    let world = World::new();
    let model = Model::start([Step::Say("Done."), Step::Say("Done.")]);
    model.add_account_as(&world, "local", "openai-compatible", &["--model", "home-grown"]);
    assert_eq!(world.succeed(&world.sop(QUICK_AGENT), &[]).usd, 0.0);
    assert_has(&world.baton(&["usage"]).ok(), "unpriced");

    world.baton(&["price", "set", "home-grown", "--input", "2", "--output", "20"]).ok();
    assert_eq!(world.succeed(&world.sop(QUICK_AGENT), &[]).usd, 0.003);
    assert_has(&world.baton(&["usage"]).ok(), "$0.0030, and 1050 tokens unpriced");
}

#[test]
fn usage_is_summed_by_each_grouping() {
    let world = World::new();
    let model = three_steps();
    model.add_account(&world, &[]);
    let run = world.succeed(&world.sop(QUICK_AGENT), &[]).id;
    let groups = [
        ("run", &*run),
        ("role", "developer"),
        ("model", "claude-haiku-4-5"),
        ("account", "scripted"),
        ("person", "admin"),
    ];
    for (grouping, name) in groups {
        let sums = json!([{
            "name": name, "requests": 3, "input_tokens": 3000, "output_tokens": 150,
            "cache_read_tokens": 0, "cache_write_tokens": 0, "usd": 0.00375, "unpriced_tokens": 0,
        }]);
        assert_eq!(world.json(&["usage", "--by", grouping, "--since", "1h"]), sums);
    }
}

#[test]
fn a_model_that_answers_under_another_name_has_the_price_that_was_asked_for() {
    let world = World::new();
    let model = Model::start([Step::Say("Done.")]);
    model.add_account_as(&world, "local", "openai-compatible", &["--model", "aliased"]);
    world.baton(&["price", "set", "aliased", "--input", "2", "--output", "20"]).ok();
    assert_eq!(world.succeed(&world.sop(QUICK_AGENT), &[]).usd, 0.003);
}

#[test]
fn a_request_that_is_given_up_has_cost_its_input() {
    let world = World::new();
    let model = Model::start([Step::Say("Too late.").gated()]);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop(QUICK_AGENT), &[]);
    model.until_turns(1);
    world.baton(&["cancel", &run]).ok();
    until("the request to be metered", || world.json(&["usage"])[0]["input_tokens"].as_u64() > Some(0));
}
