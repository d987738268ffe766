//! `baton user`.

use std::time::Duration;

use baton_proto::token::LoginWord;
use baton_proto::v1::{
    InviteUserRequest, ListUsersRequest, RemovePasswordRequest, RemoveUserRequest, SetPasswordRequest,
    UpdateUserRequest, UserRole,
};
use serde::Serialize;

use super::{Role, User};
use crate::arguments::time;
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::{hidden_input, print, view};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a one-use word for `baton login`; with your own name, for another machine of yours
    Invite(Invitation),
    /// List the users and their roles
    List,
    /// Set your password for the console, from stdin
    Password {
        /// Take a password away instead: yours, or as an admin, that user's
        #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
        remove: Option<String>,
    },
    /// Make a user an admin
    Promote { name: String },
    /// Leave an admin only their roles in projects
    Demote { name: String },
    /// Take a user's roles, tokens and subscriptions away; their runs go on
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct Invitation {
    /// In lower case
    name: String,
    /// Their role in the project [default: the one that they have, else member]
    #[arg(long)]
    role: Option<Role>,
    /// How long the word works, up to a year
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = time)]
    expires: Duration,
}

#[derive(Serialize)]
struct Invited {
    word: String,
    expire_time: Option<String>,
    user: User,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = &Client::connect(context)?;
    match command {
        Command::Invite(invitation) => invite(context, client, invitation).await,
        Command::List => list(context, client).await,
        Command::Password { remove: Some(user) } => {
            client.sign_in().remove_password(RemovePasswordRequest { user }).await?;
            note!("There is no password now. The logins that it made go on: see `baton token list`.");
            Ok(())
        }
        Command::Password { remove: None } => {
            let password = hidden_input::read("New password: ")?;
            client.sign_in().set_password(SetPasswordRequest { password }).await?;
            note!("You can sign in to the console with your name and this password.");
            Ok(())
        }
        Command::Promote { name } => set_admin(client, name, true).await,
        Command::Demote { name } => set_admin(client, name, false).await,
        Command::Remove { name } => {
            client.users().remove_user(RemoveUserRequest { name: name.clone() }).await?;
            note!("Removed {name}. Their runs go on until someone cancels them.");
            Ok(())
        }
    }
}

async fn invite(
    context: &Context,
    client: &Client,
    Invitation { name, role, expires }: Invitation,
) -> anyhow::Result<()> {
    let request = InviteUserRequest {
        request_id: new_request_id(),
        name,
        project: context.project()?,
        role: role.map_or(UserRole::Unspecified.into(), |role| role as i32),
        lifetime: Some(expires.try_into()?),
    };
    let invited = persistently(async || client.users().invite_user(request.clone()).await).await?;
    let (LoginWord(introduction), user) = (invited.word.parse()?, User::from(invited.user.unwrap_or_default()));
    note!("{} ({}) can log in once with `baton login` and this word.", user.name, user.standing());
    if introduction.is_local() {
        note!("It names {}, so it works only on the control plane's own machine.", introduction.server);
        note!("For other machines, set BATON_LISTEN and BATON_ADVERTISE (or their keys in baton.toml) and restart it.");
    }
    if context.json {
        let expire_time = view::rfc3339(invited.token.and_then(|token| token.expire_time));
        return print::json(&Invited { word: invited.word, expire_time, user });
    }
    Ok(say!("{}", invited.word)?)
}

async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let users = all_pages!(client.users(), list_users, ListUsersRequest::default(), users);
    let users = users.into_iter().map(User::from).collect();
    print::list(context.json, users, "There are no users.", ["USER", "ROLES"], |user| {
        [user.name.clone(), user.standing()]
    })
}

async fn set_admin(client: &Client, name: String, admin: bool) -> anyhow::Result<()> {
    let updated = client.users().update_user(UpdateUserRequest { name, admin: Some(admin) }).await?.into_inner();
    let user = User::from(updated.user.unwrap_or_default());
    note!("{} now: {}.", user.name, user.standing());
    Ok(())
}
