//! `baton pull`: for work that no runner pushed, because the repository is on another machine, the push
//! failed, or the run never got that far.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use baton_proto::v1::{Checkout, Delivery, DiffRunRequest, Run};
use baton_workspace::LocalRepository;

use crate::client::Client;
use crate::context::Context;
use crate::draft::source;
use crate::exit::usage;
use crate::fetching::{fetch, note_fetched, receive};
use crate::{print, view};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The repository [default: the checkout around the current folder]
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,
    /// The local branch [default: the one that the run delivered to, else baton-work/RUN]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Also take its work as it stands, if it has done more than it delivered
    #[arg(long, conflicts_with = "branch")]
    undelivered: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let no_repository = || usage("run this in a checkout of the run's repository, or pass --repo");
    let repository = source::repository(arguments.repo.as_deref()).await?.ok_or_else(no_repository)?;
    let client = Client::connect(context)?;
    let run = client.run_without_nodes(&arguments.run).await?;
    let base = own_base(&run, &repository).await?;
    fetch_base(&client, &run, base, &repository).await?;

    let mut pulled: Vec<_> =
        run.latest_deliveries().filter(|it| it.repository_id == base.repository_id).cloned().collect();
    let deliveries_only = !pulled.is_empty() && !arguments.undelivered;
    if !deliveries_only {
        pulled.push(undelivered_work(&client, &run, base).await?);
        note!("This is the run's work as it stands, with a commit for each attempt.");
    }
    for delivery in &mut pulled {
        if let Some(branch) = &arguments.branch {
            delivery.branch.clone_from(branch);
        }
        receive(&client, &run, delivery, &repository).await?;
    }
    match run.bases() {
        [_] => note_fetched(&client, &run, deliveries_only).await,
        _ => note!("That was `{}`. Once you have the other repositories' work: baton discard {}", base.path, run.id),
    }
    if context.json {
        return print::json(&pulled.iter().map(view::Delivery::from).collect::<Vec<_>>());
    }
    Ok(pulled.iter().try_for_each(|delivery| say!("{}", delivery.branch))?)
}

async fn undelivered_work(client: &Client, run: &Run, base: &Checkout) -> anyhow::Result<Delivery> {
    let request = DiffRunRequest { run: run.id.clone(), ..Default::default() };
    let compared = client.runs().diff_run(request).await?.into_inner().workspace.unwrap_or_default().checkouts;
    let changed = compared.into_iter().find(|checkout| checkout.path == base.path && checkout.tree != base.tree);
    let Some(Checkout { repository_id, commit, .. }) = changed else { bail!("the run has changed no file") };
    Ok(Delivery { repository_id, branch: format!("baton-work/{}", run.id), commit, published: false })
}

/// Which of the run's repositories this is a clone of.
async fn own_base<'a>(run: &'a Run, repository: &LocalRepository) -> anyhow::Result<&'a Checkout> {
    for base in run.bases() {
        if base.path == "." || repository.has(&base.commit).await? {
            return Ok(base);
        }
    }
    let (name, folders): (_, Vec<_>) =
        (source::name_of(repository).await, run.bases().iter().map(|it| &*it.path).collect());
    let remedy = || usage(format!("pass `--repo` a clone of one of the run's repositories: {}", folders.join(", ")));
    run.bases().iter().find(|base| base.path == name).ok_or_else(remedy)
}

/// A colleague's run may start from commits that they have not pushed.
async fn fetch_base(client: &Client, run: &Run, base: &Checkout, repository: &LocalRepository) -> anyhow::Result<()> {
    if base.commit.is_empty() {
        return Ok(());
    }
    fetch(client, run, (&base.repository_id, &base.commit), repository).await?;
    ensure!(
        repository.shares_history_with(&base.commit).await.unwrap_or(false),
        "this repository shares no history with the commit that the run started from: pass `--repo` a clone of that one"
    );
    Ok(())
}
