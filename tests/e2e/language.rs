//! The keys of an SOP that reach beyond the engine: instances, verdicts, locks, waits, budgets and child runs.

use serde_json::json;

use crate::harness::{Model, Step, World, assert_has, assert_lacks, until, until_some};

#[test]
fn instances_have_their_own_logs_outputs_artifacts_and_refs() {
    let world = World::new();
    let sop = world.sop(
        r#"
        nodes:
          part:
            for_each: [a, b]
            env: { PART: "{{ item }}" }
            artifacts: { note: note }
            run: |
              echo $PART | tee note; echo "{\"node\": \"$BATON_NODE\"}" > $BATON_OUTPUT
          look: { needs: part, from: base, run: 'git show refs/baton/nodes/part/1:note; cat "/baton/inputs/part[0]/note"' }
    "#,
    );
    let status = world.succeed(&sop, &[]);
    assert_eq!(status.node("part").outputs, json!([{ "node": "part[0]" }, { "node": "part[1]" }]));
    assert_eq!([world.log(&status.id, "part[1]"), world.log(&status.id, "look")], ["b\n", "b\na\n"]);
    assert_has(&world.baton(&["logs", &status.id, "part"]).fails(1), "such as `part[0]`");
}

#[test]
fn a_scripts_findings_reach_the_record_and_the_next_try() {
    let world = World::new();
    let verdict = json!({
        "decision": "reject",
        "reason": "Too few.",
        "findings": [{ "title": "Off by one", "severity": "high", "category": "correctness", "file": "count", "line": 1 }],
        "criteria": [{ "criterion": "It counts 53", "met": false }],
        "evidence": ["cat count"],
    });
    let sop = world.sop(&format!(
        "
        nodes:
          make: {{ run: cat $BATON_FEEDBACK; echo $BATON_ATTEMPT > count }}
          check:
            needs: make
            env: {{ VERDICT: '{{% raw %}}{verdict}{{% endraw %}}' }}
            run: grep 2 count || echo $VERDICT > $BATON_VERDICT
            on_reject: {{ to: make }}
          muddled: {{ run: echo yes > $BATON_VERDICT, on_failure: continue }}
        "
    ));
    let status = world.succeed(&sop, &[]);
    assert_eq!(status.outcomes("check"), ["rejected", "passed"]);
    assert_eq!(status.node("check").verdicts[0].findings[0]["severity"], "high");
    for words in ["Too few.", "- count:1: Off by one (high correctness)", "- It counts 53", "- cat count"] {
        assert_has(&world.log(&status.id, "make"), words);
    }
    assert_has(&status.node("muddled").reason, "BATON_VERDICT must hold one JSON object");
}

#[test]
fn one_node_in_a_project_holds_a_lock_at_a_time() {
    let world = World::new();
    let sop = world.sop("nodes: { deploy: { lock: production, run: echo in; sleep 600 } }");
    let first = world.start(&sop, &[]);
    world.until_logged(&first, "deploy", "in");
    let [second, elsewhere] = [world.start(&sop, &[]), world.start(&sop, &["--project", "other"])];
    world.until_logged(&elsewhere, "deploy", "in");
    assert_has(&world.status(&second).node("deploy").reason, "the lock `production`");
    world.baton(&["cancel", &first]).ok();
    world.until_logged(&second, "deploy", "in");
}

#[test]
fn a_wait_and_an_early_signal_outlast_a_restart() {
    let world = World::new();
    let run =
        world.start(&world.sop("nodes: { rest: { wait: 2s }, listen: { needs: rest, wait: { signal: go } } }"), &[]);
    world.baton(&["signal", &run, "go"]).ok();
    world.baton(&["down"]).ok();
    world.baton(&["up"]).ok();
    world.baton(&["watch", &run]).ok();
}

