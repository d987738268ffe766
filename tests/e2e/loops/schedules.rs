//! Triggers that fire at times.

use std::collections::BTreeSet;

use serde_json::json;

use super::{ASKS, PASSES, TELLS_ITS_EVENT, text};
use crate::harness::{ANY_PORT, Background, Postgres, World, assert_has, skew_clock, until};

#[test]
fn a_time_that_the_clocks_skip_or_repeat_fires_once() {
    let world = World::new();
    world.add_trigger("night", PASSES, &["--cron", "30 2 * * *", "--zone", "Europe/Berlin"]);
    let next = |from| world.json(&["schedule", "next", "night", "--from", from, "--count", "2"]);
    assert_eq!(next("2027-03-27T12:00:00Z"), json!(["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]));
    assert_eq!(next("2027-10-30T12:00:00Z"), json!(["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]));
}

#[test]
fn a_trigger_that_could_not_work_is_refused() {
    let world = World::up();
    let (plain, needy) =
        (world.sop(PASSES), world.write("needy.yaml", format!("name: a\ninputs: {{ who: }}\n{PASSES}")));
    let cases: [(&[&str], &str); 7] = [
        (&[&plain, "--on", "run_failed", "--of", "relaese"], "did you mean `release`"),
        (&[&plain, "--cron", "0 2 * * *", "--zone", "Berlin"], "Europe/Berlin"),
        (&[&plain, "--cron", "0 2 30 2 *", "--zone", "UTC"], "no day that exists"),
        (&[&plain, "--every", "1ms"], "from a second to a year"),
        (&[&plain, "--push"], "baton repo add"),
        (&[&needy, "--every", "1h"], "who"),
        (&[&needy, "--alerts"], "who"),
    ];
    for (options, words) in cases {
        let refusal = world.baton(&[&["trigger", "add", "one"], options].concat());
        assert!(refusal.code != Some(0) && refusal.stderr.contains(words), "{refusal:#?}");
    }
    assert_eq!(world.json(&["trigger", "list"]), json!([]));
}

#[test]
fn of_two_replicas_one_is_killed_as_it_fires_and_each_time_has_one_run() {
    let mut world = World::without_database();
    world.use_database(Postgres::start());
    world.set("BATON_BLOBS", world.path("blobs"));
    let doomed = world.server(ANY_PORT);
    // The firing's transaction stops at its last write for as long as this table is empty.
    world.database().query(
        "CREATE TABLE gate (open int);
         CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN WHILE NOT EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NEW; END';
         CREATE TRIGGER stall AFTER UPDATE ON firings FOR EACH ROW EXECUTE FUNCTION wait_at_gate()",
    );
    world.add_trigger("tick", TELLS_ITS_EVENT, &["--every", "2s", "--catch-up", "all", "--overlap", "allow"]);
    let waiting = |event: &str| format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'");
    until("the first to be firing", || world.database().query(&waiting("PgSleep")) == "1");
    let (_second, _) = world.replica("second");
    until("the second to want the same firing", || world.database().query(&waiting("advisory")) == "1");
    drop(doomed);
    world.database().query("INSERT INTO gate VALUES (1)");

    let _first_again = world.server(ANY_PORT);
    world.until_firings("tick", "started", 5);
    world.baton(&["trigger", "pause", "tick"]).ok();
    let runs = world.json(&["status"]);
    let time_of = |run: &serde_json::Value| {
        let time: jiff::Timestamp = text(&world.watch(text(&run["id"])).outputs["event"]["time"]).parse().unwrap();
        time.as_millisecond()
    };
    let mut times: Vec<_> = runs.as_array().unwrap().iter().map(time_of).collect();
    times.sort_unstable();
    let steps: BTreeSet<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert_eq!(steps, [2000].into(), "{times:?}");
    let set: jiff::Timestamp = text(&world.json(&["trigger", "list"])[0]["set_time"]).parse().unwrap();
    assert!(times[0] - set.as_millisecond() < 3000, "the firing that was cut off is lost");
}

#[test]
fn times_that_were_missed_are_made_up_for_as_each_policy_says() {
    let world = World::without_database();
    let server = world.server(ANY_PORT);
    for policy in ["none", "once", "all"] {
        world.add_trigger(policy, PASSES, &["--every", "1h", "--catch-up", policy]);
    }
    drop(server);
    let later = || -> Background {
        let mut server = world.command(&["server", "--listen", ANY_PORT]);
        skew_clock(&mut server, "+210m");
        let server = world.background(server);
        until("the control plane", || server.stderr().contains("listening"));
        server
    };
    let server = later();
    world.until_firings("all", "started", 3);
    world.until_firings("once", "started", 1);
    assert_has(text(&world.until_firings("none", "skipped", 1)[0]["reason"]), "no control plane ran");

    drop(server);
    let _server = later();
    world.baton(&["trigger", "fire", "none"]).ok();
    world.until_fired("none", 1);
    assert_eq!(world.count_of(&["status"]), 3 + 1 + 1);
}

#[test]
fn a_firing_meets_the_last_run_as_its_policy_says() {
    let world = World::up();
    let fire_twice = |policy| {
        world.add_trigger(policy, ASKS, &["--every", "24h", "--overlap", policy]);
        world.baton(&["trigger", "fire", policy]).ok();
        let first = world.until_fired(policy, 1);
        world.baton(&["trigger", "fire", policy]).ok();
        first
    };
    let first = fire_twice("skip");
    assert_has(text(&world.until_firings("skip", "skipped", 1)[0]["reason"]), &first);

    let first = fire_twice("allow");
    world.until_fired("allow", 2);
    assert_eq!(world.status(&first).status, "waiting");

    let first = fire_twice("replace");
    world.until_fired("replace", 2);
    assert_eq!(world.status(&first).status, "cancelled");

    let first = fire_twice("queue");
    until("it to wait", || world.firings("queue", "pending").iter().any(|firing| !firing["reason"].is_null()));
    world.baton(&["approve", &first, "ask"]).ok();
    world.until_fired("queue", 2);
}

#[test]
fn each_run_has_the_newest_commit_and_the_newest_applied_sop() {
    let world = World::up();
    let repo = world.repo(&[("word", "one\n")]);
    world.baton(&["repo", "add", "web", &repo.path]).ok();
    let apply = |word: &str| {
        world.write(".baton/sops/say.yaml", format!("name: say\nnodes: {{ say: {{ run: cat word; echo {word} }} }}"));
        world.baton(&["apply"]).ok();
    };
    apply("old");
    world.baton(&["schedule", "add", "daily", "say", "--every", "24h", "--repo", "web"]).ok();
    repo.commit(&[("word", "two\n")]);
    apply("new");
    world.baton(&["schedule", "fire", "daily"]).ok();
    assert_eq!(world.log(&world.watch(&world.until_fired("daily", 1)).id, "say"), "two\nnew\n");
}

#[test]
fn one_whose_owner_has_left_starts_nothing_and_tells_the_maintainers() {
    let world = World::up();
    world.colleague("max", &["--role", "maintainer"]).add_trigger("daily", PASSES, &["--every", "24h"]);
    world.baton(&["user", "remove", "max"]).ok();
    world.baton(&["trigger", "fire", "daily"]).ok();
    world.until_firings("daily", "failed", 1);
    assert_has(&world.baton(&["inbox"]).ok(), "max may no longer start runs");
    assert_eq!(world.count_of(&["status"]), 0);
}
