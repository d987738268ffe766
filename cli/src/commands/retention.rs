//! `baton gc` and `baton discard`.

use std::time::Duration;

use baton_proto::v1::{CollectGarbageRequest, CollectGarbageResponse};
use bytesize::ByteSize;
use serde::Serialize;

use crate::arguments::time;
use crate::client::Client;
use crate::context::Context;
use crate::fetching::release;
use crate::print;

#[derive(clap::Args)]
pub struct Collect {
    /// How long ago a run must have ended, such as 7d [default: the control plane's `retention` settings]
    #[arg(long, value_name = "TIME", value_parser = time)]
    older_than: Option<Duration>,
}

#[derive(clap::Args)]
pub struct Discard {
    /// The ids of runs that have ended
    #[arg(required = true)]
    runs: Vec<String>,
}

#[derive(Serialize)]
struct Collected {
    logs: u32,
    snapshots: u32,
    repositories: u32,
    bytes: u64,
    undelivered: u32,
    oldest_undelivered: Vec<String>,
}

pub async fn collect(context: &Context, Collect { older_than }: Collect) -> anyhow::Result<()> {
    let request = CollectGarbageRequest { older_than: older_than.map(TryInto::try_into).transpose()? };
    let CollectGarbageResponse { logs, snapshots, repositories, bytes, undelivered, oldest_undelivered } =
        Client::connect(context)?.retention().collect_garbage(request).await?.into_inner();
    if context.json {
        return print::json(&Collected { logs, snapshots, repositories, bytes, undelivered, oldest_undelivered });
    }
    say!("Freed {}. Runs' logs: {logs}. Runs' snapshots: {snapshots}. Repositories: {repositories}.", ByteSize(bytes))?;
    if undelivered > 0 {
        say!("Runs kept for their undelivered work: {undelivered}. The oldest: {}", oldest_undelivered.join(" "))?;
        say!("`baton pull RUN` fetches such work, and `baton discard RUN` gives it up.")?;
    }
    Ok(())
}

pub async fn discard(context: &Context, Discard { runs }: Discard) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    for id in runs {
        release(&client, &client.run_without_nodes(&id).await?, false).await?;
        note!("Retention may now remove the work of {id}.");
    }
    Ok(())
}