#[test]
fn out_of_time_a_child_runs_node_waits_with_its_work_kept() {
    let world = World::new();
    world.write("child.yaml", "name: child\nnodes: { work: { run: test -e half && exit; touch half; sleep 600 } }");
    let run = world.start(&world.sop("budget: { time: 3s }\nnodes: { sub: { call: child.yaml } }"), &[]);
    let child = world.until_node(&run, "sub", "waiting").node("sub").child_runs[0].clone();
    assert_has(&world.status(&child).node("work").reason, &format!("baton resume {run} --budget time="));
    world.baton(&["resume", &run, "--budget", "time=1h"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.status(&child).outcomes("work"), ["limited", "passed"]);
}

#[test]
fn past_depth_or_runs_the_calling_node_fails_and_names_the_cap() {
    let world = World::new();
    let deep = world.finish(&world.sop("budget: { depth: 3 }\nnodes: { again: { call: sop.yaml } }"), &[]);
    assert_has(&deep.node("again").reason, "`depth: 3`");
    assert_eq!(deep.node("again").reason.matches("in its run").count(), 2);

    world.write("child.yaml", "name: child\nnodes: { work: { run: 'true' } }");
    let wide =
        world.finish(&world.sop("budget: { runs: 3 }\nnodes: { sub: { call: child.yaml, for_each: [a, b, c] } }"), &[]);
    assert_eq!(wide.node("sub[1]").status, "succeeded");
    assert_has(&wide.node("sub[2]").reason, "`runs: 3`");
}

#[test]
fn a_childs_delivery_is_one_commit_on_the_users_own_history() {
    let world = World::new();
    let repo = world.repo(&[]);
    world.write("ship.yaml", "name: ship\nnodes: { ship: { deliver: branch, branch: result } }");
    world.succeed(
        &world.sop("nodes: { make: { run: touch made }, sub: { needs: make, call: ship.yaml } }"),
        &repo.as_source(),
    );
    assert_eq!(
        (repo.git(&["rev-list", "--count", "main..result"]), repo.show("result:made")),
        ("1\n".into(), String::new())
    );
}

#[test]
fn steering_cascades_and_each_act_is_an_event_with_its_author() {
    let world = World::new();
    world.write(
        "child.yaml",
        "name: child\nnodes: { work: { run: cat $BATON_FEEDBACK; test -s $BATON_FEEDBACK || sleep 600 } }",
    );
    let run = world.start(&world.sop("nodes: { sub: { call: child.yaml } }"), &[]);
    let child = until_some("the child run", || world.status(&run).node("sub").child_runs.first().cloned());
    for (command, status) in [("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")] {
        world.baton(&[command, &run]).ok();
        until(status, || [&run, &child].iter().all(|run| world.status(run).status == status));
    }
    world.baton(&["retry", &run, "sub", "--reason", "Be quick."]).ok();
    world.baton(&["watch", &run]).ok();
    assert_has(&world.log(&world.status(&run).node("sub").child_runs[1], "work"), "Be quick.");

    let events = world.baton(&["events", &run]).ok();
    let acts: Vec<_> = events.lines().filter_map(|line| Some(line.split_once("user:admin")?.1.trim())).collect();
    assert_eq!(
        acts,
        ["started the run", "paused the run", "resumed the run", "cancelled the run", "retried `sub`: Be quick."]
    );
}

#[test]
fn the_event_of_a_granted_lock_says_what_has_ended() {
    let world = World::new();
    let run = world.start(&world.sop("nodes: { work: { run: ls, lock: stage } }"), &[]);
    world.watch(&run);
    let events = world.baton(&["events", &run]).ok();
    assert_has(&events, "work goes on (before: it waits for the lock `stage`)");
}

#[test]
fn an_approval_that_opens_again_shows_the_difference() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          make: { run: touch seen }
          accept: { needs: make, approval: Fine? }
          late: { needs: accept, run: touch unseen }
          ship: { needs: late, deliver: branch }
    ",
    );
    let run = world.start(&sop, &[]);
    world.until_node(&run, "accept", "waiting");
    world.baton(&["approve", &run, "accept"]).ok();
    world.until_node(&run, "accept", "waiting");
    let difference = world.baton(&["diff", &run, "accept"]).ok();
    assert_has(&difference, "b/unseen");
    assert_lacks(&difference, "b/seen");
}

mod agent {
    use super::*;

    #[test]
    fn a_missing_verdict_gets_one_reminder_in_the_same_conversation_and_then_goes_to_a_person() {
        let world = World::new();
        let model = Model::start([Step::Say("Looks fine."), Step::Say("As I said.")]);
        model.add_account(&world, &[]);
        let run = world.start(&world.sop("nodes: { review: { agent: reviewer, workspace: read } }"), &[]);
        assert_has(&world.until_node(&run, "review", "waiting").node("review").reason, "gave no verdict");
        let turns = model.turns();
        assert_eq!(turns.len(), 2);
        assert_lacks(&turns[0].body, "You have given no verdict");
        assert!(turns[1].body.contains("Looks fine.") && turns[1].body.contains("You have given no verdict"));
    }

    #[test]
    fn a_verdict_is_checked_as_it_is_given_and_does_not_cut_the_turn_short() {
        let world = World::new();
        let steps =
            [Step::pass(json!({ "count": "many" })), Step::pass(json!({ "count": 53 })), Step::shell("touch later")];
        let model = Model::start(steps.into_iter().chain([Step::Say("Done.")]));
        model.add_account(&world, &[]);
        let status = world
            .succeed(&world.sop("nodes: { count: { agent: developer, outputs: { count: { type: number } } } }"), &[]);
        assert_has(&model.turns()[1].body, "`outputs.count` must be a JSON number");
        assert_eq!((&status.node("count").outputs, model.turns().len()), (&json!({ "count": 53 }), 4));
        assert_has(&world.baton(&["diff", &status.id]).ok(), "later");
    }

    #[test]
    fn out_of_tokens_an_agent_waits_and_goes_on_with_its_files_and_its_conversation() {
        let world = World::new();
        let model = Model::start([Step::shell("echo first-half > work"), Step::shell("cat work"), Step::Say("Done.")]);
        model.add_account(&world, &[]);
        let run = world.start(&world.sop("budget: { tokens: 1000 }\nnodes: { make: { agent: developer } }"), &[]);
        assert_has(&world.until_node(&run, "make", "waiting").node("make").reason, "`tokens: 1000` is used up");
        assert_eq!(model.turns().len(), 1);
        world.baton(&["resume", &run, "--budget", "tokens=1M"]).ok();
        world.baton(&["watch", &run]).ok();
        assert_has(&model.turns()[1].body, "echo first-half");
        assert_has(&world.baton(&["diff", &run]).ok(), "+first-half");
    }
}
