//! `baton login`, `logout` and `whoami`.

use anyhow::Context as _;
use baton_proto::dial::{Proof, dial};
use baton_proto::private_file;
use baton_proto::reason::Reason;
use baton_proto::token::{Login, LoginWord};
use baton_proto::v1::user_service_client::UserServiceClient;
use baton_proto::v1::{LoginRequest, RevokeTokenRequest};
use baton_sop::names::DEFAULT_PROJECT;
use serde::Serialize;

use super::User;
use super::token::Token;
use crate::client::{Client, new_request_id, persistently};
use crate::context::{Context, host_name};
use crate::exit::{describe, usage};
use crate::view::non_empty;
use crate::{hidden_input, login, print};

#[derive(clap::Args)]
pub struct Arguments {
    /// The word from `baton user invite` [default: read from stdin]
    word: Option<String>,
    /// The control plane's host:port, if this machine cannot use the one in the word
    #[arg(long, value_name = "ADDR")]
    server: Option<String>,
}

#[derive(clap::Args)]
pub struct WhoArguments {
    /// Print the installation's CA certificate instead, for curl and other clients
    #[arg(long)]
    ca: bool,
}

#[derive(Serialize)]
struct Caller {
    server: String,
    #[serde(flatten)]
    user: User,
    token: Option<Token>,
    /// In a sandbox, `RUN/NODE`.
    node: Option<String>,
    permissions: Vec<String>,
}

pub async fn log_in(context: &Context, Arguments { word, server }: Arguments) -> anyhow::Result<()> {
    let word = word.map_or_else(|| hidden_input::read("Login word: "), Ok)?;
    let LoginWord(introduction) = word.parse().map_err(|error| usage(format!("{error}")))?;
    let server = server.unwrap_or(introduction.server);
    let connection = dial(&server, introduction.ca, Proof::Nothing).map_err(|error| usage(error.to_string()))?;
    // Before the word is spent.
    private_file::create_folder(&context.home)
        .and_then(|()| tempfile::tempfile_in(&context.home))
        .with_context(|| format!("cannot write in {}", context.home.display()))?;

    let request = LoginRequest { request_id: new_request_id(), word, label: host_name() };
    let answer = persistently(async || UserServiceClient::new(connection.clone()).login(request.clone()).await).await;
    if answer.as_ref().is_err_and(|status| Reason::of(status).is_none()) {
        note!("The word names {server}. If this machine knows the control plane by another address, pass `--server`.");
    }
    let (answer, earlier) = (answer?, login::saved(context).ok().flatten());
    login::save(context, &Login { server: server.clone(), token: answer.access_token })?;

    let user = User::from(answer.user.unwrap_or_default());
    note!("Logged in to {server} as {} ({}).", user.name, user.standing());
    if let Some(earlier) = earlier {
        note!("This replaces your login to {}. To keep several, give each a BATON_HOME of its own.", earlier.server);
        revoke(&earlier).await;
    }
    if let Some(project) = user.roles.keys().next().filter(|_| !user.admin && !user.roles.contains_key(DEFAULT_PROJECT))
    {
        note!("Commands go to the project that .baton/project.yaml names. Elsewhere, set BATON_PROJECT={project}.");
    }
    if context.settings.server.is_some() || context.settings.token.is_some() {
        note!("warning: BATON_SERVER and BATON_TOKEN, or their keys in baton.toml, win over this login");
    }
    Ok(())
}

pub async fn log_out(context: &Context) -> anyhow::Result<()> {
    if !login::file(context).exists() {
        note!("There is no saved login.");
        return Ok(());
    }
    if let Ok(Some(saved)) = login::saved(context) {
        revoke(&saved).await;
    }
    std::fs::remove_file(login::file(context))?;
    note!("Logged out.");
    Ok(())
}

async fn revoke(login: &Login) {
    let revoking = async {
        let client = Client::to(login)?;
        let id = client.caller().await?.token.unwrap_or_default().id;
        anyhow::Ok(client.users().revoke_token(RevokeTokenRequest { token: id }).await?)
    };
    let is_dead = |error: &anyhow::Error| error.downcast_ref().and_then(Reason::of) == Some(Reason::Unauthenticated);
    if let Some(error) = revoking.await.err().filter(|error| !is_dead(error)) {
        note!("warning: the old token could not be revoked: {}", describe(&error));
    }
}

pub async fn who_am_i(context: &Context, WhoArguments { ca }: WhoArguments) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    let told = client.caller().await?;
    if ca {
        return Ok(print::bytes(told.ca_certificate.as_bytes())?);
    }
    let caller = Caller {
        server: client.server,
        user: told.user.unwrap_or_default().into(),
        token: told.token.map(Token::from),
        node: non_empty(told.node),
        permissions: told.permissions,
    };
    if context.json {
        return print::json(&caller);
    }
    say!("{} ({}) at {}", caller.user.name, caller.user.standing(), caller.server)?;
    if let Some(node) = &caller.node {
        say!("as the node {node}, with the permissions: {}", caller.permissions.join(", "))?;
    }
    if let Some(time) = caller.token.and_then(|token| token.expire_time) {
        say!("until {time}")?;
    }
    Ok(())
}
