//! One suite for both databases, and one for both blob stores.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_engine::lease::{Phase, Presence};
use baton_engine::placement::{Demand, Owner, Quota};
use baton_engine::{Event, ForgeRequest, Job, NodeKey, Principal, RunStatus, Ticket, Timestamp};
use baton_store::attempts::NewAttempt;
use baton_store::blobs::{Blobs, digest_of};
use baton_store::holdings::Blob;
use baton_store::invites::Invite;
use baton_store::logs::{Chunk, LogKind};
use baton_store::outbox::Errand;
use baton_store::retention::Belongings;
use baton_store::runners::Runner;
use baton_store::runs::Run;
use baton_store::specs::RunSpec;
use baton_store::{Location, Store, Writer};
use futures::TryStreamExt;
use futures::future::join_all;
use tempfile::TempDir;

use crate::harness::{Postgres, S3};

const STALL: Duration = Duration::from_secs(60);

macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = super::TempDir::new().unwrap();
                super::$test(&format!("sqlite://{}/test.db", folder.path().display())).await;
            })*
        }

        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::Postgres::start().url()).await;
            })*
        }
    };
}

on_both_databases!(
    a_transaction_is_kept_whole_or_not_at_all,
    a_reader_sees_one_moment,
    writers_under_one_lock_lose_no_update,
    values_come_back_as_they_went_in,
    names_sort_by_their_bytes,
    equal_demands_form_one_queue_and_an_offer_is_made_once,
    a_named_lock_has_one_holder,
    letters_come_when_due_and_in_order,
    a_merge_goes_before_the_looks_that_have_waited_longer,
    an_invite_is_made_once_and_a_removed_runner_frees_its_name,
    a_family_reaches_what_it_holds_and_retention_leaves_trash,
);

async fn open(url: &str) -> Store {
    Store::open(&Location::Url(url.to_owned()), STALL).await.unwrap()
}

async fn insert_run(db: &mut Writer, id: &str) -> Run {
    let run =
        Run { id: id.into(), family: id.into(), project: "web".into(), started_by: "ada".into(), ..Run::default() };
    assert!(db.insert_run(&run, &RunSpec::default(), id).await.unwrap());
    run
}

async fn store_with_run(url: &str) -> (Store, Run) {
    let store = open(url).await;
    let mut db = store.write().await.unwrap();
    let run = insert_run(&mut db, "run").await;
    db.commit().await.unwrap();
    (store, run)
}

async fn insert_attempt(db: &mut Writer, run: &Run, id: &str, demand: &Demand) {
    let (job, warmth) = (&Job::Merge { parents: Vec::new() }, &BTreeMap::new());
    let attempt = NewAttempt { id, ticket: None, number: None, job, demand, warmth };
    db.insert_attempt(run, attempt, Timestamp(0)).await.unwrap();
}

fn runner(name: &str) -> Runner {
    Runner { id: name.into(), name: name.into(), ..Runner::default() }
}

async fn a_transaction_is_kept_whole_or_not_at_all(url: &str) {
    let store = open(url).await;
    insert_run(&mut store.write().await.unwrap(), "dropped").await;
    let mut db = store.write().await.unwrap();
    let kept = insert_run(&mut db, "kept").await;
    assert_eq!(store.read().await.unwrap().run("kept").await.unwrap(), None);
    db.commit().await.unwrap();
    store.close().await;

    let mut db = open(url).await.read().await.unwrap();
    assert_eq!(db.runs_before("web", &kept.sop, None, 10).await.unwrap().len(), 1);
    assert_eq!(db.runs_before("web", "", None, 10).await.unwrap(), [kept]);
    assert_eq!(db.runs_before("web", "other", None, 10).await.unwrap(), []);
    assert_eq!(db.runs_before("other", "", None, 10).await.unwrap(), []);
}

async fn a_reader_sees_one_moment(url: &str) {
    let (store, run) = store_with_run(url).await;
    let mut reader = store.read().await.unwrap();
    assert_eq!(reader.run("run").await.unwrap().as_ref(), Some(&run));
    let mut db = store.write().await.unwrap();
    db.update_run(&Run { sequence: 1, ..run.clone() }).await.unwrap();
    db.commit().await.unwrap();
    assert_eq!(reader.run("run").await.unwrap(), Some(run));
}

