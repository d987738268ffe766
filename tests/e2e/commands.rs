//! What the command line says to mistakes.

use std::path::Path;

use crate::harness::{World, assert_has};

#[test]
fn validate_shows_the_place_and_the_remedy_and_starts_nothing() {
    let world = World::new();
    let sop = world.sop("nodes:\n  build: { run: ls }\n  test: { run: ls, needs: [biuld] }\n");
    let said = world.baton(&["validate", &sop]).fails(2);
    assert_has(&said, "sop.yaml:4:28");
    assert_has(&said, "did you mean `build`?");
    assert_eq!(world.baton(&["run", &sop]).fails(2).trim(), said.trim());
    assert!(!world.path("home").exists());
}

#[test]
fn the_examples_are_valid() {
    let world = World::new();
    let examples = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples"));
    let paths = examples.into_iter().map(|entry| entry.unwrap().path().display().to_string());
    let sops: Vec<_> = paths.filter(|path| path.ends_with(".yaml")).collect();
    assert!(!sops.is_empty());
    for sop in sops {
        let checked = world.baton(&["validate", &sop]);
        assert_eq!((checked.code, &*checked.stderr), (Some(0), ""));
    }
}

#[test]
fn without_an_account_an_agent_fails_at_once_and_names_the_commands() {
    let world = World::new();
    let said = world.baton(&["run", "fix", "--input", "goal=Anything"]).fails(1);
    assert_has(&said, "claude setup-token");
    assert_has(&said, "baton account add");
    assert_eq!(world.baton(&["status", "--json"]).ok(), "[]\n");
}

#[test]
fn each_mistake_is_named_with_its_remedy() {
    let world = World::new();
    let sop = world.sop("inputs: { count: { type: number, default: 1 } }\nnodes: { build: { run: ls } }");
    let run = world.succeed(&sop, &[]).id;
    let mistakes: [(&[&str], i32, &str); 10] = [
        (&["run", "fxi"], 2, "did you mean `fix`?"),
        (&["run", "fix"], 2, "pass `--input goal="),
        (&["run", &sop, "--input", "count=many"], 2, "must be a number"),
        (&["run", &sop, "--input", "cuont=1"], 2, "did you mean `count`?"),
        (&["run", &sop, "--ref", "main"], 2, "--ref needs a repository"),
        (&["status", "nonesuch"], 1, "`baton status` lists them"),
        (&["logs", &run, "biuld"], 1, "did you mean `build`?"),
        (&["logs", &run, "build", "--attempt", "2"], 1, "go from 1 to 1"),
        (&["cancel", &run], 1, "already ended"),
        (&["runner", "--join", "baton-join.cut"], 2, "baton fleet invite"),
    ];
    for (arguments, code, remedy) in mistakes {
        assert_has(&world.baton(arguments).fails(code), remedy);
    }
}

#[test]
fn a_variable_wins_over_the_file_and_a_flag_over_both() {
    let mut world = World::new();
    let sop = world.sop("outputs: { project: '{{ project.name }}' }\nnodes: { job: { run: ls } }");
    world.write("home/baton.toml", "project = 'from-file'\n");
    assert_eq!(world.succeed(&sop, &[]).outputs["project"], "from-file");
    world.set("BATON_PROJECT", "2027");
    assert_eq!(world.succeed(&sop, &[]).outputs["project"], "2027");
    assert_eq!(world.succeed(&sop, &["--project", "from-flag"]).outputs["project"], "from-flag");

    world.set("BATON_LEASE", "soon");
    assert_has(&world.baton(&["status"]).fails(2), "BATON_LEASE: write a time");
    assert_has(&world.baton(&["down"]).stderr, "Baton is down");
}

/// What `baton stack` finds in a repository of these files.
fn stack_of(files: &[(&str, &str)]) -> serde_json::Value {
    let world = World::new();
    serde_json::from_str(&world.repo(files).baton(&["stack", "--json"]).ok()).unwrap()
}

#[test]
fn a_node_project_has_its_own_manager_and_scripts() {
    let package = r#"{ "scripts": { "test": "vitest", "type-check": "tsc", "lint": "eslint" } }"#;
    let expected = serde_json::json!({
        "stack": "Node",
        "install": "pnpm install --frozen-lockfile",
        "build": "",
        "typecheck": "pnpm run type-check",
        "lint": "pnpm run lint",
        "test": "pnpm run test",
    });
    assert_eq!(stack_of(&[("package.json", package), ("pnpm-lock.yaml", "")]), expected);
}

#[test]
fn the_stack_that_has_tests_wins() {
    let package = r#"{ "scripts": { "test": "echo no test specified" } }"#;
    assert_eq!(stack_of(&[("package.json", package), ("Makefile", "check: all\n")])["test"], "make check");
    assert_eq!(
        stack_of(&[("pyproject.toml", "[tool.ruff]"), ("uv.lock", "")])["lint"],
        "uv run --with ruff ruff check"
    );
    assert_eq!(stack_of(&[("notes.txt", "")])["stack"], "");
}

#[test]
fn a_newcomers_first_mistakes_get_their_remedy() {
    let world = World::new();
    for goal in [&["Mend it"][..], &["--goal", "Mend it"]] {
        assert_has(&world.baton(&[&["run", "fix"], goal].concat()).fails(2), "baton run fix --input goal=");
    }
    assert_has(&world.baton(&["task", "add", "Mend it"]).stderr, "this is no git repository");
    assert_has(&world.baton(&["run", "fix", "--project", "wbe", "--input", "goal=x"]).fails(1), "project `wbe` has no");

    let repo = world.repo(&[]);
    world.write("user/.gitconfig", "");
    assert_has(&repo.baton(&["task", "add", "Mend it"]).stderr, "git has no user.name");
}
