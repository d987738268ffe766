//! One module for each command, or for a few that belong together.

pub mod account;
pub mod analysis;
pub mod applied;
pub mod artifact;
pub mod backup;
pub mod board;
pub mod budget;
pub mod chat;
pub mod daemons;
pub mod diff;
#[cfg(target_os = "linux")]
mod doctor;
mod events;
#[cfg(target_os = "linux")]
pub mod exec;
pub mod fleet;
pub mod golden;
pub mod inbox;
pub mod init;
pub mod learn;
pub mod logs;
pub mod manual;
pub mod mcp;
pub mod memory;
pub mod night;
pub mod notify;
pub mod pack;
pub mod people;
pub mod plan;
pub mod playbook;
pub mod price;
pub mod proof;
pub mod pull;
pub mod release;
pub mod repo;
pub mod report;
pub mod retention;
pub mod run;
pub mod secret;
pub mod shell;
pub mod spec;
pub mod stack;
pub mod status;
pub mod steer;
pub mod task;
pub mod tracker;
pub mod trigger;
mod up;
pub mod upkeep;
pub mod usage;
pub mod validate;

use crate::arguments::{Arguments, Command};
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;

impl Command {
    /// The run that it shows or steers.
    fn run_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Status(status::Arguments { run, .. }) | Self::Usage(usage::Arguments { run, .. }) => run.as_mut(),
            Self::Watch(run::WatchArguments { run })
            | Self::Logs(logs::Arguments { run, .. })
            | Self::Diff(diff::Arguments { run, .. })
            | Self::Artifact(artifact::Arguments { run, .. })
            | Self::Approve(steer::Approve { run, .. })
            | Self::Reject(steer::Reject { run, .. })
            | Self::Answer(steer::Answer { run, .. })
            | Self::Cancel(steer::RunId { run })
            | Self::Pause(steer::RunId { run })
            | Self::Events(steer::RunId { run })
            | Self::Resume(steer::Resume { run, .. })
            | Self::Retry(steer::Retry { run, .. })
            | Self::Signal(steer::Signal { run, .. })
            | Self::Shell(shell::Arguments { run, .. })
            | Self::Pull(pull::Arguments { run, .. }) => Some(run),
            _ => None,
        }
    }
}

