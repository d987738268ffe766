//! `baton secret`.

use baton_proto::v1::{self, ListSecretsRequest, RemoveSecretRequest, SetSecretRequest};
use serde::Serialize;

use super::up::connect_or_start;
use crate::client::{Client, all_pages};
use crate::context::Context;
use crate::{hidden_input, print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a secret; its value comes from stdin, less one final newline
    Set {
        /// What a node's `secrets` and its variable call it
        name: String,
    },
    /// List the project's secrets, without their values
    List,
    /// Remove a secret
    Remove { name: String },
}

#[derive(Serialize)]
struct Secret {
    name: String,
    set_by: String,
    set: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Set { name } => {
            let request = SetSecretRequest { project, name: name.clone(), value: hidden_input::read("Value: ")? };
            let replaced = connect_or_start(context).await?.secrets().set_secret(request).await?.into_inner().replaced;
            note!("{} the secret `{name}`.", if replaced { "Replaced" } else { "Stored" });
        }
        Command::List => list(context, project).await?,
        Command::Remove { name } => {
            let request = RemoveSecretRequest { project, name: name.clone() };
            Client::connect(context)?.secrets().remove_secret(request).await?;
            note!("Removed the secret `{name}`.");
        }
    }
    Ok(())
}

async fn list(context: &Context, project: String) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let secrets = all_pages(async |page_token| {
        let request = ListSecretsRequest { project: project.clone(), page_token, page_size: 0 };
        let page = client.secrets().list_secrets(request).await?.into_inner();
        Ok((page.secrets, page.next_page_token))
    });
    let shown =
        |secret: v1::Secret| Secret { name: secret.name, set_by: secret.set_by, set: view::rfc3339(secret.set_time) };
    let secrets: Vec<_> = secrets.await?.into_iter().map(shown).collect();
    if context.json {
        return print::json(&secrets);
    }
    if secrets.is_empty() {
        note!("The project has no secrets. `baton secret set NAME` stores one.");
        return Ok(());
    }
    let rows = secrets.into_iter().map(|secret| [secret.name, secret.set_by, secret.set.unwrap_or_default()]);
    Ok(print::table(["NAME", "SET BY", "SET"], rows)?)
}
