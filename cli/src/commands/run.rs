//! `baton run` and `baton watch`.

use baton_proto::reason;
use baton_proto::v1::CreateRunRequest;
use baton_proto::v1::create_run_request::Sop;
use baton_workspace::LocalRepository;

use super::account;
use crate::arguments::{Level, pair};
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::draft::{Draft, Options, source};
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::{follow, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, or the name of an SOP in .baton/sops, applied or built in, such as `fix`
    sop: String,
    #[command(flatten)]
    options: Options,
    /// Its place among the project's queued runs
    #[arg(long, value_name = "LEVEL", default_value = "normal")]
    priority: Level,
    #[command(flatten)]
    launch: Launch,
    /// Give in advance every approval that you could give
    #[arg(long, short)]
    yes: bool,
    // Two ways in which newcomers give a goal.
    #[arg(hide = true)]
    words: Vec<String>,
    #[arg(long, hide = true)]
    goal: Option<String>,
}

#[derive(clap::Args)]
pub struct Launch {
    /// A cap in place of the SOP's, such as usd=5 or time=2h; may be repeated
    #[arg(long, value_name = "K=V", value_parser = pair)]
    budget: Vec<(String, String)>,
    /// Print the run's id and return, without following it
    #[arg(long, short)]
    detach: bool,
}

#[derive(clap::Args)]
pub struct WatchArguments {
    /// The run's id, or a task's key
    pub(super) run: String,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    if arguments.goal.is_some() || !arguments.words.is_empty() {
        return Err(usage(format!("an SOP takes inputs by name: baton run {} --input goal=\"…\"", arguments.sop)));
    }
    let mut draft = arguments.options.draft(context, |_| arguments.sop).await?;
    (draft.request.approve_in_advance, draft.request.priority) = (arguments.yes, arguments.priority as i32);
    arguments.launch.start(context, draft).await.map(drop)
}

impl Launch {
    /// Of an SOP that needs no repository, with the applied definitions alone.
    pub async fn start_by_name(
        self,
        context: &Context,
        sop: &str,
        inputs: serde_json::Value,
    ) -> anyhow::Result<Option<String>> {
        let request = CreateRunRequest {
            project: context.project()?,
            sop: Some(Sop::SopName(sop.to_owned())),
            inputs: Some(baton_proto::json::to_struct(serde_json::from_value(inputs)?)),
            ..CreateRunRequest::default()
        };
        self.start(context, Draft::of(request)).await
    }

    /// Returns the run's id if it has succeeded, and its result is still to be printed.
    pub async fn start(self, context: &Context, mut draft: Draft) -> anyhow::Result<Option<String>> {
        let client = connect_or_start(context).await?;
        (draft.request.request_id, draft.request.budget) = (new_request_id(), self.budget.into_iter().collect());

        // Before the upload, which for a large repository takes a while.
        account::check_run(context, &client, draft.request.clone()).await?;
        draft.upload(context, &client).await?;
        let id = create(&client, draft.request).await?;
        let repositories: Vec<LocalRepository> =
            draft.sources.into_iter().filter(|source| source.is_own).map(|source| source.repository).collect();

        match (self.detach, context.json) {
            (true, true) => print::json(&serde_json::json!({ "id": id }))?,
            (true, false) => say!("{id}")?,
            (false, _) => follow::to_the_end(context, client, &id, repositories).await?,
        }
        Ok((!self.detach && !context.json).then_some(id))
    }
}

/// Returns the run's id.
async fn create(client: &Client, message: CreateRunRequest) -> anyhow::Result<String> {
    let created = persistently(async || {
        let mut request = tonic::Request::new(message.clone());
        // So that a run which a CI job or a node starts is part of its trace.
        if let Some(parent) = std::env::var("TRACEPARENT").ok().and_then(|parent| parent.parse().ok()) {
            request.metadata_mut().insert("traceparent", parent);
        }
        client.runs().create_run(request).await
    });
    let created = created.await;
    if created.as_ref().is_err_and(reason::is_transient) {
        note!("The run may have started all the same: see `baton status` before you repeat this.");
    }
    Ok(created?.run.unwrap_or_default().id)
}

pub async fn watch(context: &Context, WatchArguments { run }: WatchArguments) -> anyhow::Result<()> {
    // Following needs no repository. One is only used to receive a branch that no runner could push.
    let repository = source::repository(None).await.ok().flatten();
    follow::to_the_end(context, Client::connect(context)?, &run, Vec::from_iter(repository)).await
}
