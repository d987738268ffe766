//! Rejections, and the rounds that they start.

use super::bench::{Bench, exited, files};
use crate::*;

const REVIEWED: &str = "
    make: { run: x }
    test: { needs: make, run: x, workspace: read, on_reject: { to: make, max: 1 } }
    lint: { needs: make, run: x, workspace: read, on_reject: { to: make, max: 1, then: ask } }
    accept: { needs: [test, lint], approval: Fine?, on_reject: { to: make } }";

fn pass_checks(run: &mut Bench, name: &str) {
    run.write("make", name);
    run.exit("test", 0);
    run.exit("lint", 0);
}

#[test]
fn the_first_rejection_wins_and_older_results_are_refused() {
    let mut run = Bench::start(REVIEWED);
    run.write("make", "one");
    let ticket = run.accept("lint");
    run.exit("test", 1);
    assert_eq!(run.stopped, [ticket]);
    assert_eq!(run.send(Event::JobEnded { ticket, report: exited(1, None) }), Err(Halt::Stale));
}

#[test]
fn the_target_starts_from_the_judged_tree_with_the_feedback_and_its_conversation() {
    let mut run = Bench::start(
        "
        make: { agent: developer }
        format: { needs: make, run: x }
        test: { needs: format, run: x, on_reject: { to: make } }",
    );
    let conversation = Some(Conversation {
        session: "s1".into(),
        digest: "d1".into(),
        runtime: "claude".into(),
        last_words: String::new(),
    });
    let exit = Exit { workspace: Some(files("one")), conversation: conversation.clone(), ..Exit::default() };
    run.report("make", Report::Exited(exit.into()));
    run.write("format", "formatted");
    run.exit("test", 1);
    assert_eq!(run.process("make").input, files("formatted"));
    assert!(run.process("make").feedback.contains("the last lines"));
    assert_eq!(run.job("make").assignment().unwrap().conversation, conversation);
}

#[test]
fn each_node_has_its_own_count() {
    let mut run = Bench::start(REVIEWED);
    for (name, judge) in [("one", "test"), ("two", "lint"), ("three", "test")] {
        run.write("make", name);
        run.exit(judge, 1);
    }
    assert_eq!(run.node("test").reason, "the script exited with code 1, after the work was sent back once");
    assert_eq!(run.status("test"), NodeStatus::Failed);
}

#[test]
fn a_persons_send_back_restarts_the_counts() {
    let mut run = Bench::start(REVIEWED);
    run.write("make", "one");
    run.exit("test", 1);
    pass_checks(&mut run, "two");
    run.decide("accept", Decision::Reject).unwrap();
    run.write("make", "three");
    run.exit("test", 1);
    assert_eq!(run.status("make"), NodeStatus::Queued);
}

#[test]
fn a_loop_that_asks_can_be_passed_on_the_record() {
    let mut run = Bench::start(REVIEWED);
    for name in ["one", "two"] {
        run.write("make", name);
        run.exit("lint", 1);
    }
    assert_eq!(run.status("lint"), NodeStatus::Waiting);
    run.decide("lint", Decision::Pass).unwrap();
    let verdict = run.verdicts.last().unwrap();
    assert_eq!(
        (run.status("lint"), verdict.opinion.decision, &verdict.workspace),
        (NodeStatus::Succeeded, Decision::Pass, &files("two"))
    );
}

#[test]
fn a_target_that_repeats_itself_exhausts_the_loop_at_once() {
    let mut run = Bench::start(&REVIEWED.replace("max: 1", "max: 9"));
    run.write("make", "one");
    run.exit("test", 1);
    run.write("make", "one");
    assert_eq!((run.status("test"), run.node("test").attempts), (NodeStatus::Failed, 1));
}

#[test]
fn a_person_whose_send_back_changed_nothing_is_asked_again() {
    let mut run = Bench::start(REVIEWED);
    pass_checks(&mut run, "one");
    run.decide("accept", Decision::Reject).unwrap();
    pass_checks(&mut run, "one");
    assert_eq!(run.node("accept").question(), Some("Fine? Nothing changed after the work was sent back."));
}

#[test]
fn a_decision_on_an_older_question_is_refused() {
    let mut run = Bench::start(REVIEWED);
    pass_checks(&mut run, "one");
    let question = Some(run.node("accept").ticket);
    run.decide("accept", Decision::Reject).unwrap();
    pass_checks(&mut run, "two");
    let late = Event::Decided(Ballot { question, ..run.answer("accept", Decision::Pass) });
    assert_eq!(run.send(late), Err(Halt::Refused(Refusal::QuestionChanged { node: "accept".into() })));
}

#[test]
fn a_person_chooses_where_the_work_goes_back() {
    let mut run =
        Bench::start("  design: { run: x }\n  make: { needs: design, run: x }\n  accept: { needs: make, approval: x }");
    run.write("design", "one");
    run.write("make", "two");
    let to = |run: &Bench, name| {
        Event::Decided(Ballot { to: Some(run.key(name)), ..run.answer("accept", Decision::Reject) })
    };
    assert!(matches!(run.send(to(&run, "accept")), Err(Halt::Refused(Refusal::NoWayBack { .. }))));
    run.send(to(&run, "design")).unwrap();
    assert_eq!(run.process("design").input, files("two"));
}

#[test]
fn an_unrepeatable_attempt_finishes_before_a_new_round() {
    let mut run = Bench::start(&format!("{REVIEWED}\n    deploy: {{ needs: make, run: x, repeatable: false }}"));
    run.write("make", "one");
    run.accept("deploy");
    run.exit("test", 1);
    assert_eq!(run.busy(), ["deploy"]);
    run.exit("deploy", 0);
    assert_eq!(run.busy(), ["make"]);
}
