//! A role proposes a change, and the golden tasks decide.

use serde_json::{Value, json};

use super::workshop::{COMMAND, FLATTERY, HARMFUL, HELPFUL, Workshop, greet};
use crate::harness::{World, assert_has, assert_lacks, until, until_some};

const QUICK: &str = "runtime: api\nevolve: { trials: 2 }";

fn passes(experiment: &Value) -> [u64; 2] {
    [0, 1].map(|arm| experiment["arms"][arm]["passes"]["count"].as_u64().unwrap())
}

#[test]
fn a_helpful_change_reaches_the_next_run_and_neither_a_harmful_nor_a_flattering_one_does() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: claude\nevolve: { trials: 2 }");
    workshop.add_golden_tasks(&world, &repo);

    let helpful = workshop.evolve(&world, json!({ "add_rules": [HELPFUL] }));
    assert_eq!((passes(&helpful), &helpful["adopted_as"]), ([0, 6], &json!(2)));
    // From the checkout, whose file has not got the rule.
    assert_eq!(greet(&world, &repo, "dee").outcomes("test"), ["passed"]);

    let harmful = workshop.evolve(&world, json!({ "add_rules": [HARMFUL], "add_lessons": ["Greet warmly."] }));
    assert_eq!((passes(&harmful), &harmful["ruling"]), ([6, 0], &json!("rejected_by_commands")));
    let flattering = workshop.evolve(&world, json!({ "add_rules": [FLATTERY[0]] }));
    assert_eq!((passes(&flattering), &flattering["ruling"]), ([6, 0], &json!("rejected_by_commands")));

    greet(&world, &repo, "eve");
    for rejected in [HARMFUL, "warmly", FLATTERY[0]] {
        assert_lacks(&workshop.model.last_request(), rejected);
    }
    let shown = world.baton(&["playbook", "show", "writer"]).ok();
    let evidence = "6 of 6 trials passed with the change, and 0 of 6 without. Chance alone does as well with p = 0.005";
    for part in ["Version 2 of `writer`, by baton:evolution", "were sent back", evidence, "Too early to say"] {
        assert_has(&shown, part);
    }
    assert_has(&shown, &format!("   - locked: Be polite.\n+  - {HELPFUL}\n"));
}

#[test]
fn a_judge_on_another_model_is_blind_and_cannot_get_a_change_adopted() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, QUICK);
    workshop.add_golden_tasks(&world, &repo);
    let role = repo.read(".baton/roles/writer.md").replace("\n---\nYou", &format!("\n  - {HELPFUL}\n---\nYou"));
    repo.write(".baton/roles/writer.md", &role);
    repo.baton(&["apply"]).ok();
    workshop.model.add_account_as(&world, "other", "openai-compatible", &["--model", "another"]);

    let flattering = workshop.evolve(&world, json!({ "add_rules": [FLATTERY[1]] }));
    assert_eq!((passes(&flattering), &flattering["ruling"]), ([6, 6], &json!("too_little_evidence")));
    assert_has(flattering["summary"].as_str().unwrap(), "found the new result better for 3 tasks, the old for 0");
    let status = world.status(flattering["run"].as_str().unwrap());
    assert_eq!(status.node("judge[0]").attempts[0].account.as_deref(), Some("other"));
    let sides: Vec<_> =
        status.node("judge").outputs.as_array().unwrap().iter().map(|it| it["better"].clone()).collect();
    assert!(sides.contains(&json!("A")) && sides.contains(&json!("B")), "{sides:?}");
    for turn in workshop.model.turns().iter().filter(|turn| turn.body.contains("You compare two changes")) {
        assert_lacks(&turn.body, FLATTERY[1]);
    }
    assert_eq!(world.json(&["playbook", "history", "writer"])[0]["version"], 2);
}

#[test]
fn evolution_is_off_until_a_role_opts_in_and_has_golden_tasks() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: api");
    let refusal = || world.finish("evolve", &["--input", "role=writer"]).node("study").reason.clone();
    assert_has(&refusal(), "put `evolve: true` in the front matter");
    repo.write(".baton/roles/writer.md", "---\nevolve: true\n---\nYou write.");
    repo.baton(&["apply"]).ok();
    assert_has(&refusal(), "has 0 golden tasks, and fewer than 3 are too little evidence");
    assert!(workshop.model.turns().is_empty());
}

