//! The digest, and the quiet hours before it.

use serde_json::Value;

use super::hours_from_now;
use crate::harness::{ANY_PORT, Model, Step, World, assert_has, assert_lacks, until};
use crate::loops::notifications::until_notices;
use crate::loops::receiver::Receiver;

const SHIPS: &str = "
    nodes:
      implement: { agent: developer, runtime: api, prompt: Write it. }
      ship: { needs: implement, deliver: branch }
";
const ASKS: &str = "nodes: { accept: { approval: Is it fine? } }";
const FAILS: &str = "nodes: { test: { run: echo No such table; exit 3 } }";

fn field<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|entry| entry[key].as_str().unwrap()).collect()
}

#[test]
fn it_says_what_shipped_what_waits_for_me_what_failed_and_why_and_what_it_cost() {
    let world = World::up();
    let (ada, repo) = (world.colleague("ada", &[]), world.repo(&[]));
    let model = Model::start([Step::shell("echo new > export.txt"), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    let shipped = world.add_task("Export", &["--sop", &world.sop(SHIPS), "--repo", &repo.path, "--start"]);
    let failed = world.add_task("Import", &["--sop", &world.sop(FAILS), "--start"]);
    let mine = world.add_task("Mine", &["--sop", &world.sop(ASKS), "--start"]);
    let hers = ada.add_task("Hers", &["--sop", &ada.sop(ASKS), "--start"]);
    world.until_column(&shipped, "Done");
    world.until_blocked(&failed, "failure");
    world.succeed(&world.sop("nodes: { job: { run: 'true' } }"), &[]);

    let digest = world.json(&["digest"]);
    assert_eq!(field(&digest["shipped"], "detail"), [format!("baton/{shipped}")]);
    assert_eq!(field(&digest["waiting"], "task"), [&mine]);
    assert_eq!(field(&digest["failed"], "task"), [&failed]);
    for text in [field(&digest["failed"], "detail")[0], &world.baton(&["inbox"]).ok()] {
        assert_has(text, "the script exited with code 3");
        assert_has(text, "`test` printed last: No such table");
    }
    assert_eq!([&digest["tokens"], &digest["under_way"]], [2 * (Model::INPUT_TOKENS + Model::OUTPUT_TOKENS), 1]);
    assert_eq!(digest["usd"], world.status(&world.run_of(&shipped)).usd);
    assert_eq!(field(&ada.json(&["digest"])["waiting"], "task"), [&hers]);
    assert_has(&world.baton(&["digest"]).ok(), &format!("baton approve {} accept", world.run_of(&mine)));

    until("the night to be over", || world.json(&["digest", "--since", "1s"])["failed"] == serde_json::json!([]));
    let later = world.json(&["digest", "--since", "1s"]);
    assert_eq!(field(&later["waiting"], "kind"), ["failure", "approval"]);
}

#[test]
fn the_last_line_is_that_of_the_script_which_failed_the_run_however_deep() {
    let world = World::up();
    let parts = "{ name: parts, nodes: { part: { for_each: '[1, 2]', run: echo No such table; exit 3 } } }";
    world.write("parts.yaml", parts);
    let sop = "
        name: whole
        nodes:
          lint: { run: echo Harmless; exit 1, on_failure: continue }
          each: { needs: lint, for_each: '[1, 2, 3, 4]', call: ./parts.yaml }
    ";
    let key = world.add_task("Import", &["--sop", &world.write("whole.yaml", sop), "--start"]);
    world.until_blocked(&key, "failure");
    world.baton(&["watch", &key]).fails(1);

    let [digest, inbox] = ["digest", "inbox"].map(|overview| world.baton(&[overview]).ok());
    for text in [&digest, &inbox] {
        assert_has(text, "`part[0]` printed last: No such table");
        assert_lacks(text, "lint");
    }
    assert_has(&digest, "(and more)");
}

#[test]
fn quiet_hours_hold_all_but_incidents_and_each_morning_has_one_digest() {
    let mut world = World::new();
    let receiver = Receiver::of(&mut world);
    let server = world.server(ANY_PORT);
    let ada = world.colleague("ada", &[]);
    let add = ["notify", "add", "early", "--medium", "webhook", "--on", "digest"];
    assert_has(&world.baton_with_stdin(&add, &receiver.url("early")).fails(1), "needs work hours");
    world.apply_hours(&format!("work: {}, quiet: {}", hours_from_now(3, 11), hours_from_now(-1, 2)));
    receiver.subscribe(&world, "team", "webhook", &[]);
    receiver.subscribe(&world, "own", "webhook", &["--on", "digest", "--user", "ada"]);
    let events =
        |name, count| field(&receiver.until(name, count).iter().map(|it| it.json()).collect(), "event").join(" ");

    world.add_task("Mine", &["--sop", &world.sop(ASKS), "--start"]);
    ada.add_task("Hers", &["--sop", &ada.sop(ASKS), "--start"]);
    until_notices(&world, "team", &["pending"; 2]);
    world.add_task("Down", &["--type", "incident", "--sop", &world.sop(ASKS)]);
    until_notices(&world, "team", &["pending", "pending", "sent"]);

    drop(server);
    let morning = world.later_server(ANY_PORT, 4);
    assert_eq!(events("team", 4), "incident approval approval digest");
    assert_has(receiver.requests_to("team")[3].json()["title"].as_str().unwrap(), "0 shipped, 2 waiting for people");
    let own = &receiver.until("own", 1)[0].body;
    assert_has(own, "Hers: Is it fine?");
    assert_lacks(own, "Mine");

    until_notices(&world, "team", &["sent"; 4]);
    until_notices(&world, "own", &["sent"]);
    drop(morning);
    let noon = world.later_server(ANY_PORT, 7);
    world.add_task("Still down", &["--type", "incident", "--sop", &world.sop(ASKS)]);
    until_notices(&world, "team", &["sent"; 5]);
    drop(noon);
    let _next_morning = world.later_server(ANY_PORT, 28);
    until_notices(&world, "own", &["sent"; 2]);
}
