//! Baton's own programs in a sandbox: the tool loop of the runtime `api`, and the client for agents that
//! speak the Agent Client Protocol.
//!
//! They are agents like any other. They have no credential, read their prompt on stdin, and print events.

mod acp;
mod api;

use std::process::ExitCode;

use anyhow::{Context, bail};
pub use baton_agents::native::ARGUMENT;
use baton_agents::native::{Event, Settings};

/// `arguments` are those after [`ARGUMENT`].
pub fn main(arguments: &[String]) -> ExitCode {
    baton_proto::dial::install_crypto_provider();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let Err(error) = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(run(arguments))) else {
        return ExitCode::SUCCESS;
    };
    let limit = error.downcast_ref::<acp::Refusal>().and_then(acp::Refusal::limit);
    print(&Event::Result { error: Some(format!("{error:#}")), limit });
    ExitCode::FAILURE
}

async fn run(arguments: &[String]) -> anyhow::Result<()> {
    let (file, session) = match arguments {
        [flag, url] if flag == acp::bridge::FLAG => return acp::bridge::serve(url).await,
        [file] => (file, None),
        [file, session] => (file, Some(session.as_str())),
        _ => bail!("this is for runners, which pass a file of settings"),
    };
    let settings = std::fs::read(file).with_context(|| format!("cannot read {file}"))?;
    let Settings { launch, acp } = serde_json::from_slice(&settings)?;
    let prompt = std::io::read_to_string(std::io::stdin())?;
    match acp {
        Some(command) => acp::converse(&command, &launch, session, prompt).await?,
        None => api::converse(&launch, session, prompt).await?,
    }
    print(&Event::Result { error: None, limit: None });
    Ok(())
}

fn print(event: &Event) {
    if let Ok(line) = serde_json::to_string(event) {
        println!("{line}");
    }
}

fn remark(text: impl Into<String>) {
    print(&Event::Remark { text: text.into() });
}

/// For the sandbox's own loopback, which needs no proxy, and no certificates that an image may lack.
fn loopback_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build()
}

fn bearer_token(server: &baton_proto::v1::McpServer) -> anyhow::Result<Option<String>> {
    let variable = Some(&server.token_variable).filter(|variable| !variable.is_empty());
    let value_of = |name| std::env::var(name).with_context(|| format!("add {name} to the node's `secrets`"));
    variable.map(value_of).transpose()
}
