//! Accounts that a provider refuses.

use axum::http::StatusCode;

use super::QUICK_AGENT;
use crate::harness::{Model, Step, World, assert_has, until};

const SLOTS: usize = 4;

fn many_agents(world: &World, count: usize) -> String {
    world.sop(&format!("nodes: {{ work: {{ agent: developer, runtime: api, for_each: 'range({count})|list' }} }}"))
}

#[test]
fn fifty_nodes_on_an_exhausted_account_cost_only_the_requests_in_flight() {
    let mut world = World::new();
    world.set("BATON_SLOTS", SLOTS.to_string());
    let refusals = vec![Step::Limit(7200).gated(); SLOTS];
    let model = Model::start(refusals.into_iter().chain(vec![Step::Say("Done."); 50]));
    model.add_account(&world, &[]);
    let run = world.start(&many_agents(&world, 50), &[]);
    model.until_turns(SLOTS);
    model.open_gate();

    until("every node to say that the account is held", || {
        world
            .status(&run)
            .nodes
            .iter()
            .filter(|node| node.reason.contains("`scripted` has reached its usage limit"))
            .count()
            >= 50
    });
    assert_eq!(model.turns().len(), SLOTS);
    let hold = &world.json(&["account", "list"])[0]["hold"];
    assert!(hold["trouble"] == "limit" && hold["reset_time"].is_string(), "{hold}");

    world.baton(&["account", "resume", "scripted"]).ok();
    world.watch(&run);
    assert_eq!(model.turns().len(), SLOTS + 50);
}

#[test]
fn at_the_reset_one_node_goes_first() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "3");
    let mut steps = vec![Step::Limit(2).gated(); 3];
    // The first trial is refused too, so a second request at that reset would show below.
    steps.extend([Step::Limit(7200), Step::Say("Done."), Step::Say("Done."), Step::Say("Done.")]);
    let model = Model::start(steps);
    model.add_account(&world, &[]);
    let run = world.start(&many_agents(&world, 3), &[]);
    model.until_turns(3);
    model.open_gate();

    let outcomes = || {
        world
            .status(&run)
            .nodes
            .iter()
            .flat_map(|node| &node.attempts)
            .map(|attempt| attempt.outcome.clone())
            .collect::<Vec<_>>()
    };
    until("the trial to end", || outcomes().iter().flatten().count() >= 4);
    assert_eq!(outcomes(), vec![Some("limited".to_owned()); 4]);
    assert_eq!(model.turns().len(), 4);
}

