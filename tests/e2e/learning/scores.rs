//! Scores, blind spots, and what each model gives for its money.

use serde_json::json;

use crate::harness::{Model, Step, World, assert_has, assert_lacks};

const REVIEWED: &str = "
inputs: { goal: { type: string }, model: { default: claude-haiku-4-5 } }
defaults: { runtime: api }
nodes:
  write: { agent: developer, model: '{{ inputs.model }}', prompt: 'Write: {{ inputs.goal }}' }
  review: { needs: write, agent: reviewer, workspace: read, prompt: 'Judge: {{ inputs.goal }}', on_reject: { to: write, max: 0 } }
  accept: { needs: review, if: \"'ask' in inputs.goal\", approval: Fine?, on_reject: { to: write, max: 0 } }
";

fn reviewing_model() -> Model {
    Model::by_rule(|request| {
        let finding = json!({ "title": "No test for the empty list", "category": "Missing Tests" });
        match request {
            _ if request.contains("Write:") => vec![Step::shell("echo $BATON_RUN > work")],
            _ if request.contains("Judge: sloppy") => {
                vec![Step::Verdict(json!({ "decision": "reject", "reason": "Untested.", "findings": [finding] }))]
            }
            _ => vec![Step::pass(json!({}))],
        }
    })
}

#[test]
fn frequent_findings_become_a_checklist_for_that_role_and_model() {
    let (world, model) = (World::up(), reviewing_model());
    model.add_account(&world, &[]);
    let first_request = |options: &[&str]| {
        let before = model.turns().len();
        world.finish(&world.sop(REVIEWED), options);
        model.turns().swap_remove(before).body
    };
    for goal in ["goal=neat", "goal=sloppy", "goal=sloppy", "goal=sloppy"] {
        assert_lacks(&first_request(&["--input", goal]), "checklist");
    }
    let spot = json!({
        "role": "developer", "model": "claude-haiku-4-5", "category": "missing-tests", "count": 3, "total": 4, "frequent": true,
    });
    assert_eq!(world.json(&["playbook", "blind-spots"]), json!([spot]));
    let item = "missing-tests: in 3 of the last 4 pieces of work. The latest: No test for the empty list";
    assert_has(&first_request(&["--input", "goal=neat"]), item);
    assert_lacks(&model.last_request(), "checklist");
    assert_lacks(&first_request(&["--input", "goal=neat", "--input", "model=claude-opus-4-5"]), "checklist");
}

#[test]
fn what_a_person_sends_back_after_a_review_has_escaped_its_maker_and_its_reviewer() {
    let (world, model) = (World::up(), reviewing_model());
    model.add_account(&world, &[]);
    world.write(".baton/roles/developer.md", "---\ntargets: { first_pass: 30%, escapes: 0.2 }\n---\nYou work.");
    world.baton(&["apply"]).ok();
    world.finish(&world.sop(REVIEWED), &["--input", "goal=sloppy"]);
    world.succeed(&world.sop(REVIEWED), &["--input", "goal=ask", "--yes"]);
    let run = world.start(&world.sop(REVIEWED), &["--input", "goal=ask"]);
    world.until_node(&run, "accept", "waiting");
    world.baton(&["reject", &run, "accept", "--reason", "It crashes."]).ok();

    let roles = world.json(&["playbook", "list"]);
    let [developer, reviewer] = [&roles[0], &roles[1]];
    assert_eq!([&developer["first_pass"], &developer["escapes"]], [&json!({ "count": 1, "total": 3 }); 2]);
    assert_eq!((&developer["score"], &developer["missed_targets"]), (&json!(53), &json!(["send_backs", "escapes"])));
    assert_eq!((&reviewer["role"], &reviewer["escapes"]), (&json!("reviewer"), &json!({ "count": 1, "total": 2 })));
    assert_has(&world.baton(&["playbook", "list"]).ok(), "send-backs ≤ 0.5, escapes ≤ 20%");
}

#[test]
fn the_report_names_the_model_whose_accepted_work_costs_least() {
    let world = World::up();
    // A reply in this dialect has no model that is priced, so each counts as the one that was asked for.
    let model = Model::by_rule(|request| match request.contains(r#""model":"weak""#) {
        true => vec![Step::shell("echo no > work"), Step::Say("Done."), Step::shell("echo yes > work")],
        false => vec![Step::shell("echo yes > work")],
    });
    model.add_account_as(&world, "local", "openai-compatible", &["--model", "weak"]);
    world.baton(&["price", "set", "weak", "--input", "2", "--output", "2"]).ok();
    world.baton(&["price", "set", "strong", "--input", "3", "--output", "3"]).ok();
    world.write(
        ".baton/sops/piece.yaml",
        "name: piece\ninputs: { model: { type: string } }\nnodes:
  write: { agent: developer, runtime: api, model: '{{ inputs.model }}', prompt: Write it. }
  check: { needs: write, workspace: read, run: grep yes work, on_reject: { to: write } }",
    );
    let sop = "nodes: { all: { for_each: \"['weak', 'strong'] * 5\", call: piece, workspace: read, with: { model: '{{ item }}' } } }";
    world.succeed(&world.sop(sop), &[]);

    let rows = world.json(&["report", "--by", "model"]);
    let seen = |row: &serde_json::Value| json!([row["model"], row["pieces"], row["first_passes"], row["best"]]);
    assert_eq!([seen(&rows[0]), seen(&rows[1])], [json!(["strong", 5, 5, true]), json!(["weak", 5, 0, false])]);
    assert_has(&world.baton(&["report"]).ok(), "100% (5 of 5)");
}