async fn writers_under_one_lock_lose_no_update(url: &str) {
    let (store, _) = store_with_run(url).await;
    let count_under_the_row = async |_| {
        let mut db = store.write().await.unwrap();
        let run = db.lock_run("run").await.unwrap().unwrap();
        db.update_run(&Run { sequence: run.sequence + 1, ..run }).await.unwrap();
        db.commit().await.unwrap();
    };
    let count_under_a_turn = async |_| {
        let mut db = store.write().await.unwrap();
        db.take_turn("counting").await.unwrap();
        let turn = db.turns().await.unwrap().into_values().sum::<u64>();
        db.put_turn(&Owner::default(), turn + 1).await.unwrap();
        db.commit().await.unwrap();
    };
    tokio::join!(join_all((0..30).map(count_under_the_row)), join_all((0..30).map(count_under_a_turn)));
    let mut db = store.read().await.unwrap();
    assert_eq!(db.run("run").await.unwrap().unwrap().sequence, 30);
    assert_eq!(db.turns().await.unwrap(), [(Owner::default(), 30)].into());
}

async fn values_come_back_as_they_went_in(url: &str) {
    let mut db = open(url).await.write().await.unwrap();
    let inputs = serde_json::json!({ "z": "nul \0 and 🦀", "a": [1.0, 1e300, u64::MAX] });
    let spec = RunSpec { inputs: serde_json::from_value(inputs).unwrap(), ..RunSpec::default() };
    let run = Run { id: "run".into(), project: "web".into(), ..Run::default() };
    let request: String = (0..100).map(|number| digest_of(&[number]) + "\0").collect();
    assert!(db.insert_run(&run, &spec, &request).await.unwrap());
    assert!(!db.insert_run(&Run { id: "again".into(), ..run.clone() }, &spec, &request).await.unwrap());
    assert_eq!(db.run_of_request("web", &request).await.unwrap(), Some(run));
    assert_eq!(db.run_spec("run").await.unwrap(), spec);

    let bytes: Vec<u8> = (0..=255).collect();
    db.insert_definition("web", "digest", &bytes).await.unwrap();
    assert_eq!(db.definition("web", "digest").await.unwrap(), bytes);
    let quota = Quota { weight: 3, max_running: Some(0), max_per_person: None };
    db.put_quota("web", quota).await.unwrap();
    assert_eq!(db.quotas().await.unwrap(), [("web".to_owned(), quota)].into());
}

async fn names_sort_by_their_bytes(url: &str) {
    let mut db = open(url).await.write().await.unwrap();
    for name in ["b", "B", "a-z", "aa", "é"] {
        db.insert_runner(&runner(name)).await.unwrap();
    }
    let listed = db.runners_after("B", Timestamp(0), 10).await.unwrap();
    assert_eq!(listed.iter().map(|runner| &runner.name).collect::<Vec<_>>(), ["a-z", "aa", "b", "é"]);
}

async fn equal_demands_form_one_queue_and_an_offer_is_made_once(url: &str) {
    let (store, run) = store_with_run(url).await;
    let mut db = store.write().await.unwrap();
    db.insert_runner(&runner("r")).await.unwrap();
    let (script, built_in) = (Demand { sandboxed: true, ..Demand::default() }, Demand::default());
    for (id, time, demand) in [("late", 9, &script), ("merge", 5, &built_in), ("early", 2, &script)] {
        insert_attempt(&mut db, &Run { create_time: Timestamp(time), ..run.clone() }, id, demand).await;
    }
    let queues = db.queues().await.unwrap();
    assert_eq!(queues.len(), 2);
    let (scripts, _) = queues.into_iter().find(|(_, demand)| *demand == script).unwrap();
    let head = db.head_of_queue(&scripts, 1).await.unwrap().remove(0);
    assert_eq!(head.id, "early");
    db.commit().await.unwrap();

    let offer = async |_| {
        let mut db = store.write().await.unwrap();
        let is_made = db.swap_hold(&head, &head.hold.offered_to("r").unwrap(), None).await.unwrap();
        db.commit().await.map(|()| is_made).unwrap()
    };
    assert_eq!(join_all((0..8).map(offer)).await.into_iter().filter(|is_made| *is_made).count(), 1);
    let mut db = store.read().await.unwrap();
    let [stray] = &db.stray_offers().await.unwrap()[..] else { panic!("the runner is not connected") };
    assert_eq!((stray.hold.phase, stray.hold.fence), (Phase::Offered, 1));
    assert_eq!(db.loads().await.unwrap().pop().map(|load| (load.demand, load.attempts)), Some((script.into(), 1)));
    assert_eq!(db.presences().await.unwrap(), [("r".to_owned(), Presence::default())]);
}

