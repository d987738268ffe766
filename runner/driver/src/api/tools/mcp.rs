//! The tools of MCP servers, Baton's own among them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, bail};
use baton_agents::OWN_SERVER;
use baton_proto::v1::McpServer;
use rmcp::model::{CallToolRequestParams, JsonObject};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};

use super::{Description, MAX_OUTPUT_BYTES, without_middle};

/// A server may have to be installed first, as with `npx`.
const START_PATIENCE: Duration = Duration::from_secs(120);
/// Of a tool's name, at OpenAI.
const MAX_NAME_CHARS: usize = 64;

type Client = RunningService<RoleClient, ()>;

#[derive(Default)]
pub(super) struct Servers {
    clients: Vec<Client>,
    /// By the name that the model sees: the number of its client, and its own name.
    tools: HashMap<String, (usize, String)>,
}

impl Servers {
    pub async fn connect(&mut self, name: &str, server: &McpServer) -> anyhow::Result<Vec<Description>> {
        let client =
            tokio::time::timeout(START_PATIENCE, start(name, server)).await.context("it does not answer")??;
        let mut descriptions = Vec::new();
        for tool in client.list_all_tools().await? {
            let full = if name == OWN_SERVER { tool.name.to_string() } else { format!("{name}__{}", tool.name) };
            let plain = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
            let name: String = full.chars().map(plain).take(MAX_NAME_CHARS).collect();
            self.tools.insert(name.clone(), (self.clients.len(), tool.name.into()));
            let purpose = tool.description.unwrap_or_default().into();
            descriptions.push(Description { name, purpose, schema: (*tool.input_schema).clone() });
        }
        self.clients.push(client);
        Ok(descriptions)
    }

    pub async fn call(&self, name: &str, arguments: JsonObject) -> anyhow::Result<String> {
        let (client, own_name) = self.tools.get(name).context("no server has that tool")?;
        let request = CallToolRequestParams::new(own_name.clone()).with_arguments(arguments);
        let result = self.clients[*client].call_tool(request).await?;
        let texts = result.content.iter().map(|block| block.as_text().map_or("[not text]", |block| &block.text));
        let text = without_middle(&texts.collect::<Vec<_>>().join("\n"), MAX_OUTPUT_BYTES);
        if result.is_error == Some(true) {
            bail!(text);
        }
        Ok(text)
    }
}

async fn start(name: &str, server: &McpServer) -> anyhow::Result<Client> {
    if let Some((program, arguments)) = server.command.split_first() {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).envs(&server.env);
        let process = TokioChildProcess::new(command).with_context(|| format!("cannot run `{program}`"))?;
        return Ok(().serve(process).await?);
    }
    let mut config = StreamableHttpClientTransportConfig::with_uri(server.url.as_str());
    config.auth_header = crate::bearer_token(server)?;
    let http = if name == OWN_SERVER { crate::loopback_client()? } else { reqwest::Client::builder().build()? };
    Ok(().serve(StreamableHttpClientTransport::with_client(http, config)).await?)
}
