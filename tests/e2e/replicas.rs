//! Several control planes on one PostgreSQL.

use crate::harness::{ANY_PORT, PATIENCE, Postgres, S3, Site, World, assert_has, assert_lacks, until};

fn on_postgres() -> World {
    let mut world = World::new();
    world.use_database(Postgres::start());
    world.set("BATON_BLOBS", world.path("blobs"));
    world
}

#[test]
fn a_client_on_one_replica_follows_and_steers_a_run_whose_runner_is_on_another() {
    let (mut world, site, s3) = (on_postgres(), Site::start(), S3::start());
    world.set("BATON_BLOBS", s3.url());
    S3::KEYS.into_iter().for_each(|(name, value)| world.set(name, value));
    let _first = world.server(ANY_PORT);
    let (_second, address) = world.replica("second");
    let _runner = world.runner("only", &["--server", &address]);
    world.baton_with_stdin(&["secret", "set", "WORD"], "sealed-by-the-first").ok();

    let (repo, defaults, wait) = (world.repo(&[]), site.allowed(), site.fetch("gate"));
    let sop = world.sop(&format!(
        "
        defaults: {defaults}
        nodes:
          make:
            run: echo ${{#WORD}}; {wait}; seq 50000; echo made > file
            secrets: [WORD]
            artifacts: {{ made: file }}
          accept: {{ needs: [make], approval: Go on? }}
          linger: {{ needs: [accept], run: cat file /baton/inputs/make/made; sleep 600 }}
        "
    ));
    let run = world.start(&sop, &repo.as_source());
    let mut follower = world.background(world.command(&["logs", &run, "make", "--follow"]));
    until("the first line", || follower.stdout_bytes() == b"19\n");
    site.open_gate();
    assert!(follower.wait().ok().lines().skip(1).eq((1..=50_000).map(|number| number.to_string())));
    assert_eq!(world.baton(&["artifact", &run, "make", "made"]).ok(), "made\n");
    assert_has(&world.baton(&["diff", &run]).ok(), "+made");

    world.baton(&["approve", &run, "accept"]).ok();
    world.until_logged(&run, "linger", "made\nmade\n");
    world.baton(&["cancel", &run]).ok();
    until("the runner to have stopped it", || world.baton(&["fleet", "list"]).ok().contains(" 0/"));

    assert!(s3.keys().iter().any(|key| key.starts_with("logs/")));
    world.baton(&["discard", &run]).ok();
    world.baton(&["gc", "--older-than", "0s"]).ok();
    assert!(matches!(&s3.keys()[..], [only] if only.starts_with("installation-")), "{:?}", s3.keys());
}

#[tokio::test]
async fn a_change_is_announced_to_the_other_replicas() {
    let mut world = on_postgres();
    let _server = world.server(ANY_PORT);
    let location = baton_store::Location::Url(world.database().url());
    let store = baton_store::Store::open(&location, Default::default()).await.unwrap();
    let mut listener = store.listen().await.unwrap().unwrap();
    let run = world.start(&world.sop("nodes: { ask: { approval: Go? } }"), &[]);
    let heard = tokio::time::timeout(PATIENCE, listener.next()).await;
    assert_has(&heard.unwrap().unwrap(), &run);
}

#[tokio::test]
async fn a_locked_run_holds_up_neither_the_timers_of_others_nor_its_runners_heartbeats() {
    let mut world = on_postgres();
    world.set("BATON_LEASE", "9s");
    let server = world.server(ANY_PORT);
    let location = baton_store::Location::Url(world.database().url());
    let store = baton_store::Store::open(&location, PATIENCE).await.unwrap();
    let locked = world.start(&world.sop("nodes: { nap: { wait: 2s }, job: { run: echo done } }"), &[]);
    let mut holder = store.write().await.unwrap();
    holder.lock_run(&locked).await.unwrap();

    let _runner = world.runner("only", &[]);
    // Longer than the half of a lease after which a stream counts as silent.
    world.succeed(&world.sop("nodes: { nap: { wait: 7s } }"), &[]);
    assert_lacks(&server.stderr(), "gone silent");

    holder.commit().await.unwrap();
    assert_eq!(world.watch(&locked).outcomes("job"), ["passed"]);
}

#[test]
fn a_replica_with_another_key_or_other_blobs_does_not_start() {
    let world = on_postgres();
    let _first = world.server(ANY_PORT);
    let key = std::fs::read_to_string(world.path("home/server/vault.key")).unwrap();
    let refusal = |variables: &[(&str, &str)]| {
        let mut command = world.command(&["server", "--listen", ANY_PORT]);
        command.env("BATON_HOME", world.path("second")).envs(variables.iter().copied());
        world.background(command).wait().fails(1)
    };
    assert_has(&refusal(&[]), "set BATON_VAULT_KEY");
    assert_has(&refusal(&[("BATON_VAULT_KEY", &key), ("BATON_BLOBS", "")]), "in another blob store");
    assert_has(&refusal(&[("BATON_BLOBS", "s3://bucket?endpoint=http://127.0.0.1:1")]), "AWS_ACCESS_KEY_ID");
    let unreachable = refusal(&[("BATON_DATABASE", "postgres://baton:hidden@127.0.0.1:1/baton")]);
    assert!(unreachable.contains("Connection refused") && !unreachable.contains("hidden"), "{unreachable}");
}

#[test]
fn a_database_outage_longer_than_the_lease_is_named_and_loses_no_attempt() {
    let (mut world, site) = (on_postgres(), Site::start());
    world.set("BATON_LEASE", "3s");
    let _server = world.server(ANY_PORT);
    let runner = world.runner("only", &[]);
    let (defaults, wait) = (site.allowed(), site.fetch("gate"));
    let run = world
        .start(&world.sop(&format!("defaults: {defaults}\nnodes: {{ job: {{ run: seq 2; {wait}; seq 3 4 }} }}")), &[]);
    let mut follower = world.background(world.command(&["logs", &run, "job", "--follow"]));
    until("the first lines", || follower.stdout_bytes() == b"1\n2\n");

    world.database().crash();
    assert_has(&world.baton(&["status", &run]).fails(1), "the database");
    until("a whole lease to pass", || runner.stderr().contains("frozen"));
    site.open_gate();
    world.database().start_again();
    assert_eq!(follower.wait().ok(), "1\n2\n3\n4\n");
    assert_eq!(world.status(&run).outcomes("job"), ["passed"]);
}
