//! `baton mcp`.

mod editors;
mod install;
mod json_file;
mod toml_file;

use std::sync::Arc;

use baton_mcp::{Analyst, Audience, Lead, Server, Upload, UploadRequest};
use baton_proto::api::Api;
use baton_proto::v1::TaskType;
use tokio::sync::mpsc;

use crate::client::Client;
use crate::context::{Context, path_in};
use crate::draft::{Options, source};
use crate::exit;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Offer a tool that approves, rejects and answers in your name
    #[arg(long, global = true)]
    decide: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add Baton to the settings of the editors and agents on this machine, and leave all else in them as it is
    Install(install::Arguments),
}

pub async fn run(context: &Context, Arguments { command, decide }: Arguments) -> anyhow::Result<()> {
    if let Some(Command::Install(arguments)) = command {
        return install::run(context, arguments, decide);
    }
    let (checkout, mut requests) = mpsc::channel(1);
    let audience = match lead_of_a_chat(context).await? {
        Some(lead) => Audience::Lead(Arc::new(lead)),
        None => Audience::Editor { may_decide: decide, checkout: Some(checkout) },
    };
    let connect = || match Context::load(None, false).and_then(|context| Client::connect(&context)) {
        Ok(client) => Ok(Api::clone(&client)),
        Err(error) => Err(exit::describe(&error)),
    };
    let (project, analyst) = (context.project()?, Some(super::analysis::for_mcp as Analyst));
    let server = Server { connect: Arc::new(connect), project, audience, analyst };
    let uploading = async {
        while let Some(UploadRequest { sop, task_type, revision, reply }) = requests.recv().await {
            // Its caller may have given up.
            let _ = reply.send(upload(context, sop, task_type, revision).await.map_err(|error| exit::describe(&error)));
        }
        std::future::pending().await
    };
    tokio::select! {
        served = server.serve_stdio() => Ok(served?),
        never = uploading => never,
    }
}

async fn lead_of_a_chat(context: &Context) -> anyhow::Result<Option<Lead>> {
    let Some(outputs) = path_in("BATON_OUTPUT").filter(|_| context.settings.token.is_some()) else { return Ok(None) };
    let caller = Client::connect(context)?.caller().await?;
    Ok((!caller.chat.is_empty()).then(|| Lead::new(outputs)))
}

async fn upload(
    context: &Context,
    sop: Option<String>,
    task_type: TaskType,
    revision: Option<String>,
) -> anyhow::Result<Upload> {
    let uncommitted_files = match source::repository(None).await? {
        Some(repository) if revision.is_none() => repository.uncommitted_files().await?,
        _ => 0,
    };
    let (_, request) = Options::at(revision).for_task(context, sop, task_type).await?;
    Ok(Upload { request, uncommitted_files })
}
