//! What a report means, and what is handed on.

use super::bench::{Bench, exited, files, judged, lost};
use crate::*;

#[test]
fn a_non_zero_exit_is_a_rejection_only_where_the_node_has_on_reject() {
    let mut run = Bench::start(
        "
        make: { run: x }
        lint: { needs: make, run: x }
        test: { needs: make, run: x, on_reject: { to: make } }",
    );
    run.write("make", "one");
    assert_eq!(run.exit("lint", 1), Outcome::Failed);
    assert_eq!(run.exit("test", 1), Outcome::Rejected);
}

#[test]
fn a_failure_skips_all_behind_it_and_other_branches_run_to_their_end() {
    let mut run = Bench::start(
        "
        broken: { run: x }
        next: { needs: broken, run: x }
        ship: { needs: [next, other], deliver: branch }
        other: { run: x }",
    );
    run.exit("broken", 7);
    assert_eq!((run.status("next"), run.state.status), (NodeStatus::Skipped, RunStatus::Running));
    run.exit("other", 0);
    assert_eq!((&*run.node("ship").reason, run.state.status), ("`broken` failed", RunStatus::Failed));
}

#[test]
fn retries_back_off_and_run_out() {
    let mut run = Bench::start("  job: { run: x, retry: 2 }");
    for pause in [1000, 2000] {
        run.exit("job", 1);
        assert_eq!(run.wake(), pause);
    }
    run.exit("job", 1);
    assert_eq!((run.state.status, run.node("job").attempts), (RunStatus::Failed, 3));
}

#[test]
fn a_loss_uses_up_no_retry_and_has_a_cap_of_its_own() {
    let mut run = Bench::start("  job: { run: x }");
    for _ in 0..3 {
        assert_eq!(run.report("job", lost()), Outcome::Lost);
        run.wake();
    }
    run.report("job", lost());
    assert_eq!(run.state.status, RunStatus::Failed);
}

#[test]
fn a_reading_node_hands_on_its_input_and_equal_parents_need_no_merge() {
    let mut run = Bench::start(
        "
        make: { run: x }
        look: { needs: make, run: x, workspace: read }
        join: { needs: [make, look], run: x }",
    );
    run.write("make", "one");
    run.write("look", "litter");
    assert_eq!(run.process("join").input, files("one"));
}

#[test]
fn a_conflict_goes_to_an_agent_and_fails_any_other_node() {
    let mut run = Bench::start(
        "
        left: { run: x }
        right: { run: x }
        script: { needs: [left, right], run: x }
        agent: { needs: [left, right], agent: developer }",
    );
    run.write("right", "right");
    run.write("left", "left");
    for node in ["script", "agent"] {
        assert_eq!(run.job(node), &Job::Merge { parents: vec![files("left"), files("right")] });
        run.report(node, Report::Merged { workspace: files("marked"), conflicts: vec!["a.txt".into()] });
    }
    assert_eq!(run.status("script"), NodeStatus::Failed);
    assert!(run.job("agent").assignment().unwrap().prompt.iter().any(|section| section.text.contains("a.txt")));
}

#[test]
fn an_agent_with_on_reject_outputs_or_a_read_workspace_must_give_a_verdict() {
    let keys = ["on_reject: { to: make }", "outputs: { n: { default: '' } }", "workspace: read", "retry: 0"];
    let statuses = keys.map(|key| {
        let mut run =
            Bench::start(&format!("  make: {{ run: x }}\n  work: {{ needs: make, agent: developer, {key} }}"));
        run.exit("make", 0);
        run.exit("work", 0);
        run.state.status
    });
    assert_eq!(statuses, [RunStatus::Waiting, RunStatus::Waiting, RunStatus::Waiting, RunStatus::Succeeded]);
}

#[test]
fn a_verdict_of_fail_and_a_timeout_are_failures_even_with_on_reject() {
    for report in [judged(Decision::Fail), Report::Failed { reason: "timeout".into(), artifacts: Vec::new() }] {
        let mut run = Bench::start("  make: { run: x }\n  test: { needs: make, run: x, on_reject: { to: make } }");
        run.exit("make", 0);
        assert_eq!((run.report("test", report), run.state.status), (Outcome::Failed, RunStatus::Failed));
    }
}

#[test]
fn declared_outputs_are_required_and_typed() {
    use serde_json::json;
    for (outputs, reason) in
        [(json!({}), "no output `n`"), (json!({ "n": [] }), "must be a number"), (json!({ "n": 1 }), "")]
    {
        let mut run = Bench::start("  count: { run: x, outputs: { n: { type: number } } }");
        assert_eq!(run.output("count", outputs) == Outcome::Passed, reason.is_empty());
        assert!(run.node("count").reason.contains(reason));
    }
}

#[test]
fn a_verdict_names_the_tree_and_the_artifacts_that_were_judged() {
    let mut run = Bench::start(
        "
        make: { run: x, artifacts: { site: site } }
        accept: { needs: make, approval: Fine? }",
    );
    let artifacts = vec![Artifact { name: "site".into(), digest: "d1".into(), size: 1, folder: false }];
    run.report("make", Report::Exited(Exit { workspace: Some(files("one")), artifacts, ..Exit::default() }.into()));
    run.decide("accept", Decision::Pass).unwrap();
    assert_eq!((&run.verdicts[0].workspace, &*run.verdicts[0].artifacts["make/site"]), (&files("one"), "d1"));
}

#[test]
fn an_approval_with_a_timeout_fails_when_nobody_decides() {
    let mut run = Bench::start("  accept: { approval: Fine?, timeout: 1m }");
    assert_eq!(run.wake(), 60_000);
    assert_eq!(run.state.status, RunStatus::Failed);
}

#[test]
fn an_event_reads_no_more_nodes_in_a_long_chain_than_in_a_short_one() {
    let nodes_read_at_the_end = |length: usize| {
        let links: String =
            (1..length).map(|node| format!("  n{node}: {{ run: x, needs: n{} }}\n", node - 1)).collect();
        let mut run = Bench::start(&format!("  n0: {{ run: x }}\n{links}"));
        for node in 0..length - 1 {
            run.report(&format!("n{node}"), exited(0, None));
        }
        run.cost.0
    };
    assert_eq!(nodes_read_at_the_end(400), nodes_read_at_the_end(100));
}
