//! Tasks start by themselves, in order and within limits.

use super::CARD;
use crate::harness::{ANY_PORT, World, assert_has};

#[test]
fn a_card_follows_its_run_and_a_blocked_one_starts_on_its_blockers_work() {
    let world = World::up();
    let repo = world.repo(&[]);
    let [first, second] = ["First", "Second"].map(|title| world.start_card(title, &repo.as_source()));
    repo.commit(&[("later", "")]);
    let third = world.start_card("Third", &["--repo", &repo.path, "--blocked-by", &format!("{first},{second}")]);
    world.accept(&first);
    let block = world.until_blocked(&third, "dependency");
    assert_eq!(block["from"], "Backlog");
    assert_eq!(world.task(&third)["runs"].as_array().unwrap().len(), 0);

    world.accept(&second);
    world.until_column(&third, "Acceptance");
    let change = world.baton(&["diff", &world.run_of(&third), "--stat"]).ok();
    assert!(change.contains("T-3") && !change.contains("T-1"), "{change}");
    world.accept(&third);
    assert_eq!(repo.files("baton/T-3"), ["README.md", "T-1", "T-2", "T-3", "later"]);
    assert_eq!(repo.git(&["log", "-1", "--format=%s", "baton/T-3"]), "Third\n");
    repo.git(&["merge-base", "--is-ancestor", "baton/T-1", "baton/T-3"]);
    assert_eq!(world.moves_of(&third), ["Blocked", "Doing", "Review", "Acceptance", "Done"]);
}

#[test]
fn blockers_whose_work_conflicts_block_the_card_until_a_person_has_merged_them() {
    let world = World::up();
    let repo = world.repo(&[]);
    let clash = world.write(
        "clash.yaml",
        "{ name: clash, nodes: { make: { run: echo $BATON_RUN > same }, ship: { needs: make, deliver: branch } } }",
    );
    for title in ["First", "Second"] {
        world.add_task(title, &["--sop", &clash, "--repo", &repo.path, "--start"]);
    }
    let third = world.start_card("Third", &["--repo", &repo.path, "--blocked-by", "T-1,T-2"]);
    assert_has(world.until_blocked(&third, "conflict")["reason"].as_str().unwrap(), "T-1, T-2 conflicts in same");
    assert_eq!(world.json(&["inbox"])[0]["kind"], "failure");

    repo.git(&["merge", "baton/T-1"]);
    repo.git(&["merge", "--strategy=ours", "--no-edit", "baton/T-2"]);
    world.baton(&["task", "move", &third, "Backlog"]).ok();
    world.baton(&["task", "edit", &third, "--repo", &repo.path]).ok();
    world.baton(&["task", "start", &third]).ok();
    world.accept(&third);
}

#[test]
fn tasks_start_by_priority_and_age_as_a_column_makes_room() {
    let world = World::up();
    world.add_task("Some day", &["--sop", &world.sop(CARD)]);
    assert_has(&world.baton(&["board", "limit", "1", "--column", "Aceptance"]).fails(1), "`Acceptance`");
    world.baton(&["board", "limit", "0", "--column", "acceptance"]).ok();
    let [low, old, young, urgent] =
        ["low", "normal", "normal", "urgent"].map(|level| world.start_card(level, &["--priority", level]));
    world.baton(&["board", "limit", "1", "--column", "acceptance"]).ok();

    let order = [urgent, old, young, low];
    for (position, key) in order.iter().enumerate() {
        world.until_column(key, "Acceptance");
        for later in &order[position + 1..] {
            assert_has(
                world.until_blocked(later, "board_limit")["reason"].as_str().unwrap(),
                "Acceptance is at its limit of 1",
            );
        }
        world.accept(key);
    }
    assert_eq!(world.task("T-1")["column"], "Backlog");
}

#[test]
fn nobody_has_more_started_tasks_than_they_asked_for() {
    let admin = World::up();
    let ada = admin.colleague("ada", &[]);
    assert_has(&ada.baton(&["board", "limit", "9", "--per-person"]).fails(1), "it takes a maintainer");
    ada.baton(&["board", "limit", "1", "--mine"]).ok();
    let [first, second] = ["First", "Second"].map(|title| admin.start_card(title, &["--owner", "ada"]));
    admin.until_column(&admin.start_card("Own", &[]), "Acceptance");
    assert_has(admin.until_blocked(&second, "board_limit")["reason"].as_str().unwrap(), "ada is at their limit of 1");
    ada.accept(&first);
    ada.until_column(&second, "Acceptance");
}

#[test]
fn a_parent_is_done_when_its_parts_are() {
    let world = World::up();
    let parent = world.start_card("Whole", &[]);
    let [part, unwanted] = ["Part", "Unwanted"].map(|title| world.start_card(title, &["--parent", &parent]));
    world.until_column(&parent, "Acceptance");
    world.baton(&["approve", &world.run_of(&parent), "accept"]).ok();
    assert_eq!(world.until_blocked(&parent, "dependency")["reason"], "it waits for T-2, T-3");
    world.accept(&part);
    world.baton(&["task", "drop", &unwanted]).ok();
    world.until_column(&parent, "Done");
}

