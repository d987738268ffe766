//! Skips and failures, and how they count for what follows.

use super::bench::{Bench, files};
use crate::NodeStatus::{Cancelled, Failed, Skipped, Succeeded};
use crate::*;

#[test]
fn a_need_skipped_by_if_is_left_out_of_the_join_and_hands_on_its_input() {
    let mut run = Bench::start(
        "
        make: { run: x }
        audit: { needs: make, run: x, if: 1 > 2 }
        other: { run: x }
        join: { needs: [audit, other], run: x }",
    );
    run.write("make", "made");
    run.write("other", "other");
    assert_eq!(run.job("join"), &Job::Merge { parents: vec![files("made"), files("other")] });
}

#[test]
fn a_node_whose_needs_were_all_skipped_is_skipped_too() {
    let run = Bench::start("  audit: { run: x, if: 1 > 2 }\n  report: { needs: audit, run: x, after: always }");
    assert_eq!((run.status("report"), run.state.status), (Skipped, RunStatus::Succeeded));
}

#[test]
fn a_node_behind_a_failure_counts_as_failed_for_join_and_after() {
    let mut run = Bench::start(
        "
        broken: { run: x }
        next: { needs: broken, run: x, if: 1 > 2 }
        ship: { needs: next, deliver: branch, join: any }
        undo: { needs: next, run: x, after: failure }",
    );
    run.exit("broken", 1);
    assert_eq!((run.status("ship"), run.busy()), (Skipped, vec!["undo".into()]));
}

#[test]
fn a_run_ends_as_failed_after_the_nodes_that_follow_a_failure() {
    let mut run = Bench::start("  deploy: { run: x }\n  tidy: { needs: deploy, run: x, after: always }");
    run.exit("deploy", 1);
    run.exit("tidy", 0);
    assert_eq!(run.state.status, RunStatus::Failed);
}

#[test]
fn on_failure_continue_counts_as_success_so_an_after_failure_node_is_skipped() {
    let mut run = Bench::start(
        "
        lint: { run: x, on_failure: continue }
        undo: { needs: lint, run: x, after: failure }
        next: { needs: lint, run: x, env: { LINT: '{{ nodes.lint.status }}' } }",
    );
    run.exit("lint", 1);
    assert_eq!((&*run.process("next").env["LINT"], run.status("undo")), ("failed", Skipped));
    run.exit("next", 0);
    assert_eq!(run.state.status, RunStatus::Succeeded);
}

#[test]
fn join_any_fires_once_takes_those_that_succeeded_and_cancels_what_nothing_else_needs() {
    let mut run = Bench::start(
        "
        fast: { run: x }
        prepare: { run: x }
        slow: { needs: prepare, run: x }
        shared: { run: x }
        first: { needs: [fast, slow, shared], run: x, join: any }
        other: { needs: shared, run: x }",
    );
    run.write("fast", "fast");
    assert_eq!([run.status("slow"), run.status("prepare")], [Cancelled; 2]);
    run.write("shared", "shared");
    assert_eq!((&run.process("first").input, run.node("first").ticket), (&files("fast"), 1));
}

#[test]
fn the_failures_that_a_join_tolerates_do_not_fail_the_run() {
    let mut run = Bench::start("  try: { run: x, for_each: [a, b, c] }\n  pick: { needs: try, run: x, join: 2 }");
    run.exit("try[0]", 1);
    run.exit("try[1]", 0);
    assert_eq!(run.busy(), ["try[2]"]);
    run.exit("try[2]", 0);
    run.exit("pick", 0);
    assert_eq!((run.status("try"), run.state.status), (Failed, RunStatus::Succeeded));
}

#[test]
fn if_is_decided_for_each_instance_and_their_work_is_merged_in_index_order() {
    let mut run =
        Bench::start("  part: { run: x, for_each: [a, b, c], if: item != 'b' }\n  all: { needs: part, run: x }");
    run.write("part[2]", "c");
    run.write("part[0]", "a");
    assert_eq!(run.job("all"), &Job::Merge { parents: vec![files("a"), files("base"), files("c")] });
}

#[test]
fn for_each_over_an_empty_list_succeeds_with_no_outputs() {
    let run = Bench::start(
        "  part: { run: x, for_each: [] }\n  all: { needs: part, run: x, env: { ALL: '{{ nodes.part.outputs }}' } }",
    );
    assert_eq!((run.status("part"), &*run.process("all").env["ALL"]), (Succeeded, "[]"));
}

#[test]
fn an_instance_that_names_an_earlier_one_waits_for_it() {
    let mut run = Bench::start(
        r#"  step: { run: x, for_each: [a, b, c], if: item != 'b', from: "'step[' ~ (index - 1) ~ ']' if index" }"#,
    );
    assert_eq!(run.busy(), ["step[0]"]);
    run.write("step[0]", "a");
    assert_eq!(run.process("step[2]").input, files("a"));
}

#[test]
fn from_names_the_snapshot_and_spares_the_merge() {
    let mut run = Bench::start(
        "
        try: { run: x, for_each: [a, b] }
        judge: { needs: try, run: x, from: base }
        pick: { needs: judge, run: x, from: nodes.judge.outputs.best }",
    );
    run.write("try[0]", "a");
    run.write("try[1]", "b");
    assert_eq!((&run.process("judge").input, &*run.process("judge").ancestors[1].reference), (&files("base"), "try/1"));
    run.output("judge", serde_json::json!({ "best": "try[1]" }));
    assert_eq!(run.process("pick").input, files("b"));
}

#[test]
fn ten_thousand_nodes_or_instances_cost_an_event_few_passes() {
    let links: String = (1..10_000).map(|node| format!("  n{node}: {{ run: x, needs: n{} }}\n", node - 1)).collect();
    let mut chain = Bench::start(&format!("  n0: {{ run: x }}\n{links}"));
    chain.exit("n0", 1);
    assert!(chain.state.status == RunStatus::Failed && chain.cost.1 < 20, "{:?}", chain.cost);

    let mut fan = Bench::start("  part: { run: x, for_each: range(10000) | list, max_parallel: 2 }");
    fan.exit("part[1]", 0);
    assert_eq!((fan.busy(), fan.cost.0), (vec!["part[0]".into(), "part[2]".into()], 3));
    let too_many = Bench::start("  part: { run: x, for_each: range(10001) | list }");
    assert!(too_many.node("part").reason.contains("up to 10000 items"));
}

#[test]
fn in_a_new_round_a_join_waits_for_the_work_that_was_asked_for() {
    let mut run = Bench::start(
        "  try: { run: x, for_each: [a, b] }\n  other: { run: x }\n  join: { needs: [try, other], run: x, join: 2 }",
    );
    run.exit("try[0]", 0);
    run.exit("other", 0);
    for (target, attempt) in [("try[1]", "try[1]"), ("other", "other")] {
        run.retry(Some(target), "").unwrap();
        assert_eq!(run.busy(), [attempt]);
        run.exit(attempt, 0);
        assert_eq!(run.busy(), ["join"]);
    }
}
