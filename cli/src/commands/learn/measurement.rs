//! The steps of `golden` and `golden-trial`.

use std::path::Path;

use baton_agents::refs;
use baton_checks::{Change, git, repositories_in};
use baton_proto::v1::{GetExperimentRequest, PlanMeasurementRequest, Share};
use serde::Deserialize;
use serde_json::json;

use super::trials_of;
use crate::client::{Client, persistently};
use crate::step::{json_variable, variable, write_outputs};

const SOLUTION_NODE: &str = "solution";
const MAX_PATCH_BYTES: usize = 24 << 10;

/// The SOP's inputs.
#[derive(Deserialize)]
struct Wish {
    role: String,
    version: u32,
    candidate: String,
    runtime: String,
    model: String,
    tasks: Vec<String>,
    trials: u32,
}

pub async fn plan(client: &Client, project: String) -> anyhow::Result<()> {
    let Wish { role, version, candidate, runtime, model, tasks, trials } = json_variable("WISH")?;
    let request = PlanMeasurementRequest {
        project,
        role,
        version,
        candidate,
        runtime,
        model,
        tasks,
        trials,
        validate_only: false,
    };
    let planned = persistently(async || client.golden().plan_measurement(request.clone()).await).await?;
    write_outputs(&json!({ "trials": trials_of(&planned.experiment.unwrap_or_default()) }))
}

pub fn protect(workspace: &Path) -> anyhow::Result<()> {
    let mut patch = Change::in_workspace(workspace, refs::BASE)?.patch()?;
    if patch.len() > MAX_PATCH_BYTES {
        patch.replace_range(patch.floor_char_boundary(MAX_PATCH_BYTES).., "\n[The rest is left out.]\n");
    }
    let solution = refs::of_node(SOLUTION_NODE);
    let has_solution = repositories_in(workspace).iter().all(|folder| git::commit_of(folder, &solution).is_some());
    let change = Change::in_workspace(workspace, if has_solution { &solution } else { refs::BASE })?;
    let protected: Vec<_> = variable("PROTECTED").lines().map(str::to_owned).collect();
    let protected = baton_checks::globs(&protected).map_err(anyhow::Error::msg)?;
    for path in change.undo_in_checks(refs::BASE, &variable("COMMANDS"), &protected)? {
        note!("Put back {}", path.display());
    }
    write_outputs(&json!({ "patch": patch }))
}

pub async fn sum(client: &Client) -> anyhow::Result<()> {
    let request = GetExperimentRequest { run: variable("BATON_RUN") };
    let found = persistently(async || client.golden().get_experiment(request.clone()).await).await?;
    let experiment = found.experiment.unwrap_or_default();
    let Share { count, total } = experiment.arms.first().and_then(|arm| arm.total).unwrap_or_default();
    note!("{}", experiment.summary);
    write_outputs(&json!({ "passed": count, "trials": total, "summary": experiment.summary }))
}
