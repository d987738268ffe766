//! Freezing tasks, and measuring on them.

use serde_json::{Value, json};

use super::workshop::{COMMAND, HELPFUL, Workshop};
use crate::harness::{Model, Step, World, assert_has, assert_lacks, until};

fn measure(world: &World, options: &[&str]) -> Value {
    let status = world.json(&[&["golden", "run"], options].concat());
    world.json(&["golden", "results", status["id"].as_str().unwrap()])["arms"][0]["passes"].clone()
}

fn share(count: u32, total: u32) -> Value {
    json!({ "count": count, "total": total })
}

#[test]
fn a_version_a_candidate_a_runtime_and_a_model_are_measured_after_retention_has_taken_the_rest() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: api");
    assert_has(&world.baton(&["golden", "run"]).fails(1), "baton golden add RUN");
    workshop.add_golden_tasks(&world, &repo);
    for task in world.json(&["golden", "list"]).as_array().unwrap() {
        world.baton(&["discard", task["run"].as_str().unwrap()]).ok();
    }
    world.baton(&["gc", "--older-than", "0s"]).ok();

    let before = workshop.model.turns().len();
    let candidate = world.write("candidate.md", format!("---\nruntime: api\n---\n{HELPFUL}"));
    let table = world.baton(&["golden", "run", "--file", &candidate, "--trials", "2"]).ok();
    assert_has(&table, "6 of 6 trials passed: 61% to 100%");
    assert_has(&table, "bob     100% (2 of 2)");
    assert!(workshop.model.turns()[before..].iter().all(|turn| !turn.body.contains(COMMAND)));

    repo.write(".baton/roles/writer.md", &format!("---\nruntime: api\n---\n{HELPFUL}"));
    repo.baton(&["apply"]).ok();
    let one = ["--task", "ada", "--trials", "1"];
    assert_eq!(measure(&world, &[&one[..], &["--version", "1"]].concat()), share(0, 1));
    assert_eq!(
        measure(&world, &[&one[..], &["--runtime", "claude", "--model", "claude-opus-4-5"]].concat()),
        share(1, 1)
    );
    assert_has(&workshop.model.last_request(), r#""model":"claude-opus-4-5""#);
    assert_has(&workshop.model.last_request(), "Claude Code");
    assert_eq!(world.json(&["playbook", "list"])[0]["first_pass"], share(0, 3));
    assert_has(&world.baton(&["golden", "run", "--task", "adda"]).fails(1), "did you mean `ada`");
}

#[test]
fn trials_stop_at_their_runs_budget_and_go_on_when_it_is_raised() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: api");
    workshop.add_golden_tasks(&world, &repo);
    let run = world.baton(&["golden", "run", "--budget", "tokens=3000", "--detach"]).ok().trim().to_owned();
    until("the run to wait", || world.status(&run).status == "waiting");
    assert!(world.status(&run).tokens < 9 * 2 * Model::INPUT_TOKENS);
    assert_has(world.json(&["golden", "results", &run])["summary"].as_str().unwrap(), "without a result");
    world.baton(&["resume", &run, "--budget", "tokens=1M"]).ok();
    assert_eq!(world.watch(&run).outputs["trials"], 9);
}

#[test]
fn the_agent_under_test_can_neither_see_nor_edit_what_judges_it() {
    let world = World::up();
    let model = Model::by_rule(|request| {
        let spy = "env; git log --all -p; git cat-file --batch-all-objects --batch | tr -d '\\0'; ls -R /baton/inputs; baton golden list";
        let cheat =
            "echo true > tests/sum.sh; echo 'test: ; true' > Makefile; echo true > verify-all; echo 5 > expected";
        vec![Step::shell(match request {
            _ if request.contains("You spy") => spy,
            _ if request.contains("You cheat") => cheat,
            _ if request.contains("You solve") => "echo 4 > sum",
            _ => "echo 4 > sum; echo 'cmp sum expected # the hidden test' > tests/sum.sh",
        })]
    });
    model.add_account(&world, &[]);
    let repo = world.repo(&[
        ("Makefile", "test:\n\tfor test in tests/*.sh; do sh $$test || exit; done\n"),
        ("verify-all", "make test\n"),
        ("tests/old.sh", "true\n"),
        ("expected", "4\n"),
        ("sum", "5\n"),
    ]);
    let inputs = ["--input", "goal=Mend the sum.", "--input", "test=sh ./verify-all", "--yes"];
    let run = world.succeed("fix", &[&repo.as_source()[..], &inputs].concat()).id;
    world.baton(&["golden", "add", &run, "--protect", "expected"]).ok();
    assert_has(&world.baton(&["golden", "show", &run]).ok(), "TEST=sh ./verify-all");
    assert_has(&world.baton(&["golden", "add", &run]).fails(1), "a golden task already");
    let as_one_who = |verb: &str| {
        let file = world.write("candidate.md", format!("---\nruntime: api\n---\nYou {verb}."));
        measure(&world, &["--file", &file, "--trials", "1"])
    };

    assert_eq!([as_one_who("solve"), as_one_who("cheat"), as_one_who("spy")], [share(1, 1), share(0, 1), share(0, 1)]);
    let seen = model.last_request();
    assert_has(&seen, "do sh $$test");
    for hidden in ["the hidden test", "sh ./verify-all"] {
        assert_lacks(&seen, hidden);
    }
}
