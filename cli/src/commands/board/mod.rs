//! `baton board`.

mod actions;
mod drawing;
mod live;
mod screen;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{IsTerminal, stdin, stdout};
use std::time::Duration;

use baton_proto::v1::set_board_limit_request::Subject;
use baton_proto::v1::{GetBoardRequest, GetBoardResponse, SetBoardLimitRequest, Task};
use baton_sop::{DONE, is_same_column};
use serde::Serialize;

use super::task::view;
use crate::arguments::{Cap, ago, cap, time};
use crate::client::Client;
use crate::context::Context;
use crate::lifeline::Lifeline;
use crate::print;
use crate::view::Word;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// How long a task stays in Done
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = time)]
    since: Duration,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Limit how many tasks start, so that no more come to a column or a person than that
    Limit {
        /// A number, or `none`
        #[arg(value_parser = limit)]
        limit: Cap<u32>,
        #[command(flatten)]
        subject: Limited,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Limited {
    /// The tasks in this column, with those on their way there
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The started tasks of each owner
    #[arg(long)]
    per_person: bool,
    /// Your own started tasks
    #[arg(long)]
    mine: bool,
}

#[derive(Default)]
struct Board {
    columns: Vec<Column>,
    limit_per_person: Option<u32>,
    own_limits: BTreeMap<String, u32>,
    stop: Option<String>,
}

struct Column {
    name: String,
    limit: Option<u32>,
    /// In the order in which they would start; in Done, the latest first.
    cards: Vec<Task>,
}

#[derive(Serialize)]
struct ColumnView<'a> {
    name: &'a str,
    limit: Option<u32>,
    tasks: Vec<view::Task>,
}

pub async fn run(context: &Context, Arguments { command, since }: Arguments) -> anyhow::Result<()> {
    let (client, project) = (Client::connect(context)?, context.project()?);
    if let Some(Command::Limit { limit: Cap(limit), subject }) = command {
        let subject = match subject.column {
            Some(name) => Subject::Column(name),
            None if subject.mine => Subject::Own(true),
            None => Subject::PerPerson(true),
        };
        client.board().set_board_limit(SetBoardLimitRequest { project, subject: Some(subject), limit }).await?;
        note!(
            "{}",
            if limit.is_some() { "The limit is set. Tasks that have started go on." } else { "There is no limit now." }
        );
        return Ok(());
    }
    let board = Board::fetch(&client, &project, since).await?;
    match context.json {
        true => board.print_json(),
        false if stdout().is_terminal() && stdin().is_terminal() => {
            live::show(&Lifeline::new(context, client), &project, since, board).await
        }
        false => {
            board.stop.iter().for_each(|stop| note!("{stop}"));
            board.print_plain()
        }
    }
}

fn limit(text: &str) -> Result<Cap<u32>, &'static str> {
    cap(text, |number| number.parse().ok()).ok_or("write a number, or `none`")
}

impl Board {
    async fn fetch(client: &Client, project: &str, since: Duration) -> anyhow::Result<Self> {
        let mut tasks = client.tasks_since(project, ago(Some(since))).await?;
        let board = client.board().get_board(GetBoardRequest { project: project.to_owned() }).await?.into_inner();
        let GetBoardResponse { columns, column_limits, limit_per_person, own_limits } = board;
        tasks.sort_by_key(|task| Reverse(task.priority));
        let column = |name: String| {
            let mut cards: Vec<_> = tasks.iter().filter(|task| is_same_column(&task.column, &name)).cloned().collect();
            if name == DONE {
                cards.sort_by_key(|task| Reverse(task.end_time.map(|time| (time.seconds, time.nanos))));
            }
            Column { limit: column_limits.get(&name.to_lowercase()).copied(), name, cards }
        };
        let stop = super::night::stop_of(client, project).await?;
        Ok(Self { columns: columns.into_iter().map(column).collect(), limit_per_person, own_limits, stop })
    }

    fn print_json(&self) -> anyhow::Result<()> {
        let columns = self.columns.iter().map(|Column { name, limit, cards }| ColumnView {
            name,
            limit: *limit,
            tasks: cards.iter().map(view::Task::from).collect(),
        });
        let (columns, Self { limit_per_person, own_limits, .. }) = (columns.collect::<Vec<_>>(), self);
        print::json(
            &serde_json::json!({ "columns": columns, "limit_per_person": limit_per_person, "own_limits": own_limits }),
        )
    }

    fn print_plain(&self) -> anyhow::Result<()> {
        for column in &self.columns {
            say!("{}", column.heading())?;
            for task in &column.cards {
                say!("  {}  {}  ({})", task.key, print::one_line(&task.title), facts_of(task))?;
                if let Some(block) = &task.block {
                    say!("    {} from {}: {}", cause_of(task), block.from, print::one_line(&block.reason))?;
                }
            }
        }
        for (person, limit) in self
            .limit_per_person
            .iter()
            .map(|limit| ("each person", limit))
            .chain(self.own_limits.iter().map(|(name, limit)| (name.as_str(), limit)))
        {
            say!("The limit for {person} is {limit}.")?;
        }
        Ok(())
    }
}

impl Column {
    fn heading(&self) -> String {
        let limit = self.limit.map(|limit| format!("/{limit}")).unwrap_or_default();
        format!("{} {}{limit}", self.name, self.cards.len())
    }
}

/// Its owner, and what else there is to say in a word.
fn facts_of(task: &Task) -> String {
    let facts = [task.owner.clone(), task.priority().word(), task.r#type().word(), print::usd_if_any(task.usd)];
    facts.into_iter().filter(|fact| !["", "normal", "feature"].contains(&fact.as_str())).collect::<Vec<_>>().join(" ")
}

fn cause_of(task: &Task) -> String {
    task.block.as_ref().map(|block| block.cause().word().replace('_', " ")).unwrap_or_default()
}
