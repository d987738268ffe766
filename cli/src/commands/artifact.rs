//! `baton artifact`.

use std::io::IsTerminal;

use baton_proto::v1::GetArtifactRequest;

use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::{print, view};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The node that made it
    node: String,
    /// Its name in the node's `artifacts`
    name: String,
}

pub async fn run(context: &Context, Arguments { run, node, name }: Arguments) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let found = client.runs().get_artifact(GetArtifactRequest { run, node, name }).await?.into_inner();
    let artifact = found.artifact.unwrap_or_default();
    if context.json {
        return print::json(&view::Artifact::from(artifact));
    }
    if artifact.folder && std::io::stdout().is_terminal() {
        return Err(usage(format!("`{}` is a folder, and comes as a tar archive: pipe it to `tar -x`", artifact.name)));
    }
    Ok(client.blobs(&found.project).download(&artifact.digest, &mut tokio::io::stdout()).await?)
}
