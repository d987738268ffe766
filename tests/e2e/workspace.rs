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

#[test]
fn an_ignored_file_that_the_node_added_to_git_is_handed_on() {
    let world = World::new();
    let repo = world.repo(&[(".gitignore", "*.log\n")]);
    let sop = world.sop(
        "
        nodes:
          make: { run: touch fixture.log noise.log; git add --force fixture.log }
          look: { needs: [make], run: git ls-files '*.log' }
    ",
    );
    assert_eq!(world.log(&world.succeed(&sop, &repo.as_source()).id, "look"), "fixture.log\n");
}

#[test]
fn git_describes_the_checkout_as_it_does_at_home() {
    let world = World::new();
    let repo = world.repo(&[]);
    repo.git(&["tag", "--annotate", "--message=One", "v1.0"]);
    repo.commit(&[("file", "")]);
    repo.git(&["tag", "nightly"]);
    let sop = world.sop("nodes: { look: { run: git describe; git describe --tags } }");
    assert_eq!(world.log(&world.succeed(&sop, &repo.as_source()).id, "look"), repo.git(&["describe"]) + "nightly\n");
}

#[test]
fn nothing_that_a_node_leaves_for_git_runs_on_the_host_or_stalls_it() {
    let world = World::unprivileged();
    let (repo, mark) = (world.repo(&[]), world.path("ran").display().to_string());
    let sop = world.sop(&format!(
        r#"
        nodes:
          plant:
            run: |
              git init -q nested
              for folder in . nested; do
                for key in core.fsmonitor filter.mine.clean filter.mine.smudge merge.mine.driver diff.mine.textconv; do
                  git -C $folder config $key "touch {mark}"
                done
                mkdir -p $folder/.git/hooks
                for hook in post-index-change reference-transaction pre-push; do
                  echo "touch {mark}" | install /dev/stdin $folder/.git/hooks/$hook
                done
                echo '* filter=mine diff=mine merge=mine' > $folder/.gitattributes
              done
              mkdir stalls locked; mkfifo stalls/.gitignore; touch stalls/file locked/file; chmod 0 locked
          other: {{ run: touch other }}
          look: {{ needs: [plant, other], run: 'true' }}
          ship: {{ needs: [look], deliver: branch, branch: result }}
        "#
    ));
    let run = world.succeed(&sop, &repo.as_source()).id;
    world.baton(&["diff", &run]).ok();
    assert!(!world.path("ran").exists());
    let expected = [".gitattributes", "README.md", "locked/file", "nested/.gitattributes", "other", "stalls/file"];
    assert_eq!(repo.files("result"), expected);
}

#[test]
fn a_name_that_git_cannot_store_fails_and_is_not_dropped() {
    let world = World::new();
    let status = world.finish(&world.sop("nodes: { make: { run: mkdir .GIT; touch .GIT/file } }"), &[]);
    assert_has(&status.node("make").reason, "git stores no file named `.GIT/file`");
}

#[test]
fn an_artifact_is_regular_files_with_no_link_at_any_level() {
    let world = World::new();
    let private = world.path("private").display().to_string();
    world.write("private/file", "host-file-text");
    let sop = world.sop(&format!(
        "
        defaults: {{ workspace: read, artifacts: {{ report: out/file }} }}
        nodes:
          last: {{ run: mkdir out; ln -s {private}/file out/file }}
          on-the-way: {{ run: ln -s {private} out }}
          inside: {{ run: mkdir -p out/file; ln -s {private} out/file/inner }}
          pipe: {{ run: mkdir out; mkfifo out/file }}
        "
    ));
    let status = world.finish(&sop, &[]);
    for node in &status.nodes {
        assert_has(&node.reason, if node.id == "pipe" { "not a regular file" } else { "symbolic link" });
        world.baton(&["artifact", &status.id, &node.id, "report"]).fails(1);
    }
}

#[test]
fn submodules_are_populated_and_keep_their_commits() {
    let world = World::new();
    let repo = world.repo(&[]);
    let script = "git config --global protocol.file.allow always
        for name in inner outer; do git init -q $name; echo $name > $name/name; done
        (cd inner; git add .; git commit -qm inner)
        (cd outer; git submodule -q add ../inner; git add .; git commit -qm outer)
        cd repo; git submodule -q add ../outer vendor/lib; git commit -qm lib";
    world.shell(script).ok();
    let sop = world.sop(
        "
        nodes:
          look:
            run: |
              git submodule --quiet update --init --recursive 2> /dev/null; git status --porcelain
              touch vendor/lib/name; cat vendor/lib/name vendor/lib/inner/name
          edit: { needs: [look], run: touch new; cd vendor/lib; echo edited > name; git commit -qam edit }
          ship: { needs: [edit], deliver: branch, branch: result }
    ",
    );
    assert_has(&world.baton(&["run", &sop, "--repo", &repo.path]).fails(1), "git submodule update --init --recursive");
    repo.git(&["submodule", "update", "--init", "--recursive"]);

    let status = world.succeed(&sop, &repo.as_source());
    assert_eq!(world.log(&status.id, "look"), "outer\ninner\n");
    assert_eq!(status.node("look").attempts[0].warnings, [""; 0]);
    assert_has(&status.node("edit").attempts[0].warnings[0], "submodule `vendor/lib`, such as to `name`");
    assert_eq!(repo.git(&["diff", "--name-only", "main", "result"]), "new\n");

    let sop = world.sop(
        "
        nodes:
          move: { run: git mv vendor/lib lib }
          bump: { run: git -C vendor/lib commit -q --allow-empty -m empty }
    ",
    );
    let status = world.finish(&sop, &repo.as_source());
    assert_has(&status.node("move").reason, "added a submodule at `lib` or moved one there");
    assert_has(&status.node("bump").attempts[0].warnings[0], "other commit of the submodule `vendor/lib`");

    repo.write(".baton/project.yaml", "submodules: skip\n");
    let run = world.succeed(&world.sop("nodes: { look: { run: ls vendor/lib } }"), &repo.as_source()).id;
    assert_eq!(world.log(&run, "look"), "");
}

