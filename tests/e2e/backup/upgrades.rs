//! Data from earlier versions opens, and data from later ones is left alone. `scripts/keep-data` made the files in
//! kept/. Add one for each version of the schema, and change none.

use baton_store::SCHEMA_VERSION;
use serde_json::json;

use crate::harness::{ANY_PORT, Postgres, World, assert_has};

const KEPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/backup/kept");

fn with_kept(version: u32) -> World {
    let mut world = World::without_database();
    // Two copies must not race for the port that the folder remembers.
    world.set("BATON_LISTEN", ANY_PORT);
    world.shell(&format!("tar --extract --no-same-owner --file {KEPT}/schema-{version}.tar.gz")).ok();
    world
}

/// All that `scripts/keep-data` did is there, and its waiting run goes on.
fn goes_on(world: &World) {
    world.baton(&["up"]).ok();
    let runs = world.json(&["status"]);
    let run = runs.as_array().unwrap().iter().find(|run| run["started_by"] == "ada" && run["sop"] != "check").unwrap();
    assert_eq!(run["status"], "waiting");
    let run = run["id"].as_str().unwrap();
    assert_eq!(world.log(run, "build").lines().count(), 20_000);
    assert_eq!(world.baton(&["artifact", run, "build", "report"]).ok(), "built\n");
    assert_eq!(world.json(&["project", "members"])[0], json!({ "user": "ada", "role": "member" }));
    assert_eq!(world.json(&["account", "list"])[0]["name"], "main");
    assert_has(&world.audit().join("\n"), "user:admin secret_set TOKEN");

    world.baton(&["approve", run, "accept"]).ok();
    assert_has(&world.watch(run).node("accept").reason, "approved by ada, admin");
    assert_eq!(world.log(run, "publish"), "hello\nchanged\n12\n");
    assert_has(&world.baton(&["diff", run]).ok(), "+changed");
    let repository = &world.json(&["repo", "list"])[0];
    assert_eq!([&repository["name"], &repository["default_branch"]], ["shared", "main"]);
    its_tasks_go_on(world);
    its_loops_go_on(world);
    its_nights_go_on(world);
    let chat = world.json(&["chat", "--continue", "Again."]);
    assert_has(&world.change_of_turn(chat["id"].as_str().unwrap(), 2), "+hello\n+hello\n");
    assert_has(&world.baton(&["memory", "search", "cents"]).ok(), "Money is kept in cents.");
}

fn its_nights_go_on(world: &World) {
    assert_eq!(world.json(&["account", "list"])[0]["pace"]["allowance"], 5_000_000);
    // A pace needs hours, so they are still there.
    world.baton(&["account", "pace", "main", "--allowance", "6M"]).ok();
    assert_has(&world.baton(&["digest", "--project", "other"]).ok(), "It is kept stopped");
}

fn its_loops_go_on(world: &World) {
    assert_has(&world.baton(&["release", "list"]).ok(), "0.1.0    verified");
    assert_eq!(world.json(&["notify", "log", "team"])[0]["title"], "New task: T-3 Another");
    assert_eq!(
        world.json(&["trigger", "list"])[0]["when"],
        json!({ "kind": "cron", "expression": "0 9 29 2 *", "zone": "Europe/Berlin" })
    );
    world.baton(&["trigger", "fire", "leap"]).ok();
    assert_eq!(world.log(&world.watch(&world.until_fired("leap", 2)).id, "look"), "hello\n");
}

fn its_tasks_go_on(world: &World) {
    let shown = world.baton(&["task", "show", "T-1"]).ok();
    ["It is kept.", "Noted.", "Blocks T-2"].into_iter().for_each(|part| assert_has(&shown, part));
    assert_has(&world.baton(&["board"]).ok(), "Acceptance 1/3");
    world.accept("T-1");
    assert_eq!(world.log(&world.run_of("T-1"), "look"), "hello\n");
    world.until_column("T-2", "Acceptance");
    assert_eq!(world.add_task("Another", &[]), "T-3");
}

#[test]
fn every_kept_data_folder_opens_with_its_login() {
    for version in 1..=SCHEMA_VERSION {
        let world = with_kept(version);
        let token = world.login().token;
        goes_on(&world);
        assert_eq!(world.login().token, token);
    }
}

#[test]
fn every_kept_backup_restores_onto_postgresql() {
    for version in 1..=SCHEMA_VERSION {
        let mut world = with_kept(version);
        world.use_database(Postgres::start());
        world.shell("rm -r home/server/blobs home/server/baton.db").ok();
        world.baton(&["restore", "backup.tar.zst"]).ok();
        goes_on(&world);
    }
}

const FROM_THE_FUTURE: &str = "UPDATE schema_version SET version = version + 1";

#[test]
fn a_newer_sqlite_file_is_refused_untouched() {
    let world = World::without_database();
    world.baton(&["up"]).ok();
    world.baton(&["down"]).ok();
    let file = world.path("home/server/baton.db");
    rusqlite::Connection::open(&file).unwrap().execute_batch(FROM_THE_FUTURE).unwrap();
    let before = std::fs::read(&file).unwrap();
    assert_has(&world.baton(&["server"]).fails(1), "written by a newer Baton");
    assert!(std::fs::read(&file).unwrap() == before);
}

#[test]
fn a_newer_postgresql_database_is_refused_untouched() {
    let mut world = World::without_database();
    world.use_database(Postgres::start());
    drop(world.server(ANY_PORT));
    world.database().query(FROM_THE_FUTURE);
    // It moves with every transaction that writes.
    let next_transaction = "SELECT pg_snapshot_xmax(pg_current_snapshot())";
    let before = world.database().query(next_transaction);
    assert_has(&world.baton(&["server"]).fails(1), "written by a newer Baton");
    assert_eq!(world.database().query(next_transaction), before);
}
