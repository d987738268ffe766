//! Attempts that stop before their end, and what the next one is given.

use baton_sop::Choice;

use super::bench::{Bench, files, lost};
use crate::placement::Pick;
use crate::*;

const AGENT: &str = "  make: { agent: developer, repeatable: false, fallbacks: { runtime: codex } }";

fn half() -> Checkpoint {
    let conversation =
        Conversation { session: "s".into(), digest: "d".into(), runtime: "codex".into(), last_words: String::new() };
    Checkpoint { workspace: Some(files("half")), conversation: Some(conversation) }
}

fn assignment(run: &Bench) -> &Assignment {
    run.job("make").assignment().unwrap()
}

#[test]
fn out_of_budget_a_node_waits_with_its_work_kept_and_uses_up_no_retry() {
    let mut run = Bench::start("  make: { run: x }");
    assert_eq!(
        run.report("make", Report::Interrupted { checkpoint: half(), cause: Interruption::OutOfTime }),
        Outcome::Limited
    );
    run.send(Event::OutOfBudget { ticket: run.ticket("make"), reason: "none left".into(), until: None }).unwrap();
    assert_eq!(run.state.status, RunStatus::Waiting);
    run.send(Event::Resumed { raised: Vec::new() }).unwrap();
    assert_eq!(run.process("make").input, files("half"));
}

#[test]
fn a_daily_budget_lets_a_node_try_again_by_itself() {
    let mut run = Bench::start(AGENT);
    let until = Some(Timestamp(86_400_000));
    run.send(Event::OutOfBudget { ticket: run.ticket("make"), reason: "none left".into(), until }).unwrap();
    run.wake();
    assert_eq!(run.status("make"), NodeStatus::Queued);
}

#[test]
fn a_usage_limit_parks_even_what_is_not_repeatable_and_as_often_as_it_comes() {
    let mut run = Bench::start(AGENT);
    let input = run.process("make").input.clone();
    for _ in 0..10 {
        let report = Report::Interrupted { checkpoint: half(), cause: Interruption::AccountHeld("held".into()) };
        assert_eq!(run.report("make", report), Outcome::Limited);
        assert_eq!((run.status("make"), run.state.status), (NodeStatus::Parked, RunStatus::Waiting));
    }
    assert_eq!((&run.process("make").input, &run.process("make").head), (&files("half"), &Some(input)));
    assert_eq!(assignment(&run).conversation, half().conversation);
}

#[test]
fn a_lost_attempt_goes_on_from_its_checkpoint_on_the_runtime_that_has_its_conversation() {
    let mut run = Bench::start("  make: { agent: developer, runtime: claude, fallbacks: { runtime: codex } }");
    let (ticket, choice) = (run.ticket("make"), assignment(&run).choices[1].clone());
    let pick = Pick { choice, runtime: "codex".into(), version: "1".into(), account: Some("gpt".into()), canary: None };
    run.send(Event::JobAccepted { ticket, pick: Some(pick.into()) }).unwrap();
    assert_eq!(run.node("make").reason, "codex 1, on the account `gpt`");
    run.send(Event::Checkpointed { ticket, checkpoint: half() }).unwrap();
    run.report("make", lost());
    run.wake();

    assert_eq!(run.send(Event::Checkpointed { ticket, checkpoint: Checkpoint::default() }), Err(Halt::Stale));
    assert_eq!(run.process("make").input, files("half"));
    let runtimes: Vec<_> = assignment(&run).choices.iter().map(|choice: &Choice| choice.runtime.as_deref()).collect();
    assert_eq!(runtimes, ["codex", "claude", "codex"].map(Some));
}

#[test]
fn a_question_takes_an_answer_and_no_approval() {
    let mut run = Bench::start(AGENT);
    assert_eq!(
        run.report("make", Report::Interrupted { checkpoint: half(), cause: Interruption::Question("Which?".into()) }),
        Outcome::Asked
    );
    assert_eq!((run.node("make").question(), run.busy().len()), (Some("Which?"), 0));
    assert!(matches!(run.decide("make", Decision::Pass), Err(Halt::Refused(Refusal::WantsReply { .. }))));

    run.send(Event::Answered { node: run.key("make"), question: None, text: "The red one.".into() }).unwrap();
    let told = |section: &PromptSection| section.text.contains("Which?") && section.text.contains("The red one.");
    assert!(assignment(&run).prompt.iter().any(told));
}
