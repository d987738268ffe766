//! Writing a spec, and what follows from it.

use serde_json::json;

use super::{SHOP, found, json_of};
use crate::harness::{Model, Step, World, assert_has};

#[test]
fn a_new_spec_comes_from_the_projects_templates_and_says_what_is_unwritten() {
    let world = World::new();
    let repo = world.repo(&[(".baton/templates/spec/flows.md", "# Journeys\n"), (".baton/spec/schema.md", "None.\n")]);
    assert_eq!(json_of(repo.baton(&["spec", "new", "--json"]))["written"].as_array().unwrap().len(), 7);
    assert_eq!(["flows", "schema"].map(|it| repo.read(&format!(".baton/spec/{it}.md"))), ["# Journeys\n", "None.\n"]);
    assert_has(&repo.baton(&["spec", "check"]).stdout, "plan.md:5: error: write what this comment asks for");
    repo.baton(&["drift"]).ok();
}

#[test]
fn a_spec_is_held_to_its_own_ids_and_contrasts() {
    let world = World::new();
    let (repo, _) = world.case(SHOP);
    repo.baton(&["spec", "check"]).ok();
    repo.write(".baton/spec/plan.md", "## P-1: A\n- After: P-2\n- Serves: R-9\n## P-2: B\n- After: P-1\n");
    repo.write(".baton/spec/tokens.md", &repo.read(".baton/spec/tokens.md").replace("#222222", "#999999"));
    let report = repo.baton(&["spec", "check"]).stdout;
    ["names `R-9`", "form a circle", "has a contrast of 2.85"].iter().for_each(|words| assert_has(&report, words));
    assert_has(&repo.baton(&["spec", "tasks"]).fails(2), "form a circle");
    repo.write(".baton/spec/plan.md", "## First\n- Serves: R-1\n");
    repo.write(".baton/spec/openapi.yaml", "paths: [");
    let report = repo.baton(&["spec", "check"]).stdout;
    ["its heading has no id", "openapi.yaml:"].iter().for_each(|words| assert_has(&report, words));
}

#[test]
fn the_plan_becomes_tasks_once() {
    let world = World::up();
    let (repo, _) = world.case(SHOP);
    repo.baton(&["spec", "tasks"]).ok();
    let second = world.task("T-2");
    assert_eq!(second["title"], "P-2: Export the invoices");
    assert_has(&second["criteria"].to_string(), "The file has a header.");
    assert_has(&second["links"].to_string(), "T-1");
    world.baton(&["task", "drop", "T-2"]).ok();
    let again = json_of(repo.baton(&["spec", "tasks", "--json"]));
    assert_eq!(again[1], json!({ "step": "P-2", "task": "T-2", "created": false }));
}

#[test]
fn init_writes_each_preset_and_tokens_that_can_be_read() {
    assert_eq!(baton_catalog::presets().count(), 11);
    let world = World::new();
    let repo = world.repo(&[("views.py", "now = datetime.now()\n")]);
    assert_has(&repo.baton(&["init", "--brand", "bluish"]).fails(2), "a brand colour is");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    repo.baton(&["init", "--preset", "django", "--brand", "#ffe600", "--mood", "playful"]).ok();
    assert_has(&repo.read(".baton/spec/conventions.md"), "For Django.");
    assert_has(&repo.read(".baton/spec/tokens.md"), "| brand | `#ffe600` |");
    assert_eq!(found(&repo, &["check"]), ["views.py:1 django-naive-time"]);
    assert!(found(&repo, &["spec", "check"]).iter().all(|line| !line.contains("tokens.md")));
}

#[test]
fn the_spec_sop_sends_back_what_is_unwritten_or_untrue() {
    let world = World::up();
    let write = "cd .baton/spec; for file in *.md; do echo None. > $file; done
        printf '## R-1: Greet\\n- Code: `greet.py`\\n- Tests: `test_greet.py`\\n' > requirements.md";
    let steps = [
        [Step::shell("echo '## R-1: Greet' > .baton/spec/requirements.md"), Step::Say("Done.")],
        [Step::shell(write), Step::Say("Done.")],
        [Step::pass(json!({})), Step::Say("Done.")],
    ];
    let model = Model::start(steps.concat());
    model.add_account(&world, &[]);
    let repo = world.repo(&[("greet.py", ""), ("test_greet.py", "def test_greets(): ...\n")]);
    let run = world.succeed("spec", &["--repo", &repo.path, "--yes"]);
    assert_eq!(run.outcomes("check"), ["rejected", "passed"]);
    ["R-1 names no test", "write what this comment asks for"]
        .iter()
        .for_each(|it| assert_has(&model.turns()[2].body, it));
    let files = repo.files(run.outputs["branch"].as_str().unwrap());
    assert_eq!(files.iter().filter(|path| path.starts_with(".baton/spec/")).count(), 8);
}
