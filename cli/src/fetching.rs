//! Brings a run's commits into a person's own repository, after which the control plane need not keep them.

use anyhow::bail;
use baton_proto::bundles::{Chain, Step};
use baton_proto::reason;
use baton_proto::v1::{Delivery, DiscardRunWorkRequest, GetBundleRequest, Lfs, Run};
use baton_workspace::{LocalRepository, Received};
use tonic::Status;

use crate::client::Client;

/// Adds a commit of one of the control plane's repositories, with its history.
pub async fn fetch(
    client: &Client,
    run: &Run,
    (source, commit): (&str, &str),
    repository: &LocalRepository,
) -> anyhow::Result<()> {
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    let mut chain = Chain::to(commit);
    while let Some(step) = chain.next_step() {
        match step {
            Step::Look(commit) if repository.has(&commit).await? => {}
            Step::Look(commit) => {
                let (project, repository_id) = (run.project.clone(), source.to_owned());
                let request = GetBundleRequest { project, repository_id, commit, lease: None };
                chain.add(client.bundles().get_bundle(request).await?.into_inner().bundle.unwrap_or_default());
            }
            Step::Apply(bundle) => {
                client.blobs(&run.project).download_file(&bundle.digest, &file).await?;
                repository.apply_bundle(&file).await?;
            }
        }
    }
    Ok(())
}

pub async fn receive(
    client: &Client,
    run: &Run,
    delivery: &Delivery,
    repository: &LocalRepository,
) -> anyhow::Result<()> {
    fetch(client, run, (&delivery.repository_id, &delivery.commit), repository).await?;
    if let Some(base) = run.base_of(delivery).filter(|_| run.lfs() != Lfs::Unspecified) {
        for digest in repository.new_lfs_digests(&base.commit, &delivery.commit).await? {
            let Some(draft) = repository.lfs_draft(&digest)? else { continue };
            client.blobs(&run.project).download_file(&digest, &draft).await?;
            draft.persist(repository.lfs_object(&digest))?;
        }
    }
    let remedy = format!("`baton pull {} --branch NAME` puts the work on another", run.id);
    match repository.receive(&delivery.branch, &delivery.commit).await {
        Ok(Received::Moved | Received::AlreadyThere) => Ok(()),
        Ok(Received::Conflicts(files)) => {
            bail!("the branch `{}` conflicts with the run in {}: {remedy}", delivery.branch, files.join(", "))
        }
        Err(error) => bail!("{error}. {remedy}"),
    }
}

/// If this fails, the work is merely kept for longer.
pub async fn note_fetched(client: &Client, run: &Run, deliveries_only: bool) {
    if run.end_time.is_some()
        && run.caller.is_empty()
        && is_callers_own(client, run).await
        && let Err(status) = release(client, run, deliveries_only).await
    {
        note!("Its files are kept, because {}.", reason::describe(&status));
    }
}

/// A reviewer's copy does not speak for the run's starter.
async fn is_callers_own(client: &Client, run: &Run) -> bool {
    client.caller().await.is_ok_and(|caller| caller.user.is_some_and(|user| user.name == run.started_by))
}

/// Lets retention remove the run's work.
pub async fn release(client: &Client, run: &Run, deliveries_only: bool) -> Result<(), Status> {
    let request = DiscardRunWorkRequest { run: run.id.clone(), sequence: run.sequence, deliveries_only };
    client.runs().discard_run_work(request).await.map(drop)
}
