//! `baton account`.

mod environment;
mod pace;

use anyhow::{Context as _, bail};
use baton_proto::reason::Reason;
use baton_proto::v1::{
    self, CreateRunRequest, PutAccountRequest, PutAccountResponse, RemoveAccountRequest, ResumeAccountRequest,
};
use serde::Serialize;
use tonic::Status;

use self::environment::add_from_environment;
pub use self::environment::credential_variables;
use crate::client::Client;
use crate::context::Context;
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::view::{self, Word};
use crate::{hidden_input, print};

const SUBSCRIPTION_TOKEN_PREFIX: &str = "sk-ant-oat";
/// For a server that takes no key.
const NO_KEY: &str = "no-key-needed";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a model account; its key or subscription token comes from stdin
    Add(Add),
    /// Replace an account's key or token with the one on stdin, and keep its options
    SetKey(Name),
    /// List the project's accounts, and their holds
    List,
    /// Keep a part of an account for the project's work hours
    Pace(pace::Arguments),
    /// Lift an account's hold, so that its nodes try again now
    Resume(Name),
    /// Remove an account
    Remove(Name),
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
    /// The credential is a subscription's token, such as from `claude setup-token`
    #[arg(long)]
    subscription: bool,
    /// A name that it shares with other accounts, any of which will do for a node
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// How many agents may use it at once [default: any number]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_running: Option<u32>,
    /// The model for nodes that name none
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

#[derive(clap::Args)]
pub struct Name {
    /// The account's name
    name: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Provider {
    Anthropic = v1::Provider::Anthropic as isize,
    Openai = v1::Provider::Openai as isize,
    Google = v1::Provider::Google as isize,
    OpenaiCompatible = v1::Provider::OpenaiCompatible as isize,
}

#[derive(Serialize)]
struct Account {
    name: String,
    provider: String,
    base_url: String,
    subscription: bool,
    owner: String,
    pool: String,
    model: String,
    running: u32,
    max_running: Option<u32>,
    hold: Option<Hold>,
    pace: Option<pace::Pace>,
}

#[derive(Serialize)]
struct Hold {
    trouble: String,
    sentence: String,
    /// The provider's own.
    words: String,
    start_time: Option<String>,
    /// Null if a person must act.
    reset_time: Option<String>,
}

/// Makes a call. If that is refused for want of an account, it adds one from the environment and calls again.
pub async fn with_one_added<T>(
    context: &Context,
    client: &Client,
    project: &str,
    call: impl AsyncFn() -> Result<T, Status>,
) -> anyhow::Result<T> {
    match call().await {
        Ok(answer) => return Ok(answer),
        Err(refusal) => add_if_lacking(context, client, project, refusal).await?,
    }
    Ok(call().await?)
}

/// Asks whether such a run could start, and adds an account if that is what it lacks. It starts none.
pub async fn check_run(context: &Context, client: &Client, request: CreateRunRequest) -> anyhow::Result<()> {
    let project = request.project.clone();
    match client.runs().create_run(CreateRunRequest { validate_only: true, ..request }).await {
        Ok(_) => Ok(()),
        Err(refusal) => add_if_lacking(context, client, &project, refusal).await,
    }
}

/// For a refusal that was for want of an account. Nobody's key goes to a shared control plane unasked.
async fn add_if_lacking(context: &Context, client: &Client, project: &str, refusal: Status) -> anyhow::Result<()> {
    match Reason::of(&refusal) == Some(Reason::NoAccount) && !crate::login::is_remote(context) {
        true => add_from_environment(client, project).await,
        false => Err(refusal.into()),
    }
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = context.project()?;
    match command {
        Command::Add(arguments) => add(context, arguments).await?,
        Command::SetKey(Name { name }) => set_key(context, &project, &name).await?,
        Command::List => list(context, project).await?,
        Command::Pace(arguments) => pace::run(context, arguments).await?,
        Command::Resume(Name { name }) => {
            let request = ResumeAccountRequest { project, name: name.clone() };
            match Client::connect(context)?.accounts().resume_account(request).await?.into_inner().was_held {
                true => note!("Resumed `{name}`. Its nodes go on."),
                false => note!("`{name}` was not held."),
            }
        }
        Command::Remove(Name { name }) => {
            Client::connect(context)?
                .accounts()
                .remove_account(RemoveAccountRequest { project, name: name.clone() })
                .await?;
            note!("Removed `{name}`.");
        }
    }
    Ok(())
}

/// A subscription's token makes the account a subscription: sent as an API key, it would only ever be refused.
fn read_credential(account: &mut v1::Account) -> anyhow::Result<String> {
    let credential = hidden_input::read(if account.subscription { "Subscription token: " } else { "API key: " })?;
    let credential = match credential.trim() {
        "" if account.provider() == v1::Provider::OpenaiCompatible => {
            note!("No key came on stdin, so the server is taken to need none.");
            NO_KEY
        }
        "" => return Err(usage("no key came on stdin: pipe it in, or paste it at the prompt")),
        given if credential_variables().any(|name| given.contains(&format!("{name}="))) => {
            return Err(usage("stdin has a variable's name before the key: give the key alone"));
        }
        given => given,
    };
    account.subscription |= credential.starts_with(SUBSCRIPTION_TOKEN_PREFIX);
    Ok(credential.to_owned())
}

async fn set_key(context: &Context, project: &str, name: &str) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let found = client.all_accounts(project).await?.into_iter().find(|account| account.name == name);
    let mut account =
        found.with_context(|| format!("there is no account `{name}`: `baton account list` shows them"))?;
    let (was_subscription, owner) = (account.subscription, account.owner.clone());
    // Whoever stores a subscription's token becomes its owner.
    if was_subscription && client.caller().await?.user.is_none_or(|user| user.name != owner) {
        bail!("`{name}` is a subscription of {owner}, who must give it the new token");
    }
    let credential = read_credential(&mut account)?;
    if credential == NO_KEY || account.subscription != was_subscription {
        return Err(usage(format!("`{name}` takes an API key: to make it another kind, use `baton account add`")));
    }
    let stored = store(&client, project, account, &credential).await?.account.unwrap_or_default();
    if context.json {
        return print::json(&Account::from(stored));
    }
    match stored.hold {
        Some(hold) => note!("The key is replaced, and {}.", print::one_line(&hold.sentence)),
        None => note!("`{name}` has the new key. Its nodes go on."),
    }
    Ok(())
}

