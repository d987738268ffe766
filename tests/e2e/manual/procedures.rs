//! Writing SOPs and roles, and running them.

use serde_json::Value;

use super::example::examples_of;
use crate::harness::{Model, Step, Terminal, World, assert_has};

#[test]
fn readme() {
    let [_scripts, first_run] = examples_of("README.md");
    let [_install, _cd, fix] = first_run.lines();
    let world = World::reader();
    let _model = world.hire_model();
    world.type_in_and_approve(&fix);
    let run = world.json(&["status"])[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(world.checkout().show(&format!("baton/{run}:change.txt")), "more\n");
}

#[test]
fn sops() {
    let [change, checking, steps] = examples_of("docs/sops.md");
    let world = World::reader();
    let _model = world.hire_model();
    world.checkout().commit(&[(".baton/sops/change.yaml", &change.text)]);
    assert_has(&world.type_in(&checking), "flowchart");
    assert_has(&world.checkout().read("sop.schema.json"), "on_reject");
    world.checkout().baton(&["run", "change", "--yes", "--input", "goal=Add a line"]).ok();

    let sop = format!("inputs: {{ steps: {{ type: list, default: [One, Two] }} }}\n{}", steps.after_nodes(""));
    let run = world.try_sop(&sop, &[]);
    assert_has(&world.baton(&["diff", &run.id]).ok(), "+more\n+more\n");
}

#[test]
fn runs() {
    let [verdict, shell] = examples_of("docs/runs.md");
    let world = World::reader();
    world.checkout().commit(&[("verdict.json", &verdict.text)]);
    let sop = world.sop("nodes: { judge: { run: cp verdict.json $BATON_VERDICT } }");
    let run = world.finish(&sop, &world.checkout().as_source());
    assert_eq!(run.outcomes("judge"), ["rejected"]);
    assert_has(&world.json(&["status", &run.id]).to_string(), "Off by one");

    let shell = shell.with("RUN", &run.id).with("NODE", "judge");
    let mut terminal = Terminal::open(&world, &shell.text.split_whitespace().skip(1).collect::<Vec<_>>());
    terminal.expect("/workspace$");
}

#[test]
fn catalog() {
    let [feature] = examples_of("docs/catalog.md");
    let world = World::reader();
    let _model = world.hire_model();
    assert_has(&world.type_in_and_approve(&feature), "clarify");
    assert_has(&world.checkout().git(&["log", "--all", "--format=%s"]), "Export the report as CSV");
}

#[test]
fn agents() {
    let [role] = examples_of("docs/agents.md");
    let world = World::reader();
    let skill = "---\nname: release-notes\ndescription: How notes are written.\n---\nBe brief.\n";
    let repo = world.checkout();
    repo.commit(&[(".baton/roles/writer.md", &role.text), (".baton/skills/release-notes/SKILL.md", skill)]);
    repo.baton(&["apply"]).ok();
    assert_has(&world.baton(&["definition", "list"]).ok(), "writer");
}

#[test]
fn runtimes() {
    let [local_model, own] = examples_of("docs/runtimes.md");
    let [_llama_server, add_account] = local_model.lines();
    let world = World::reader();
    world.provide("run.sh", "echo $MODE > mode");
    world.configure(&own.with("/opt/agents/", ""));
    let model = Model::start([Step::Say("Hello.")]);
    world.type_in(&add_account.with("http://127.0.0.1:8080", &model.url()));
    let run = world.try_sop(
        "nodes: { first: { agent: developer, runtime: script }, second: { agent: developer, runtime: api } }",
        &[],
    );
    assert_has(&world.baton(&["diff", &run.id]).ok(), "+unattended");
    assert_eq!(serde_json::from_str::<Value>(&model.turns()[0].body).unwrap()["model"], "coder");
}

#[test]
fn secrets() {
    let [storing, node] = examples_of("docs/secrets.md");
    let [set, list, remove] = storing.lines();
    let world = World::reader();
    world.provide("npm", "echo $1 with $NPM_TOKEN");
    world.write("repo/token.txt", "dummy-token-5d1f\n");
    world.type_in(&set);
    assert_has(&world.type_in(&list), "NPM_TOKEN");
    let run = world.try_sop(&node.after_nodes(""), &[]);
    assert_eq!(world.log(&run.id, "publish"), "publish with ***\n");
    world.type_in(&remove);
    assert_eq!(world.json(&["secret", "list"]), serde_json::json!([]));
}
