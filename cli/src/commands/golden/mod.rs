//! `baton golden`.

pub mod results;

use std::num::NonZeroU32;
use std::path::PathBuf;

use baton_proto::v1::{
    self, AddGoldenTaskRequest, ListGoldenTasksRequest, PlanMeasurementRequest, RemoveGoldenTaskRequest,
};
use baton_sop::{Role, Suite, decode_text, names};
use serde::Serialize;

use super::run::Launch;
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::view::rfc3339;
use crate::{definitions, print};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Freeze a run's task, its base and the commands that judged it, and print its name
    Add(Add),
    /// List the golden tasks
    List,
    /// Show one, with its prompt and its commands
    Show { name: String },
    /// Remove one
    Remove { name: String },
    /// Try a role on the golden tasks, several times each
    Run(Measure),
    /// List the runs that have tried them, or show one
    Results { run: Option<String> },
}

#[derive(clap::Args)]
pub struct Add {
    /// The run's id
    run: String,
    /// The agent's node [default: the only one that has changed files]
    #[arg(long)]
    node: Option<String>,
    /// [default: its task's key, or else the run's id]
    #[arg(long)]
    name: Option<String>,
    /// A command that judges it, in place of the run's own; may be repeated
    #[arg(long = "judge", value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    commands: Vec<String>,
    /// Files that the agent's changes are undone in before it is judged, beyond the tests; may be repeated
    #[arg(long = "protect", value_name = "GLOB")]
    protected: Vec<String>,
}

#[derive(clap::Args)]
pub struct Measure {
    /// [default: that of the golden tasks, if they have only one]
    role: Option<String>,
    /// A version of its playbook [default: the one in force]
    #[arg(long, value_name = "N")]
    version: Option<NonZeroU32>,
    /// A role file to try in place of that version's
    #[arg(long)]
    file: Option<PathBuf>,
    /// [default: the role's]
    #[arg(long)]
    runtime: Option<String>,
    /// [default: the role's]
    #[arg(long)]
    model: Option<String>,
    /// Only this golden task; may be repeated [default: the role's, or all if it has none]
    #[arg(long = "task", value_name = "NAME")]
    tasks: Vec<String>,
    /// How often each is tried [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(*Suite::TRIALS.end())))]
    trials: Option<u32>,
    #[command(flatten)]
    launch: Launch,
}

#[derive(Serialize)]
struct Task {
    name: String,
    role: String,
    run: String,
    prompt: String,
    commands: Vec<String>,
    has_solution: bool,
    protected: Vec<String>,
    added_by: String,
    add_time: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    match command {
        Command::Add(arguments) => add(context, &client, arguments).await,
        Command::List => {
            let row =
                |Task { name, role, run, prompt, .. }| [name, role, run, format!("{:.70}", print::one_line(&prompt))];
            let if_none = "There are none. `baton golden add RUN` makes one.";
            print::list(context.json, suite(&client, project).await?, if_none, ["NAME", "ROLE", "FROM", "TASK"], row)
        }
        Command::Show { name } => {
            let suite = suite(&client, project).await?;
            let suggestion = || names::suggest(&name, suite.iter().map(|task| task.name.as_str()));
            let task = suite.iter().find(|task| task.name == name);
            show(context, task.ok_or_else(|| anyhow::anyhow!("there is no golden task `{name}`: {}", suggestion()))?)
        }
        Command::Remove { name } => {
            client.golden().remove_golden_task(RemoveGoldenTaskRequest { project, name }).await?;
            note!("Removed.");
            Ok(())
        }
        Command::Run(arguments) => measure(context, &client, arguments).await,
        Command::Results { run: Some(run) } => results::show(context, run).await,
        Command::Results { run: None } => results::list(context).await,
    }
}

async fn add(
    context: &Context,
    client: &Client,
    Add { run, node, name, commands, protected }: Add,
) -> anyhow::Result<()> {
    baton_checks::globs(&protected).map_err(usage)?;
    let request = AddGoldenTaskRequest {
        run,
        node: node.unwrap_or_default(),
        name: name.unwrap_or_default(),
        commands,
        protected,
    };
    let task = Task::from(client.golden().add_golden_task(request).await?.into_inner().task.unwrap_or_default());
    if context.json {
        return print::json(&task);
    }
    note!("{}", print::harmless(&judging_of(&task)));
    Ok(say!("{}", task.name)?)
}

fn show(context: &Context, task: &Task) -> anyhow::Result<()> {
    if context.json {
        return print::json(task);
    }
    let Task { name, role, run, added_by, prompt, .. } = task;
    let text =
        format!("{name}: work of `{role}` in the run {run}, added by {added_by}\n\n{prompt}\n\n{}", judging_of(task));
    Ok(say!("{}", print::harmless(&text))?)
}

fn judging_of(task: &Task) -> String {
    let commands: Vec<_> = task.commands.iter().map(|command| textwrap::indent(command, "    ")).collect();
    let tests = if task.has_solution {
        "the files that passed in the run"
    } else {
        "the base, since nothing passed in the run"
    };
    let protected = task.protected.iter().map(|glob| format!(", {glob}")).collect::<String>();
    format!(
        "It is judged by:\n\n{}\n\nThe tests{protected} and the check scripts come from {tests}.",
        commands.join("\n\n")
    )
}

async fn suite(client: &Client, project: String) -> anyhow::Result<Vec<Task>> {
    let request = ListGoldenTasksRequest { project, ..Default::default() };
    Ok(all_pages!(client.golden(), list_golden_tasks, request, tasks).into_iter().map(Task::from).collect())
}

async fn measure(context: &Context, client: &Client, wish: Measure) -> anyhow::Result<()> {
    let mut candidate = String::new();
    if let Some(path) = &wish.file {
        let file = definitions::read(path)?;
        definitions::warn(&Role::load(&file.path, &file.content)?.warnings);
        candidate = decode_text(&file.path, &file.content)?;
    }
    let check = PlanMeasurementRequest {
        project: context.project()?,
        role: wish.role.unwrap_or_default(),
        version: wish.version.map_or(0, NonZeroU32::get),
        candidate,
        runtime: wish.runtime.unwrap_or_default(),
        model: wish.model.unwrap_or_default(),
        tasks: wish.tasks,
        trials: wish.trials.unwrap_or_default(),
        validate_only: true,
    };
    let planned = client.golden().plan_measurement(check.clone()).await?.into_inner().experiment.unwrap_or_default();
    let v1::Experiment { role, runtime, model, tasks, trials, .. } = planned;
    note!("Trying `{role}` on {}. Each trial is a run, and `baton status RUN` says why one waits.", tasks.join(", "));
    let inputs = serde_json::json!({
        "role": role, "version": check.version, "candidate": check.candidate,
        "runtime": runtime, "model": model, "tasks": tasks, "trials": trials,
    });
    match wish.launch.start_by_name(context, "golden", inputs).await? {
        Some(run) => results::show(context, run).await,
        None => Ok(()),
    }
}

impl From<v1::GoldenTask> for Task {
    fn from(task: v1::GoldenTask) -> Self {
        let v1::GoldenTask { name, role, run, prompt, commands, has_solution, protected, added_by, add_time } = task;
        Self { name, role, run, prompt, commands, has_solution, protected, added_by, add_time: rfc3339(add_time) }
    }
}
