//! Checks, the spec and the proof.

use super::example::examples_of;
use super::reader::PROJECT_FILE;
use crate::harness::{World, assert_has, assert_lacks, tool};

#[test]
fn checks() {
    let [commands, suppressed, settings, rule, packs, guard] = examples_of("docs/checks.md");
    let mut world = World::reader();
    world.add_to_path(tool("python/bin"));
    let repo = world.checkout();
    repo.commit(&[
        ("src/types.ts", "export type Id = string;\n"),
        ("src/user.ts", "import { Id } from './types';\nexport const none: Id = '';\n"),
        ("build.py", &format!("import os\n\ntarget = 'all'\n{}", suppressed.text)),
    ]);
    assert_has(&world.type_in(&commands), "src/user.ts");

    repo.commit(&[(".baton/checks.yaml", &settings.text), ("a.py", "import sys\n"), ("legacy/b.py", "print(1)\n")]);
    assert_has(&repo.baton(&["check", "--lint"]).stdout, "ruff/F401");

    let house = world.repo_at("house");
    house.write("checks/no-print.yaml", &rule.text);
    house.git(&["init", "--quiet"]);
    house.commit(&[]);
    house.git(&["tag", "v1.2.0"]);
    let [install, list, remove] =
        packs.with("https://git.example.com/team/house.git", &format!("file://{}", house.path)).lines();
    world.type_in(&install);
    repo.write("c.py", "print(1)\n");
    let found = repo.baton(&["check"]).stdout;
    assert_has(&found, "c.py:1");
    assert_lacks(&found, "legacy");
    assert_has(&world.type_in(&list), "house");
    world.type_in(&remove);

    repo.git(&["rm", "--quiet", ".baton/checks.yaml"]);
    repo.commit(&[]);
    world.try_sop(&guard.after_nodes("implement: { run: touch new.py }"), &[]);
}

#[test]
fn spec() {
    let [commands, requirement, init] = examples_of("docs/spec.md");
    let [write, tasks, drift, sync] = commands.lines();
    let world = World::reader();
    let (_model, repo) = (world.hire_model(), world.checkout());
    world.type_in_and_approve(&write);
    repo.git(&["merge", "--quiet", repo.git(&["branch", "--list", "baton/*"]).trim()]);
    world.type_in(&tasks);
    assert_eq!(world.task("T-1")["title"], "P-1: Write the list");

    repo.commit(&[(".baton/spec/requirements.md", &requirement.text), ("server/orders.js", "function refund() {}\n")]);
    assert_has(&world.begin(&drift).wait().stdout, "server/orders.test.js");
    repo.commit(&[("server/orders.test.js", "test('refunds once', () => {});\n")]);
    world.type_in(&drift);
    world.type_in(&sync);

    repo.git(&["rm", "--quiet", "-r", ".baton"]);
    world.type_in(&init);
    assert_has(&repo.read(".baton/spec/tokens.md"), "#0a7d5c");
}

#[test]
fn proof() {
    let [command, nodes, receipt] = examples_of("docs/proof.md");
    let mut world = World::reader();
    world.add_to_path(tool("conda/bin"));
    let repo = world.checkout();
    let tests = "import pytest\nfrom weeks import weeks\n\n
def test_short(): assert weeks(2021) == 52
def test_next(): assert weeks(2022) == 52
@pytest.mark.skip
def test_later(): assert weeks(3000) == 52\n";
    repo.commit(&[
        (PROJECT_FILE, "vars: { install: 'true', test: pytest --cov=weeks --cov-report=xml }"),
        ("weeks.py", "def weeks(year):\n    return 52\n"),
        ("test_weeks.py", &format!("{tests}def test_gone(): assert weeks(1)\n")),
    ]);
    repo.git(&["switch", "--quiet", "--create", "long-years"]);
    let cases = "    if year == 2020:\n        return 53\n    if year < 0:\n        raise ValueError(year)\n";
    repo.commit(&[
        ("weeks.py", &format!("def weeks(year):\n{cases}    return 52\n")),
        ("test_weeks.py", &format!("{tests}def test_long(): assert weeks(2020) == 53\n")),
    ]);
    let shown = world.begin(&command).wait();
    assert_has(&format!("{}{}", shown.stdout, shown.stderr), receipt.text.trim());

    let implement = r#"implement: { run: "touch days.py; echo 'def test_days(): import days' > test_days.py" }"#;
    let run = world.try_sop(&nodes.after_nodes(implement), &["--yes"]);
    assert_has(&run.node("proof").outputs.to_string(), "test_days");
}
