//! Versions, and what a revocation flags.

use serde_json::json;

use super::workshop::{HELPFUL, Workshop, greet};
use crate::forges::gitea::Team;
use crate::harness::{Model, Step, World, assert_has, assert_lacks, until};

#[test]
fn a_revoked_version_lists_its_attempts_and_gives_way_to_the_one_before() {
    let world = World::new();
    let (workshop, repo) = Workshop::open(&world, "runtime: api");
    assert_has(&world.baton(&["playbook", "revoke", "writer", "1"]).fails(1), "no other version to go back to");
    greet(&world, &repo, "ada");
    repo.write(".baton/skills/stops/SKILL.md", &format!("---\ndescription: {HELPFUL}\nfor_role: writer\n---\nLook."));
    repo.baton(&["apply", "--reason", "Stops were missing."]).ok();
    let shown = world.baton(&["playbook", "show", "writer"]).ok();
    for part in ["Version 2 of `writer`, by admin", "Reason: Stops were missing.", "+for_role: writer"] {
        assert_has(&shown, part);
    }
    let run = greet(&world, &repo, "bob").id;

    assert_eq!(world.json(&["playbook", "revoke", "writer", "2", "--reason", "Too stiff."])["runs"], json!([run]));
    // The checkout still has the skill.
    greet(&world, &repo, "cy");
    assert_lacks(&workshop.model.last_request(), HELPFUL);
    assert_has(&repo.baton(&["apply"]).fails(1), "the skill `stops` is as in a revoked playbook");
    assert_has(&repo.baton(&["playbook", "export", "writer"]).fails(1), "has uncommitted changes");
    assert_has(&repo.baton(&["playbook", "export", "writer", "--force"]).ok(), "skills/stops/SKILL.md");
    repo.baton(&["apply"]).ok();

    world.baton(&["playbook", "restore", "writer", "2"]).ok();
    let restored = greet(&world, &repo, "dee");
    assert_eq!(restored.outcomes("test"), ["passed"]);
    assert_eq!(world.json(&["playbook", "revoke", "writer", "2"])["runs"], json!([run, restored.id]));
    assert_eq!(world.json(&["playbook", "show", "writer", "4"])["revocation"], "By admin.");
    let history = world.baton(&["playbook", "history", "writer"]).ok();
    assert_has(&history, "Restores version 1, since version 2 is revoked. Too stiff.");
    assert_has(&history, "A first draft.");
}

#[test]
fn on_gitea_a_revocation_flags_the_open_task_and_its_pull_request_and_a_version_is_exported() {
    let (world, team) = (World::up(), Team::new(&[("a", "")]));
    let model = Model::by_rule(|_| vec![Step::shell("echo $BATON_RUN > work")]);
    model.add_account(&world, &[]);
    world.register(&team.gitea.http_url(&team.repository), "gitea", &team.bot, &[]);
    let lesson = world.add_lesson("Fences need no primer.", &[]);
    let write = "write: { agent: developer, runtime: api, prompt: '{{ inputs.goal }}' }";
    let sop = |rest: &str| world.sop(&format!("inputs: {{ goal: {{ type: string }} }}\nnodes:\n  {write}\n{rest}"));
    let waiting = sop("  open: { needs: write, deliver: pull_request }\n  accept: { needs: open, approval: Fine? }");
    let start = |title, sop: &str| world.add_task(title, &["--sop", sop, "--repo", "web", "--start"]);
    let open = start("Paint the fence", &waiting);
    let until_asked = |key: &str| {
        until("the task to wait", || world.json(&["inbox"]).as_array().unwrap().iter().any(|item| item["task"] == key))
    };
    until_asked(&open);
    let (other, done) = (start("Mow the lawn", &waiting), start("Mend the fence", &sop("")));
    until_asked(&other);
    world.until_column(&done, "Done");

    let recall = world.json(&["memory", "revoke", &lesson, "--reason", "They rot."]);
    assert_eq!((recall["runs"].as_array().unwrap().len(), &recall["tasks"]), (2, &json!([open])));
    until("a comment on the pull request", || !team.comments(1).is_empty());
    assert_has(&team.comments(1)[0], &format!("the lesson {lesson}, which admin has revoked"));
    assert_has(&world.baton(&["task", "show", &open]).ok(), "The reason: They rot.");
    assert_eq!((team.comments(2).len(), &world.task(&other)["recalls"]), (0, &json!([])));

    world.write(".baton/roles/writer.md", "You write.\n");
    world.baton(&["apply", "--reason", "We need a writer."]).ok();
    world.baton(&["playbook", "export", "writer", "--pull-request", "--repo", "web"]).ok();
    assert_eq!(team.get("pulls/3")["title"], "Update the playbook of writer");
    assert_eq!(team.file(".baton/roles/writer.md?ref=baton/playbook-writer-1"), "You write.\n");
    assert_has(team.list("pulls/3/commits")[0]["commit"]["message"].as_str().unwrap(), "We need a writer.");
}
