//! Runs that have a task: their reviews, and moves of their card.

use baton_sop::TaskFacts;

use super::bench::*;
use crate::*;

const CARD: &str = "
  prepare: { run: x, workspace: read, column: Doing }
  make: { needs: prepare, agent: developer }
  format: { needs: make, run: x }
  review: { needs: format, agent: developer, workspace: read, on_reject: { to: make }, column: Review }
  soak: { needs: review, wait: 1h, column: Soak }
  accept: { needs: soak, approval: x, column: Acceptance }
  ship: { needs: accept, deliver: branch }";

fn in_review() -> Bench {
    let mut run = Bench::unstarted(CARD);
    run.task =
        Some(TaskFacts { key: "T-1".into(), criteria: vec!["One".into(), "Two".into()], ..TaskFacts::default() });
    run.send(Event::Started).unwrap();
    run.exit("prepare", 0);
    run.write("make", "made");
    run.write("format", "formatted");
    run
}

fn pass_on(criteria: &[&str]) -> Report {
    let met = |text: &&str| Criterion { criterion: text.to_string(), met: true, evidence: String::new() };
    let opinion = Opinion { criteria: criteria.iter().map(met).collect(), ..Opinion::bare(Decision::Pass, "Good.") };
    Report::Exited(Exit { opinion: Some(opinion), ..Exit::default() }.into())
}

fn move_to(run: &mut Bench, column: &str, overrides: bool) -> Result<(), Halt> {
    run.send(Event::Moved { column: column.into(), reason: "Because.".into(), overrides }).map(drop)
}

#[test]
fn a_pass_that_leaves_a_criterion_out_asks_a_person() {
    let mut run = in_review();
    assert_eq!(run.report("review", pass_on(&["One", "Another"])), Outcome::Failed);
    assert!(run.node("review").asks_for_help() && run.node("review").reason.contains("no verdict on: Two"));
}

#[test]
fn a_pass_without_a_command_does_not_count_for_a_role_that_must_execute() {
    let mut run = Bench::unstarted("  try: { agent: developer }");
    run.procedure.roles.get_mut("developer").unwrap().must_execute = true;
    run.send(Event::Started).unwrap();
    assert_eq!(run.report("try", pass_on(&[])), Outcome::Failed);
    assert!(run.node("try").reason.contains("ran no command"));
}

#[test]
fn a_move_back_goes_to_the_first_node_that_writes_with_all_the_work_so_far() {
    let mut run = in_review();
    move_to(&mut run, "Doing", false).unwrap();
    assert_eq!((run.busy(), &run.process("make").input), (vec!["make".to_owned()], &files("formatted")));
    assert!(run.process("make").feedback.contains("Because."));
}

#[test]
fn a_move_forward_passes_a_wait_and_no_gate() {
    let mut run = in_review();
    assert_eq!(move_to(&mut run, "Acceptance", false), Err(Refusal::NoVerdict("review".into()).into()));
    run.report("review", pass_on(&["One", "Two"]));
    move_to(&mut run, "Acceptance", false).unwrap();
    assert!(run.node("accept").question().is_some());
}

#[test]
fn an_override_still_delivers_and_holds_for_its_round_only() {
    let mut run = in_review();
    move_to(&mut run, "Done", true).unwrap();
    assert!(
        matches!(run.job("ship"), Job::Deliver(DeliverJob { input, branch, .. }) if *input == files("formatted") && branch == "baton/T-1")
    );
    run.retry(Some("format"), "").unwrap();
    run.write("format", "other");
    assert_eq!(run.busy(), ["review"]);
}

#[test]
fn a_criterion_that_is_added_after_the_end_is_judged_when_the_run_goes_on() {
    let mut run = in_review();
    run.report("review", pass_on(&["One", "Two"]));
    move_to(&mut run, "Acceptance", false).unwrap();
    run.decide("accept", Decision::Reject).unwrap();
    run.send(Event::TaskChanged(TaskChange { criteria: Some(vec!["Three".into()]), subtasks: None })).unwrap();
    assert_eq!(run.state.status, RunStatus::Failed);
    run.retry(None, "").unwrap();
    assert_eq!(run.job("review").assignment().unwrap().criteria, ["Three"]);
}