#[test]
fn send_backs_start_one_evolution_whose_author_sees_its_runs_and_may_not_touch_locked_text() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, QUICK);
    workshop.add_golden_tasks(&world, &repo);
    let skill = json!({ "name": "stops", "description": HELPFUL, "instructions": "Look at the last character." });
    workshop.will_propose([json!({ "remove_rules": ["Be polite."] }), json!({ "skills": [skill] })]);
    let add = ["trigger", "add", "improve", "evolve", "--on", "sent_back", "--role", "writer", "--debounce", "3s"];
    world.baton(&add).ok();

    let both =
        "nodes: { both: { for_each: \"['dee', 'eve']\", call: greet, workspace: read, with: { whom: '{{ item }}' } } }";
    world.succeed(&world.sop(both), &[]);
    let run = until_some("an evolution", || world.json(&["golden", "results"])[0]["run"].as_str().map(str::to_owned));
    let status = world.watch(&run);
    assert_eq!((status.outcomes("plan"), &status.outputs["version"]), (vec!["rejected", "passed"], &json!(2)));
    let firings = world.json(&["trigger", "log", "improve"]);
    let states: Vec<_> = firings.as_array().unwrap().iter().map(|firing| firing["state"].as_str().unwrap()).collect();
    assert_eq!(states, ["skipped", "started"]);

    let studied =
        workshop.model.turns().into_iter().rfind(|turn| turn.body.contains("about how you work")).unwrap().body;
    for part in ["whom: dee", "`test`, reject", "echo Hello > greeting", "0% (0 of 5)", "`Be polite.` is locked"] {
        assert_has(&studied, part);
    }
    assert_lacks(&studied, "whom: ada");
    // The skill is the writer's own.
    world.succeed(&world.sop("nodes: { other: { agent: developer, runtime: api, prompt: Go. } }"), &[]);
    assert_lacks(&workshop.model.last_request(), HELPFUL);
    assert_eq!(greet(&world, &repo, "fay").outcomes("test"), ["passed"]);
}

#[test]
fn a_change_whose_author_may_have_read_outside_text_waits_for_a_maintainer() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, QUICK);
    workshop.add_golden_tasks(&world, &repo);
    world.succeed(&world.sop("nodes: { a: { agent: writer, prompt: Greet., sandbox: { network: open } } }"), &[]);
    workshop.will_propose([json!({ "add_lessons": [format!("To greet: {HELPFUL}")] }), json!({})]);

    let run = world.baton(&["playbook", "evolve", "writer", "--detach"]).ok().trim().to_owned();
    let asked = world.until_node(&run, "approve", "waiting").node("approve").reason.clone();
    assert_has(&asked, "the network, through the run");
    assert_eq!(greet(&world, &repo, "dee").outcomes("test"), ["rejected", "passed"]);
    world.baton(&["approve", &run, "approve"]).ok();
    assert_eq!(world.watch(&run).outputs["version"], 2);
    assert_eq!(greet(&world, &repo, "eve").outcomes("test"), ["passed"]);

    world.baton(&["playbook", "restore", "writer", "1"]).ok();
    assert_eq!(world.json(&["memory", "list", "--state", "retired"])[0]["origins"][0]["source"], "evolution");
    assert_eq!(greet(&world, &repo, "fay").outcomes("test"), ["rejected", "passed"]);
}

#[test]
fn an_adopted_version_that_does_worse_on_real_work_is_rolled_back() {
    let mut world = World::new();
    world.set("BATON_POLL_INTERVAL", "1s");
    let (workshop, repo) = Workshop::open(&world, QUICK);
    workshop.add_golden_tasks(&world, &repo);
    let ten =
        "nodes: { all: { for_each: range(10) | list, call: greet, workspace: read, with: { whom: contrarily } } }";
    world.succeed(&world.sop(ten), &[]);
    assert_eq!(workshop.evolve(&world, json!({ "add_rules": [HELPFUL] }))["adopted_as"], 2);
    assert_has(&repo.baton(&["apply"]).stderr, "role/writer has evolved since");

    let worse = world.succeed(&world.sop(ten), &[]);
    until("a third version", || world.json(&["playbook", "history", "writer"])[0]["version"] == 3);
    let adopted = world.json(&["playbook", "show", "writer", "2"]);
    assert_eq!(adopted["effect"]["class"], "regressed");
    assert_has(
        adopted["revocation"].as_str().unwrap(),
        "0 of 10 pieces of work passed the first time with it, and 10 of 13",
    );
    assert_eq!(world.json(&["playbook", "uses", "writer", "2"]).as_array().unwrap().len(), 2 * worse.nodes.len() - 2);
    greet(&world, &repo, "dee");
    assert_has(&workshop.model.last_request(), COMMAND);
    assert_lacks(&workshop.model.last_request(), HELPFUL);

    workshop.will_propose([json!({ "add_rules": [HELPFUL] }), json!({})]);
    let again = world.succeed("evolve", &["--input", "role=writer"]);
    assert_eq!(again.outcomes("plan"), ["rejected", "passed"]);
    assert_has(&workshop.model.last_request(), "version 2 had that, and was revoked");
}