async fn a_named_lock_has_one_holder(url: &str) {
    let (store, run) = store_with_run(url).await;
    let mut db = store.write().await.unwrap();
    let [first, second] = [2, 1].map(|node| Ticket { node: NodeKey(node), number: 1 });
    db.claim_lock(&run, first, "lock", Timestamp(1)).await.unwrap();
    db.claim_lock(&run, second, "lock", Timestamp(2)).await.unwrap();
    for holder in [first, second] {
        assert_eq!(db.grant_lock("web", "lock").await.unwrap().unwrap().ticket(), holder);
        assert_eq!(db.grant_lock("web", "lock").await.unwrap(), None);
        db.give_up_lock("run", holder).await.unwrap();
        assert_eq!(db.free_locks("run", holder.node).await.unwrap(), ["lock"]);
    }
}

async fn letters_come_when_due_and_in_order(url: &str) {
    let (store, _) = store_with_run(url).await;
    let mut db = store.write().await.unwrap();
    for (due, event) in [(9, Event::Cancelled), (1, Event::Paused), (0, Event::Started), (1, Event::Withdrawn)] {
        db.post("web", "run", Timestamp(due), &Principal::System, &event).await.unwrap();
    }
    let letters = db.take_due_letters("run", Timestamp(5), 10).await.unwrap();
    let events: Vec<_> = letters.into_iter().map(|letter| letter.event).collect();
    assert_eq!(events, [Event::Started, Event::Paused, Event::Withdrawn]);
    assert!(db.runs_with_mail(Timestamp(8), 10).await.unwrap().is_empty());
    assert_eq!(db.next_letter_time(Timestamp(8)).await.unwrap(), Some(Timestamp(9)));
    assert_eq!(db.runs_with_mail(Timestamp(9), 10).await.unwrap(), ["run"]);
}

async fn an_invite_is_made_once_and_a_removed_runner_frees_its_name(url: &str) {
    let mut db = open(url).await.write().await.unwrap();
    let invite = Invite { id: "first".into(), expire_time: Timestamp(5), ..Invite::default() };
    db.insert_invite("hash", &invite).await.unwrap();
    assert_eq!(db.insert_invite("hash", &Invite { id: "repeat".into(), ..invite.clone() }).await.unwrap(), invite);
    assert_eq!(db.open_invites_after("", Timestamp(6), 9).await.unwrap(), []);
    assert_eq!(db.open_invites_after("", Timestamp(5), 9).await.unwrap(), [invite]);

    let namesake = Runner { id: "other".into(), ..runner("r") };
    assert!(db.insert_runner(&runner("r")).await.unwrap() && !db.insert_runner(&namesake).await.unwrap());
    db.update_runner(&Runner { removed: true, ..runner("r") }).await.unwrap();
    assert!(db.insert_runner(&namesake).await.unwrap());
    assert_eq!(db.runner_named("r").await.unwrap(), Some(namesake));
}

async fn a_family_reaches_what_it_holds_and_retention_leaves_trash(url: &str) {
    let (store, mut run) = store_with_run(url).await;
    let mut db = store.write().await.unwrap();
    let blob = |holder: &str| Blob {
        project: "web".into(),
        holder: holder.into(),
        digest: holder.into(),
        size: 7,
        history: false,
    };
    db.insert_hold("web", "run", "repository").await.unwrap();
    for (holder, is_in_reach) in [("run", true), ("repository", true), ("stranger", false)] {
        db.insert_blob(&blob(holder)).await.unwrap();
        assert_eq!(db.blob_in_reach("run", holder).await.unwrap(), is_in_reach.then(|| blob(holder)));
    }
    insert_attempt(&mut db, &run, "attempt", &Demand::default()).await;
    let mut attempt = db.attempt("attempt").await.unwrap().unwrap();
    let chunk = Chunk { start_offset: 0, end_offset: 3, data: Some(b"log".into()), blob_key: None };
    db.insert_chunk(&attempt, LogKind::Output, &chunk).await.unwrap();

    (run.state.status, run.state.end_time) = (RunStatus::Failed, Some(Timestamp(5)));
    db.update_run(&run).await.unwrap();
    assert!(db.is_family_live("run").await.unwrap());
    attempt.hold.phase = Phase::Ended;
    db.update_attempt(&attempt).await.unwrap();
    assert!(!db.is_family_live("run").await.unwrap());
    assert_eq!(db.ended_runs_with(Belongings::Logs, Timestamp(4), None, 9).await.unwrap(), []);
    assert_eq!(db.ended_runs_with(Belongings::Logs, Timestamp(5), None, 9).await.unwrap(), [run.clone()]);

    assert_eq!((db.remove_logs(&run, 9).await.unwrap(), db.remove_logs(&run, 9).await.unwrap()), (3, 0));
    assert_eq!(db.remove_snapshots(&run).await.unwrap(), 7);
    assert_eq!(db.ended_runs_with(Belongings::Snapshots, Timestamp(5), None, 9).await.unwrap(), []);
    assert!(!db.is_held("repository").await.unwrap());
    assert_eq!(db.trash_after("", 9).await.unwrap(), ["files/web/run", "logs/web/run-0"]);
}

