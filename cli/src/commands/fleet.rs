//! `baton fleet`.

use std::collections::BTreeMap;

use baton_proto::token::JoinToken;
use baton_proto::v1::{self, CreateInviteRequest};
use serde::Serialize;

use crate::client::{Client, new_request_id};
use crate::context::Context;
use crate::{print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a join token that works once, for a day
    Invite,
    /// List the runners
    List,
}

#[derive(Serialize)]
struct Runner {
    id: String,
    name: String,
    connected: bool,
    slots: u32,
    busy: u32,
    labels: BTreeMap<String, String>,
    runtimes: Vec<String>,
    limits: Vec<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    match command {
        Command::Invite => invite(context, &client).await,
        Command::List => list(context, &client).await,
    }
}

async fn invite(context: &Context, client: &Client) -> anyhow::Result<()> {
    let invite = client.fleet().create_invite(CreateInviteRequest { request_id: new_request_id() }).await?.into_inner();
    let address = invite.token.parse::<JoinToken>()?.server;
    if address.parse::<std::net::SocketAddr>().is_ok_and(|address| address.ip().is_loopback()) {
        note!("The control plane listens on {address}, so only a runner on its own machine can join.");
    }
    if context.json {
        return print::json(
            &serde_json::json!({ "token": invite.token, "expires": view::rfc3339(invite.expire_time) }),
        );
    }
    Ok(say!("{}", invite.token)?)
}

async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let runners: Vec<_> = client.runners().await?.into_iter().map(Runner::from).collect();
    if context.json {
        return print::json(&runners);
    }
    if runners.is_empty() {
        note!("No runner has joined. `baton fleet invite` prints a token for `baton runner --join`.");
        return Ok(());
    }
    let list = |words: Vec<String>| if words.is_empty() { "-".to_owned() } else { print::one_line(&words.join(",")) };
    let rows = runners.into_iter().map(|runner| {
        let labels = runner.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let state = if runner.connected { "connected" } else { "away" };
        let slots = format!("{}/{}", runner.busy, runner.slots);
        [runner.name, state.to_owned(), slots, list(runner.runtimes), list(runner.limits), list(labels)]
    });
    Ok(print::table(["NAME", "STATE", "BUSY", "RUNTIMES", "LIMITS", "LABELS"], rows)?)
}

impl From<v1::Runner> for Runner {
    fn from(v1::Runner { id, name, connected, labels, slots, busy, capabilities }: v1::Runner) -> Self {
        let v1::Capabilities { runtimes, limits } = capabilities.unwrap_or_default();
        Self { id, name, connected, slots, busy, labels, runtimes, limits }
    }
}
