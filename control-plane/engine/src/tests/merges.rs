//! Merges into a branch that others move too.

use super::bench::{Bench, conflicted, delivered, files, pushed};
use crate::*;

fn at_the_merge(test_keys: &str) -> Bench {
    let mut run = Bench::start(&format!(
        "
        make: {{ agent: developer }}
        test: {{ needs: make, run: x, workspace: read, {test_keys} }}
        accept: {{ needs: test, approval: Fine? }}
        ship: {{ needs: accept, deliver: merge, on_reject: {{ to: make, max: 1, then: ask }} }}"
    ));
    come_to_the_merge(&mut run, "own");
    run
}

fn come_to_the_merge(run: &mut Bench, tree: &str) {
    run.write("make", tree);
    run.exit("test", 0);
    run.decide("accept", Decision::Pass).unwrap();
    run.grant_lock("ship");
}

fn verified(run: &Bench) -> Option<Workspace> {
    match run.job("ship") {
        Job::Deliver(DeliverJob { act: Act::Merge { verified }, .. }) => verified.clone(),
        other => panic!("{other:?} is no merge"),
    }
}

#[test]
fn a_moved_target_reruns_the_scripts_and_keeps_the_approval_and_the_turn() {
    let mut run = at_the_merge("");
    assert_eq!(verified(&run), Some(files("own")));
    run.report("ship", Report::Overtaken(files("merged")));
    assert_eq!(run.process("test").input, files("merged"));
    assert_eq!(run.locks.iter().map(|(_, name)| name).collect::<Vec<_>>(), ["merge into main of web"]);
    run.exit("test", 0);
    assert_eq!((verified(&run), run.status("accept")), (Some(files("merged")), NodeStatus::Succeeded));
    run.report("ship", delivered());
    assert_eq!(run.state.status, RunStatus::Succeeded);
    assert_eq!(run.node("ship").round.result.as_ref().unwrap().outputs["branch"], "main");
}

#[test]
fn a_script_that_fails_on_the_merged_files_sends_those_back() {
    for test_keys in ["", "on_reject: { to: make }"] {
        let mut run = at_the_merge(test_keys);
        run.report("ship", Report::Overtaken(files("merged")));
        run.exit("test", 1);
        let job = run.process("make");
        assert_eq!(job.input, files("merged"));
        assert!(job.feedback.contains("`test`") && job.feedback.contains("the last lines"), "{}", job.feedback);
        assert!(run.locks.is_empty());
    }
}

#[test]
fn a_retried_merge_does_not_get_round_the_script_that_failed_it() {
    let mut run = Bench::start(
        "
        make: { run: x }
        test: { needs: make, run: x, workspace: read }
        ship: { needs: test, deliver: merge }",
    );
    run.write("make", "own");
    run.exit("test", 0);
    for _ in 0..2 {
        run.grant_lock("ship");
        assert_eq!(verified(&run), Some(files("own")));
        run.report("ship", Report::Overtaken(files("merged")));
        run.exit("test", 1);
        assert_eq!(run.state.status, RunStatus::Failed);
        run.retry(None, "").unwrap();
    }
}

#[test]
fn a_conflict_goes_to_the_agent_and_then_to_a_person() {
    let mut run = at_the_merge("");
    run.report("ship", conflicted("markers"));
    assert_eq!((&run.process("make").input, &run.process("make").conflicts), (&files("markers"), &vec!["file".into()]));
    // Its own side is a resolution too.
    come_to_the_merge(&mut run, "own");
    run.report("ship", conflicted("markers again"));
    assert_eq!(run.node("ship").hindrance(), Some(board::Cause::Conflict));
    assert!(run.node("ship").asks_for_help() && run.locks.is_empty());
}

#[test]
fn a_target_that_never_rests_ends_the_merge() {
    let mut run = at_the_merge("");
    for moves in 0..5 {
        run.report("ship", Report::Overtaken(files(&moves.to_string())));
        run.exit("test", 0);
    }
    run.report("ship", Report::Overtaken(files("once more")));
    assert!(run.node("ship").reason.contains("others pushed 5 times"), "{}", run.node("ship").reason);
}

#[test]
fn a_push_to_the_pull_request_is_approved_and_tested_before_the_forge_merges_it() {
    let mut run = at_the_merge("");
    run.report("ship", left_to_forge("theirs"));
    assert_eq!((run.status("accept"), run.node("accept").work()), (NodeStatus::Waiting, &[files("theirs")][..]));
    assert!(run.locks.is_empty());
    run.decide("accept", Decision::Pass).unwrap();
    run.grant_lock("ship");
    run.exit("test", 0);
    run.report("ship", left_to_forge("theirs"));
    let heads = [(".".into(), "theirs".into())].into();
    assert_eq!(run.requests[0].1, ForgeRequest::Merge { heads, found_in: [].into() });
}

fn left_to_forge(tree: &str) -> Report {
    Report::Delivered(Delivered { left_to_forge: vec![".".into()], ..pushed(tree) })
}

/// Returns the seconds for which the merge kept its turn, and those for which it did not.
fn refuse_until_it_gives_way(run: &mut Bench) -> (i64, i64) {
    let mut in_turn = 0;
    loop {
        run.report("ship", left_to_forge("own"));
        run.reply("ship", ForgeReply::NotYet("it needs a review".into())).unwrap();
        assert!(run.node("ship").reason.contains("it needs a review"), "{}", run.node("ship").reason);
        if run.status("ship") == NodeStatus::Failed {
            return (in_turn, 0);
        }
        if run.locks.is_empty() {
            return (in_turn, run.wake() / 1000);
        }
        in_turn += run.wake() / 1000;
    }
}

#[test]
fn a_refused_merge_keeps_its_turn_for_a_minute_with_each_head_and_tries_for_an_hour_however_many_pass_it() {
    let mut run = at_the_merge("");
    for passed in 0..28 {
        assert_eq!(refuse_until_it_gives_way(&mut run), (63, 64));
        run.grant_lock("ship");
        run.report("ship", Report::Overtaken(files(&format!("after {passed}"))));
        run.exit("test", 0);
    }
    refuse_until_it_gives_way(&mut run);
    assert_eq!(run.state.status, RunStatus::Failed);
}