#[test]
fn a_budget_or_a_called_runs_question_blocks_the_card_and_says_where_it_was() {
    let world = World::up();
    let inner = world.write("inner.yaml", "{ name: inner, nodes: { try: { run: 'false', on_failure: ask } } }");
    let sop = world.sop(&format!("nodes: {{ sub: {{ call: {inner}, column: Trying }} }}"));
    let block = world.until_blocked(&world.add_task("Ask", &["--sop", &sop, "--start"]), "help");
    assert_eq!(block["from"], "Trying");
    assert_has(block["reason"].as_str().unwrap(), "`try` needs a decision");

    let sop = world.sop("budget: { time: 1s }\nnodes: { slow: { run: sleep 600 } }");
    assert_eq!(
        world.until_blocked(&world.add_task("Spend", &["--sop", &sop, "--start"]), "budget")["from"],
        "In progress"
    );
    assert_eq!([0, 1].map(|item| world.json(&["inbox"])[item]["kind"].take()), ["help", "budget"]);
}

#[test]
fn a_task_that_is_ready_starts_after_a_restart_and_not_for_someone_who_has_left() {
    let admin = World::up();
    let first = admin.start_card("First", &[]);
    let second = admin.colleague("ada", &[]).start_card("Second", &["--blocked-by", &first]);
    let third = admin.start_card("Third", &["--blocked-by", &first]);
    admin.baton(&["user", "remove", "ada"]).ok();
    admin.until_column(&first, "Acceptance");
    admin.baton(&["down"]).ok();
    admin.baton(&["up"]).ok();
    admin.accept(&first);
    admin.until_column(&third, "Acceptance");
    assert_has(admin.until_blocked(&second, "failure")["reason"].as_str().unwrap(), "ada may no longer start runs");
    admin.baton(&["task", "start", &second]).ok();
    admin.until_column(&second, "Acceptance");
}

#[test]
fn a_task_that_starts_anew_takes_in_its_blockers_work_anew() {
    let world = World::up();
    let repo = world.repo(&[]);
    let first = world.start_card("First", &repo.as_source());
    let second = world.start_card("Second", &["--repo", &repo.path, "--blocked-by", &first]);
    world.accept(&first);
    world.until_column(&second, "Acceptance");
    world.baton(&["task", "move", &second, "Backlog"]).ok();
    world.baton(&["task", "move", &first, "Doing", "--reason", "More."]).ok();
    world.accept(&first);
    world.baton(&["task", "start", &second]).ok();
    world.accept(&second);
    assert_has(&repo.show("baton/T-2:T-1"), "More.");
}

#[test]
fn a_tasks_key_stands_for_its_run() {
    let world = World::up();
    let key = world.start_card("First", &world.repo(&[]).as_source());
    world.until_column(&key, "Acceptance");
    assert_eq!(world.status(&key).id, world.run_of(&key));
    assert_has(&world.baton(&["diff", &key]).ok(), "+T-1");
    world.baton(&["approve", &key, "accept"]).ok();
    world.watch(&key);

    let idle = world.add_task("Second", &["--sop", &world.sop(CARD)]);
    assert_has(&world.baton(&["logs", &idle]).fails(1), "T-2 has no run: it is in Backlog");
    world.baton(&["task", "start", &idle]).ok();
    world.until_column(&idle, "Acceptance");
    world.baton(&["cancel", &idle]).ok();
    assert_eq!(world.status(&idle).status, "cancelled");

    let blocker = world.add_task("Third", &["--sop", &world.sop(CARD)]);
    world.baton(&["task", "edit", &idle, "--blocked-by", &blocker]).ok();
    world.baton(&["task", "start", &idle]).ok();
    assert_has(&world.baton(&["watch", &idle]).fails(1), "T-2 has not started yet");
}

#[test]
fn a_tasks_key_does_not_stand_for_the_merge_of_its_blockers_work() {
    let world = World::new();
    let _server = world.server(ANY_PORT);
    let _runner = world.runner("only", &[]);
    let repo = world.repo(&[]);
    for title in ["First", "Second"] {
        world.accept(&world.start_card(title, &repo.as_source()));
    }
    world.baton(&["fleet", "drain", "only", "--wait"]).ok();

    let third = world.start_card("Third", &["--repo", &repo.path, "--blocked-by", "T-1,T-2"]);
    assert_has(world.until_blocked(&third, "dependency")["reason"].as_str().unwrap(), "it takes in the work of");
    assert_has(&world.baton(&["status", &third]).fails(1), "T-3 has not started yet");
}