pub async fn dispatch(Arguments { mut command, json, project }: Arguments) -> anyhow::Result<()> {
    let context = &match command {
        Command::Gc(_) if project.is_some() => return Err(usage("`gc` is for all projects: leave `--project` out")),
        Command::Price(_) if project.is_some() => {
            return Err(usage("prices are for all projects: leave `--project` out"));
        }
        Command::Backup(_) | Command::Restore(_) if project.is_some() => {
            return Err(usage("a backup is of all projects: leave `--project` out"));
        }
        Command::Down | Command::Completions(_) | Command::Man(_) => Context::without_settings()?,
        _ => Context::load(project, json)?,
    };
    // A task's key has a hyphen, and no run's id has one.
    if let Some(name) = command.run_mut().filter(|name| name.contains('-')) {
        *name = task::run_of(&Client::connect(context)?, name).await?;
    }
    match command {
        Command::Run(arguments) => run::run(context, arguments).await,
        Command::Watch(arguments) => run::watch(context, arguments).await,
        Command::Status(arguments) => status::run(context, arguments).await,
        Command::Logs(arguments) => logs::run(context, arguments).await,
        Command::Diff(arguments) => diff::run(context, arguments).await,
        Command::Artifact(arguments) => artifact::run(context, arguments).await,
        Command::Approve(arguments) => steer::approve(context, arguments).await,
        Command::Reject(arguments) => steer::reject(context, arguments).await,
        Command::Answer(arguments) => steer::answer(context, arguments).await,
        Command::Cancel(arguments) => steer::cancel(context, arguments).await,
        Command::Pause(arguments) => steer::pause(context, arguments).await,
        Command::Resume(arguments) => steer::resume(context, arguments).await,
        Command::Retry(arguments) => steer::retry(context, arguments).await,
        Command::Signal(arguments) => steer::signal(context, arguments).await,
        Command::Events(arguments) => events::run(context, arguments).await,
        Command::Shell(arguments) => shell::run(context, arguments).await,
        Command::Chat(arguments) => chat::run(context, arguments).await,
        Command::Mcp(arguments) => mcp::run(context, arguments).await,
        Command::Task(command) => task::run(context, command).await,
        Command::Board(arguments) => board::run(context, arguments).await,
        Command::Inbox => inbox::run(context).await,
        Command::Night(command) => night::run(context, command).await,
        Command::Report(arguments) => report::run(context, arguments).await,
        Command::Memory(command) => memory::run(context, command).await,
        Command::Playbook(command) => playbook::run(context, command).await,
        Command::Golden(command) => golden::run(context, command).await,
        Command::Learn(command) => learn::run(context, command).await,
        Command::Proof(command) => proof::run(command),
        Command::Trigger(command) => trigger::run(context, command).await,
        Command::Notify(command) => notify::run(context, command).await,
        Command::Release(command) => release::run(context, command).await,
        Command::Upkeep(command) => upkeep::run(context, command).await,
        Command::Analysis(command) => analysis::run(context, command),
        Command::Spec(command) => spec::run(context, command).await,
        Command::Pack(command) => pack::run(context, command),
        Command::Init(arguments) => init::init(context, arguments),
        Command::Stack(arguments) => stack::run(context, arguments),
        Command::Schema(arguments) => manual::schema(arguments),
        Command::Plan(arguments) => plan::run(context, arguments),
        Command::Apply(arguments) => applied::apply(context, arguments).await,
        Command::Export(arguments) => applied::export(context, arguments).await,
        Command::Definition(command) => applied::run(context, command).await,
        Command::Pull(arguments) => pull::run(context, arguments).await,
        Command::Discard(arguments) => retention::discard(context, arguments).await,
        Command::Gc(arguments) => retention::collect(context, arguments).await,
        Command::Validate(arguments) => validate::run(context, arguments),
        Command::Account(command) => account::run(context, command).await,
        Command::Usage(arguments) => usage::run(context, arguments).await,
        Command::Budget(arguments) => budget::run(context, arguments).await,
        Command::Price(command) => price::run(context, command).await,
        Command::Repo(command) => repo::run(context, command).await,
        Command::Tracker(command) => tracker::run(context, command).await,
        Command::Secret(command) => secret::run(context, command).await,
        #[cfg(target_os = "linux")]
        Command::Exec(arguments) => exec::run(context, arguments).await,
        #[cfg(target_os = "linux")]
        Command::Doctor => doctor::run(context).await,
        Command::Fleet(command) => fleet::run(context, command).await,
        Command::Login(arguments) => people::login::log_in(context, arguments).await,
        Command::Console(arguments) => people::console::run(context, arguments).await,
        Command::Logout => people::login::log_out(context).await,
        Command::Whoami(arguments) => people::login::who_am_i(context, arguments).await,
        Command::User(command) => people::user::run(context, command).await,
        Command::Project(command) => people::project::run(context, command).await,
        Command::Token(command) => people::token::run(context, command).await,
        Command::Audit(arguments) => people::audit::run(context, arguments).await,
        Command::Backup(arguments) => backup::backup(context, arguments).await,
        Command::Restore(arguments) => backup::restore(context, arguments).await,
        Command::Completions(arguments) => manual::completions(arguments),
        Command::Man(arguments) => manual::man(arguments),
        Command::Up => up::up(context).await,
        Command::Down => up::down(context).await,
        Command::Server(arguments) => daemons::server(context, arguments).await,
        Command::Runner(arguments) => daemons::runner(context, arguments).await,
    }
}
