//! The tools that the loop offers. The comments on their arguments are what the model reads.

mod files;
mod mcp;
mod search;
mod shell;

use anyhow::{Context, bail};
use baton_agents::Launch;
use baton_proto::v1::ToolKind;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::files::{Edit, Read, Write};
use self::mcp::Servers;
use self::search::Search;
use self::shell::Shell;
use super::history::Call;

/// About 8,000 tokens.
const MAX_OUTPUT_BYTES: usize = 30 << 10;

pub(super) struct Toolbox {
    descriptions: Vec<Description>,
    servers: Servers,
}

pub(super) struct Description {
    pub name: String,
    pub purpose: String,
    pub schema: Map<String, Value>,
}

/// A tool is the type of its arguments.
trait Tool: JsonSchema + DeserializeOwned {
    const NAME: &str;

    async fn run(self) -> anyhow::Result<String>;
}

impl Toolbox {
    pub async fn open(launch: &Launch) -> anyhow::Result<Self> {
        let mut descriptions = vec![describe::<Read>(), describe::<Search>()];
        if !launch.denied_tools.contains(&ToolKind::Edit) {
            descriptions.extend([describe::<Write>(), describe::<Edit>()]);
        }
        if !launch.denied_tools.contains(&ToolKind::Shell) {
            descriptions.push(describe::<Shell>());
        }
        let mut servers = Servers::default();
        for (name, server) in &launch.mcp_servers {
            let tools = servers.connect(name, server).await;
            descriptions.extend(tools.with_context(|| format!("the MCP server `{name}` cannot be used"))?);
        }
        Ok(Self { descriptions, servers })
    }

    pub fn descriptions(&self) -> &[Description] {
        &self.descriptions
    }

    /// The error is for the model, which can mend its call.
    pub async fn run(&self, call: &Call) -> anyhow::Result<String> {
        let names: Vec<_> = self.descriptions.iter().map(|tool| tool.name.as_str()).collect();
        let output = match call.name.as_str() {
            name if !names.contains(&name) => bail!("there is no tool `{name}`, only: {}", names.join(", ")),
            Read::NAME => arguments::<Read>(call)?.run().await,
            Search::NAME => arguments::<Search>(call)?.run().await,
            Write::NAME => arguments::<Write>(call)?.run().await,
            Edit::NAME => arguments::<Edit>(call)?.run().await,
            Shell::NAME => arguments::<Shell>(call)?.run().await,
            name => self.servers.call(name, arguments(call)?).await,
        };
        Ok(Some(output?).filter(|output| !output.is_empty()).unwrap_or_else(|| "(no output)".to_owned()))
    }
}

fn arguments<T: DeserializeOwned>(call: &Call) -> anyhow::Result<T> {
    let json = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    serde_json::from_str(json).context("the arguments are not as the tool's schema says")
}

fn describe<T: Tool>() -> Description {
    let generator = SchemaSettings::draft2020_12().with(|settings| settings.meta_schema = None).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().as_object().cloned().unwrap_or_default();
    let purpose = schema.remove("description").as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
    Description { name: T::NAME.to_owned(), purpose, schema }
}

/// The start and the end of an output say the most.
pub(super) fn without_middle(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(max_bytes / 2), text.ceil_char_boundary(text.len() - max_bytes / 2));
    with_gap(&text[..head], (tail - head) as u64, &text[tail..])
}

fn with_gap(head: &str, left_out: u64, tail: &str) -> String {
    format!("{head}\n[{left_out} bytes left out]\n{tail}")
}
