//! `baton secret`.

use baton_proto::v1::{self, ListSecretsRequest, RemoveSecretRequest, SetSecretRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::local::connect_or_start;
use crate::{hidden_input, print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a secret; its value comes from stdin, less one final newline
    Set {
        /// What a node's `secrets` and its variable call it
        name: String,
        /// Let only applied definitions use it; setting it again keeps that
        #[arg(long)]
        protected: bool,
        /// Let any member's run use it again
        #[arg(long, conflicts_with = "protected")]
        unprotected: bool,
    },
    /// List the project's secrets, without their values
    List,
    /// Remove a secret
    Remove { name: String },
}

#[derive(Serialize)]
struct Secret {
    name: String,
    protected: bool,
    set_by: String,
    set_time: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Set { name, protected, unprotected } => {
            let (value, protected) = (hidden_input::read("Value: ")?, (protected || unprotected).then_some(protected));
            let request = SetSecretRequest { project, name: name.clone(), value, protected };
            let set = connect_or_start(context).await?.secrets().set_secret(request).await?.into_inner();
            let secret = Secret::from(set.secret.unwrap_or_default());
            if context.json {
                return print::json(&secret);
            }
            let verb = if set.replaced { "Replaced" } else { "Stored" };
            note!("{verb} the {}secret `{name}`.", if secret.protected { "protected " } else { "" });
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
    let request = ListSecretsRequest { project: project.clone(), ..Default::default() };
    let secrets = all_pages!(client.secrets(), list_secrets, request, secrets);

    let secrets: Vec<_> = secrets.into_iter().map(Secret::from).collect();
    let row = |Secret { name, protected, set_by, set_time }| {
        [
            name,
            if protected { "applied definitions" } else { "any run" }.to_owned(),
            set_by,
            set_time.unwrap_or_default(),
        ]
    };
    let if_none = "The project has no secrets. `baton secret set NAME` stores one.";
    print::list(context.json, secrets, if_none, ["NAME", "FOR", "SET BY", "SET"], row)
}

impl From<v1::Secret> for Secret {
    fn from(v1::Secret { name, protected, set_by, set_time }: v1::Secret) -> Self {
        Self { name, protected, set_by, set_time: view::rfc3339(set_time) }
    }
}
