//! Real builds, with default settings, in the toolchains on the runner's PATH.

use crate::harness::{World, assert_has, tool};

fn world_with_conda() -> World {
    let mut world = World::new();
    world.add_to_path(tool("conda/bin"));
    world
}

/// Returns the node's log.
fn build(files: &[(&str, &str)], script: &str) -> String {
    let world = world_with_conda();
    let repo = world.repo(files);
    let sop = world.sop(&format!("nodes: {{ test: {{ run: {script} }} }}"));
    world.log(&world.succeed(&sop, &repo.as_source()).id, "test")
}

#[test]
fn rust_builds_and_tests() {
    let files = [
        ("Cargo.toml", "[package]\nname = 'weeks'\nedition = '2021'\n"),
        (".gitignore", "/target\n"),
        ("src/lib.rs", "#[test]\nfn adds() { assert_eq!(std::thread::spawn(|| 52 + 1).join().unwrap(), 53); }\n"),
    ];
    assert_has(&build(&files, "cargo test --lib"), "1 passed");
}

#[test]
fn node_installs_and_tests() {
    let files = [
        ("package.json", r#"{ "dependencies": { "weeks": "file:weeks" }, "scripts": { "test": "node --test" } }"#),
        ("weeks/package.json", r#"{ "name": "weeks", "version": "1.0.0", "bin": "index.js" }"#),
        ("weeks/index.js", "#!/usr/bin/env node\nconsole.log('counted', module.exports = 53);\n"),
        ("weeks.test.js", "require('node:test')('counts', () => require('assert').equal(require('weeks'), 53));\n"),
    ];
    let log = build(&files, "npm install --offline && npm test && npm install --offline --global ./weeks && weeks");
    assert_has(&log, "pass 1");
    assert!(log.ends_with("counted 53\n"), "{log}");
}

#[test]
fn python_tests() {
    let test = "import multiprocessing\n\ndef test_counts(tmp_path):\n    assert multiprocessing.Pool(2).map(abs, [-53]) == [53]\n";
    assert_has(&build(&[("test_weeks.py", test)], "pytest"), "1 passed");
}

#[test]
fn go_builds_and_tests() {
    let test = "package weeks\n\nimport \"testing\"\n\nfunc TestCounts(t *testing.T) { t.Log(53) }\n";
    assert_has(&build(&[("go.mod", "module weeks\n"), ("weeks_test.go", test)], "go test -v"), "PASS: TestCounts");
}

#[test]
fn setup_starts_postgresql_for_its_node() {
    let world = world_with_conda();
    let sop = world.sop(
        "
        nodes:
          query:
            env: { PGDATA: /tmp/data }
            setup: initdb --no-sync > /dev/null 2>&1; pg_ctl start --silent --log /tmp/log -o '-k /var/run/postgresql'
            run: psql --host localhost --tuples-only --no-align --command 'select 6 * 7' postgres
    ",
    );
    assert_eq!(world.log(&world.succeed(&sop, &[]).id, "query"), "42\n");
}

#[test]
fn packages_of_pip_install_user_are_found_and_mavens_passwords_are_not() {
    let mut world = world_with_conda();
    let packages = world.shell("python -m site --user-site").ok();
    let packages = packages.trim().strip_prefix(world.path("").to_str().unwrap()).unwrap();
    world.write(&format!("{packages}/weeks.py"), "print(53)");
    world.write("user/.local/bin/weeks", "");
    world.write("user/maven/bin/m2.conf", "");
    let settings = world.write("user/maven/conf/settings.xml", "<password>dummy</password>");
    world.add_to_path(world.path("user/.local/bin"));
    world.add_to_path(world.path("user/maven/bin"));
    let script = format!("python -m weeks; cat {settings}");
    assert_eq!(world.baton(&["exec", "--", "sh", "-c", &script]).ok(), "53\n<settings/>\n");
}

const EDIT_LFS: &str = "
    nodes:
      edit: { run: git status --porcelain; head -c 7 kept.bin; echo changed > edited.bin; echo new > new.bin }
      look: { needs: [edit], run: head -c 7 edited.bin }
      ship: { needs: [look], deliver: branch, branch: result }
";

#[test]
fn lfs_files_are_filled_or_skipped_and_changes_to_them_come_home() {
    let world = world_with_conda();
    let repo = world.repo(&[]);
    world.shell("cd repo; git lfs install; git lfs track '*.bin'").ok();
    repo.commit(&[("kept.bin", "content\n"), ("edited.bin", "before\n")]);
    let sop = world.sop(EDIT_LFS);

    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_eq!([world.log(&run, "edit"), world.log(&run, "look")], ["content", "changed"]);
    assert_eq!(repo.git(&["diff", "--name-only", "main", "result"]), "edited.bin\nnew.bin\n");
    assert_has(&repo.show("result:new.bin"), "oid sha256:");
    assert_eq!(
        world.shell("cd repo; git switch -q result; cat edited.bin new.bin; git switch -q main").ok(),
        "changed\nnew\n"
    );

    world.shell("cd repo; git branch -D result; rm -r .git/lfs/objects").ok();
    let elsewhere = ["--repo", &repo.path, "--ref", "main", "--project", "other"];
    assert_has(
        &world.baton(&[&["run", &sop][..], &elsewhere].concat()).fails(1),
        "`edited.bin` is not in this clone's LFS store",
    );
    repo.write(".baton/project.yaml", "lfs: skip\n");
    assert_eq!(world.log(&world.succeed(&sop, &elsewhere).id, "edit"), "version");
}
