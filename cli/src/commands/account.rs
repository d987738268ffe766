//! `baton account`, and the account that `baton run` takes from the environment.

use anyhow::bail;
use baton_proto::v1::{self, Account, PutAccountRequest};

use super::up::connect_or_start;
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::hidden_input;

/// Claude Code's own, in the order in which it prefers them, with whether each is a subscription's.
pub const CREDENTIAL_VARIABLES: [(&str, bool); 2] = [("ANTHROPIC_API_KEY", false), ("CLAUDE_CODE_OAUTH_TOKEN", true)];
const SUBSCRIPTION_TOKEN_PREFIX: &str = "sk-ant-oat";

const NO_ACCOUNT: &str = "this SOP has an agent, and there is no model account for it.

With a Claude subscription:
    claude setup-token
    baton account add claude --provider anthropic --subscription
With an API key:
    baton account add claude --provider anthropic

`baton account add` asks for the token or key. Or set CLAUDE_CODE_OAUTH_TOKEN or ANTHROPIC_API_KEY, and run this again.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a model account; its key or subscription token comes from stdin
    Add(Add),
}

#[derive(clap::Args)]
pub struct Add {
    /// What an SOP's `account` calls it
    name: String,
    /// Who serves the models
    #[arg(long)]
    provider: Provider,
    /// The API's address, if it is not the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The credential is a token from `claude setup-token`
    #[arg(long)]
    subscription: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Provider {
    Anthropic,
}

pub async fn run(context: &Context, Command::Add(add): Command) -> anyhow::Result<()> {
    let credential = hidden_input::read(if add.subscription { "Subscription token: " } else { "API key: " })?;
    if credential.trim().is_empty() {
        return Err(usage("no key came on stdin: pipe it in, or paste it at the prompt"));
    }
    let provider = match add.provider {
        Provider::Anthropic => v1::Provider::Anthropic,
    };
    // Sent as an API key, such a token would only ever be refused.
    let subscription = add.subscription || credential.trim().starts_with(SUBSCRIPTION_TOKEN_PREFIX);
    let base_url = add.base_url.unwrap_or_default();
    let account = Account { name: add.name.clone(), provider: provider.into(), base_url, subscription };
    let replaced = store(&connect_or_start(context).await?, &context.project()?, account, credential).await?;
    let kind = if subscription { "subscription" } else { "account" };
    note!("{} the {kind} `{}`.", if replaced { "Replaced" } else { "Added" }, add.name);
    Ok(())
}

/// For a project without an account. Fails with the remedy if the environment has no credential.
pub async fn add_from_environment(client: &Client, project: &str) -> anyhow::Result<()> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let found =
        CREDENTIAL_VARIABLES.into_iter().find_map(|(name, subscription)| Some((name, subscription, variable(name)?)));
    let Some((name, subscription, credential)) = found else { bail!(NO_ACCOUNT) };

    // A key for a company's proxy is no use, and no secret to share, anywhere else.
    let base_url = variable("ANTHROPIC_BASE_URL").unwrap_or_default();
    let place = if base_url.is_empty() { "" } else { ", with ANTHROPIC_BASE_URL" };
    let account =
        Account { name: "claude".to_owned(), provider: v1::Provider::Anthropic.into(), base_url, subscription };
    store(client, project, account, credential).await?;
    note!("There was no model account, so {name} is now stored as the account `claude`{place}.");
    Ok(())
}

async fn store(client: &Client, project: &str, account: Account, credential: String) -> anyhow::Result<bool> {
    let request = PutAccountRequest { project: project.to_owned(), account: Some(account), credential };
    Ok(client.accounts().put_account(request).await?.into_inner().replaced)
}
