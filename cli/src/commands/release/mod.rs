//! `baton release`: the record of deployments, and the steps of the SOPs that make them.

mod plan;
mod probes;
mod record;
mod stages;
mod watch;

use anyhow::Context as _;
use baton_proto::v1::{self, ListDeploymentsRequest};
use baton_sop::{Environment, Release, Stage};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::print;
use crate::step::{explained, git, json_variable, variable, workspace};
use crate::view::{Word, rfc3339};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the latest deployments
    List {
        /// Only those to this one
        #[arg(long, value_name = "NAME")]
        environment: Option<String>,
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=200))]
        limit: u32,
    },
    /// Print the notes of one of the latest 200
    Notes { version: String },
    /// A step of the release SOPs, for use inside their sandboxes
    #[command(hide = true)]
    Step { step: Step },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Step {
    Plan,
    Build,
    Test,
    Lint,
    Security,
    Begin,
    Baseline,
    Announce,
    Deploy,
    Verify,
    Monitor,
    Record,
    Rebuild,
    Rollback,
    Recheck,
    Incident,
}

#[derive(Serialize)]
struct Deployment {
    environment: String,
    version: String,
    state: String,
    commit: String,
    tasks: Vec<String>,
    notes: String,
    run: String,
    time: Option<String>,
}

/// What a step is told of its release.
struct Rollout {
    profile: Release,
    /// Empty before the rollout.
    environment_name: String,
    new: Version,
    /// Both are empty if no earlier deployment is known.
    previous: Version,
}

#[derive(Clone)]
struct Version {
    name: String,
    commit: String,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    match command {
        Command::List { environment, limit } => {
            let latest = Records::open(context)?.latest(&environment.unwrap_or_default(), limit).await?;
            let row = |Deployment { environment, version, state, commit, tasks, run, time, .. }| {
                [time.unwrap_or_default(), environment, version, state, format!("{commit:.10}"), run, tasks.join(" ")]
            };
            let header = ["TIME", "ENVIRONMENT", "VERSION", "STATE", "COMMIT", "RUN", "TASKS"];
            let if_none = "Nothing was deployed yet. `baton run release` makes a release.";
            print::list(context.json, latest.into_iter().map(Deployment::from).collect(), if_none, header, row)
        }
        Command::Notes { version } => {
            let is_it = |it: &v1::Deployment| it.version.trim_start_matches('v') == version.trim_start_matches('v');
            let found = Records::open(context)?.latest("", 0).await?.into_iter().find(is_it);
            let found = found.with_context(|| format!("there is no version {version}: see `baton release list`"))?;
            match context.json {
                true => print::json(&Deployment::from(found)),
                false => Ok(say!("{}", print::harmless(found.notes.trim_end()))?),
            }
        }
        Command::Step { step } => {
            workspace()?;
            explained(take(context, step).await)
        }
    }
}

async fn take(context: &Context, step: Step) -> anyhow::Result<()> {
    let rollout = &Rollout::from_variables()?;
    match step {
        Step::Plan => plan::make(&Records::open(context)?, rollout).await,
        Step::Build => stages::build(rollout),
        Step::Test => stages::check(rollout, Stage::Test),
        Step::Lint => stages::check(rollout, Stage::Lint),
        Step::Security => stages::check(rollout, Stage::Security),
        Step::Begin => record::begin(&Records::open(context)?, rollout).await,
        Step::Baseline => watch::baseline(rollout).await,
        Step::Announce => record::announce(&Records::open(context)?, rollout).await,
        Step::Deploy => stages::deploy(rollout),
        Step::Verify => watch::verify(rollout).await,
        Step::Monitor => watch::soak(rollout).await,
        Step::Record => record::success(&Records::open(context)?, rollout).await,
        Step::Rebuild => stages::rebuild(rollout),
        Step::Rollback => stages::roll_back(rollout),
        Step::Recheck => watch::recheck(rollout).await,
        Step::Incident => record::incident(&Records::open(context)?, rollout).await,
    }
}

impl Rollout {
    fn from_variables() -> anyhow::Result<Self> {
        let profile: Option<Release> = json_variable("RELEASE_PROFILE")?;
        let commit = git(&["rev-parse", "HEAD"])
            .ok()
            .context("a release starts from a commit of one repository: pass `--repo`")?;
        Ok(Self {
            profile: profile.context("the project has no delivery profile: add `release` to .baton/project.yaml")?,
            environment_name: variable("RELEASE_ENVIRONMENT"),
            new: Version { name: variable("RELEASE_VERSION"), commit },
            previous: Version { name: variable("PREVIOUS_VERSION"), commit: variable("PREVIOUS_COMMIT") },
        })
    }

    fn environment(&self) -> anyhow::Result<&Environment> {
        let known = self.profile.environments.iter().map(|environment| environment.name.as_str());
        let (name, suggestion) = (&self.environment_name, baton_sop::names::suggest(&self.environment_name, known));
        self.profile.environment(name).with_context(|| format!("the profile has no environment `{name}`: {suggestion}"))
    }
}

impl Version {
    fn variables(&self) -> [(&'static str, &str); 2] {
        [("RELEASE_VERSION", &self.name), ("RELEASE_COMMIT", &self.commit)]
    }
}

/// The project's record of deployments.
struct Records {
    client: Client,
    project: String,
}

impl Records {
    fn open(context: &Context) -> anyhow::Result<Self> {
        Ok(Self { client: Client::connect(context)?, project: context.project()? })
    }

    /// An empty name stands for all environments, and 0 for a full page.
    async fn latest(&self, environment: &str, page_size: u32) -> anyhow::Result<Vec<v1::Deployment>> {
        let (project, environment) = (self.project.clone(), environment.to_owned());
        let request = ListDeploymentsRequest { project, environment, page_size, page_token: String::new() };
        Ok(self.client.releases().list_deployments(request).await?.into_inner().deployments)
    }
}

impl From<v1::Deployment> for Deployment {
    fn from(deployment: v1::Deployment) -> Self {
        let (state, time) = (deployment.state().word(), rfc3339(deployment.update_time));
        let v1::Deployment { environment, version, commit, tasks, notes, run, .. } = deployment;
        Self { environment, version, state, commit, tasks, notes, run, time }
    }
}
