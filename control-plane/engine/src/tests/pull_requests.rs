//! The loop between a pull request, its checks and its reviewers.

use super::bench::{Bench, files, pushed};
use crate::*;

const URL: &str = "https://forge.example/pulls/1";

fn waiting(checks: &str) -> Bench {
    let mut run = Bench::start(&format!(
        "
        make: {{ agent: developer }}
        open: {{ needs: make, deliver: pull_request }}
        ci: {{ needs: open, wait: {{ checks: pull_request, {checks} }}, on_reject: {{ to: make, max: 1 }} }}
        tell: {{ needs: ci, run: x }}"
    ));
    propose(&mut run, "one");
    run
}

fn propose(run: &mut Bench, tree: &str) {
    run.write("make", tree);
    run.report("open", Report::Delivered(pushed(tree)));
    run.reply("open", ForgeReply::Done { url: URL.into(), commit: None }).unwrap();
}

fn pull(head: &str, checks: &[CheckState]) -> Sighting {
    let check = |&state| Check { name: "build".into(), state, details: "expected 4\n# Task".into() };
    let (head, known_head, checks) = (head.to_owned(), head.to_owned(), checks.iter().map(check).collect());
    Sighting {
        path: ".".into(),
        url: URL.into(),
        branch: "baton/r1".into(),
        head,
        known_head,
        checks,
        ..Default::default()
    }
}

fn sight(run: &mut Bench, seconds: i64, pull: Sighting) -> Result<(), Halt> {
    sight_at(run, "ci", seconds, pull)
}

fn sight_at(run: &mut Bench, node: &str, seconds: i64, pull: Sighting) -> Result<(), Halt> {
    let event = Event::ForgeReplied { ticket: run.ticket(node), reply: ForgeReply::Sighted(vec![pull]) };
    run.apply(Entry { event, principal: Principal::System, time: Timestamp(seconds * 1000) }).map(drop)
}

#[test]
fn without_ci_it_passes_after_the_grace_and_says_so() {
    let mut run = waiting("grace: 10s");
    sight(&mut run, 1, pull("one", &[])).unwrap();
    assert_eq!(sight(&mut run, 9, pull("one", &[])), Err(Halt::Stale));
    sight(&mut run, 11, pull("one", &[])).unwrap();
    assert_eq!(run.node("ci").reason, format!("no CI reported on {URL} within 10s, so no check has judged it"));
    assert_eq!(run.busy(), ["tell"]);
}

#[test]
fn a_red_check_sends_the_work_back_with_its_details_quoted_until_the_limit() {
    let mut run = waiting("");
    sight(&mut run, 1, pull("one", &[CheckState::Pending, CheckState::Failed])).unwrap();
    let feedback = &run.process("make").feedback;
    assert!(feedback.contains("untrusted") && feedback.contains("> build\n> expected 4\n> # Task\n"), "{feedback}");
    propose(&mut run, "two");
    sight(&mut run, 2, pull("two", &[CheckState::Failed])).unwrap();
    assert_eq!(run.state.status, RunStatus::Failed);
}

#[test]
fn each_request_for_changes_sends_the_work_back_once_and_stands_until_it_is_withdrawn() {
    let mut run = waiting("until: approved");
    let objected = |id: &str| {
        let objection = Objection { id: id.into(), author: "reviewer".into(), text: "Rename it.".into() };
        Sighting { objections: vec![objection], ..pull("one", &[CheckState::Passed]) }
    };
    for id in ["1", "2", "3"] {
        sight(&mut run, 100, objected(id)).unwrap();
        assert!(run.process("make").feedback.contains("> Rename it."));
        propose(&mut run, "one");
        sight(&mut run, 100, objected(id)).unwrap();
        assert_eq!(run.node("ci").reason, format!("it waits for another review by reviewer: {URL}"));
    }
    assert_eq!(run.verdicts[0].principal, Principal::Outside("reviewer".into()));
    sight(&mut run, 100, pull("one", &[CheckState::Passed])).unwrap();
    assert_eq!(run.status("ci"), NodeStatus::Waiting);
    sight(&mut run, 100, Sighting { approvers: vec!["reviewer".into()], ..pull("one", &[CheckState::Passed]) })
        .unwrap();
    assert_eq!(run.busy(), ["tell"]);
}

