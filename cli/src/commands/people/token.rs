//! `baton token`.

use std::time::Duration;

use baton_proto::v1::{self, CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, TokenScope};
use serde::Serialize;

use super::Role;
use crate::arguments::time;
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::exit::usage;
use crate::view::Word;
use crate::{print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print an access token for one of your programs, to use as BATON_TOKEN
    Create(New),
    /// List your logins, tokens and unused login words
    List {
        /// List this user's instead
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// End a token at once
    Revoke {
        /// From `baton token list`
        id: String,
    },
}

#[derive(clap::Args)]
pub struct New {
    /// What it is for
    label: String,
    /// Limit it to this role, in the project alone [default: all that you may do]
    #[arg(long)]
    role: Option<Role>,
    /// How long it works, up to a year
    #[arg(long, value_name = "TIME", default_value = "90d", value_parser = time)]
    expires: Duration,
}

#[derive(Serialize)]
pub(super) struct Token {
    id: String,
    /// Known only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    kind: String,
    label: String,
    /// Null unless it is limited.
    project: Option<String>,
    role: Option<String>,
    create_time: Option<String>,
    pub expire_time: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = &Client::connect(context)?;
    match command {
        Command::Create(new) => create(context, client, new).await,
        Command::List { user } => list(context, client, user.unwrap_or_default()).await,
        Command::Revoke { id } => {
            client.users().revoke_token(RevokeTokenRequest { token: id }).await?;
            note!("The token no longer works.");
            Ok(())
        }
    }
}

async fn create(context: &Context, client: &Client, New { label, role, expires }: New) -> anyhow::Result<()> {
    // Whoever names a project expects a token for that one alone.
    if role.is_none() && context.has_project_flag {
        return Err(usage("to limit the token to the project, also name its `--role` there"));
    }
    let project = context.project()?;
    let scope = role.map(|role| TokenScope { project, role: role as i32 });
    let request =
        CreateTokenRequest { request_id: new_request_id(), label, lifetime: Some(expires.try_into()?), scope };
    let created = persistently(async || client.users().create_token(request.clone()).await).await?;
    if context.json {
        return print::json(&Token { token: Some(created.access_token), ..created.token.unwrap_or_default().into() });
    }
    Ok(say!("{}", created.access_token)?)
}

async fn list(context: &Context, client: &Client, user: String) -> anyhow::Result<()> {
    let request = ListTokensRequest { user: user.clone(), ..Default::default() };
    let tokens = all_pages!(client.users(), list_tokens, request, tokens);
    let mut tokens: Vec<_> = tokens.into_iter().map(Token::from).collect();
    tokens.sort_by(|one, other| one.create_time.cmp(&other.create_time));
    let row = |Token { id, kind, label, project, role, expire_time, .. }| {
        let limit = role.zip(project).map(|(role, project)| format!("{role} of {project}"));
        [id, kind, limit.unwrap_or_default(), expire_time.unwrap_or("never".to_owned()), label]
    };
    print::list(context.json, tokens, "No token works.", ["TOKEN", "KIND", "LIMITED TO", "EXPIRES", "LABEL"], row)
}

impl From<v1::Token> for Token {
    fn from(token: v1::Token) -> Self {
        Self {
            kind: token.kind().word(),
            role: token.scope.as_ref().map(|scope| scope.role().word()),
            project: token.scope.map(|scope| scope.project),
            id: token.id,
            token: None,
            label: token.label,
            create_time: view::rfc3339(token.create_time),
            expire_time: view::rfc3339(token.expire_time),
        }
    }
}
