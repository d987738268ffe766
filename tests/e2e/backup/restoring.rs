//! `baton backup` and `baton restore`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use baton_proto::v1::CreateBackupRequest;
use baton_proto::v1::backup_service_client::BackupServiceClient;
use nix::sys::signal::Signal;

use super::{SECRET, USES_SECRET, unpack};
use crate::harness::{ANY_PORT, Postgres, S3, World, assert_has, connect, until};

const WAITS: &str = "
    nodes:
      write: { run: echo draft > work.txt; echo kept > /baton/out/note, artifacts: { note: /baton/out/note } }
      accept: { needs: write, approval: Go on? }
      finish: { needs: accept, run: 'cat work.txt /baton/inputs/write/note; echo ${#TOKEN}', secrets: TOKEN }
      ship: { needs: finish, deliver: branch }
";
const LOAD: &str = "
    name: load
    nodes:
      print: { run: seq 30000; echo $BATON_RUN > made }
      nested: { needs: print, call: ./child.yaml }
";
const CHILD: &str = "{ name: child, nodes: { read: { run: cat made } } }";

/// The rows of each table, in no order.
fn rows(backup: &str) -> BTreeMap<String, BTreeSet<String>> {
    let tables = unpack(backup.as_ref()).into_iter().filter(|(path, _)| path.starts_with("tables/"));
    tables.map(|(path, lines)| (path, String::from_utf8(lines).unwrap().lines().map(str::to_owned).collect())).collect()
}

fn backup_under_load(world: &World) -> String {
    world.write("child.yaml", CHILD);
    let (sop, is_over, started) =
        (world.write("load.yaml", textwrap::dedent(LOAD)), AtomicBool::new(false), AtomicU32::new(0));
    std::thread::scope(|threads| {
        for _ in 0..4 {
            threads.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    let run = world.start(&sop, &[]);
                    started.fetch_add(1, Ordering::Relaxed);
                    world.watch(&run);
                }
            });
        }
        until("the load", || started.load(Ordering::Relaxed) >= 12);
        let taken = world.baton(&["backup", "busy.tar.zst"]);
        is_over.store(true, Ordering::Relaxed);
        taken.ok();
    });
    world.path("busy.tar.zst").display().to_string()
}

#[test]
fn a_backup_taken_under_load_restores_whole_onto_postgresql_and_its_runs_go_on() {
    let old = World::without_database();
    let (server, mut runner) = (old.server(ANY_PORT), old.runner("builder", &[]));
    old.baton_with_stdin(&["secret", "set", "TOKEN"], SECRET).ok();
    let mut ada = old.colleague("ada", &[]);
    let waiting = ada.start(&ada.sop(WAITS), &ada.repo(&[]).as_source());
    ada.until_node(&waiting, "accept", "waiting");
    let backup = backup_under_load(&old);
    drop(server);
    runner.signal(Signal::SIGTERM);
    runner.wait();

    let mut new = old.successor();
    new.use_database(Postgres::start());
    new.baton(&["restore", &backup]).ok();
    for (table, rows) in rows(&backup) {
        let count = new.database().query(&format!("SELECT COUNT(*) FROM {}", &table["tables/".len()..]));
        assert_eq!(count, (rows.len() + usize::from(table == "tables/audit")).to_string(), "{table}");
    }
    let _server = new.server(ANY_PORT);
    let runs = new.json(&["status", "--limit", "1000"]).as_array().unwrap().clone();
    assert!(
        runs.iter().any(|run| run["sop"] == "load" && run["end_time"].is_null()),
        "nothing was under way: {runs:?}"
    );

    // The same runner and the same login, at a new address.
    let _runner = old.runner_in("builder", &["--server", &new.login().server]);
    ada.set("BATON_SERVER", new.login().server);
    let numbers: String = (1..=30_000).map(|number| format!("{number}\n")).collect();
    for run in runs.iter().filter(|run| run["sop"] == "load").map(|run| run["id"].as_str().unwrap()) {
        let child = new.watch(run).node("nested").child_runs[0].clone();
        assert!(new.log(run, "print") == numbers, "the log of {run} is not whole");
        assert_eq!(new.log(&child, "read").trim(), run);
    }
    ada.baton(&["approve", &waiting, "accept"]).ok();
    ada.watch(&waiting);
    assert_eq!(ada.log(&waiting, "finish"), format!("draft\nkept\n{}\n", SECRET.len()));
    ada.baton(&["pull", &waiting, "--repo", "repo"]).ok();
    assert_eq!(ada.repo_at("repo").show(&format!("baton/{waiting}:work.txt")), "draft\n");
}

