//! Branches in the user's repository.

use std::fs;

use crate::harness::{World, assert_has};

const APPEND: &str = "
    inputs: { file: { default: notes.txt } }
    nodes:
      make: { run: echo $BATON_RUN >> $FILE, env: { FILE: '{{ inputs.file }}' } }
      ship: { needs: [make], deliver: branch, branch: result, message: Add a note }
";

#[test]
fn the_checkout_the_index_and_the_current_branch_are_untouched() {
    let world = World::new();
    let repo = world.repo(&[]);
    repo.write("staged.txt", "staged\n");
    repo.git(&["add", "staged.txt"]);
    repo.write("README.md", "edited\n");
    let state = || {
        ["index", "HEAD", "refs/heads/main", "../README.md"]
            .map(|file| fs::read(world.path("repo/.git").join(file)).unwrap())
    };
    let before = state();

    let mut run = world.command(&["run", &world.sop(APPEND)]);
    run.current_dir(&repo.path);
    let finished = world.background(run).wait();
    assert_has(&finished.stderr, "without your uncommitted changes to 2 files");
    assert_has(&finished.ok(), "on the branch result");

    assert!(state() == before);
    assert_eq!(repo.files("result"), ["README.md", "notes.txt"]);
    assert_eq!(repo.show("result:README.md"), "hello\n");
    assert_eq!(repo.git(&["log", "--format=%an <%ae> %s", "main..result"]), "Test <test@example.test> Add a note\n");
}

#[test]
fn a_delivery_keeps_what_is_on_the_branch_and_a_conflict_moves_nothing() {
    let world = World::new();
    let (repo, sop) = (world.repo(&[]), world.sop(APPEND));
    world.succeed(&sop, &repo.as_source());
    let first = repo.git(&["rev-parse", "result"]);
    let second = world.succeed(&sop, &["--repo", &repo.path, "--input", "file=other.txt"]);
    assert_eq!(repo.files("result"), ["README.md", "notes.txt", "other.txt"]);
    assert_eq!(second.node("ship").outputs["previous"], first.trim());

    let tip = repo.git(&["rev-parse", "result"]);
    assert_has(
        &world.finish(&sop, &repo.as_source()).node("ship").reason,
        "conflicts with the branch `result` in notes.txt",
    );
    assert_eq!(repo.git(&["rev-parse", "result"]), tip);
}

#[test]
fn a_branch_that_is_checked_out_is_never_moved_and_the_work_can_be_pulled() {
    let world = World::new();
    let repo = world.repo(&[]);
    repo.git(&["switch", "--quiet", "--create", "result"]);
    repo.git(&["config", "receive.denyCurrentBranch", "updateInstead"]);
    let status = world.finish(&world.sop(APPEND), &repo.as_source());
    assert_has(&status.node("ship").reason, "checked out");
    assert_eq!(repo.files("result"), ["README.md"]);

    let branch = world.baton(&["pull", &status.id, "--repo", &repo.path]).ok();
    assert_eq!(repo.files(branch.trim()), ["README.md", "notes.txt"]);
}

#[test]
fn an_empty_change_publishes_nothing() {
    let world = World::new();
    let repo = world.repo(&[]);
    world.succeed(&world.sop("nodes: { ship: { deliver: branch } }"), &repo.as_source());
    assert_eq!(repo.git(&["branch", "--format=%(refname:short)"]), "main\n");
}

#[test]
fn work_from_a_runner_elsewhere_comes_home_by_following_or_by_pull() {
    let world = World::new();
    let (repo, sop) = (world.repo(&[]), world.sop(APPEND));
    let _server = world.server("127.0.0.1:0");
    let _runner = world.runner("far", &[]);

    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_eq!(repo.show("result:notes.txt"), format!("{run}\n"));
    assert_eq!(world.baton(&["pull", &run, "--repo", &repo.path, "--branch", "copy"]).ok(), "copy\n");
    assert_eq!(repo.git(&["rev-parse", "copy"]), repo.git(&["rev-parse", "result"]));
    repo.git(&["fsck", "--no-dangling"]);
}
