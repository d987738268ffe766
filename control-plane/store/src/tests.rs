use baton_engine::placement::{Demand, Load, Profile};
use baton_engine::{Job, RunState, Timestamp};
use futures::TryStreamExt;
use tempfile::TempDir;

use crate::attempts::NewAttempt;
use crate::blobs::{Blobs, digest_of};
use crate::fleet::Runner;
use crate::runs::{Run, RunSpec};
use crate::{Store, Writer};

async fn open(folder: &TempDir) -> Store {
    Store::open_file(&folder.path().join("test.db")).await.unwrap()
}

async fn insert_run(db: &mut Writer, id: &str) -> Run {
    let run = Run {
        id: id.into(),
        project: "web".into(),
        sop: "fix".into(),
        sop_digest: String::new(),
        started_by: "admin".into(),
        caller: None,
        create_time: Timestamp(1),
        state: RunState::default(),
        sequence: 0,
    };
    assert!(db.insert_run(&run, &RunSpec::default(), id).await.unwrap());
    run
}

#[tokio::test]
async fn a_transaction_is_kept_whole_or_not_at_all() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder).await;
    insert_run(&mut store.write().await.unwrap(), "dropped").await;
    let mut db = store.write().await.unwrap();
    let kept = insert_run(&mut db, "kept").await;
    assert_eq!(store.read().await.unwrap().run("kept").await.unwrap(), None);
    db.commit().await.unwrap();
    store.close().await;

    let mut db = open(&folder).await.read().await.unwrap();
    assert_eq!(db.runs_before("web", None, 10).await.unwrap(), [kept]);
    assert_eq!(db.runs_before("other", None, 10).await.unwrap(), []);
}

#[tokio::test]
async fn equal_demands_form_one_queue_and_each_offer_has_a_higher_fence() {
    let folder = TempDir::new().unwrap();
    let mut db = open(&folder).await.write().await.unwrap();
    let run = insert_run(&mut db, "run").await;
    let runner = Runner { id: "r".into(), name: "r".into(), key_digest: String::new(), profile: Profile::default() };
    db.insert_runner(&runner, Timestamp(0)).await.unwrap();
    let (script, built_in) = (Demand { sandboxed: true, ..Demand::default() }, Demand::default());
    for (id, time, demand) in [("late", 9, &script), ("merge", 5, &built_in), ("early", 2, &script)] {
        let attempt = NewAttempt { id, ticket: None, number: None, job: &Job::Merge { parents: Vec::new() }, demand };
        db.insert_attempt(&run, attempt, Timestamp(time)).await.unwrap();
    }
    assert_eq!(db.queues().await.unwrap(), [built_in, script.clone()]);
    assert_eq!(db.head_of_queue(&script, 1).await.unwrap()[0].id, "early");

    for fence in [1, 2] {
        db.offer("early", "r").await.unwrap();
        assert_eq!(db.attempt("early").await.unwrap().unwrap().fence, fence);
        assert_eq!(db.loads().await.unwrap()["r"], Load { sandboxes: 1, built_in: 0 });
        db.withdraw_offers("r").await.unwrap();
    }
}

#[tokio::test]
async fn a_blob_is_stored_only_under_its_digest_and_only_for_its_project() {
    let folder = TempDir::new().unwrap();
    let blobs = Blobs::in_folder(folder.path()).unwrap();
    // Larger than one part of an upload.
    let bytes: Vec<u8> = (0..=250).cycle().take(6 << 20).collect();
    let (right, wrong) = (digest_of(&bytes), digest_of(b"other"));
    for (digest, size) in [(&right, Some(6 << 20)), (&wrong, None)] {
        let mut upload = blobs.upload("web", digest);
        upload.write(bytes.clone().into()).await.unwrap();
        assert_eq!(upload.finish().await.unwrap(), size);
        assert_eq!(blobs.size("web", digest).await.unwrap(), size);
    }
    let pieces: Vec<_> = blobs.read("web", &right).await.unwrap().unwrap().try_collect().await.unwrap();
    assert!(pieces.concat() == bytes);
    assert_eq!(blobs.size("other", &right).await.unwrap(), None);
}