#[test]
fn every_value_survives_the_way_through_postgresql_and_s3_and_back() {
    let first = World::without_database();
    first.baton_with_stdin(&["secret", "set", "TOKEN", "--project", "wéb"], SECRET).ok();
    let sop = first.sop(&WAITS.replace("echo draft", r"seq 30000; printf '\0\377'; echo draft"));
    first.succeed(&sop, &["--yes", "--project", "wéb", "--repo", &first.repo(&[]).path]);
    let original = first.back_up("original");

    let (mut second, s3) = (first.successor(), S3::start());
    second.use_database(Postgres::start());
    second.set("BATON_BLOBS", s3.url());
    S3::KEYS.into_iter().for_each(|(name, value)| second.set(name, value));
    second.baton(&["restore", &original]).ok();
    let _second = second.server(ANY_PORT);
    let third = first.successor();
    third.baton(&["restore", &second.back_up("moved")]).ok();
    let _third = third.server(ANY_PORT);
    let last = third.back_up("last");

    // The others change whenever a control plane starts, or a runner is heard from.
    let (before, after) = (rows(&original), rows(&last));
    for table in before.keys().filter(|table| !["tables/installation", "tables/runners"].contains(&table.as_str())) {
        assert!(before[table].is_subset(&after[table]), "{table}: {:?} {:?}", before[table], after[table]);
    }
    let blobs = |backup: &str| unpack(backup.as_ref()).into_iter().filter(|(path, _)| path.starts_with("blobs/"));
    assert!(blobs(&original).count() >= 4 && blobs(&original).eq(blobs(&last)));
}

#[test]
fn a_backup_has_every_table() {
    let world = World::without_database();
    let _server = world.server(ANY_PORT);
    let database = rusqlite::Connection::open(world.path("home/server/baton.db")).unwrap();
    let mut query = database.prepare("SELECT 'tables/' || name FROM sqlite_schema WHERE type = 'table'").unwrap();
    let mut tables: BTreeSet<String> = query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    tables.retain(|table| !["tables/schema_version", "tables/trash", "tables/backups"].contains(&table.as_str()));
    assert_eq!(rows(&world.back_up("empty")).into_keys().collect::<BTreeSet<_>>(), tables);
}

#[test]
fn a_restore_that_cannot_be_whole_restores_nothing_and_can_be_repeated() {
    let old = World::up();
    let run = old.succeed(&old.sop("nodes: { job: { run: head -c 300000 /dev/urandom } }"), &[]).id;
    let backup = old.back_up("good");
    assert_has(&old.baton(&["backup", "good"]).fails(2), "exists");
    assert_has(&old.baton(&["restore", &backup]).fails(1), "in use by an installation");
    assert_has(&World::without_database().baton(&["restore", &backup]).fails(1), "another key");

    let (new, good) = (old.successor(), std::fs::read(&backup).unwrap());
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for bad in [&good[..good.len() / 2], &good[..good.len() - 1], &flipped, b"name: test", b""] {
        assert_has(&new.baton(&["restore", &new.write("bad", bad)]).fails(1), "nothing was restored");
    }
    new.baton(&["restore", &backup]).ok();
    let _server = new.server(ANY_PORT);
    assert!(new.log(&run, "job") == old.log(&run, "job"));
}

#[test]
fn a_new_ca_needs_no_key_and_shuts_every_earlier_credential_out() {
    let old = World::up();
    old.baton_with_stdin(&["secret", "set", "TOKEN"], SECRET).ok();
    let (run, token) = (old.succeed(&old.sop(USES_SECRET), &[]).id, old.token(&[]));
    let mut new = World::without_database();
    new.baton(&["restore", &old.back_up("backup"), "--new-ca"]).ok();
    assert_has(&new.finish(&new.sop(USES_SECRET), &[]).node("job").reason, "set it again");
    assert_eq!(new.log(&run, "job"), old.log(&run, "job"));
    assert_eq!(new.json(&["fleet", "list"]).as_array().unwrap().len(), 1);

    let fingerprint = new.login().token.rsplit_once('.').unwrap().1.to_owned();
    new.set("BATON_TOKEN", format!("{}.{fingerprint}", token.rsplit_once('.').unwrap().0));
    assert_has(&new.baton(&["whoami"]).fails(1), "was revoked");
}

#[tokio::test]
async fn retention_takes_no_blob_from_a_backup_that_is_under_way() {
    let world = World::up();
    let run = world.succeed(&world.sop("nodes: { job: { run: head -c 30M /dev/urandom } }"), &[]).id;
    let started = BackupServiceClient::new(connect(&world.login())).create_backup(CreateBackupRequest {}).await;
    let mut pieces = started.unwrap().into_inner();
    let mut archive = pieces.message().await.unwrap().unwrap().data.to_vec();
    world.baton(&["gc", "--older-than", "0s"]).ok();
    assert_has(&world.baton(&["logs", &run, "job"]).fails(1), "was removed");
    while let Some(piece) = pieces.message().await.unwrap() {
        assert_eq!(piece.missing_blob, "");
        archive.extend(piece.data);
    }
    let files = unpack(world.write("backup", archive).as_ref()).into_iter();
    assert!(files.filter(|(path, _)| path.starts_with("blobs/")).map(|(_, blob)| blob.len()).sum::<usize>() > 29 << 20);

    world.baton(&["gc"]).ok();
    assert_eq!(world.shell("find home/server/blobs -type f -size +10k").ok(), "");
}

#[test]
fn a_lost_blob_is_named_and_does_not_stop_the_backup() {
    let world = World::up();
    world.succeed(&world.sop("nodes: { job: { run: seq 100000 } }"), &[]);
    world.shell("rm -r home/server/blobs/logs").ok();
    assert_has(&world.baton(&["backup", "partial"]).fails(1), "has lost, such as logs/default/");
    world.successor().baton(&["restore", world.path("partial").to_str().unwrap()]).ok();
}
