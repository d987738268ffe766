//! Child runs, with the test carrying word between the two.

use super::bench::{Bench, files, judged};
use crate::*;

pub fn child_of(caller: &Bench, node: &str, nodes: &str) -> Bench {
    Bench::start_with(nodes, Some(caller.children[&caller.ticket(node)].inheritance.clone()))
}

fn last_word(child: &Bench) -> News {
    child.told_caller.last().unwrap().clone()
}

#[test]
fn a_rejection_with_no_on_reject_fails_the_node_and_rejects_the_call() {
    let mut caller = Bench::start("  make: { run: x }\n  check: { needs: make, call: child, on_reject: { to: make } }");
    caller.write("make", "one");
    let mut child = child_of(&caller, "check", "  review: { agent: developer }");
    assert_eq!(
        (child.report("review", judged(Decision::Reject)), child.state.status),
        (Outcome::Rejected, RunStatus::Failed)
    );
    caller.hear("check", last_word(&child));
    assert_eq!(caller.process("make").feedback, "`check` sent the work back: because\n");
}

#[test]
fn a_runs_result_is_the_merge_of_what_its_last_nodes_hand_on() {
    let mut caller = Bench::start("  sub: { call: child }");
    let mut child = child_of(&caller, "sub", "  left: { run: x }\n  right: { run: x }");
    child.write("left", "left");
    child.write("right", "right");
    caller.hear("sub", last_word(&child));
    assert_eq!(caller.job("sub"), &Job::Merge { parents: vec![files("left"), files("right")] });
}

#[test]
fn cancelling_cascades_and_the_caller_ends_after_its_child() {
    let mut caller = Bench::start("  sub: { call: child }");
    caller.send(Event::Cancelled).unwrap();
    assert_eq!((&caller.told_children[..], caller.state.status), (&[Event::Cancelled][..], RunStatus::Running));
    caller.hear("sub", News::failed("it was cancelled"));
    assert_eq!(caller.state.status, RunStatus::Cancelled);
}

#[test]
fn a_hang_up_cancels_a_child_and_does_not_hand_it_the_report() {
    let mut caller = Bench::start("  lead: { agent: developer }\n  sub: { call: child }");
    let checkpoint = Checkpoint { workspace: None, conversation: None };
    caller.report("lead", Report::Interrupted { checkpoint, cause: Interruption::HungUp });
    assert_eq!(caller.told_children, [Event::Cancelled]);
}

#[test]
fn a_callers_approval_binds_a_delivery_in_its_child() {
    let mut caller = Bench::start("  accept: { approval: Fine? }\n  sub: { needs: accept, call: child }");
    caller.decide("accept", Decision::Pass).unwrap();
    let mut child = child_of(&caller, "sub", "  late: { run: x }\n  ship: { needs: late, deliver: branch }");
    child.write("late", "unseen");
    assert!(child.node("ship").question().unwrap().contains("`accept` of the run r1"));
    child.decide("ship", Decision::Pass).unwrap();
    assert_eq!(child.busy(), ["ship"]);
}

#[test]
fn a_childs_approval_binds_a_delivery_in_its_caller() {
    let mut caller = Bench::start(
        "  sub: { call: child }\n  late: { needs: sub, run: x }\n  ship: { needs: late, deliver: branch }",
    );
    let mut child = child_of(&caller, "sub", "  accept: { approval: Fine? }");
    child.decide("accept", Decision::Pass).unwrap();
    caller.hear("sub", last_word(&child));
    caller.write("late", "unseen");
    assert_eq!((caller.status("ship"), caller.jobs.len()), (NodeStatus::Waiting, 0));
}

#[test]
fn what_was_rejected_in_a_child_is_not_delivered_by_a_caller_that_goes_on() {
    let mut caller =
        Bench::start("  sub: { call: child, on_failure: continue }\n  ship: { needs: sub, deliver: branch }");
    let mut child = child_of(&caller, "sub", "  accept: { approval: Fine? }");
    child.decide("accept", Decision::Reject).unwrap();
    caller.hear("sub", last_word(&child));
    assert_eq!((caller.status("ship"), caller.jobs.len()), (NodeStatus::Waiting, 0));
}
