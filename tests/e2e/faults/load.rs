//! The runs: a steady number of them under way, through the API, as a patient client would keep them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use baton_proto::backoff::Backoff;
use baton_proto::dial::Connection;
use baton_proto::reason;
use baton_proto::token::Login;
use baton_proto::v1::create_run_request::Sop;
use baton_proto::v1::run_service_client::RunServiceClient;
use baton_proto::v1::{CreateRunRequest, DefinitionFile, WatchRunRequest};
use futures::{StreamExt, stream};
use tonic::Status;

use crate::harness::{PATIENCE, connect};

const UNDER_WAY: usize = 12;
/// A call that takes longer has met a control plane that is stopped.
const CALL_PATIENCE: Duration = Duration::from_secs(5);

/// A script prints the files that it was handed and lines that name its attempt, and leaves a file that names it too.
const SCRIPT: &str = r#"
x-script: &script |
  cat ./* 2> /dev/null || true
  for part in 1 2 3; do seq -f "$BATON_RUN $BATON_NODE $BATON_ATTEMPT $part %g" $LINES; sleep 0.2; done
  echo "$BATON_NODE by $BATON_ATTEMPT" > "$BATON_NODE"
"#;
const SHAPES: [&str; 3] = [
    "{ a: { run: *script }, b: { needs: [a], run: *script } }",
    "{ a: { run: *script }, b: { run: *script }, c: { needs: [a, b], run: *script, lock: one } }",
    "{ a: { wait: 1s }, b: { needs: [a], call: child }, c: { needs: [b], run: *script } }",
];
const CHILD: &str = "{ a: { run: *script } }";

#[derive(Default)]
pub struct Progress {
    pub has_seen_every_fault: AtomicBool,
    pub is_all_submitted: AtomicBool,
}

pub struct Submitted {
    pub id: String,
    /// In each of a script's three parts.
    pub lines: usize,
}

/// Returns once all have ended. There are more than `wanted` if it takes that to meet every fault.
#[tokio::main(flavor = "current_thread")]
pub async fn apply(login: &Login, wanted: usize, progress: &Progress) -> Vec<Submitted> {
    let numbers = (0..).take_while(|number| {
        let goes_on = *number < wanted || !progress.has_seen_every_fault.load(Ordering::Relaxed);
        progress.is_all_submitted.store(!goes_on, Ordering::Relaxed);
        goes_on
    });
    stream::iter(numbers).map(|number| submit_and_follow(login, number)).buffer_unordered(UNDER_WAY).collect().await
}

async fn submit_and_follow(login: &Login, number: usize) -> Submitted {
    // Large logs go to S3, and small ones into rows.
    let lines = if number.is_multiple_of(5) { 3000 } else { 3 };
    let file = |name: &str, nodes: &str| {
        let content = format!("name: {name}\ndefaults: {{ env: {{ LINES: '{lines}' }} }}{SCRIPT}nodes: {nodes}");
        DefinitionFile { path: format!("{name}.yaml"), content: content.into() }
    };
    let request = CreateRunRequest {
        project: format!("project-{}", number % 2),
        request_id: number.to_string(),
        sop: Some(Sop::SopFile(file("main", SHAPES[number % SHAPES.len()]))),
        sops: [("child".to_owned(), file("child", CHILD))].into(),
        ..CreateRunRequest::default()
    };
    let create = async |mut runs: RunServiceClient<Connection>| runs.create_run(request.clone()).await;
    let id = insist(login, &format!("run {number} to start"), create).await.into_inner().run.unwrap().id;

    let mut seen = 0;
    let follow = async |mut runs: RunServiceClient<Connection>| {
        let mut updates = runs.watch_run(WatchRunRequest { run: id.clone(), after_sequence: seen }).await?.into_inner();
        while let Some(message) = updates.message().await? {
            if let Some(baton_proto::v1::watch_run_response::Update::Event(event)) = message.update {
                seen += 1;
                assert_eq!(event.sequence, seen, "the events of {id} have a gap or a repeat");
            }
        }
        Ok(())
    };
    insist(login, &format!("the run {id} to end"), follow).await;
    Submitted { id, lines }
}

/// Repeats a call on new connections. Any error but an outage fails the test.
pub async fn insist<T>(
    login: &Login,
    what: &str,
    mut call: impl AsyncFnMut(RunServiceClient<Connection>) -> Result<T, Status>,
) -> T {
    let (began, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_millis(500)));
    loop {
        match tokio::time::timeout(CALL_PATIENCE, call(RunServiceClient::new(connect(login)))).await {
            Ok(Ok(answer)) => return answer,
            Ok(Err(status)) => assert!(reason::is_transient(&status), "waiting for {what}: {status:?}"),
            Err(_) => {}
        }
        assert!(began.elapsed() < PATIENCE * 2, "timed out waiting for {what}");
        backoff.pause().await;
    }
}
