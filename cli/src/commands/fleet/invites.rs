//! `baton fleet invite`, `invites` and `revoke`.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_proto::token::JoinToken;
use baton_proto::v1::{self, CreateInviteRequest, ListInvitesRequest, RevokeInviteRequest};
use serde::Serialize;

use super::{cell, pairs};
use crate::arguments::{pair, time};
use crate::client::{Client, new_request_id};
use crate::context::Context;
use crate::{print, view};

#[derive(clap::Args)]
pub struct Arguments {
    /// Let any number of runners join with it, as an autoscaler needs
    #[arg(long)]
    reusable: bool,
    /// How long it works, up to a year
    #[arg(long, value_name = "TIME", default_value = "1d", value_parser = time)]
    expires: Duration,
    /// A project that its runners serve; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    project: Vec<String>,
    /// A label that its runners have, and then they have no others; may be repeated [default: each names its own]
    #[arg(long = "label", value_name = "K=V", value_parser = pair)]
    labels: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Invite {
    id: String,
    /// Known only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    created_by: String,
    reusable: bool,
    uses: u32,
    projects: Vec<String>,
    labels: BTreeMap<String, String>,
    expire_time: Option<String>,
}

pub async fn create(context: &Context, client: &Client, arguments: Arguments) -> anyhow::Result<()> {
    let request = CreateInviteRequest {
        request_id: new_request_id(),
        reusable: arguments.reusable,
        lifetime: Some(arguments.expires.try_into()?),
        projects: arguments.project,
        labels: arguments.labels.into_iter().collect(),
    };
    let created = client.fleet().create_invite(request).await?.into_inner();
    let JoinToken(introduction) = created.token.parse()?;
    if introduction.is_local() {
        note!("The control plane listens on {}, so only a runner on its own machine can join.", introduction.server);
    }
    if context.json {
        return print::json(&Invite { token: Some(created.token), ..created.invite.unwrap_or_default().into() });
    }
    Ok(say!("{}", created.token)?)
}

pub async fn list(context: &Context, client: &Client) -> anyhow::Result<()> {
    let invites = all_pages!(client.fleet(), list_invites, ListInvitesRequest::default(), invites);
    let invites: Vec<_> = invites.into_iter().map(Invite::from).collect();
    let row = |invite: Invite| {
        let uses = if invite.reusable { format!("{} so far", invite.uses) } else { "once".to_owned() };
        let (projects, labels) = (cell(&invite.projects, "all"), cell(&pairs(&invite.labels), "any"));
        [invite.id, invite.created_by, uses, invite.expire_time.unwrap_or_default(), projects, labels]
    };
    let if_none = "No invite is open. `baton fleet invite` makes one.";
    print::list(context.json, invites, if_none, ["INVITE", "BY", "USES", "EXPIRES", "PROJECTS", "LABELS"], row)
}

pub async fn revoke(client: &Client, invite: String) -> anyhow::Result<()> {
    client.fleet().revoke_invite(RevokeInviteRequest { invite }).await?;
    note!("No more runners can join with it. Those that have stay until `baton fleet remove`.");
    Ok(())
}

impl From<v1::Invite> for Invite {
    fn from(v1::Invite { id, created_by, reusable, uses, projects, labels, expire_time }: v1::Invite) -> Self {
        Self { id, token: None, created_by, reusable, uses, projects, labels, expire_time: view::rfc3339(expire_time) }
    }
}
