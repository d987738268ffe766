//! `baton check`.

use serde_json::json;

use super::{BAD, NO_PRINT, found, json_of};
use crate::harness::{World, assert_has, assert_lacks, until};

#[test]
fn each_built_in_rule_has_examples_and_agrees_with_them() {
    let world = World::new();
    let packs = baton_catalog::packs().map(|pack| (pack.name, pack.text()));
    let of_presets = baton_catalog::presets().filter_map(|preset| Some((preset.name, preset.rules?)));
    for (name, text) in packs.chain(of_presets) {
        let file = world.write(&format!("checks/{name}.yaml"), text);
        world.baton(&["validate", &file]).ok();
        for rule in baton_checks::Rule::all_in(name, text).unwrap() {
            assert!(!rule.examples.fails.is_empty() && !rule.examples.passes.is_empty(), "{}", rule.id);
        }
    }
    assert!(world.json(&["pack", "rules"]).as_array().unwrap().len() >= 40);

    let wrong = world.write("checks/own.yaml", format!("{NO_PRINT}examples: {{ fails: [log(1)] }}\n"));
    assert_has(&world.baton(&["validate", &wrong]).fails(2), "own.yaml:1: `no-print` finds nothing in its example");
}

#[test]
fn code_counts_and_comments_strings_and_ignored_files_do_not() {
    let world = World::new();
    let good = "# subprocess.run(f'ping {host}', shell=True)\nHELP = 'os.system(\"a\" + b)'\n";
    let repo = world.repo(&[("app/bad.py", BAD), ("good.py", good), (".gitignore", "built/\n")]);
    repo.write("built/bad.py", BAD);
    let checked = repo.baton(&["check"]);
    assert_has(&checked.stdout, "app/bad.py:5: error: a shell runs a command");
    assert_has(&checked.fails(1), "1 finding.");
    repo.baton(&["check", "good.py"]).ok();
    repo.baton(&["check", "--fail-on", "never"]).ok();
    assert_eq!(found(&repo, &["check", "built/bad.py"]), ["built/bad.py:5 py-shell-injection"]);
    assert_has(&world.baton(&["check", "repo/app"]).stdout, "bad.py:5");
    assert_has(&repo.baton(&["check", "absent.py"]).fails(2), "cannot read absent.py");
    assert_has(&repo.baton(&["check", "--only", "securty"]).fails(2), "did you mean `security`?");
}

#[test]
fn a_statement_is_followed_into_its_variable() {
    let world = World::new();
    let (repo, expected) = world.case(include_str!("cases/statements.txt"));
    assert_eq!(found(&repo, &["check"]), expected);
}

#[test]
fn files_that_cannot_be_read_are_skipped_with_a_note() {
    let world = World::new();
    let (minified, huge, broken) = ("eval(a);".repeat(1000), "a = 1\n".repeat(200_000), format!("{BAD}\ndef (:\n"));
    let repo = world.repo(&[("binary.py", "\0"), ("one.js", &minified), ("huge.py", &huge), ("broken.py", &broken)]);
    repo.write("deep.js", &format!("a = {}{}", "[\n".repeat(2000), "]\n".repeat(2000)));
    let checked = repo.baton(&["check"]);
    assert_has(&checked.stderr, "deep.js: its brackets are nested");
    for note in ["binary.py: it is binary", "one.js: it is minified", "huge.py: it is over 1 MiB", "broken.py: a part"]
    {
        assert_has(&checked.stderr, &format!("Skipped {note}"));
    }
    assert_eq!(found(&repo, &["check"]), ["broken.py:5 py-shell-injection"]);
}

#[test]
fn a_finding_is_not_new_for_having_moved_and_a_copy_of_it_is() {
    let world = World::new();
    let repo = world.repo(&[("a.py", BAD)]);
    repo.git(&["checkout", "--quiet", "-b", "topic"]);
    repo.git(&["mv", "a.py", "b.py"]);
    repo.commit(&[("b.py", &format!("# Pings.\n{BAD}"))]);
    repo.baton(&["check", "--since", "main"]).ok();
    repo.write("c.py", BAD);
    assert_eq!(found(&repo, &["check", "--since", "HEAD"]), ["c.py:5 py-shell-injection"]);
    assert_eq!(found(&repo, &["check", "--new"]).len(), 1);
    assert_has(&repo.baton(&["check", "--since", "absent"]).fails(2), "no commit, branch or tag `absent`");
}

#[test]
fn a_change_hides_no_finding_behind_an_old_one_or_behind_a_header() {
    let world = World::new();
    let call = |command: &str| format!("os.system(\n    f'{command} {{a}}'\n)\n");
    let repo = world.repo(&[("a.py", &call("old")), ("gone.py", &call("gone")), ("c.py", "")]);
    repo.git(&["rm", "--quiet", "gone.py"]);
    repo.write("a.py", &(call("new") + &call("old")));
    repo.write("c.py", &format!("# @generated\n{BAD}"));
    assert_eq!(found(&repo, &["check", "--since", "HEAD"]), ["a.py:1 py-shell-injection", "c.py:1 unreadable"]);
}

