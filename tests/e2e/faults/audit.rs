//! What must be true afterwards.

use std::collections::BTreeMap;

use baton_proto::token::Login;
use baton_proto::v1::{GetRunRequest, GetRunResponse, LogCursor, Node, NodeKind, Outcome, ReadLogRequest, RunStatus};

use super::load::{Submitted, insist};

#[derive(Debug, Default)]
pub struct Audited {
    passed_attempts: u32,
    lost_attempts: u32,
    log_bytes: usize,
    /// Failed by the cap on a node's losses, and said so.
    runs_given_up: u32,
}

/// The files that a node's needs have left, by name.
type Files = BTreeMap<String, String>;

#[tokio::main(flavor = "current_thread")]
pub async fn runs(login: &Login, runs: &[Submitted]) -> Audited {
    let mut audited = Audited::default();
    for Submitted { id, lines } in runs {
        let GetRunResponse { run, nodes, .. } = get(login, id).await;
        if run.unwrap().status() != RunStatus::Succeeded {
            assert!(nodes.iter().any(|node| node.reason.contains("before it were lost too")), "{id}: {nodes:#?}");
            audited.runs_given_up += 1;
        }
        let mut files = Files::new();
        for node in &nodes {
            // In the shape with three scripts, the first two run side by side.
            let is_beside = node.id == "b" && nodes.len() == 3;
            let handed = if is_beside { Files::new() } else { files.clone() };
            if let Some(child) = node.child_runs.first() {
                assert_eq!(node.child_runs.len(), 1, "{id} has called twice");
                files.extend(audited.script(login, child, &get(login, child).await.nodes[0], *lines, &handed).await);
            } else if node.kind() == NodeKind::Run {
                files.extend(audited.script(login, id, node, *lines, &handed).await);
            }
        }
    }
    audited
}

async fn get(login: &Login, id: &str) -> GetRunResponse {
    let request = GetRunRequest { run: id.to_owned(), ..GetRunRequest::default() };
    insist(login, "a run", async |mut runs| runs.get_run(request.clone()).await).await.into_inner()
}

impl Audited {
    /// Returns the file of the attempt that passed.
    async fn script(&mut self, login: &Login, run: &str, node: &Node, lines: usize, handed: &Files) -> Files {
        let mut left = Files::new();
        for attempt in &node.attempts {
            let (name, number) = (&node.id, attempt.number);
            assert!(left.is_empty(), "{run} {name} ran again after it had passed");
            let numbered =
                (1..=3).flat_map(|part| (1..=lines).map(move |line| format!("{run} {name} {number} {part} {line}\n")));
            let printed: String = handed.values().cloned().chain(numbered).collect();
            let log =
                log_of(login, LogCursor { run: run.to_owned(), node: name.clone(), attempt: number, offset: 0 }).await;
            self.log_bytes += log.len();
            match attempt.outcome() {
                Outcome::Passed => {
                    assert!(log == printed.as_bytes(), "the log of {run} {name} {number} is not exact");
                    left.insert(name.clone(), format!("{name} by {number}\n"));
                    self.passed_attempts += 1;
                }
                Outcome::Lost => {
                    assert!(
                        printed.as_bytes().starts_with(&log),
                        "the log of {run} {name} {number} has a gap or a repeat"
                    );
                    self.lost_attempts += 1;
                }
                _ => panic!("{run} {name}: {attempt:?}"),
            }
        }
        left
    }
}

async fn log_of(login: &Login, cursor: LogCursor) -> Vec<u8> {
    insist(login, "a log", async |mut runs| {
        let mut pieces = runs
            .read_log(ReadLogRequest { cursor: Some(cursor.clone()), follow: false, last_bytes: 0 })
            .await?
            .into_inner();
        let mut log = Vec::new();
        while let Some(piece) = pieces.message().await? {
            log.extend(piece.data);
        }
        Ok(log)
    })
    .await
}
