//! The command line.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use baton_proto::v1::{EventKind, Priority};
use clap::{Parser, Subcommand};

use crate::commands::{
    account, analysis, applied, artifact, backup, board, budget, chat, daemons, diff, fleet, golden, init, learn, logs,
    manual, mcp, memory, night, notify, pack, people, plan, playbook, price, proof, pull, release, report, retention,
    run, secret, shell, spec, stack, status, steer, task, trigger, upkeep, usage, validate,
};

/// Leave coding agents working overnight on your own build hosts.
#[derive(Parser)]
#[command(name = "baton", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,

    /// The project to work in [default: the `name` in .baton/project.yaml, else default]
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    pub project: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a run of an SOP, and follow it
    Run(run::Arguments),
    /// Follow a run to its end
    Watch(run::WatchArguments),
    /// List the latest runs, or show one
    Status(status::Arguments),
    /// Print what a run's nodes printed
    Logs(logs::Arguments),
    /// Show a run's change as a patch
    Diff(diff::Arguments),
    /// Print an artifact's bytes; a folder comes as a tar archive
    Artifact(artifact::Arguments),
    /// Pass a node that waits for a person
    Approve(steer::Approve),
    /// Reject a node that waits for a person
    Reject(steer::Reject),
    /// Answer an agent's question
    Answer(steer::Answer),
    /// Cancel a run
    Cancel(steer::RunId),
    /// Let what runs finish, and start nothing new
    Pause(steer::RunId),
    /// End a pause, or raise a budget
    Resume(steer::Resume),
    /// Run nodes again with all that follows them, even in a run that has ended
    Retry(steer::Retry),
    /// Wake the nodes that wait for a signal
    Signal(steer::Signal),
    /// List what has happened in a run, and who did it
    Events(steer::RunId),
    /// Open a terminal in a sandbox on a node's files, and perhaps hand your changes to the run
    Shell(shell::Arguments),
    /// Bring a run's work into a local branch
    Pull(pull::Arguments),
    /// Give up runs' undelivered work, so that retention may remove it
    Discard(retention::Discard),
    /// Talk with an agent that has a sandboxed copy of the repository, and can use all of Baton
    Chat(chat::Arguments),
    /// Serve MCP on stdio, for an editor's agent; `baton mcp install` sets the editors up
    Mcp(mcp::Arguments),
    /// Add, read and move the tasks on the board
    #[command(subcommand)]
    Task(task::Command),
    /// Show the board: live in a terminal, and as plain columns in a pipe
    Board(board::Arguments),
    /// List all that waits for you, by what it unblocks
    Inbox,
    #[command(flatten)]
    Night(night::Command),
    /// Sum up the finished tasks: lead time, rework and cost, by SOP and by role; and compare the models
    Report(report::Arguments),
    /// Add, search, curate and revoke the lessons that agents are given
    #[command(subcommand)]
    Memory(memory::Command),
    /// See how roles do, let them evolve, and go through the versions of their playbooks
    #[command(subcommand)]
    Playbook(playbook::Command),
    /// Freeze runs as golden tasks, and measure roles and models on them
    #[command(subcommand)]
    Golden(golden::Command),
    /// The steps of the SOPs `reflect`, `golden` and `evolve`, for use inside their sandboxes
    #[command(subcommand, hide = true)]
    Learn(learn::Command),
    /// The steps of the `proof` SOP, for use inside its sandboxes
    #[command(subcommand, hide = true)]
    Proof(proof::Command),
    /// Start runs by themselves: on a schedule, a push, a webhook or an event; and open incidents for alerts
    #[command(subcommand, visible_alias = "schedule")]
    Trigger(trigger::Command),
    /// Be told what happens: in a chat, by email or by webhook
    #[command(subcommand)]
    Notify(notify::Command),
    /// See what was deployed where; `baton run release` makes a release
    #[command(subcommand)]
    Release(release::Command),
    /// The steps of the upkeep SOPs, for use inside their sandboxes
    #[command(subcommand, hide = true)]
    Upkeep(upkeep::Command),
    #[command(flatten)]
    Analysis(analysis::Command),
    /// Start and check the spec in .baton/spec, turn its plan into tasks, and settle its drift
    #[command(subcommand)]
    Spec(spec::Command),
    /// Install, list and remove packs of checks, SOPs, roles, skills and templates
    #[command(subcommand)]
    Pack(pack::Command),
    /// Start .baton/ with the repository's own commands, and perhaps with conventions and design tokens
    Init(init::Arguments),
    /// Show the commands that install, build and check the current folder
    Stack(stack::Arguments),
    /// Check SOPs, roles, skills, checks and project files, with no server
    Validate(validate::Arguments),
    /// Draw an SOP's graph, and play it through with given outcomes
    Plan(plan::Arguments),
    /// Print the JSON Schema of SOPs or of project.yaml, for editors
    Schema(manual::Schema),
    /// Publish .baton/ to the project
    Apply(applied::Apply),
    /// Write the project's applied definitions to .baton/
    Export(applied::Export),
    /// See, compare and restore applied definitions
    #[command(subcommand)]
    Definition(applied::Command),
    /// Manage model accounts
    #[command(subcommand)]
    Account(account::Command),
    /// Sum up what model requests have used and cost
    Usage(usage::Arguments),
    /// Show or set the most that the project may spend
    Budget(budget::Arguments),
    /// See and set what models cost
    #[command(subcommand)]
    Price(price::Command),
    /// Register the project's repositories, for pull requests, merges and `--repo NAME`
    #[command(subcommand)]
    Repo(crate::commands::repo::Command),
    /// Turn the labelled issues of a forge or of Jira into tasks
    #[command(subcommand)]
    Tracker(crate::commands::tracker::Command),
    /// Manage the project's secrets
    #[command(subcommand)]
    Secret(secret::Command),
    /// Run one command in a sandbox, on a copy of the current checkout
    #[cfg(target_os = "linux")]
    Exec(crate::commands::exec::Arguments),
    /// Build a real sandbox, and say what works here and how to mend what does not
    #[cfg(target_os = "linux")]
    Doctor,
    /// Join a team's control plane, with the word from `baton user invite`
    Login(people::login::Arguments),
    /// Open the console in a browser, signed in
    Console(people::console::Arguments),
    /// Revoke and forget the saved login
    Logout,
    /// Say which control plane commands go to, and as whom
    Whoami(people::login::WhoArguments),
    /// Invite and manage people
    #[command(subcommand)]
    User(people::user::Command),
    /// Manage projects, and who has which role in them
    #[command(subcommand)]
    Project(people::project::Command),
    /// Manage access tokens
    #[command(subcommand)]
    Token(people::token::Command),
    /// List who changed what
    Audit(people::audit::Arguments),
    /// Manage runners
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Remove the logs and snapshots of runs that ended long ago, now
    Gc(retention::Collect),
    /// Copy the whole installation into a file, while it works
    Backup(backup::Backup),
    /// Fill an empty database from a backup, on SQLite or PostgreSQL
    Restore(backup::Restore),
    /// Start a control plane and a runner on this machine, in the background
    Up,
    /// Stop them
    Down,
    /// Run a control plane in the foreground
    Server(daemons::ServerArguments),
    /// Run a runner in the foreground
    Runner(daemons::RunnerArguments),
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Write the man pages
    Man(manual::Man),
}

