//! What is particular to the runtime `api`.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::QUICK_AGENT;
use crate::harness::{Model, Step, World, assert_has, assert_lacks};

#[test]
fn its_tools_find_read_and_edit_and_a_mistake_goes_back_to_the_model() {
    let world = World::new();
    let repo = world.repo(&[
        ("src/weeks.txt", "days: 7\nweeks: 52\n"),
        ("build/weeks.txt", "weeks: 0\n"),
        (".gitignore", "build\n"),
    ]);
    let model = Model::start([
        Step::Call("search", json!({ "pattern": "weeks: \\d+" })),
        Step::Call("read", json!({ "path": "src/weeks.txt", "line": 2 })),
        Step::Call("edit", json!({ "path": "src/weeks.txt", "old": "51" })),
        Step::Call("edit", json!({ "path": "src/weeks.txt", "old": "52", "new": "53" })),
        Step::Say("Done."),
    ]);
    model.add_account(&world, &[]);
    let run = world.succeed(&world.sop(QUICK_AGENT), &repo.as_source()).id;
    let log = world.log(&run, "implement");
    assert_has(&log, "→ search weeks: \\d+\n  │ src/weeks.txt:2: weeks: 52\n→ read src/weeks.txt\n  │ 2\tweeks: 52\n");
    assert_has(&model.turns()[3].body, "missing field `new`");
    assert_has(&world.baton(&["diff", &run]).ok(), "+weeks: 53");
}

#[test]
fn each_request_begins_with_the_last_and_marks_its_end_for_the_cache() {
    let world = World::new();
    let model = Model::start([Step::shell("true"), Step::shell("true"), Step::Say("Done.")]);
    model.add_account(&world, &[]);
    world.succeed(&world.sop(QUICK_AGENT), &[]);
    let mark = r#","cache_control":{"type":"ephemeral"}"#;
    let unmarked = |turn: usize| serde_json::from_str::<Value>(&model.turns()[turn].body.replace(mark, "")).unwrap();
    let (earlier, later) = (unmarked(1), unmarked(2));
    assert_eq!(later["messages"].as_array().unwrap()[..3], earlier["messages"].as_array().unwrap()[..]);
    assert_eq!(
        (&later["system"], &later["tools"], &later["stream"]),
        (&earlier["system"], &earlier["tools"], &json!(true))
    );
    let last: Value = serde_json::from_str(&model.turns()[2].body).unwrap();
    assert!(
        last["system"][0]["cache_control"].is_object()
            && last["messages"][4]["content"][0]["cache_control"].is_object()
    );
}

#[test]
fn a_full_context_is_summed_up_and_the_work_goes_on() {
    let world = World::new();
    let full = || Step::Refuse(StatusCode::BAD_REQUEST, "prompt is too long: 210000 tokens > 200000 maximum");
    let steps = [Step::shell("seq 5000"), full(), full(), Step::Say("I counted far."), Step::Say("Done.")];
    let model = Model::start(steps);
    model.add_account(&world, &[]);
    world.succeed(&world.sop(QUICK_AGENT), &[]);
    let turns = model.turns();
    assert!(turns[3].body.len() < turns[2].body.len() && turns[3].tools().is_empty());
    assert_has(&turns[4].body, "Look around.");
    assert_has(&turns[4].body, "I counted far.");
    assert_lacks(&turns[4].body, "4999");
}