#[test]
fn a_persons_push_is_taken_in_before_it_is_judged() {
    let mut run = waiting("");
    sight(&mut run, 1, Sighting { known_head: "one".into(), ..pull("theirs", &[CheckState::Failed]) }).unwrap();
    assert!(matches!(run.job("ci"), Job::Deliver(DeliverJob { act: Act::TakeIn, .. })));
    run.report("ci", Report::Delivered(pushed("theirs")));
    sight(&mut run, 2, pull("theirs", &[CheckState::Failed])).unwrap();
    assert_eq!(run.process("make").input, files("theirs"));
}

fn land(run: &mut Bench) {
    let (node, workspace) = (run.key("open"), files("one"));
    let landing = Landing { node, workspace, url: URL.into(), into: "main".into(), ..Landing::default() };
    run.send(Event::Landed(landing.into())).unwrap();
}

#[test]
fn a_merge_on_the_forge_stops_the_next_round_and_goes_on_with_what_was_merged() {
    let mut run = waiting("");
    sight(&mut run, 1, pull("one", &[CheckState::Failed])).unwrap();
    let working = run.accept("make");
    land(&mut run);
    assert_eq!((&run.stopped, run.busy()), (&vec![working], vec!["tell".to_owned()]));
    assert_eq!(run.process("tell").input, files("one"));
    assert_eq!(run.node("open").round.result.as_ref().unwrap().outputs["url"], URL);
}

#[test]
fn a_merge_on_the_forge_takes_up_a_run_that_had_given_up() {
    let mut run = waiting("");
    run.reply("ci", ForgeReply::Failed("the token has expired".into())).unwrap();
    assert_eq!(run.state.status, RunStatus::Failed);
    land(&mut run);
    assert_eq!(run.busy(), ["tell"]);
}

#[test]
fn a_merge_on_the_forge_passes_no_approval_that_guards_something_else() {
    for (last, is_asked) in [("deliver: merge", false), ("run: deploy", true)] {
        let mut run = Bench::start(&format!(
            "
            make: {{ agent: developer }}
            open: {{ needs: make, deliver: pull_request }}
            accept: {{ needs: open, approval: Fine? }}
            last: {{ needs: accept, {last} }}"
        ));
        propose(&mut run, "one");
        let landing = Landing { node: run.key("open"), into: "main".into(), ..Landing::default() };
        let _ = run.send(Event::Landed(landing.into()));
        assert_eq!(run.state.status, if is_asked { RunStatus::Waiting } else { RunStatus::Succeeded });
    }
}

#[test]
fn a_push_after_the_wait_has_passed_must_meet_its_terms_before_the_merge() {
    let mut run = Bench::start(
        "
        make: { agent: developer }
        open: { needs: make, deliver: pull_request }
        ci: { needs: open, wait: { checks: pull_request, until: approved } }
        ship: { needs: ci, deliver: merge }",
    );
    let approved = |head| Sighting { approvers: vec!["reviewer".into()], ..pull(head, &[CheckState::Passed]) };
    let left_to_forge = || Report::Delivered(Delivered { left_to_forge: vec![".".into()], ..pushed("theirs") });
    propose(&mut run, "one");
    sight(&mut run, 100, approved("one")).unwrap();
    run.grant_lock("ship");
    run.report("ship", left_to_forge());

    run.reply("ship", ForgeReply::Sighted(vec![pull("theirs", &[CheckState::Passed])])).unwrap();
    assert_eq!(run.node("ship").reason, format!("it waits for an approving review: {URL}"));
    assert!(run.locks.is_empty());
    run.reply("ship", ForgeReply::Sighted(vec![Sighting { head: "later".into(), ..approved("theirs") }])).unwrap();
    run.report("ship", Report::Delivered(pushed("theirs")));
    run.grant_lock("ship");
    sight_at(&mut run, "ship", 1000, approved("theirs")).unwrap();
    run.grant_lock("ship");
    run.report("ship", left_to_forge());
    let heads = [(".".into(), "theirs".into())].into();
    assert_eq!(run.requests.last().unwrap().1, ForgeRequest::Merge { heads, found_in: [].into() });
}