impl Command {
    pub fn is_daemon(&self) -> bool {
        matches!(self, Self::Server(_) | Self::Runner(_))
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Level {
    Low = Priority::Low as isize,
    Normal = Priority::Normal as isize,
    High = Priority::High as isize,
    Urgent = Priority::Urgent as isize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Event {
    Approval = EventKind::Approval as isize,
    Question = EventKind::Question as isize,
    Help = EventKind::Help as isize,
    Budget = EventKind::Budget as isize,
    RunSucceeded = EventKind::RunSucceeded as isize,
    RunFailed = EventKind::RunFailed as isize,
    RunCancelled = EventKind::RunCancelled as isize,
    TaskAdded = EventKind::TaskAdded as isize,
    TaskDone = EventKind::TaskDone as isize,
    TaskDropped = EventKind::TaskDropped as isize,
    Incident = EventKind::Incident as isize,
    Problem = EventKind::Problem as isize,
    SentBack = EventKind::SentBack as isize,
    LessonProposed = EventKind::LessonProposed as isize,
    PlaybookChanged = EventKind::PlaybookChanged as isize,
    Digest = EventKind::Digest as isize,
}

/// Parses `KEY=VALUE`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("write it as KEY=VALUE".to_owned()),
    }
}

pub fn time(text: &str) -> Result<Duration, &'static str> {
    crate::settings::parse_time(text).ok_or("write a time with a unit, like 12h or 30d")
}

/// For `--since`. `None` is all of the past.
pub fn ago(time: Option<Duration>) -> Option<prost_types::Timestamp> {
    let start = SystemTime::now().checked_sub(time?).unwrap_or(UNIX_EPOCH);
    Some(start.max(UNIX_EPOCH).into())
}

/// `None` for no cap.
#[derive(Clone, Copy)]
pub struct Cap<T>(pub Option<T>);

/// Parses `none`, or what `parse` takes.
pub fn cap<T>(text: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Cap<T>> {
    if text == "none" { Some(Cap(None)) } else { parse(text).map(|most| Cap(Some(most))) }
}