#[tokio::test]
async fn a_transaction_that_stands_still_does_not_keep_its_locks() {
    let postgres = Postgres::start();
    let (other, _) = store_with_run(&postgres.url()).await;
    let stalling = Store::open(&Location::Url(postgres.url()), Duration::from_millis(500)).await.unwrap();
    let mut stalled = stalling.write().await.unwrap();
    stalled.lock_run("run").await.unwrap();
    assert!(other.write().await.unwrap().lock_run("run").await.unwrap().is_some());
    assert!(stalled.commit().await.unwrap_err().is_transient());
}

#[tokio::test]
async fn blobs_in_a_folder() {
    let folder = TempDir::new().unwrap();
    a_blob_is_whole_or_absent_and_goes_with_its_folder(Blobs::in_folder(folder.path()).unwrap()).await;
}

#[tokio::test]
async fn blobs_in_s3() {
    baton_proto::dial::install_crypto_provider();
    let (s3, keys) = (S3::start(), S3::KEYS.map(|(name, value)| (name.to_owned(), value.to_owned())));
    a_blob_is_whole_or_absent_and_goes_with_its_folder(Blobs::in_bucket(&s3.url(), keys).unwrap()).await;
    assert_eq!(s3.keys(), ["web/run-10/small"]);
}

async fn a_blob_is_whole_or_absent_and_goes_with_its_folder(blobs: Blobs) {
    // Larger than one part of an upload.
    let bytes: Vec<u8> = (0..=250).cycle().take(6 << 20).collect();
    for (key, digest, size) in
        [("wéb/run-1/right", digest_of(&bytes), Some(6 << 20)), ("wéb/run-1/wrong", digest_of(b"x"), None)]
    {
        let mut upload = blobs.upload(key);
        upload.write(bytes.clone().into()).await.unwrap();
        assert_eq!(upload.finish(&digest).await.unwrap(), size);
        assert_eq!(blobs.get(key).await.unwrap().is_some(), size.is_some());
    }
    let pieces: Vec<_> = blobs.read("wéb/run-1/right", 6 << 20).try_collect().await.unwrap();
    assert!(pieces.concat() == bytes && pieces.iter().all(|piece| piece.len() <= 1 << 20));

    blobs.put("web/run-10/small", "kept".into()).await.unwrap();
    for folder in ["wéb/run-1", "wéb/run-1", "web/run-1"] {
        blobs.remove_folder(folder).await.unwrap();
    }
    assert_eq!(blobs.get("wéb/run-1/right").await.unwrap(), None);
    assert_eq!(blobs.get("web/run-10/small").await.unwrap().unwrap(), "kept");
}

async fn a_merge_goes_before_the_looks_that_have_waited_longer(url: &str) {
    let ticket = Ticket { node: NodeKey(0), number: 1 };
    let request = ForgeRequest::Merge { heads: BTreeMap::new(), found_in: BTreeMap::new() };
    let merge = Errand::Answer { family: "r2".into(), run: "r2".into(), ticket, request: request.into() };
    let look = Errand::WatchPullRequests { family: "r1".into() };
    let store = open(url).await;
    let mut db = store.write().await.unwrap();
    db.put_errand("p", "web", &look, Timestamp(10)).await.unwrap();
    db.put_errand("p", "web", &merge, Timestamp(20)).await.unwrap();
    for (now, next) in [(15, look), (25, merge)] {
        assert_eq!(db.next_errand(Timestamp(now)).await.unwrap().unwrap().1, next.subject());
    }
}
