//! What people do to a run, and what it waits for without a runner.

use super::bench::{Bench, files, lost};
use crate::NodeStatus::{Failed, Pending, Succeeded, Waiting};
use crate::*;

const CHAIN: &str = "  make: { run: x }\n  test: { needs: make, run: x }\n  ship: { needs: test, deliver: branch }";

#[test]
fn a_pause_lets_what_runs_finish_and_starts_nothing() {
    let mut run = Bench::start(CHAIN);
    run.accept("make");
    run.send(Event::Paused).unwrap();
    run.write("make", "one");
    assert_eq!((run.state.status, run.jobs.len()), (RunStatus::Paused, 0));
    run.send(Event::Resumed { raised: Vec::new() }).unwrap();
    assert_eq!(run.busy(), ["test"]);
}

#[test]
fn a_retry_takes_a_finished_run_up_at_its_failures() {
    let mut run = Bench::start(CHAIN);
    run.write("make", "one");
    run.exit("test", 1);
    assert!(matches!(run.retry(Some("ship"), ""), Err(Halt::Refused(Refusal::NotReached { .. }))));
    run.retry(None, "").unwrap();
    assert_eq!((&run.process("test").input, run.status("ship"), run.state.end_time), (&files("one"), Pending, None));
}

#[test]
fn a_retry_starts_afresh_and_with_a_note_goes_on_from_the_nodes_own_work() {
    for (note, start) in [("", "base"), ("shorter", "one")] {
        let mut run = Bench::start(CHAIN);
        run.write("make", "one");
        run.retry(Some("make"), note).unwrap();
        assert_eq!((run.busy(), &run.process("make").input), (vec!["make".into()], &files(start)));
        assert_eq!(run.process("make").feedback.contains("admin has asked for another try: shorter"), !note.is_empty());
    }
}

#[test]
fn a_retry_runs_only_the_instances_that_failed() {
    let mut run = Bench::start("  part: { run: x, for_each: [a, b] }");
    run.exit("part[0]", 0);
    run.exit("part[1]", 1);
    run.retry(None, "").unwrap();
    assert_eq!(run.busy(), ["part[1]"]);
    run.exit("part[1]", 0);
    assert_eq!(run.state.status, RunStatus::Succeeded);
}

#[test]
fn where_a_node_asks_approve_passes_it_retry_tries_again_and_reject_fails_it() {
    let asking = || {
        let mut run = Bench::start("  job: { run: x, on_failure: ask }");
        run.exit("job", 1);
        run
    };
    let [mut approved, mut retried, mut rejected] = [asking(), asking(), asking()];
    approved.decide("job", Decision::Pass).unwrap();
    retried.retry(Some("job"), "").unwrap();
    rejected.decide("job", Decision::Reject).unwrap();
    assert_eq!([&approved, &retried, &rejected].map(|run| run.status("job")), [Succeeded, NodeStatus::Queued, Failed]);
    assert_eq!(approved.verdicts[0].principal, Principal::User("admin".into()));
}

#[test]
fn a_lost_unrepeatable_attempt_asks_and_keeps_its_lock() {
    let mut run = Bench::start("  deploy: { run: x, repeatable: false, lock: production }");
    let ticket = run.ticket("deploy");
    run.send(Event::LockGranted { ticket }).unwrap();
    run.report("deploy", lost());
    assert_eq!(run.status("deploy"), Waiting);
    run.retry(None, "").unwrap();
    assert_eq!((run.busy().len(), &run.locks[..]), (1, &[(ticket, "production".into())][..]));
    run.exit("deploy", 0);
    assert_eq!(run.locks, []);
}

#[test]
fn an_early_signal_is_kept_for_one_wait() {
    let mut run = Bench::start(
        "
        sleep: { wait: 1h30m }
        first: { needs: sleep, wait: { signal: go } }
        second: { needs: first, run: x }
        third: { needs: second, wait: { signal: go } }",
    );
    assert_eq!((run.timers[0].1, run.state.status), (Timestamp(5_400_000), RunStatus::Waiting));
    assert!(matches!(
        run.send(Event::Signalled { name: "og".into(), request: None }),
        Err(Halt::Refused(Refusal::UnknownSignal { .. }))
    ));
    run.send(Event::Signalled { name: "go".into(), request: None }).unwrap();
    run.wake();
    run.exit("second", 0);
    assert_eq!([run.status("first"), run.status("third")], [Succeeded, Waiting]);
}

#[test]
fn no_agent_can_approve_a_human_gate() {
    let mut run = Bench::start("  accept: { approval: Fine? }");
    let event = Event::Decided(run.answer("accept", Decision::Pass));
    let entry = Entry { event, principal: Principal::Runner("build-1".into()), time: Timestamp(0) };
    assert_eq!(run.apply(entry), Err(Refusal::NotAPerson.into()));
}

#[test]
fn a_retry_that_waits_for_a_push_outlasts_a_cancel_that_is_taken_back() {
    let mut run = Bench::start("  other: { run: x }\n  ship: { deliver: branch }");
    run.accept("ship");
    run.retry(Some("ship"), "").unwrap();
    run.send(Event::Cancelled).unwrap();
    run.retry(None, "").unwrap();
    run.report("ship", lost());
    assert_eq!(run.busy(), ["other", "ship"]);
}

#[test]
fn an_instance_gives_up_its_lock_when_the_one_that_it_starts_from_is_retried() {
    let mut run =
        Bench::start(r#"  step: { run: x, for_each: [a, b], lock: one, on_failure: ask, from: "'step[0]' if index" }"#);
    for (instance, code) in [("step[0]", 0), ("step[1]", 1)] {
        run.send(Event::LockGranted { ticket: run.ticket(instance) }).unwrap();
        run.exit(instance, code);
    }
    run.retry(Some("step[0]"), "").unwrap();
    assert_eq!(run.locks, [(run.ticket("step[0]"), "one".into())]);
}

#[test]
fn an_instance_that_only_finishes_an_earlier_round_cannot_be_retried() {
    let mut run = Bench::start("  make: { run: x }\n  sub: { needs: make, for_each: [a], call: child }");
    run.exit("make", 0);
    run.retry(Some("make"), "").unwrap();
    assert!(matches!(run.retry(Some("sub[0]"), ""), Err(Halt::Refused(Refusal::NotReached { .. }))));
}