#[test]
fn a_node_goes_on_by_itself_after_the_reset_and_uses_no_retry() {
    let world = World::new();
    let model = Model::start([Step::Limit(1), Step::Limit(1), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    assert_eq!(world.succeed(&world.sop(QUICK_AGENT), &[]).outcomes("implement"), ["limited", "limited", "passed"]);
    assert!(world.json(&["account", "list"])[0]["hold"].is_null());
}

#[test]
fn a_held_account_gives_way_to_another_of_its_pool_with_the_same_conversation() {
    let world = World::new();
    let (first, second) =
        (Model::start([Step::shell("echo $((6 * 7))-done"), Step::Limit(7200)]), Model::start([Step::Say("Done.")]));
    first.add_account_as(&world, "first", "anthropic", &["--pool", "team"]);
    second.add_account_as(&world, "second", "anthropic", &["--pool", "team"]);
    let status = world.succeed(&world.sop("nodes: { implement: { agent: developer, account: team } }"), &[]);
    let accounts: Vec<_> = status.node("implement").attempts.iter().map(|attempt| attempt.account.as_deref()).collect();
    assert_eq!(accounts, [Some("first"), Some("second")]);
    assert_has(&second.turns()[0].body, "42-done");
}

#[test]
fn a_fallback_to_another_runtime_begins_from_a_summary_and_says_so() {
    let world = World::new();
    let first = Model::start([Step::shell("echo half > draft.txt"), Step::Limit(7200)]);
    let second = Model::start([Step::shell("cat draft.txt"), Step::Say("Done.")]);
    first.add_account_as(&world, "first", "anthropic", &[]);
    second.add_account_as(&world, "local", "openai-compatible", &["--model", "small"]);
    let sop =
        "nodes: { implement: { agent: developer, runtime: claude, fallbacks: [{ runtime: api, account: local }] } }";
    let status = world.succeed(&world.sop(sop), &[]);
    assert_has(&second.turns()[0].body, "You called Bash: echo half > draft.txt");
    assert_has(&second.turns()[1].body, r#""content":"half\n""#);
    assert_has(&status.warnings("implement"), "a new one began from a summary");
}

#[test]
fn a_conversation_that_the_provider_refuses_is_begun_anew_once() {
    let world = World::new();
    let refusal = || Step::Refuse(StatusCode::BAD_REQUEST, "invalid signature in thinking block");
    let model = Model::start([Step::shell("echo half > draft.txt"), Step::Limit(1), refusal(), refusal()]);
    model.add_account(&world, &[]);
    let status = world.finish(&world.sop(QUICK_AGENT), &[]);
    assert_eq!((status.outcomes("implement"), model.turns().len()), (vec!["limited", "failed"], 4));
    assert_has(&model.turns()[3].body, "You called shell: echo half > draft.txt");
    assert_has(&world.log(&status.id, "implement"), "a new one began from a summary");
}

#[test]
fn an_agent_that_only_talks_about_a_limit_is_not_parked() {
    let world = World::new();
    let event = r#"{"type":"rate_limit_event","rate_limit_info":{"status":"rejected"}}"#;
    let words = "You've hit your usage limit · resets 7:17am (UTC)";
    let model = Model::start([Step::shell(&format!("echo '{event}'; exit 1")), Step::Say(words)]);
    model.add_account(&world, &[]);
    assert_eq!(world.succeed(&world.sop(super::ONE_AGENT), &[]).outcomes("implement"), ["passed"]);
    assert!(world.json(&["account", "list"])[0]["hold"].is_null());
}

#[test]
fn a_throttled_request_is_tried_again_without_the_agents_knowing() {
    let world = World::new();
    let overloaded = StatusCode::from_u16(529).unwrap();
    let refusals = [StatusCode::TOO_MANY_REQUESTS, overloaded].map(|status| Step::Refuse(status, "Slow down."));
    let model = Model::start(refusals.into_iter().chain([Step::Say("Done.")]));
    model.add_account(&world, &[]);
    let status = world.succeed(&world.sop(QUICK_AGENT), &[]);
    assert_eq!(
        (status.outcomes("implement"), world.log(&status.id, "implement").as_str()),
        (vec!["passed"], "Done.\n")
    );
}

#[test]
fn a_new_key_leaves_the_address_as_it_was() {
    let world = World::up();
    let url = "http://127.0.0.1:9";
    let endpoint = format!("{url}/chat/completions");
    let add = ["account", "add", "own", "--provider", "openai-compatible", "--base-url", &endpoint];
    world.baton_with_stdin(&add, "dummy-key").ok();
    world.baton_with_stdin(&["account", "set-key", "own"], "another-dummy-key").ok();
    assert_eq!(world.json(&["account", "list"])[0]["base_url"], url);
}

#[test]
fn a_bad_key_holds_its_account_and_alerts_once_until_another_is_stored() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "2");
    let refusal = Step::Refuse(StatusCode::UNAUTHORIZED, "invalid x-api-key").gated();
    let model = Model::start([refusal.clone(), refusal, Step::Say("Done."), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    let run = world.start(&many_agents(&world, 2), &[]);
    model.until_turns(2);
    model.open_gate();
    for node in ["work[0]", "work[1]"] {
        assert_has(&world.until_node(&run, node, "parked").node(node).reason, "invalid x-api-key");
    }
    assert_has(&world.baton(&["account", "list"]).ok(), "held: bad key");
    assert_eq!(
        world
            .shell("grep -rhc 'WARN.*was refused' home --include='*server*.log' --include=log")
            .ok()
            .lines()
            .filter(|count| *count != "0")
            .collect::<Vec<_>>(),
        ["1"]
    );

    assert_has(&world.baton(&["inbox"]).ok(), "`baton account set-key scripted`");
    let set_key = ["account", "set-key", "scripted"];
    assert_has(&world.baton_with_stdin(&set_key, "sk-ant-oat-dummy").fails(2), "takes an API key");
    world.baton_with_stdin(&set_key, "another-dummy-key").ok();
    world.watch(&run);
    assert_eq!(model.turns()[2].headers["x-api-key"], "another-dummy-key");
    assert_eq!(world.baton(&["inbox"]).ok(), "");
}

#[test]
fn an_account_serves_no_more_agents_at_once_than_its_cap() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "3");
    let model = Model::start(vec![Step::Say("Done.").gated(); 3]);
    model.add_account(&world, &["--max-running", "2"]);
    let run = world.start(&many_agents(&world, 3), &[]);
    model.until_turns(2);
    world.until_reason(&run, "work[2]", "`scripted`");
    assert_eq!(world.json(&["account", "list"])[0]["running"], 2);
    model.open_gate();
    world.watch(&run);
}

#[test]
fn the_gateway_takes_the_key_to_model_routes_only() {
    let world = World::new();
    let ask = |path| format!("curl -s -d '{{}}' http://127.0.0.1:61081{path}");
    let model =
        Model::start([Step::shell(&[ask("/v1/files"), ask("/v1/chat/completions")].join(";")), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    world.succeed(&world.sop(QUICK_AGENT), &[]);
    assert_eq!(model.turns()[1].body.matches("model requests only").count(), 2);
}

#[test]
fn streams_that_keep_ending_in_an_overload_hold_the_account_and_do_not_show_its_key() {
    let world = World::new();
    let model = Model::start(vec![Step::Break("overloaded_error"); 3]);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop(QUICK_AGENT), &[]);
    assert_has(&world.until_node(&run, "implement", "parked").node("implement").reason, "No room for ***");
    assert_eq!(world.files_holding(Model::KEY), [""; 0]);
}

#[test]
fn a_parked_node_is_not_given_to_a_provider_that_lacks_its_model() {
    let world = World::new();
    let (other, own) = (Model::start([]), Model::start([Step::shell("true"), Step::Limit(1), Step::Say("Done.")]));
    other.add_account_as(&world, "oldest", "anthropic", &[]);
    own.add_account_as(&world, "own", "openai", &[]);
    world.succeed(&world.sop("nodes: { implement: { agent: developer, runtime: api, model: gpt-5.5 } }"), &[]);
    assert_eq!((other.turns().len(), own.turns().len()), (0, 3));
}
