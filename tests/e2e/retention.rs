//! What is removed when it is old, and what never is.

use serde_json::Value;

use crate::harness::{World, assert_has, until};

const WORK: &str = "edit: { run: seq 20000; echo $BATON_RUN > file, artifacts: { kept: file } }";

fn collect(world: &World) -> Value {
    serde_json::from_str(&world.baton(&["gc", "--older-than", "0s", "--json"]).ok()).unwrap()
}

/// How many files there are below a folder of `BATON_HOME`.
fn files_in(world: &World, folder: &str) -> usize {
    let entries = walkdir::WalkDir::new(world.path("home").join(folder)).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).count()
}

#[test]
fn a_delivered_run_keeps_only_its_record() {
    let world = World::new();
    let (repo, sop) =
        (world.repo(&[]), world.sop(&format!("nodes: {{ {WORK}, ship: {{ needs: [edit], deliver: branch }} }}")));
    let run = world.succeed(&sop, &repo.as_source()).id;
    assert_has(&world.baton(&["gc"]).ok(), "Freed 0 B.");
    let collected = collect(&world);
    assert_eq!(["logs", "snapshots", "repositories"].map(|key| &collected[key]), [1, 1, 1]);
    assert_eq!(files_in(&world, "server/blobs"), 1);

    assert_eq!(world.status(&run).outcomes("edit"), ["passed"]);
    assert_has(&world.baton(&["logs", &run, "edit"]).fails(1), "`retention.logs`");
    for command in [&["artifact", &run, "edit", "kept"][..], &["diff", &run], &["retry", &run, "edit"]] {
        assert_has(&world.baton(command).fails(1), "`retention.snapshots`");
    }
    world.succeed(&sop, &repo.as_source());
}

#[test]
fn a_live_run_keeps_all_that_it_and_its_ended_children_have() {
    let world = World::new();
    let repo = world.repo(&[]);
    world.write("child.yaml", format!("{{ name: child, nodes: {{ {WORK} }} }}"));
    let nodes =
        "work: { call: ./child.yaml }, ask: { needs: [work], approval: Go? }, use: { needs: [ask], run: cat file }";
    let run = world.start(&world.sop(&format!("nodes: {{ {nodes} }}")), &repo.as_source());
    let child = world.until_node(&run, "ask", "waiting").node("work").child_runs[0].clone();
    assert_eq!(collect(&world)["bytes"], 0);
    assert_has(&world.baton(&["discard", &run]).fails(1), "has not ended");
    assert_has(&world.baton(&["discard", &child]).fails(1), &run);

    // So that all has to come from the control plane.
    world.baton(&["down"]).ok();
    std::fs::remove_dir_all(world.path("home/runner/mirrors")).unwrap();
    world.baton(&["up"]).ok();
    world.baton(&["approve", &run, "ask"]).ok();
    world.baton(&["watch", &run]).ok();
    assert_eq!(world.log(&run, "use").trim(), child);
    assert!(world.log(&child, "edit").ends_with("20000\n"));
}

#[test]
fn undelivered_work_stays_until_it_is_pulled_or_discarded() {
    let world = World::new();
    let repo = world.repo(&[]);
    let sop = world.sop(&format!("nodes: {{ {WORK}, test: {{ needs: [edit], run: seq 20000; exit 1 }} }}"));
    let [pulled, discarded] = [(); 2].map(|()| world.finish(&sop, &repo.as_source()).id);
    assert_eq!(collect(&world)["oldest_undelivered"], serde_json::json!([pulled, discarded]));

    world.baton(&["retry", &discarded]).ok();
    world.baton(&["watch", &discarded]).fails(1);
    assert!(world.log(&discarded, "test").ends_with("20000\n"));
    let branch = world.baton(&["pull", &pulled, "--repo", &repo.path]).ok();
    assert_eq!(repo.show(&format!("{}:file", branch.trim())).trim(), pulled);
    let collected = collect(&world);
    assert_eq!(["snapshots", "undelivered", "repositories"].map(|key| &collected[key]), [1, 1, 0]);

    // The pulled commit was the first run's, and must be the next one's own.
    world.succeed(&world.sop("nodes: { job: { run: cat file } }"), &["--repo", &repo.path, "--ref", branch.trim()]);
    world.baton(&["discard", &discarded]).ok();
    collect(&world);
    assert_eq!(files_in(&world, "server/blobs"), 1);
}

#[test]
fn work_that_follows_a_delivery_is_undelivered_too() {
    let world = World::new();
    let repo = world.repo(&[]);
    let nodes = "ship: { needs: [edit], deliver: branch }, more: { needs: [ship], run: echo more > file }";
    let run = world.succeed(&world.sop(&format!("nodes: {{ {WORK}, {nodes} }}")), &repo.as_source()).id;
    assert_has(&world.baton(&["pull", &run, "--repo", &repo.path]).stderr, "--undelivered");
    assert_eq!(collect(&world)["undelivered"], 1);

    world.baton(&["pull", &run, "--repo", &repo.path, "--undelivered"]).ok();
    assert_eq!(repo.show(&format!("baton-work/{run}:file")), "more\n");
    assert_eq!(collect(&world)["snapshots"], 1);
}

#[test]
fn the_daemons_apply_retention_by_themselves() {
    let world = World::new();
    world.write("home/baton.toml", "[retention]\nlogs = '1s'\nsnapshots = 'forever'\ncaches = '1s'");
    let repo = world.repo(&[]);
    let sop = world.sop(
        "nodes: { job: { run: mkdir ~/kept; echo x | tee ~/kept/x, cache: [~/kept], artifacts: { a: README.md } } }",
    );
    let run = world.succeed(&sop, &repo.as_source()).id;
    until("the log to go", || world.baton(&["logs", &run, "job"]).code == Some(1));
    until("the runner's copies to go", || files_in(&world, "runner/mirrors") + files_in(&world, "runner/caches") == 0);
    assert_eq!(world.baton(&["artifact", &run, "job", "a"]).ok(), "hello\n");
    world.succeed(&sop, &repo.as_source());
}
