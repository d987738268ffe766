//! One prompt to an agent that speaks the Agent Client Protocol.

pub(crate) mod bridge;
mod connection;
mod updates;

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, AgentCapabilities, EnvVariable, HttpHeader, InitializeRequest, InitializeResponse,
    LoadSessionRequest, LoadSessionResponse, McpServer, McpServerHttp, McpServerStdio, NewSessionRequest,
    NewSessionResponse, PromptRequest, PromptResponse, SessionConfigOption, SessionConfigOptionCategory, SessionId,
    SetSessionConfigOptionRequest, StopReason,
};
use anyhow::{Context, bail, ensure};
use baton_agents::native::{ARGUMENT, Event};
use baton_agents::{Launch, OWN_SERVER};
use serde::de::IgnoredAny;

use self::connection::Connection;
pub(crate) use self::connection::Refusal;
use crate::{print, remark};

pub(crate) async fn converse(
    command: &[String],
    launch: &Launch,
    session: Option<&str>,
    prompt: String,
) -> anyhow::Result<()> {
    let mut agent = Connection::start(command)?;
    let turn = take_turn(&mut agent, launch, session, prompt).await;
    agent.close().await;
    match turn? {
        StopReason::EndTurn => Ok(()),
        reason => bail!("it stopped early, with the reason {}", serde_json::to_string(&reason)?),
    }
}

async fn take_turn(
    agent: &mut Connection,
    launch: &Launch,
    session: Option<&str>,
    prompt: String,
) -> anyhow::Result<StopReason> {
    let greeting: InitializeResponse =
        agent.ask(METHODS.initialize, InitializeRequest::new(ProtocolVersion::V1)).await?;
    ensure!(greeting.protocol_version == ProtocolVersion::V1, "it does not speak version 1 of the protocol");
    let (session, options) = open_session(agent, &greeting.agent_capabilities, launch, session).await?;
    print(&Event::Session { id: session.to_string() });
    if let Some(model) = &launch.model {
        choose_model(agent, &session, &options, model).await;
    }
    agent.show_updates();
    let response: PromptResponse =
        agent.ask(METHODS.session_prompt, PromptRequest::new(session, vec![prompt.into()])).await?;
    Ok(response.stop_reason)
}

async fn open_session(
    agent: &mut Connection,
    capabilities: &AgentCapabilities,
    launch: &Launch,
    earlier: Option<&str>,
) -> anyhow::Result<(SessionId, Vec<SessionConfigOption>)> {
    let (folder, servers) = (std::env::current_dir()?, servers(launch, capabilities.mcp_capabilities.http)?);
    let Some(session) = earlier.map(SessionId::new) else {
        let request = NewSessionRequest::new(folder).mcp_servers(servers);
        let response: NewSessionResponse = agent.ask(METHODS.session_new, request).await?;
        return Ok((response.session_id, response.config_options.unwrap_or_default()));
    };
    ensure!(capabilities.load_session, "it cannot load a session");
    let request = LoadSessionRequest::new(session.clone(), folder).mcp_servers(servers);
    let response: Option<LoadSessionResponse> = agent.ask(METHODS.session_load, request).await?;
    Ok((session, response.and_then(|response| response.config_options).unwrap_or_default()))
}

/// An agent that offers no such option may read BATON_MODEL.
async fn choose_model(agent: &mut Connection, session: &SessionId, options: &[SessionConfigOption], model: &str) {
    let Some(option) = options.iter().find(|option| option.category == Some(SessionConfigOptionCategory::Model)) else {
        return remark(format!("The agent offers no choice of model, so `{model}` is only in BATON_MODEL."));
    };
    let request = SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), model);
    if let Err(error) = agent.ask::<IgnoredAny>(METHODS.session_set_config_option, request).await {
        remark(format!("The agent keeps its own model, and did not take `{model}`: {error}"));
    }
}

fn servers(launch: &Launch, speaks_http: bool) -> anyhow::Result<Vec<McpServer>> {
    let mut servers = Vec::new();
    for (name, server) in &launch.mcp_servers {
        servers.push(match server.command.split_first() {
            Some((program, arguments)) => {
                let env = server.env.iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
                McpServer::Stdio(McpServerStdio::new(name, locate(program)?).args(arguments.into()).env(env))
            }
            None if speaks_http => {
                let header = |token| HttpHeader::new("Authorization", format!("Bearer {token}"));
                let headers = crate::bearer_token(server)?.map(header).into_iter().collect();
                McpServer::Http(McpServerHttp::new(name, &server.url).headers(headers))
            }
            None if name == OWN_SERVER => {
                let arguments = [ARGUMENT, bridge::FLAG, &server.url].map(str::to_owned);
                McpServer::Stdio(McpServerStdio::new(name, locate("baton")?).args(arguments.into()))
            }
            None => bail!("it takes no MCP server by URL: give `{name}` a `command`"),
        });
    }
    Ok(servers)
}

/// The protocol asks for absolute paths.
fn locate(program: &str) -> anyhow::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        if program.contains('/') { vec![std::env::current_dir()?] } else { std::env::split_paths(&path).collect() };
    let found = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file());
    found.with_context(|| format!("the sandbox has no program `{program}`"))
}
