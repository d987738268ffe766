//! The steps that keep the record: before a deployment, after one that held, and after one that did not.

use anyhow::{bail, ensure};
use baton_proto::v1::{CreateTaskRequest, Deployment, DeploymentState, Priority, RecordDeploymentRequest, TaskType};
use baton_sop::Environment;
use serde_json::json;

use super::watch::Evidence;
use super::{Records, Rollout};
use crate::client::{new_request_id, persistently};
use crate::step::{git, json_variable, variable, write_outputs};

const MAX_NOTES_BYTES: usize = 60 << 10;

pub fn is_forced() -> bool {
    variable("FORCE") == "true"
}

pub fn last_verified(latest: &[Deployment]) -> Option<&Deployment> {
    latest.iter().find(|deployment| deployment.state() == DeploymentState::Verified)
}

pub fn check_version(version: &str, commit: &str, latest: &[Deployment]) -> anyhow::Result<()> {
    let remedy = "name another with `--input version=…`";
    ensure!(baton_sop::names::is_version(version), "`{version:.80}` cannot be a version: {remedy}");
    match latest.iter().find(|other| other.version == version && other.commit != commit) {
        Some(other) => bail!("{version} is the version of {:.10}: {remedy}", other.commit),
        None => Ok(()),
    }
}

/// It runs under the environment's lock, so what it finds there stays.
pub async fn begin(records: &Records, rollout: &Rollout) -> anyhow::Result<()> {
    let (Environment { name, approval, .. }, latest) =
        (rollout.environment()?, records.latest(&rollout.environment_name, 0).await?);
    let Deployment { version, commit, .. } = last_verified(&latest).cloned().unwrap_or_default();
    // Approvals can come in any order. Elsewhere, a trial of a branch must not hold up all later releases.
    let has_it = commit.is_empty() || git(&["merge-base", "--is-ancestor", &commit, "HEAD"]).is_ok();
    ensure!(
        has_it || approval.is_none() || is_forced(),
        "{name} has {version}, which this commit lacks: release a newer one, or pass `--input force=true`"
    );
    write_outputs(&json!({ "previous_version": version, "previous_commit": commit }))
}

pub async fn announce(records: &Records, rollout: &Rollout) -> anyhow::Result<()> {
    check_version(&rollout.new.name, &rollout.new.commit, &records.latest("", 0).await?)?;
    put(records, rollout, DeploymentState::Deploying).await
}

pub async fn success(records: &Records, rollout: &Rollout) -> anyhow::Result<()> {
    put(records, rollout, DeploymentState::Verified).await?;
    note!("{} is verified in {}.", rollout.new.name, rollout.environment_name);
    Ok(())
}

pub async fn incident(records: &Records, rollout: &Rollout) -> anyhow::Result<()> {
    let Rollout { environment_name: environment, new, previous, .. } = rollout;
    let (state, priority, outcome) = match variable("RECHECK").as_str() {
        "succeeded" => (DeploymentState::RolledBack, Priority::High, "was rolled back"),
        "failed" => (DeploymentState::Failed, Priority::Urgent, "still fails after its rollback"),
        _ => (DeploymentState::Failed, Priority::Urgent, "could NOT be rolled back"),
    };
    put(records, rollout, state).await?;

    let evidence = ["baseline", "verify", "monitor", "recheck"].into_iter().filter_map(Evidence::of_node);
    let before = if previous.name.is_empty() { "not known" } else { &previous.name };
    let run = variable("BATON_RUN");
    let mut paragraphs = vec![format!("The commit is {}, and the version before it is {before}.", new.commit)];
    paragraphs.push(variable("FAILURES"));
    paragraphs.extend(evidence.map(|evidence| evidence.to_string()));
    paragraphs.push(format!("`baton logs {run}` has the rest."));
    let request = CreateTaskRequest {
        project: records.project.clone(),
        request_id: new_request_id(),
        r#type: TaskType::Incident.into(),
        title: format!("{:.60} failed in {environment:.60}, and {outcome}", new.name),
        description: format!("{:.16000}", paragraphs.join("\n\n")),
        priority: priority.into(),
        dedupe: format!("rollout/{run}"),
        ..CreateTaskRequest::default()
    };
    let created = persistently(async || records.client.tasks().create_task(request.clone()).await).await?;
    let key = created.task.unwrap_or_default().key;
    let receipt = format!("{}. The incident: baton task show {key}", request.title);
    note!("{receipt}");
    write_outputs(&json!({ "task": key, "receipt": receipt }))
}

async fn put(records: &Records, rollout: &Rollout, state: DeploymentState) -> anyhow::Result<()> {
    let notes = variable("NOTES");
    let deployment = Deployment {
        environment: rollout.environment_name.clone(),
        version: rollout.new.name.clone(),
        state: state.into(),
        notes: notes[..notes.floor_char_boundary(MAX_NOTES_BYTES)].to_owned(),
        tasks: json_variable("TASKS")?,
        ..Deployment::default()
    };
    let request = RecordDeploymentRequest { project: records.project.clone(), deployment: Some(deployment) };
    Ok(persistently(async || records.client.releases().record_deployment(request.clone()).await).await.map(drop)?)
}
