//! `baton fleet`.

mod invites;
mod quotas;
mod runners;

use crate::client::Client;
use crate::context::Context;
use crate::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a join token for `baton runner --join`
    Invite(invites::Arguments),
    /// List the invites that a runner could still join with
    Invites,
    /// Let no more runners join with an invite
    Revoke {
        /// The invite's id, from `baton fleet invites`
        invite: String,
    },
    /// List the runners
    List,
    /// Let a runner finish its work, and give it no more
    Drain {
        /// The runner's name
        runner: String,
        /// Return only when it has finished
        #[arg(long)]
        wait: bool,
    },
    /// Give a drained runner work again
    Resume {
        /// The runner's name
        runner: String,
    },
    /// Revoke a runner's certificate at once; what it was doing runs again elsewhere
    Remove {
        /// The runner's name
        runner: String,
    },
    /// Show how projects share the fleet, or change the project's part
    Quota(quotas::Arguments),
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = &Client::connect(context)?;
    match command {
        Command::Invite(arguments) => invites::create(context, client, arguments).await,
        Command::Invites => invites::list(context, client).await,
        Command::Revoke { invite } => invites::revoke(client, invite).await,
        Command::List => runners::list(context, client).await,
        Command::Drain { runner, wait } => runners::drain(client, &runner, wait).await,
        Command::Resume { runner } => runners::resume(client, &runner).await,
        Command::Remove { runner } => runners::remove(client, &runner).await,
        Command::Quota(arguments) => quotas::run(context, client, arguments).await,
    }
}

/// Words in one cell of a table.
fn cell(words: &[String], if_none: &str) -> String {
    if words.is_empty() { if_none.to_owned() } else { print::one_line(&words.join(",")) }
}

fn pairs(labels: &std::collections::BTreeMap<String, String>) -> Vec<String> {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect()
}
