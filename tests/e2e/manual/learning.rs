//! Lessons and playbooks.

use serde_json::json;

use super::example::examples_of;
use super::reader::PROJECT_FILE;
use crate::harness::{World, assert_has};
use crate::learning::workshop::{HELPFUL, Workshop, greet};

#[test]
fn memory() {
    let [commands, reflecting, settings] = examples_of("docs/memory.md");
    let [add, decide, search, revoke] = commands.lines();
    let world = World::reader();
    let model = world.hire_model();
    world.checkout().commit(&[(PROJECT_FILE, &settings.text)]);
    world.checkout().baton(&["apply"]).ok();
    let lesson = world.type_in(&add);
    world.type_in(&decide);
    assert_has(&world.type_in(&search), "raw request body");

    let run = world.try_sop("nodes: { job: { agent: developer, prompt: Verify the webhook } }", &[]);
    assert_has(&world.type_in(&revoke.with("ID", lesson.trim())), &run.id);
    world.type_in(&reflecting.with("RUN", &run.id));
    assert_has(&model.turns().pop().unwrap().body, "later agents should know");
}

#[test]
fn playbooks() {
    let [commands, role, triggers] = examples_of("docs/playbooks.md");
    let [list, freeze, try_model, evolve, show] = commands.with("developer", "writer").lines();
    let mut world = World::new();
    let (workshop, _) = Workshop::open(&world, "");
    world.put_baton_on_path();
    let repo = world.checkout();
    // The built-in runtime starts fastest, and there are 27 trials.
    repo.commit(&[(".baton/roles/writer.md", &role.with("targets:", "runtime: api\ntargets:").text)]);
    repo.baton(&["apply"]).ok();
    for whom in ["ada", "bob", "cy"] {
        world.type_in(&freeze.clone().with("RUN", &greet(&world, &repo, whom).id));
    }
    assert_has(&world.type_in(&list), "80%");
    assert_has(&world.type_in(&try_model), "claude-haiku-4-5");
    workshop.will_propose([json!({ "add_rules": [HELPFUL] }), json!({})]);
    world.type_in(&evolve);
    assert_has(&world.type_in(&show), HELPFUL);

    world.type_in(&triggers.with("developer", "writer"));
    assert_has(&world.baton(&["trigger", "list"]).ok(), "mend");
}
