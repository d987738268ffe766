//! Starting, applying and planning definitions.

use crate::harness::{Finished, World, assert_has};

fn in_folder(world: &World, folder: &str, command: &str) -> Finished {
    world.shell(&format!("mkdir -p {folder}; cd {folder}; {} {command}", world.binary()))
}

#[test]
fn init_finds_the_commands_and_writes_an_sop_that_runs_them() {
    let world = World::new();
    let repo = world.repo(&[("Makefile", "lint:\n\t@echo linted\ntest:\n\t@echo tested\n")]);
    assert_eq!(in_folder(&world, "repo", "init").ok(), "stack: Make\nlint: make lint\ntest: make test\n");
    let run = world.succeed("check", &repo.as_source()).id;
    assert_eq!([world.log(&run, "lint"), world.log(&run, "test")], ["linted\n", "tested\n"]);
    assert_has(&in_folder(&world, "repo", "init").stderr, "stays as it is");
}

#[test]
fn applied_definitions_have_versions_and_a_run_keeps_those_that_it_started_with() {
    let world = World::new();
    let say = |word: &str| {
        world.write("team/.baton/sops/say.yaml", format!("name: say\nnodes:\n  say: {{ run: echo {word} }}\n"))
    };
    let outer =
        "name: outer\nnodes: { ask: { approval: '{{ project.vars.question }}' }, sub: { needs: ask, call: say.yaml } }";
    world.write("team/.baton/sops/outer.yaml", outer);
    world.write("team/.baton/project.yaml", "vars: { question: Go? }");
    world.write("team/.baton/skills/sql/SKILL.md", "---\ndescription: For queries\n---\nUse indexes.");
    say("one");
    assert_has(&in_folder(&world, "team", "apply").ok(), "skill/sql");
    let run = world.start("outer", &[]);
    assert_eq!(world.status(&run).node("ask").reason, "Go?");

    say("two");
    assert_eq!(in_folder(&world, "team", "apply").ok().lines().count(), 2);
    world.baton(&["approve", &run, "ask", "--reason", "Fine by me"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.log(&world.status(&run).node("sub").child_runs[0], "say"), "one\n");
    assert_has(
        &world.baton(&["definition", "diff", "say"]).ok(),
        "-  say: { run: echo one }\n+  say: { run: echo two }",
    );

    world.baton(&["definition", "restore", "sop/say", "1"]).ok();
    assert_eq!(world.baton(&["definition", "history", "say"]).ok().lines().count(), 4);
    assert_has(&in_folder(&world, "team", "export").fails(1), "say.yaml differs");
    in_folder(&world, "copy", "export").ok();
    assert_has(&world.shell("diff -r team copy").stdout, ">   say: { run: echo one }");
}

#[test]
fn nothing_is_applied_that_breaks_another_definition() {
    let world = World::new();
    world.write("first/.baton/sops/outer.yaml", "name: outer\nnodes: { sub: { call: inner } }");
    world.write("first/.baton/sops/inner.yaml", "name: inner\nnodes: { a: { run: ls } }");
    in_folder(&world, "first", "apply").ok();
    world.write("second/.baton/sops/inner.yaml", "name: inner\ninputs: { n: {} }\nnodes: { a: { run: ls } }");
    assert_has(&in_folder(&world, "second", "apply").fails(2), "`inner` needs the input `n`");
    assert_eq!(world.baton(&["definition", "history", "inner"]).ok().lines().count(), 2);
}

#[test]
fn plan_draws_the_graph_and_plays_the_given_outcomes_with_no_server() {
    let world = World::new();
    let sop = world.sop(
        "
        nodes:
          make: { run: make }
          test: { needs: make, for_each: nodes.make.outputs.suites, run: make test, on_reject: { to: make, max: 1 } }
          ship: { needs: test, deliver: branch }
    ",
    );
    let plan =
        |outcome| world.baton(&["plan", &sop, "--output", r#"make={"suites": ["a", "b"]}"#, "--outcome", outcome]).ok();
    assert_has(&plan("test[1]=reject,pass"), "sent the work back to `make`");
    assert!(plan("test[1]=reject,pass").ends_with("  ship: succeeded\nThe run: succeeded\n"));
    assert!(plan("test=fail").ends_with("  ship: skipped `test[0]` failed\nThe run: failed\n"));
    assert_has(&world.baton(&["plan", &sop, "--mermaid"]).ok(), "  n0 --> n1\n  n1 -. rejected .-> n0\n");
    assert!(!world.path("home").exists());
}

#[test]
fn each_built_in_sop_has_a_dry_run_that_succeeds() {
    let world = World::new();
    let profile = "{ when: on_demand, components: { a: { deploy: b, verify: c } }, environments: { live: } }";
    world.write(".baton/project.yaml", format!("release: {profile}"));
    for sop in baton_catalog::sops() {
        let inputs: &[_] = match sop.name {
            "release-promote" | "release-rollout" => &["--input", "environment=live"],
            "delegate" | "evolve" => &["--input", "role=developer"],
            "golden-trial" => &["--input", "role=developer", "--input", "trial=0"],
            _ => &[],
        };
        assert_has(&world.baton(&[&["plan", sop.name], inputs].concat()).ok(), "The run: succeeded");
    }
}

#[test]
fn settings_are_read_however_an_editor_saved_them() {
    let world = World::new();
    let text = "\u{feff}project = \"night\"\r\n";
    world.write("home/baton.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_has(&world.baton(&["run", &world.sop("nodes: { a: { run: ls } }"), "--json"]).ok(), r#""project": "night""#);
}
