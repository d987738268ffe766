//! `baton diff`.

use std::io::IsTerminal;

use console::Style;

use crate::change::Change;
use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// Show the change as this node has it [default: the furthest work of the run]
    node: Option<String>,
    /// Print only a line for each changed file
    #[arg(long)]
    stat: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let change = Change::fetch(&Client::connect(context)?, &arguments.run, &arguments.node.unwrap_or_default()).await?;
    if context.json {
        return print::json(
            &serde_json::json!({ "summary": change.summary, "patch": String::from_utf8_lossy(&change.patch) }),
        );
    }
    if change.patch.is_empty() {
        note!("No file has changed.");
    } else if arguments.stat {
        say!("{}", print::harmless(&change.summary))?;
    } else if std::io::stdout().is_terminal() {
        change.lines_for(Style::new().for_stdout()).try_for_each(|line| say!("{line}"))?;
    } else {
        print::bytes(&change.patch)?;
    }
    Ok(())
}
