//! The tool `ask`.

use serde_json::json;

use super::{ONE_AGENT, QUICK_AGENT};
use crate::harness::{Model, Step, Terminal, World, assert_has};

fn ask() -> Step {
    Step::Mcp("baton", "ask", json!({ "question": "Tabs or spaces?" }))
}

#[test]
fn a_question_frees_the_runner_and_its_answer_resumes_the_conversation() {
    let mut world = World::new();
    world.set("BATON_SLOTS", "1");
    let model =
        Model::start([Step::shell("echo half > draft.txt; echo $((6 * 7))-done"), ask(), Step::Say("Spaces it is.")]);
    model.add_account(&world, &[]);
    let run = world.start(&world.sop(ONE_AGENT), &[]);
    world.until_node(&run, "implement", "waiting");
    assert_has(&world.baton(&["status", &run]).ok(), "`implement` asks: Tabs or spaces?");
    world.succeed(&world.sop("nodes: { other: { run: 'true' } }"), &[]);
    assert_has(&world.baton(&["approve", &run, "implement"]).fails(1), "baton answer");

    world.baton(&["answer", &run, "implement", "Four spaces."]).ok();
    assert_eq!(world.watch(&run).outcomes("implement"), ["asked", "passed"]);
    let [.., last] = &model.turns()[..] else { unreachable!() };
    assert_has(&last.body, "42-done");
    assert_has(&last.body, "Four spaces.");
    assert_has(&world.baton(&["diff", &run]).ok(), "+half");
}

#[test]
fn a_follower_at_a_terminal_is_asked() {
    let world = World::new();
    let model = Model::start([ask(), Step::Say("Tabs it is.")]);
    model.add_account(&world, &[]);
    let mut terminal = Terminal::open(&world, &["run", &world.sop(QUICK_AGENT), "--yes"]);
    terminal.expect("Your answer");
    terminal.type_in("Tabs, Always.\n");
    assert_eq!(terminal.exit_code(), Some(0));
    assert_has(&model.turns()[1].body, "Tabs, Always.");
}
