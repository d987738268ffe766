//! `baton learn`: the steps of the SOPs that reflect, measure and evolve. Each takes its values from variables.

mod dossier;
mod evolution;
mod measurement;
mod reflection;

use baton_proto::v1::Experiment;

use crate::client::Client;
use crate::context::Context;
use crate::step::{explained, workspace};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Gather how RUN went, or else the runs of SINCE
    Gather,
    /// Add the LESSONS of a reflection
    File,
    /// Plan the trials of WISH
    Plan,
    /// Output a trial's patch, and undo it wherever it changes what COMMANDS judge by
    Protect,
    /// Output what the trials have come to
    Sum,
    /// Begin the evolution of ROLE, and gather its playbook, its scores and its runs
    Study,
    /// Plan the trials of CHANGE
    Propose,
    /// Lay the results out for the judge
    Compare,
    /// Rule on the change, given the judge's PREFERENCES
    Conclude,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let (workspace, project) = (workspace()?, context.project()?);
    let client = || Client::connect(context);
    let outcome = match command {
        Command::Gather => reflection::gather(&client()?, project).await,
        Command::File => reflection::file(&client()?, project).await,
        Command::Plan => measurement::plan(&client()?, project).await,
        Command::Protect => measurement::protect(&workspace),
        Command::Sum => measurement::sum(&client()?).await,
        Command::Study => evolution::study(&client()?, project).await,
        Command::Propose => evolution::propose(&client()?, project).await,
        Command::Compare => evolution::compare(&client()?, project).await,
        Command::Conclude => evolution::conclude(&client()?, project).await,
    };
    explained(outcome)
}

/// For a `for_each`. An evolution that proposes nothing has none.
fn trials_of(experiment: &Experiment) -> Vec<usize> {
    let arms = if experiment.evolution && experiment.arms.len() < 2 { 0 } else { experiment.arms.len() };
    (0..arms * experiment.tasks.len() * experiment.trials as usize).collect()
}