async fn add(context: &Context, add: Add) -> anyhow::Result<()> {
    let mut account = v1::Account {
        name: add.name.clone(),
        provider: add.provider as i32,
        base_url: add.base_url.unwrap_or_default(),
        subscription: add.subscription,
        pool: add.pool.unwrap_or_default(),
        max_running: add.max_running,
        model: add.model.unwrap_or_default(),
        ..v1::Account::default()
    };
    let credential = read_credential(&mut account)?;
    let kind = if account.subscription { "subscription" } else { "account" };
    let put = store(&connect_or_start(context).await?, &context.project()?, account, &credential).await?;
    if context.json {
        return print::json(&Account::from(put.account.unwrap_or_default()));
    }
    match put.replaced {
        true => note!("Replaced the {kind} `{}`. It has only the options that were given now, and its pace.", add.name),
        false => note!("Added the {kind} `{}`.", add.name),
    }
    Ok(())
}

async fn store(
    client: &Client,
    project: &str,
    account: v1::Account,
    credential: &str,
) -> anyhow::Result<PutAccountResponse> {
    let request = PutAccountRequest { project: project.into(), account: Some(account), credential: credential.into() };
    Ok(client.accounts().put_account(request).await?.into_inner())
}

async fn list(context: &Context, project: String) -> anyhow::Result<()> {
    let listed = Client::connect(context)?.all_accounts(&project).await?;
    let accounts: Vec<_> = listed.into_iter().map(Account::from).collect();
    if context.json {
        return print::json(&accounts);
    }
    let header = ["NAME", "PROVIDER", "KIND", "POOL", "MODEL", "RUNNING", "STATE"];
    let if_none = "There are no accounts yet. Add one with `baton account add`.";
    print::table_or(if_none, header, accounts.iter().map(Account::row))?;
    for account in &accounts {
        account.pace.iter().try_for_each(|pace| say!("\n{}", pace.sentence(&account.name)))?;
    }
    for hold in accounts.iter().filter_map(|account| account.hold.as_ref()) {
        say!("\n{}", print::one_line(&hold.sentence))?;
        if !hold.sentence.contains(hold.words.trim_end_matches('.')) {
            say!("  The provider said: {}", print::one_line(&hold.words))?;
        }
    }
    Ok(())
}

impl Account {
    fn row(&self) -> [String; 7] {
        let or_dash = |text: &str| if text.is_empty() { "-".to_owned() } else { text.to_owned() };
        [
            self.name.clone(),
            self.provider.clone(),
            if self.subscription { format!("subscription of {}", self.owner) } else { "key".to_owned() },
            or_dash(&self.pool),
            or_dash(&self.model),
            self.max_running.map_or(self.running.to_string(), |most| format!("{}/{most}", self.running)),
            self.hold.as_ref().map_or("open".to_owned(), |hold| format!("held: {}", hold.trouble.replace('_', " "))),
        ]
    }
}

impl From<v1::Account> for Account {
    fn from(account: v1::Account) -> Self {
        let hold = |hold: v1::AccountHold| Hold {
            trouble: hold.trouble().word(),
            sentence: hold.sentence,
            words: hold.words,
            start_time: view::rfc3339(hold.start_time),
            reset_time: view::rfc3339(hold.reset_time),
        };
        Self {
            pace: account.pace.map(Into::into),
            provider: account.provider().word().replace('_', "-"),
            name: account.name,
            base_url: account.base_url,
            subscription: account.subscription,
            owner: account.owner,
            pool: account.pool,
            model: account.model,
            running: account.running,
            max_running: account.max_running,
            hold: account.hold.map(hold),
        }
    }
}