#[test]
fn a_suppression_needs_its_rule_and_a_reason() {
    let world = World::new();
    let (repo, expected) = world.case(
        "--- a.js\n// baton-ignore js-eval: the text is ours\neval(a)\neval(b) // baton-ignore js-eval <<< js-eval\n\
        eval(c) // baton-ignore other: why <<< js-eval\neval(\nd) /* noqa, baton-ignore js-eval: ours too */",
    );
    assert_eq!(found(&repo, &["check"]), expected);
    let report = json_of(repo.baton(&["check", "--json"]));
    assert_has(report["findings"][0]["remedy"].as_str().unwrap(), "write `baton-ignore js-eval: REASON`");
    assert_eq!([0, 1].map(|index| &report["suppressed"][index]["reason"]), ["the text is ours", "ours too"]);
}

#[test]
fn a_project_has_rules_and_settings_of_its_own() {
    let world = World::new();
    let files =
        [(".baton/checks/style.yaml", NO_PRINT), ("a.py", BAD), ("b.py", "print(1)\n"), ("old/c.py", "print(1)\n")];
    let repo = world.repo(&files);
    repo.write(".baton/checks.yaml", "packs: [react]\nexclude: [old]\nrules: { no-print: info }\n");
    assert_eq!(repo.baton(&["check"]).ok(), "b.py:1: info: it prints [no-print]\n");
    assert_eq!(found(&repo, &["check", "--rules-from", "HEAD"]).len(), 3);
    for (settings, problem) in [
        ("pack: [react]", "unknown field `pack`"),
        ("rules: { no-prnt: off }", "did you mean `no-print`?"),
        ("thresholds: { security: 200 }", "from 0 to 100"),
    ] {
        repo.write(".baton/checks.yaml", settings);
        assert_has(&repo.baton(&["check"]).fails(2), problem);
        assert_has(&repo.baton(&["validate", ".baton/checks.yaml"]).fails(2), problem);
    }
}

#[test]
fn ruffs_sarif_is_merged_in_and_ours_can_be_read_again() {
    let world = World::new();
    let ruff = concat!(env!("CARGO_MANIFEST_DIR"), "/../.tools/python/bin/ruff");
    let settings = format!("linters:\n  ruff: {ruff} check --no-cache --select F --output-format sarif\n");
    let repo = world.repo(&[(".baton/checks.yaml", &settings), ("a b.py", &format!("import os\n{BAD}"))]);
    assert_eq!(found(&repo, &["check", "--lint"]), ["a b.py:1 ruff/F401", "a b.py:6 py-shell-injection"]);
    repo.write("c.py", "import sys\n");
    assert_eq!(found(&repo, &["check", "--lint", "--since", "HEAD"]), ["c.py:1 ruff/F401"]);

    let sarif = json_of(repo.baton(&["check", "--format", "sarif"]));
    let place = json!({ "artifactLocation": { "uri": "a%20b.py" }, "region": { "startLine": 6 } });
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"], place);
    let file = world.write("own.sarif", sarif.to_string());
    assert_eq!(found(&repo, &["check", "--sarif", &file])[0], "a b.py:6 baton/py-shell-injection");
    repo.write(".baton/checks.yaml", "linters: { absent: exit 127 }\n");
    assert_has(&repo.baton(&["check", "--lint"]).fails(1), "the linter `absent` has failed");
}

#[test]
fn the_hook_judges_what_is_staged_and_keeps_another_hook() {
    let mut world = World::new();
    world.add_to_path(std::path::Path::new(world.binary()).parent().unwrap().to_owned());
    let repo = world.repo(&[("old.py", BAD)]);
    repo.write(".git/hooks/pre-commit", "own");
    assert_has(&repo.baton(&["check", "--install-hook"]).fails(1), "add the line");
    world.shell("rm repo/.git/hooks/pre-commit").ok();
    repo.baton(&["check", "--install-hook"]).ok();
    repo.commit(&[("fine.py", "")]);
    repo.write("new.py", BAD);
    let refusal = world.shell("cd repo; git add new.py; echo > new.py; git commit -m New").fails(1);
    assert_has(&refusal, "new.py:5");
    assert_lacks(&refusal, "old.py");
    assert_has(&repo.baton(&["check", "--ci", "gitlab"]).ok(), "baton check --since \"$BASE\"");
}

#[test]
fn watching_sees_a_file_in_a_new_folder_and_outlives_a_wrong_setting() {
    let world = World::new();
    let repo = world.repo(&[("a.py", "")]);
    let watch = repo.start_baton(&["check", "--watch"]);
    until("the first look", || watch.stderr().contains("No findings."));
    repo.write(".baton/checks.yaml", "wrong: 1");
    until("the complaint", || watch.stderr().contains("unknown field"));
    repo.write(".baton/checks.yaml", "");
    repo.write("new/deep/b.py", BAD);
    until("the finding", || watch.stdout_bytes().starts_with(b"new/deep/b.py:5"));
}

/// Each grammar has its own name for a string, so there are three rules.
#[test]
fn the_rules_for_keys_in_code_know_the_same_keys() {
    let pack = include_str!("../../../control-plane/catalog/packs/security.yaml");
    let lines = pack.lines().filter(|line| line.contains("regex:") && line.contains("AKIA"));
    let patterns: Vec<_> = lines.map(|line| line.replace('"', "")).collect();
    assert_eq!(patterns, [patterns[0].as_str(); 3]);
}
