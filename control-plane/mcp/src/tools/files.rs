//! Long texts: logs, artifacts, diffs and SOPs.

use std::io::Read;

use baton_proto::api::Api;
use baton_proto::v1::{
    CatalogEntry, CheckDefinitionRequest, DefinitionKind, DefinitionName, DiffRunRequest, GetArtifactRequest,
    LogCursor, Mistake, Node, NodeKind, ReadAgentEventsRequest, ReadLogRequest, ResolveDefinitionRequest,
};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::short_line;
use crate::window::{WINDOW_BYTES, Window};
use crate::{Refusal, Result, Server};

const MAX_FOLDER_BYTES: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Log {
    /// The run's id.
    run: String,
    /// The node's id.
    node: String,
    /// Counts from 1. Leave it out for the latest.
    #[serde(default)]
    attempt: u32,
    /// From an earlier result. Leave it out for the log's end.
    #[serde(default)]
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Artifact {
    /// The run's id.
    run: String,
    /// The node's id.
    node: String,
    /// The artifact's name.
    name: String,
    /// For a folder: a file in it. Leave it out for a list of them.
    #[serde(default)]
    path: String,
    /// From the end of an earlier result.
    #[serde(default)]
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Diff {
    /// The run's id.
    run: String,
    /// The change as this node has it. Leave it out for the run's furthest work.
    #[serde(default)]
    node: String,
    /// From the end of an earlier result.
    #[serde(default)]
    page: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Sop {
    /// Leave it out for a list of them all.
    name: String,
    /// From the end of an earlier result.
    page: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Draft {
    /// In lower case, with dashes.
    pub name: String,
    /// The whole YAML file.
    pub text: String,
}

#[tool_router(router = file_tools, vis = "pub(crate)")]
impl Server {
    /// What a script printed, or what an agent said and did. It shows the end first, where the failure usually is.
    #[tool(annotations(read_only_hint = true))]
    async fn read_log(&self, Parameters(Log { run, node, attempt, page }): Parameters<Log>) -> Result<String> {
        let api = self.api()?;
        let known = api.run(&run).await?.1.into_iter().find(|known| known.id == node);
        // Of one that it does not have, the control plane says which it has.
        log_of(&api, &run, &known.unwrap_or(Node { id: node, ..Node::default() }), attempt, &page).await
    }

    /// The text of a file or folder that a node has left. `get_run` names them.
    #[tool(annotations(read_only_hint = true))]
    async fn read_artifact(&self, Parameters(wanted): Parameters<Artifact>) -> Result<String> {
        let (Artifact { run, node, name, path, page }, api) = (wanted, self.api()?);
        let command = format!("`baton artifact {run} {node} {name}` gives its bytes");
        let found = api.runs().get_artifact(GetArtifactRequest { run, node, name }).await?.into_inner();
        let artifact = found.artifact.unwrap_or_default();
        let text = match artifact.folder {
            false => blob_text(&api, &found.project, &artifact.digest, &page).await?,
            true if artifact.size > MAX_FOLDER_BYTES as u64 => {
                return Err(Refusal(format!("it is too large: {command}")));
            }
            true => {
                let archive = api.excerpt(&found.project, &artifact.digest, MAX_FOLDER_BYTES).await?;
                Window::on(&page, &text_in(&archive.bytes, &path)?)?
            }
        };
        if text.contains('\0') { Err(Refusal(format!("it is no text: {command}"))) } else { Ok(text) }
    }

    /// A run's change, as a patch.
    #[tool(annotations(read_only_hint = true))]
    async fn read_diff(&self, Parameters(Diff { run, node, page }): Parameters<Diff>) -> Result<String> {
        let api = self.api()?;
        let diff = api.runs().diff_run(DiffRunRequest { run, node, ..Default::default() }).await?.into_inner();
        match diff.digest.as_str() {
            "" => Ok("No file has changed.".to_owned()),
            digest => blob_text(&api, &diff.project, digest, &page).await,
        }
    }

    /// Lists the project's applied and built-in SOPs, or shows one's YAML, with the inputs that it takes.
    #[tool(annotations(read_only_hint = true))]
    async fn read_sop(&self, Parameters(Sop { name, page }): Parameters<Sop>) -> Result<String> {
        Window::on(&page, &self.sop_text(&name).await?)
    }

    /// Finds the mistakes in an SOP's text, each with its line and its remedy. It stores nothing.
    #[tool(annotations(read_only_hint = true))]
    async fn check_sop(&self, Parameters(draft): Parameters<Draft>) -> Result<String> {
        Ok(format!("It is valid.\n{}", self.warnings_about(&draft).await?))
    }

    /// It refuses one with an error.
    pub(super) async fn warnings_about(&self, Draft { name, text }: &Draft) -> Result<String> {
        let (project, content) = (self.project.clone(), text.clone().into());
        let request = CheckDefinitionRequest { project, definition: sop_named(name), content };
        let mistakes = self.api()?.definitions().check_definition(request).await?.into_inner().mistakes;
        let line = |Mistake { warning, line, column, message, remedy }: &Mistake| {
            let kind = if *warning { "warning" } else { "error" };
            format!("{line}:{column}: {kind}: {}\n", short_line(format!("{message}: {remedy}").trim_end_matches(": ")))
        };
        let lines = mistakes.iter().map(line).collect();
        if mistakes.iter().all(|mistake| mistake.warning) { Ok(lines) } else { Err(Refusal(lines)) }
    }

    /// Without a name, a list of them.
    pub(crate) async fn sop_text(&self, name: &str) -> Result<String> {
        if name.is_empty() {
            return Ok(self.definitions_of(DefinitionKind::Sop).await?.iter().map(Described::line).collect());
        }
        let request = ResolveDefinitionRequest { project: self.project.clone(), definition: sop_named(name) };
        let content = self.api()?.definitions().resolve_definition(request).await?.into_inner().content;
        Ok(String::from_utf8_lossy(&content).into_owned())
    }

    pub(super) async fn definitions_of(&self, kind: DefinitionKind) -> Result<Vec<Described>> {
        let described = |entry: CatalogEntry| {
            let definition = entry.definition.filter(|definition| definition.kind() == kind)?;
            Some(Described { name: definition.name, description: entry.description })
        };
        Ok(self.api()?.catalog(&self.project).await?.into_iter().filter_map(described).collect())
    }
}

/// A definition that the project can use.
pub(super) struct Described {
    pub name: String,
    description: String,
}

impl Described {
    pub fn line(&self) -> String {
        format!("{}: {}\n", self.name, short_line(&self.description))
    }
}

fn sop_named(name: &str) -> Option<DefinitionName> {
    Some(DefinitionName { kind: DefinitionKind::Sop.into(), name: name.to_owned() })
}

pub(super) async fn log_of(api: &Api, run: &str, node: &Node, attempt: u32, page: &str) -> Result<String> {
    let mut window = if page.is_empty() { Window::at_the_end() } else { Window::at(page)? };
    let cursor = LogCursor { run: run.to_owned(), node: node.id.clone(), attempt, offset: 0 };
    if node.kind() == NodeKind::Agent {
        let request = ReadAgentEventsRequest { cursor: Some(cursor), follow: false };
        let mut pieces = api.runs().read_agent_events(request).await?.into_inner();
        while !window.is_full()
            && let Some(piece) = pieces.message().await?
        {
            piece.events.into_iter().flat_map(|event| event.kind).for_each(|it| window.add(it.readable().as_bytes()));
        }
    } else {
        let last_bytes = if page.is_empty() { WINDOW_BYTES as u64 } else { 0 };
        let cursor = Some(LogCursor { offset: window.start(), ..cursor });
        let mut pieces = api.runs().read_log(ReadLogRequest { cursor, follow: false, last_bytes }).await?.into_inner();
        while !window.is_full()
            && let Some(piece) = pieces.message().await?
        {
            window.add_at(piece.next_offset - piece.data.len() as u64, &piece.data);
        }
    }
    Ok(console::strip_ansi_codes(&window.text()).into_owned())
}

async fn blob_text(api: &Api, project: &str, digest: &str, page: &str) -> Result<String> {
    let (mut window, mut pieces) = (Window::at(page)?, api.blob(project, digest).await?);
    while !window.is_full()
        && let Some(piece) = pieces.message().await?
    {
        window.add(&piece.data);
    }
    Ok(window.text())
}

/// With an empty `path`, the list of its files.
fn text_in(archive: &[u8], path: &str) -> Result<String> {
    let mut list = String::new();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let own = entry.path()?.to_string_lossy().trim_start_matches("./").to_owned();
        match entry.header().entry_type().is_file() {
            true if own == path => {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
            true => list += &format!("{own} ({} bytes)\n", entry.size()),
            false => {}
        }
    }
    if path.is_empty() { Ok(list) } else { Err("the folder has no such file: leave `path` out for a list".into()) }
}
