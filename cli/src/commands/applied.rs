//! `baton apply`, `baton export` and `baton definition`: the project's own definitions.

use anyhow::bail;
use baton_proto::v1::{
    ApplyDefinitionsRequest, DefinitionFile, DefinitionKind, DefinitionName, DefinitionVersion, GetDefinitionRequest,
    GetDefinitionResponse, ListDefinitionVersionsRequest, NewDefinition,
};
use baton_sop::names;
use serde::Serialize;

use super::validate;
use crate::client::Client;
use crate::context::Context;
use crate::definitions::{self, Library, PROJECT};
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::view::{self, Word};
use crate::{files, print};

const KINDS: [DefinitionKind; 4] =
    [DefinitionKind::Project, DefinitionKind::Role, DefinitionKind::Skill, DefinitionKind::Sop];

#[derive(clap::Args)]
pub struct Apply {
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Why, for the history of the roles that it changes
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Export {
    /// Overwrite files that differ
    #[arg(long)]
    force: bool,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the applied definitions
    List,
    /// List the versions of one
    History(Named),
    /// Print its text
    Show {
        #[command(flatten)]
        named: Named,
        /// [default: the latest]
        version: Option<u32>,
    },
    /// Compare two of its versions
    Diff {
        #[command(flatten)]
        named: Named,
        /// [default: the one before TO]
        from: Option<u32>,
        /// [default: the latest]
        to: Option<u32>,
    },
    /// Apply an earlier version again, as a new one
    Restore {
        #[command(flatten)]
        named: Named,
        version: u32,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// sop/NAME, role/NAME, skill/NAME or project; a bare name is an SOP's
    #[arg(value_parser = definition_name)]
    definition: DefinitionName,
}

#[derive(Serialize)]
struct Version {
    definition: String,
    version: u32,
    digest: String,
    applied_by: String,
    apply_time: Option<String>,
}

struct Project {
    client: Client,
    name: String,
}

pub async fn apply(context: &Context, Apply { dry_run, reason }: Apply) -> anyhow::Result<()> {
    let mut library = Library::around(&std::env::current_dir()?);
    let files =
        KINDS.into_iter().flat_map(|kind| library.files(kind).into_iter().map(move |(name, path)| (kind, name, path)));
    let files: Vec<_> = files.collect();
    if files.is_empty() {
        return Err(usage(format!(
            "there are no definitions in {}: start with `baton init`",
            library.folder.display()
        )));
    }
    let project = Project { name: context.project()?, client: connect_or_start(context).await? };
    library.applied = project.client.applied_names(&project.name).await?;
    let mut definitions = Vec::new();
    for (kind, name, path) in files {
        let file = definitions::read(&path)?;
        definitions::warn(&validate::check(&library, kind, &file)??);
        definitions.push(NewDefinition {
            definition: Some(DefinitionName { kind: kind.into(), name }),
            file: Some(file),
            replaces_version: None,
        });
    }
    let added = project.apply(definitions.clone(), reason, dry_run).await?;
    project.note_outgrown(&definitions, &added).await?;
    if dry_run {
        note!("Nothing was applied. These versions would be added:");
    }
    list(context, added, "The project has all of them already.")
}

pub async fn export(context: &Context, Export { force }: Export) -> anyhow::Result<()> {
    let library = Library::around(&std::env::current_dir()?);
    let project = Project::connect(context)?;
    let latest = project.client.applied(&project.name).await?;
    let mut files = Vec::new();
    for definition in latest.iter().filter_map(|version| version.definition.clone()) {
        anyhow::ensure!(names::is_name(&definition.name), "`{}` cannot be a file's name", definition.name);
        let (path, content) =
            (library.path_of(definition.kind(), &definition.name), project.get(&definition, None).await?.content);
        if !force && std::fs::read(&path).is_ok_and(|present| present != content) {
            bail!(
                "{} differs from the applied version, so nothing was written: apply it, or pass --force",
                path.display()
            );
        }
        files.push((path, content));
    }
    files.iter().try_for_each(|(path, content)| files::write(path, content))?;
    list(context, latest, "The project has no applied definitions.")
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let project = Project::connect(context)?;
    match command {
        Command::List => list(
            context,
            project.client.applied(&project.name).await?,
            "There are none yet. Add some with `baton apply`.",
        ),
        Command::History(Named { definition }) => list(context, project.history(definition).await?, ""),
        Command::Show { named, version } => {
            text(context, "text", &project.get(&named.definition, version).await?.content)
        }
        Command::Diff { named, from, to } => {
            text(context, "diff", project.diff(&named.definition, from, to).await?.as_bytes())
        }
        Command::Restore { named: Named { definition }, version } => {
            let file = DefinitionFile {
                path: label(&definition),
                content: project.get(&definition, Some(version)).await?.content,
            };
            let replaces_version = project.get(&definition, None).await?.version.map(|latest| latest.version);
            let reason = format!("Restores version {version} of {}.", label(&definition));
            let restored = NewDefinition { definition: Some(definition), file: Some(file), replaces_version };
            list(
                context,
                project.apply(vec![restored], reason, false).await?,
                "The latest version has that text already.",
            )
        }
    }
}

impl Project {
    fn connect(context: &Context) -> anyhow::Result<Self> {
        Ok(Self { client: Client::connect(context)?, name: context.project()? })
    }

    async fn apply(
        &self,
        definitions: Vec<NewDefinition>,
        reason: String,
        validate_only: bool,
    ) -> anyhow::Result<Vec<DefinitionVersion>> {
        let request = ApplyDefinitionsRequest { project: self.name.clone(), definitions, validate_only, reason };
        Ok(self.client.definitions().apply_definitions(request).await?.into_inner().added)
    }

    /// Says which files were passed over, since they are as they were before an evolution.
    async fn note_outgrown(&self, given: &[NewDefinition], added: &[DefinitionVersion]) -> anyhow::Result<()> {
        let mut evolved = self.client.applied(&self.name).await?;
        evolved.retain(|version| version.evolved && added.iter().all(|new| new.definition != version.definition));
        for new in given.iter().filter(|new| evolved.iter().any(|version| version.definition == new.definition)) {
            let Some((definition, file)) = new.definition.as_ref().zip(new.file.as_ref()) else { continue };
            if self.get(definition, None).await?.content != file.content {
                let remedy = "`baton playbook export` updates the file, and `baton playbook restore` goes back";
                note!("{} has evolved since {} was written, and stays: {remedy}.", label(definition), file.path);
            }
        }
        Ok(())
    }

    async fn get(&self, definition: &DefinitionName, version: Option<u32>) -> anyhow::Result<GetDefinitionResponse> {
        if version == Some(0) {
            return Err(usage("versions count from 1"));
        }
        let request = GetDefinitionRequest {
            project: self.name.clone(),
            definition: Some(definition.clone()),
            version: version.unwrap_or(0),
        };
        Ok(self.client.definitions().get_definition(request).await?.into_inner())
    }

    async fn history(&self, definition: DefinitionName) -> anyhow::Result<Vec<DefinitionVersion>> {
        let (project, definition) = (self.name.clone(), Some(definition.clone()));
        let request = ListDefinitionVersionsRequest { project, definition, ..Default::default() };
        let versions = all_pages!(self.client.definitions(), list_definition_versions, request, versions);
        Ok(versions)
    }

    async fn diff(&self, definition: &DefinitionName, from: Option<u32>, to: Option<u32>) -> anyhow::Result<String> {
        let new = self.get(definition, to).await?;
        let to = new.version.unwrap_or_default().version;
        let from = from.unwrap_or(to - 1);
        let old = if from == 0 { Default::default() } else { self.get(definition, Some(from)).await?.content };
        let name = label(definition);
        let (old, new) = (baton_sop::decode_text(&name, &old)?, baton_sop::decode_text(&name, &new.content)?);
        let diff = similar::TextDiff::from_lines(&old, &new);
        Ok(diff.unified_diff().header(&format!("{name} version {from}"), &format!("{name} version {to}")).to_string())
    }
}

fn definition_name(text: &str) -> Result<DefinitionName, String> {
    let (word, name) = text.split_once('/').unwrap_or((if text == PROJECT { PROJECT } else { "sop" }, text));
    let kind = KINDS.into_iter().find(|kind| kind.word() == word.trim_end_matches('s'));
    let kind = kind.ok_or("write sop/NAME, role/NAME, skill/NAME or project")?;
    Ok(DefinitionName { kind: kind.into(), name: name.to_owned() })
}

fn label(definition: &DefinitionName) -> String {
    match definition.kind() {
        DefinitionKind::Project => PROJECT.to_owned(),
        kind => format!("{}/{}", kind.word(), definition.name),
    }
}

fn text(context: &Context, key: &str, bytes: &[u8]) -> anyhow::Result<()> {
    if context.json {
        return print::json(&serde_json::json!({ key: baton_sop::decode_text(key, bytes)? }));
    }
    Ok(print::bytes(bytes)?)
}

fn list(context: &Context, versions: Vec<DefinitionVersion>, if_none: &str) -> anyhow::Result<()> {
    let shown = |DefinitionVersion { definition, version, digest, applied_by, apply_time, .. }| Version {
        definition: label(&definition.unwrap_or_default()),
        version,
        digest,
        applied_by,
        apply_time: view::rfc3339(apply_time),
    };
    let versions: Vec<_> = versions.into_iter().map(shown).collect();
    let row = |Version { definition, version, digest, applied_by, apply_time }| {
        [definition, version.to_string(), format!("{digest:.19}"), applied_by, apply_time.unwrap_or_default()]
    };
    print::list(context.json, versions, if_none, ["DEFINITION", "VERSION", "DIGEST", "BY", "APPLIED"], row)
}
