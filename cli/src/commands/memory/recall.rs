//! What was done with a lesson, or with a version of a playbook.

use std::collections::HashSet;

use baton_proto::v1::{ListUsesRequest, Performance, Recall};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{Word, non_empty, rfc3339};

#[derive(Serialize)]
struct Use {
    run: String,
    node: String,
    attempt: u32,
    task: Option<String>,
    role: String,
    appraisal: String,
    start_time: Option<String>,
}

pub async fn list_uses(context: &Context, request: ListUsesRequest) -> anyhow::Result<()> {
    let row = |Use { run, node, attempt, task, role, appraisal, start_time }| {
        [run, node, attempt.to_string(), task.unwrap_or_default(), role, appraisal, start_time.unwrap_or_default()]
    };
    let header = ["RUN", "NODE", "ATTEMPT", "TASK", "ROLE", "ITS WORK", "STARTED"];
    print::list(context.json, uses(context, request).await?, "No attempt has used it.", header, row)
}

/// After a revocation. The result is the runs, one a line.
pub async fn report(context: &Context, recall: Option<Recall>, request: ListUsesRequest) -> anyhow::Result<()> {
    let (Recall { tasks, pull_requests }, attempts) = (recall.unwrap_or_default(), uses(context, request).await?);
    let mut seen = HashSet::new();
    let runs: Vec<_> = attempts.iter().map(|it| &it.run).filter(|run| seen.insert(*run)).collect();
    if context.json {
        let report =
            serde_json::json!({ "runs": runs, "attempts": attempts, "tasks": tasks, "pull_requests": pull_requests });
        return print::json(&report);
    }
    note!("Revoked. {}", if runs.is_empty() { "No attempt has used it." } else { "These attempts have used it:" });
    for Use { run, node, attempt, .. } in &attempts {
        note!("  attempt {attempt} of `{node}` in {run}");
    }
    tasks.iter().chain(&pull_requests).for_each(|open| note!("Flagged {}", print::one_line(open)));
    Ok(runs.into_iter().try_for_each(|run| say!("{run}"))?)
}

async fn uses(context: &Context, request: ListUsesRequest) -> anyhow::Result<Vec<Use>> {
    let client = Client::connect(context)?;
    let shown = |performance: Performance| Use {
        appraisal: performance.appraisal().word(),
        run: performance.run,
        node: performance.node,
        attempt: performance.attempt,
        task: non_empty(performance.task),
        role: performance.role,
        start_time: rfc3339(performance.start_time),
    };
    Ok(all_pages!(client.memory(), list_uses, request, uses).into_iter().map(shown).collect())
}
