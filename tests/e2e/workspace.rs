//! From a local checkout to a sandbox, and back.

use crate::harness::{World, assert_has};

fn bytes_in_blobs(world: &World) -> u64 {
    let entries = walkdir::WalkDir::new(world.path("home/server/blobs")).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.metadata().unwrap().len()).sum()
}

#[test]
fn a_second_run_uploads_only_the_new_commits() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(1 << 20).collect();
    let repo = world.repo(&[("noise", &noise)]);
    let sop = world.sop("nodes: { look: { run: git rev-list --count HEAD; wc -c < noise } }");
    world.succeed(&sop, &repo.as_source());
    let after_first = bytes_in_blobs(&world);
    assert!(after_first > 500_000);

    repo.commit(&[("small", "new\n")]);
    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_eq!(world.log(&run, "look"), "2\n1048576\n");
    assert!(bytes_in_blobs(&world) - after_first < 2000);
}

#[test]
fn a_run_starts_from_any_ref_and_from_a_shallow_clone() {
    let world = World::new();
    let repo = world.repo(&[("version", "1\n")]);
    repo.commit(&[("version", "2\n")]);
    let sop = world.sop(
        "
        nodes:
          look: { run: cat version; git rev-list --count refs/baton/base; echo 3 > version }
          ship: { needs: [look], deliver: branch, branch: result }
    ",
    );
    let older = world.succeed(&sop, &["--repo", &repo.path, "--ref", "HEAD~1"]);
    assert_eq!(world.log(&older.id, "look"), "1\n1\n");

    let shallow = world.repo_at("shallow");
    repo.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", repo.path), &shallow.path]);
    let cut = world.succeed(&sop, &shallow.as_source());
    assert_eq!(world.log(&cut.id, "look"), "2\n1\n");
    assert_eq!(shallow.show("result:version"), "3\n");
}

#[test]
fn each_attempt_that_changes_files_adds_one_commit() {
    let world = World::new();
    let repo = world.repo(&[(".gitignore", "/build/\n")]);
    let sop = world.sop(
        "
        nodes:
          commits: { run: touch a; git add a; git commit -qm mine; touch b; git add b; git commit -qm mine }
          builds: { needs: [commits], run: mkdir build; touch build/output }
          look: { needs: [builds], run: git log --format=%s refs/baton/base..; ls }
    ",
    );
    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_eq!(world.log(&run, "look"), "commits, attempt 1\nREADME.md\na\nb\n");
}

#[test]
fn a_diff_applies_to_the_checkout() {
    let world = World::new();
    let repo = world.repo(&[("old", "bye\n")]);
    let sop = world.sop(r"nodes: { edit: { run: rm old; echo more >> README.md; printf '\0\1' > binary } }");
    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_has(&world.baton(&["diff", &run, "--stat"]).ok(), "3 files changed");
    repo.git(&["apply", &world.write("change.patch", world.baton(&["diff", &run]).ok())]);
    assert_eq!(repo.git(&["status", "--porcelain"]), " M README.md\n D old\n?? binary\n");
}
