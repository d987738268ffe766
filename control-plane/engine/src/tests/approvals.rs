//! Who may decide, and how many must.

use baton_sop::{UserRole, Voter};

use super::bench::Bench;
use super::calls::child_of;
use crate::{Ballot, Decision, Event, Halt, NodeStatus, Refusal};

/// Ada has started the run.
fn vote(run: &mut Bench, node: &str, (name, role): (&str, UserRole), decision: Decision) -> Result<(), Refusal> {
    let voter = Voter { name: name.into(), role, is_starter: name == "ada" };
    let outcome = run.send(Event::Decided(Ballot { voter, ..run.answer(node, decision) }));
    outcome.map(drop).map_err(|halt| match halt {
        Halt::Refused(refusal) => refusal,
        other => panic!("{other:?}"),
    })
}

const ADA: (&str, UserRole) = ("ada", UserRole::Maintainer);
const BEN: (&str, UserRole) = ("ben", UserRole::Member);
const CY: (&str, UserRole) = ("cy", UserRole::Member);
const DEE: (&str, UserRole) = ("dee", UserRole::Admin);

fn is_no_approver(outcome: Result<(), Refusal>) -> bool {
    matches!(outcome, Err(Refusal::NotAnApprover { .. }))
}

#[test]
fn a_quorum_counts_each_approver_once_and_nobody_else() {
    let mut run = Bench::start("  accept: { approval: Fine?, approvers: [ben, maintainer], quorum: 2 }");
    assert_eq!(run.node("accept").reason, "Fine? It needs 2 approvals from ben or any maintainer.");
    assert!(is_no_approver(vote(&mut run, "accept", CY, Decision::Pass)));
    assert!(is_no_approver(vote(&mut run, "accept", CY, Decision::Reject)));
    vote(&mut run, "accept", BEN, Decision::Pass).unwrap();
    assert_eq!(vote(&mut run, "accept", BEN, Decision::Pass), Err(Refusal::ApprovedAlready("accept".into())));
    assert!(run.node("accept").reason.ends_with("So far approved by ben."));

    vote(&mut run, "accept", DEE, Decision::Pass).unwrap();
    assert_eq!((run.status("accept"), run.verdicts.len()), (NodeStatus::Succeeded, 2));
}

#[test]
fn an_admin_is_no_approver_unless_listed() {
    let mut run = Bench::start("  accept: { approval: Fine?, approvers: ben }");
    assert!(is_no_approver(vote(&mut run, "accept", DEE, Decision::Pass)));
}

#[test]
fn a_starter_who_may_not_approve_may_still_reject() {
    let mut run = Bench::start("  accept: { approval: Fine?, self_approval: false }");
    assert!(is_no_approver(vote(&mut run, "accept", ADA, Decision::Pass)));
    vote(&mut run, "accept", ADA, Decision::Reject).unwrap();
    assert_eq!(run.status("accept"), NodeStatus::Failed);
}

#[test]
fn a_new_round_forgets_the_votes() {
    let mut run = Bench::start(
        "  work: { run: x }\n  accept: { needs: work, approval: Fine?, quorum: 2, on_reject: { to: work } }",
    );
    run.write("work", "first");
    vote(&mut run, "accept", BEN, Decision::Pass).unwrap();
    vote(&mut run, "accept", CY, Decision::Reject).unwrap();
    run.write("work", "second");
    vote(&mut run, "accept", CY, Decision::Pass).unwrap();
    assert_eq!(run.status("accept"), NodeStatus::Waiting);
}

#[test]
fn files_that_change_after_an_approval_need_its_whole_quorum_again() {
    let mut run = Bench::start(
        "  accept: { approval: Fine?, quorum: 2 }\n  late: { needs: accept, run: x }\n  ship: { needs: late, deliver: branch }",
    );
    [BEN, CY].into_iter().for_each(|person| vote(&mut run, "accept", person, Decision::Pass).unwrap());
    run.write("late", "unseen");
    vote(&mut run, "accept", BEN, Decision::Pass).unwrap();
    assert_eq!(run.busy(), [""; 0]);
    vote(&mut run, "accept", CY, Decision::Pass).unwrap();
    assert_eq!(run.busy(), ["ship"]);
}

#[test]
fn only_its_approvers_can_overrule_an_approval_that_timed_out() {
    let mut run = Bench::start("  accept: { approval: Fine?, approvers: ben, timeout: 1h, on_failure: ask }");
    run.wake();
    assert!(run.node("accept").asks_for_help());
    assert!(is_no_approver(vote(&mut run, "accept", CY, Decision::Pass)));
}

#[test]
fn a_delivery_in_another_run_asks_the_approvers_of_each_approval() {
    let mut caller = Bench::start(
        "  one: { approval: Fine?, approvers: ben }\n  two: { approval: Fine?, approvers: cy }\n  sub: { needs: [one, two], call: child }",
    );
    vote(&mut caller, "one", BEN, Decision::Pass).unwrap();
    vote(&mut caller, "two", CY, Decision::Pass).unwrap();
    let mut child = child_of(&caller, "sub", "  late: { run: x }\n  ship: { needs: late, deliver: branch }");
    child.write("late", "unseen");
    assert!(is_no_approver(vote(&mut child, "ship", ADA, Decision::Pass)));
    vote(&mut child, "ship", BEN, Decision::Pass).unwrap();
    assert_eq!(child.busy(), [""; 0]);
    vote(&mut child, "ship", CY, Decision::Pass).unwrap();
    assert_eq!(child.busy(), ["ship"]);
}