mod as_root {
    use super::*;

    /// Each starts from what the one before has left.
    const EDITS: [&str; 17] = [
        "cp -p b/one b/two",
        "mkdir -p new/deep; touch added b/added new/deep/file",
        "rm added",
        "rm -r new; mv b/added b/renamed",
        "true",
        r"printf 'edited\r\n' >> first.txt",
        "echo '*.bat eol=crlf' >> .gitattributes",
        "cp run.bat as-it-was-laid",
        "rm -r e/*; git init -q e; touch e/new",
        "echo more >> a/one; rm a/two; chmod +x top; ln -s a link; touch 'a/*' ':(top)b' a/kept.o build/new",
        "git mv a moved; mkdir a; echo other > a/one",
        "rm -r b; mkdir -p b/deep; echo again > b/deep/one; rm top; mkdir top; touch top/inner; rm -r c; touch c",
        "git init -q moved/nested; touch moved/nested/file; git init -q d; touch d/new; mkfifo d/pipe",
        "rm .gitignore; touch now-kept.o; rm link; mkdir link; mv d/one d/deep/two link",
        "mkdir many; seq 300 | xargs -I{} touch many/{} d/{}; echo last > b/deep/one",
        "echo '*.o' > .gitignore; touch forced.o other.o; git add -f forced.o; rm -r many",
        "old=$(stat -c %y c); echo x > c; touch -d \"$old\" c; rm -r d; mv moved d",
    ];

    /// The kind of file system of each node's workspace, and the tree that it left.
    fn trees(edits: &[&str], overlays: bool) -> (Vec<String>, Vec<String>) {
        let world = World::new();
        world.write("home/baton.toml", format!("[sandbox]\noverlays = {overlays}"));
        let repo = world.repo(&[("top", "1"), ("build/tracked", "1"), ("e/old", "1"), ("run.bat", "1\n")]);
        let folders = ["a", "b", "c", "d", "b/deep", "d/deep"]
            .map(|folder| ["one", "two"].map(|name| format!("{folder}/{name}")));
        folders.iter().flatten().for_each(|path| repo.write(path, path));
        repo.commit(&[("first.txt", "1\r\n"), ("second.txt", "2\r\n")]);
        repo.write(".gitattributes", "*.txt text\n");
        repo.write(".gitignore", "*.o\nbuild\n");
        repo.git(&["add", ".gitattributes", ".gitignore"]);
        repo.git(&["commit", "-qm", "Rules that the files break"]);
        let mut nodes = serde_json::Map::new();
        for (number, edit) in edits.iter().chain(&["true"]).enumerate() {
            let needs = Vec::from_iter(number.checked_sub(1).map(|before| format!("n{before}")));
            let look = "stat -f -c %T .; git rev-parse 'HEAD^{tree}'; test -z \"$(git status --short ':!*.txt')$(find . ! -user agent)\"";
            nodes.insert(format!("n{number}"), serde_json::json!({ "needs": needs, "run": format!("{look}\n{edit}") }));
        }
        let sop = world.sop(&format!("nodes: {}", serde_json::Value::from(nodes.clone())));
        let run = world.succeed(&sop, &repo.as_source()).id;
        let two_lines = |node: &String| world.log(&run, node).lines().map(str::to_owned).collect::<Vec<_>>();
        nodes.keys().map(two_lines).map(|lines| (lines[0].clone(), lines[1].clone())).unzip()
    }

    #[test]
    fn an_overlay_and_a_plain_copy_give_the_same_snapshots() {
        let ((layered_kinds, layered), (plain_kinds, mut plain)) = (trees(&EDITS, true), trees(&EDITS, false));
        assert!(layered_kinds.iter().all(|kind| kind == "overlayfs") && layered_kinds != plain_kinds);
        assert_eq!(layered, plain);
        plain.dedup();
        assert_eq!(plain.len(), EDITS.len(), "each edit but `true` changes something");
    }

    /// On paths of which the repository has some, so that each kind of entry comes to replace each other kind.
    fn random_edit(random: &mut fastrand::Rng) -> String {
        let mut path = || {
            let names = [["a", "b", "new"], ["deep", "one", "new"], ["one", "two", "new"]];
            let depth = random.usize(1..=names.len());
            names.map(|choices| choices[random.usize(..choices.len())])[..depth].join("/")
        };
        let (first, second) = (path(), path());
        let make_room = format!("rm -rf {first}; mkdir -p $(dirname {first})");
        let edit = match random.u8(..8) {
            0..3 => format!("{make_room}; echo {} > {first}", random.u8(..)),
            3..5 => format!("rm -r {first}"),
            5 => format!("mv {second} aside; {make_room}; mv aside {first}"),
            6 => format!("{make_room}; ln -s ../d {first}"),
            _ => format!("chmod +x {first}"),
        };
        format!("{{ {edit}; }} 2> /dev/null || true")
    }

    #[test]
    fn random_edits_give_the_same_snapshots_in_both() {
        let mut random = fastrand::Rng::with_seed(1);
        let edits: Vec<_> = (0..60).map(|_| [(); 2].map(|()| random_edit(&mut random)).join("\n")).collect();
        let edits: Vec<_> = edits.iter().map(String::as_str).collect();
        let ((_, layered), (_, mut plain)) = (trees(&edits, true), trees(&edits, false));
        assert_eq!(layered, plain);
        plain.dedup();
        assert!(plain.len() > edits.len() / 2, "most edits change something");
    }
}
