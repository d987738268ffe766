//! Experiments, as they are printed.

use std::collections::BTreeMap;

use baton_proto::v1::{self, GetExperimentRequest, ListExperimentsRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::view::{Share, Word, non_empty, rfc3339};

#[derive(Serialize)]
pub struct Experiment {
    run: String,
    status: String,
    role: String,
    runtime: Option<String>,
    model: Option<String>,
    trials: u32,
    arms: Vec<Arm>,
    reason: Option<String>,
    ruling: Option<String>,
    adopted_as: Option<u32>,
    summary: String,
    create_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

#[derive(Serialize)]
struct Arm {
    version: Option<u32>,
    passes: Share,
    tasks: BTreeMap<String, Share>,
    usd: f64,
}

pub async fn list(context: &Context) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    let request = ListExperimentsRequest { project, ..Default::default() };
    let latest = client.golden().list_experiments(request).await?.into_inner().experiments;
    if context.json {
        return print::json(&latest.into_iter().map(Experiment::from).collect::<Vec<_>>());
    }
    let row = |experiment: &v1::Experiment| {
        let cost = print::usd(experiment.arms.iter().filter_map(|arm| arm.spend).map(|spend| spend.usd).sum());
        [experiment.run.clone(), subject_of(experiment), cost, print::one_line(&experiment.summary)]
    };
    let if_none = "No run has tried the golden tasks. `baton golden run` does.";
    Ok(print::table_or(if_none, ["RUN", "OF", "COST", "RESULT"], latest.iter().map(row))?)
}

pub async fn show(context: &Context, run: String) -> anyhow::Result<()> {
    let found = Client::connect(context)?.golden().get_experiment(GetExperimentRequest { run }).await?.into_inner();
    let experiment = found.experiment.unwrap_or_default();
    if context.json {
        return print::json(&Experiment { diff: non_empty(found.diff), ..experiment.into() });
    }
    say!("{}: {}\n", subject_of(&experiment), print::one_line(&experiment.summary))?;
    let cost_of = |arm: &v1::Arm| print::usd(arm.spend.unwrap_or_default().usd);
    let column = |arm: &v1::Arm| arm.passes.iter().map(ToString::to_string).chain([cost_of(arm)]).collect::<Vec<_>>();
    let names = experiment.tasks.iter().cloned().chain(["(cost)".to_owned()]);
    match &experiment.arms[..] {
        [old, new] => {
            let rows = names.zip(column(old)).zip(column(new)).map(|((task, old), new)| [task, old, new]);
            print::table(["TASK", "WITHOUT THE CHANGE", "WITH IT"], rows)?;
            say!("\n{}", print::harmless(format!("Reason: {}\n\n{}", experiment.reason, found.diff).trim_end()))?;
        }
        [only] if !experiment.evolution => print::table(["TASK", "PASSED"], names.zip(column(only)).map(Into::into))?,
        _ => {}
    }
    Ok(())
}

fn subject_of(v1::Experiment { role, runtime, model, arms, evolution, .. }: &v1::Experiment) -> String {
    let version = arms.first().filter(|arm| arm.version > 0).map(|arm| format!("v{}", arm.version)).unwrap_or_default();
    print::one_line(&format!("{}{role} {version} {runtime} {model}", if *evolution { "a change to " } else { "" }))
}

impl From<v1::Experiment> for Experiment {
    fn from(experiment: v1::Experiment) -> Self {
        let arm = |arm: &v1::Arm| Arm {
            version: Some(arm.version).filter(|&version| version > 0),
            passes: arm.total.into(),
            tasks: experiment.tasks.iter().cloned().zip(arm.passes.iter().map(|&share| Some(share).into())).collect(),
            usd: arm.spend.unwrap_or_default().usd,
        };
        Self {
            status: experiment.status().word(),
            arms: experiment.arms.iter().map(arm).collect(),
            ruling: Some(experiment.ruling()).filter(|ruling| *ruling != v1::Ruling::Unspecified).map(Word::word),
            run: experiment.run,
            role: experiment.role,
            runtime: non_empty(experiment.runtime),
            model: non_empty(experiment.model),
            trials: experiment.trials,
            reason: non_empty(experiment.reason),
            adopted_as: Some(experiment.adopted_as).filter(|&version| version > 0),
            summary: experiment.summary,
            create_time: rfc3339(experiment.create_time),
            diff: None,
        }
    }
}
