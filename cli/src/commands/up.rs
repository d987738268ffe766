//! `baton up` and `baton down`: the same two daemons as in a fleet, in the background.

use crate::context::Context;
use crate::local::start_both;
use crate::{login, print};

pub async fn up(context: &Context) -> anyhow::Result<()> {
    let client = start_both(context).await?;
    if let Some(saved) = login::saved(context)? {
        note!("warning: commands still go to {}, where you are logged in: `baton logout` ends that", saved.server);
    }
    if context.json {
        return print::json(&serde_json::json!({ "server": client.server, "home": context.home }));
    }
    Ok(say!("Baton is up at {}, with its data in {}.", client.server, context.home.display())?)
}

pub async fn down(context: &Context) -> anyhow::Result<()> {
    let stopped = [context.runner().stop().await?, context.server().stop().await?];
    match stopped.contains(&true) {
        true => note!(
            "Baton is down. Runs go on after `baton up`, where scripts start over and agents go on with their work."
        ),
        false => note!("Baton was not running."),
    }
    Ok(())
}
