//! `baton console`.

use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::Duration;

use baton_proto::v1::InviteUserRequest;

use crate::client::{new_request_id, persistently};
use crate::context::Context;
use crate::local::connect_or_start;
use crate::print;

const LINK_LIFETIME: Duration = Duration::from_secs(600);
const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the link, and open nothing
    #[arg(long)]
    print: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let client = connect_or_start(context).await?;
    let (name, lifetime) = (client.caller().await?.user.unwrap_or_default().name, Some(LINK_LIFETIME.try_into()?));
    let request = InviteUserRequest { request_id: new_request_id(), name, lifetime, ..Default::default() };
    let word = persistently(async || client.users().invite_user(request.clone()).await).await?.word;

    let server = &client.server;
    let is_local = server.starts_with("localhost:") || server.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback());
    let link = format!("{}://{server}/sign-in/{word}", if is_local { "http" } else { "https" });
    if context.json {
        return print::json(&serde_json::json!({ "link": link }));
    }
    if !arguments.print {
        let opened =
            Command::new(OPENER).arg(&link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        note!(
            "{} this link, which signs you in once, within ten minutes.",
            if opened.is_ok() { "Opening" } else { "Open" }
        );
    }
    Ok(say!("{link}")?)
}
