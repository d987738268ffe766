//! `baton task`.

pub mod detail;
pub mod view;
pub mod write;

use std::time::Duration;

use anyhow::{Context as _, bail};
use baton_proto::v1::{BlockCause, CommentOnTaskRequest, MoveTaskRequest, Task};
use baton_sop::{BACKLOG, DROPPED, is_same_column};

use self::detail::Detail;
use super::account;
use crate::arguments::{ago, time};
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::exit::usage;
use crate::print;
use crate::view::{Word, non_empty};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a task to the backlog, and print its key
    Add(Box<write::Add>),
    /// Show a task: its criteria, links, runs, thread and history, and what it asks of you
    Show { key: String },
    /// List the open tasks
    List(List),
    /// Take tasks out of the backlog; each starts once its blockers are done and the limits leave room
    Start {
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Move a card: back with a reason for the agent, or to Backlog, which cancels its run
    Move(Move),
    /// Give a task up, and cancel its run
    Drop {
        key: String,
        /// Why
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Add to a task's thread; an agent that works on it reads that at its next turn
    Comment {
        key: String,
        #[arg(required = true, allow_negative_numbers = true)]
        text: Vec<String>,
    },
    /// Change a task, its criteria, links or attachments
    Edit(Box<write::Edit>),
    /// Print an attachment's bytes
    Attachment { key: String, name: String },
}

#[derive(clap::Args)]
pub struct List {
    /// Also those that were done or dropped within this time, such as 12h or 30d
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Duration>,
    /// Also all that were done or dropped
    #[arg(long, conflicts_with = "since")]
    all: bool,
    /// Only those in this column
    #[arg(long)]
    column: Option<String>,
    /// Only this person's
    #[arg(long, value_name = "USER")]
    owner: Option<String>,
}

#[derive(clap::Args)]
pub struct Move {
    key: String,
    /// Such as Backlog, "In progress" or Done
    column: String,
    /// Why; a move back needs one, which is the feedback for the next try
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Pass the gates on the way that have no verdict; it takes a maintainer and a reason, and is audited
    #[arg(long = "override")]
    overrides: bool,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let to = |task, column: &str, reason: Option<String>| MoveTaskRequest {
        task,
        column: column.to_owned(),
        reason: reason.unwrap_or_default(),
        r#override: false,
    };
    match command {
        Command::Add(arguments) => write::add(context, *arguments).await,
        Command::Edit(arguments) => write::edit(context, *arguments).await,
        Command::Show { key } => show(context, key).await,
        Command::List(arguments) => list(context, arguments).await,
        Command::Start { keys } => start(context, keys).await,
        Command::Move(Move { column, .. }) if column.trim().is_empty() => Err(usage("name a column")),
        Command::Move(Move { key, column, reason, overrides }) => {
            let request = MoveTaskRequest { r#override: overrides, ..to(key, &column, reason) };
            report(context, &move_card(context, request).await?)
        }
        Command::Drop { key, reason } => report(context, &move_card(context, to(key, DROPPED, reason)).await?),
        Command::Comment { key, text } => comment(&Client::connect(context)?, key, text.join(" ")).await,
        Command::Attachment { key, name } => print_attachment(&Client::connect(context)?, key, &name).await,
    }
}

async fn show(context: &Context, key: String) -> anyhow::Result<()> {
    let detail = Detail::fetch(&Client::connect(context)?, key).await?;
    if context.json {
        return print::json(&view::TaskInFull::from(&detail));
    }
    say!("{}", detail.paragraphs().join("\n\n"))?;
    Ok(detail.how_to_reply().into_iter().try_for_each(|commands| say!("\n{commands}"))?)
}

async fn list(context: &Context, List { since, all, column, owner }: List) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    let mut tasks = match since {
        None if !all && column.is_none() => client.open_tasks(&project).await?,
        since => client.tasks_since(&project, ago(since)).await?,
    };
    tasks.retain(|task| column.as_ref().is_none_or(|column| is_same_column(column, &task.column)));
    tasks.retain(|task| owner.as_ref().is_none_or(|owner| owner.eq_ignore_ascii_case(&task.owner)));
    let row = |task: view::Task| {
        let column = task.block.map_or(task.column.clone(), |block| format!("{} ({})", task.column, block.cause));
        [
            task.key,
            column,
            task.r#type,
            task.priority,
            task.owner,
            print::usd_if_any(task.usd),
            print::one_line(&task.title),
        ]
    };
    let (tasks, if_none) =
        (tasks.iter().map(view::Task::from).collect(), "There are no such tasks. `baton task add` adds one.");
    print::list(context.json, tasks, if_none, ["KEY", "COLUMN", "TYPE", "PRIORITY", "OWNER", "COST", "TITLE"], row)
}

async fn start(context: &Context, keys: Vec<String>) -> anyhow::Result<()> {
    let mut started = Vec::new();
    for task in keys {
        let task = move_card(context, MoveTaskRequest { task, ..MoveTaskRequest::default() }).await?;
        note!("{}", standing(&task));
        started.push(view::Task::from(&task));
    }
    if context.json { print::json(&started) } else { Ok(()) }
}

async fn move_card(context: &Context, request: MoveTaskRequest) -> anyhow::Result<Task> {
    let client = Client::connect(context)?;
    // If the task cannot be read, the move says why.
    let project = task(&client, request.task.clone()).await.map(|task| task.project).unwrap_or_default();
    let call = async || client.tasks().move_task(request.clone()).await;
    let moved = account::with_one_added(context, &client, &project, call).await?;
    Ok(moved.into_inner().task.unwrap_or_default())
}

pub async fn comment(client: &Client, task: String, text: String) -> anyhow::Result<()> {
    let request = CommentOnTaskRequest { task, request_id: new_request_id(), text };
    Ok(persistently(async || client.tasks().comment_on_task(request.clone()).await).await.map(drop)?)
}

async fn print_attachment(client: &Client, key: String, name: &str) -> anyhow::Result<()> {
    let task = task(client, key).await?;
    let names = || baton_sop::names::suggest(name, task.attachments.iter().map(|attachment| attachment.name.as_str()));
    let found = task.attachments.iter().find(|attachment| attachment.name == name);
    let found = found.with_context(|| format!("{} has no attachment `{name}`: {}", task.key, names()))?;
    Ok(client.blobs(&task.project).download(&found.digest, &mut tokio::io::stdout()).await?)
}

async fn task(client: &Client, key: String) -> anyhow::Result<Task> {
    Ok(client.task(&key).await?.task.unwrap_or_default())
}

/// The id of a task's latest run.
pub async fn run_of(client: &Client, key: &str) -> anyhow::Result<String> {
    let mut found = client.task(key).await?;
    let Task { key, run, column, ready, block, .. } = found.task.unwrap_or_default();
    // Its latest run is then a cancelled one, or the merge of its blockers' work.
    if ready || block.is_some_and(|block| block.from == BACKLOG && block.cause() == BlockCause::Dependency) {
        bail!("{key} has not started yet: `baton task show {key}` says what it waits for, and lists any earlier runs");
    }
    // A card follows no run once that is cancelled.
    non_empty(run).or(found.runs.pop()).with_context(|| format!("{key} has no run: it is in {column}"))
}

fn report(context: &Context, task: &Task) -> anyhow::Result<()> {
    if context.json {
        return print::json(&view::Task::from(task));
    }
    note!("{}", standing(task));
    Ok(())
}

/// A sentence that says where its card is.
pub fn standing(Task { key, column, block, .. }: &Task) -> String {
    let Some(block) = block else { return format!("{key} is in {column}.") };
    let (cause, reason) = (block.cause().word().replace('_', " "), print::one_line(&block.reason));
    format!("{key} is in {column}, from {} ({cause}): {reason}", block.from)
}
