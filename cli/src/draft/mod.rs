//! What a run starts with, for `baton run` and for a task: definitions, inputs and commits.

mod place;
pub mod selection;
pub mod source;
mod upload;

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use baton_proto::v1::create_run_request::Sop;
use baton_proto::v1::{self, Attachment, Author, CreateRunRequest, RunSource};
use baton_sop::{Object, Project, TaskType};

pub use self::place::{Place, without_credentials};
use self::source::Source;
use self::upload::Uploader;
use crate::arguments::pair;
use crate::client::Client;
use crate::context::Context;
use crate::definitions::{Library, ProjectFile};
use crate::exit::usage;
use crate::local::connect_or_start;
use crate::login;

const MAX_ATTACHMENT_BYTES: usize = 16 << 20;

#[derive(Default, clap::Args)]
pub struct Options {
    /// A folder, a registered name or a URL; with several, each gets a folder [default: the checkout around here, if any]
    #[arg(long = "repo", value_name = "REPO")]
    repos: Vec<PathBuf>,
    /// The branch, tag or commit to start from [default: HEAD]
    #[arg(long = "ref", value_name = "REF")]
    revision: Option<String>,
    /// Start from the head of this pull request, of a registered repository
    #[arg(long, value_name = "NUMBER", conflicts_with = "revision")]
    pull_request: Option<NonZeroU64>,
    /// A value for one of the SOP's inputs, or K=@FILE to read it from a file; may be repeated
    #[arg(long = "input", value_name = "K=V", value_parser = pair)]
    inputs: Vec<(String, String)>,
    /// Use the project's applied definitions alone, and none of this checkout's, as protected secrets require
    #[arg(long)]
    applied: bool,
}

/// A request whose files are checked, and whose commits are not uploaded yet.
pub struct Draft {
    pub request: CreateRunRequest,
    pub sources: Vec<Source>,
    settings: Project,
}

impl Options {
    /// The checkout around here.
    pub fn at(revision: Option<String>) -> Self {
        Self { revision, ..Self::default() }
    }

    /// With the applied definitions alone.
    pub fn applied(repo: Option<PathBuf>, inputs: Vec<(String, String)>) -> Self {
        Self { repos: Vec::from_iter(repo), inputs, applied: true, ..Self::default() }
    }

    pub fn are_given(&self) -> bool {
        let names_a_commit = !self.repos.is_empty() || self.revision.is_some() || self.pull_request.is_some();
        names_a_commit || !self.inputs.is_empty() || self.applied
    }

    /// The definitions are those of the first repository, if that is a folder. `choose` names the SOP, given its
    /// project file.
    pub async fn draft(self, context: &Context, choose: impl FnOnce(&Project) -> String) -> anyhow::Result<Draft> {
        let places = self.places(context).await?;
        let (folder, is_elsewhere) = match places.first() {
            Some(Place::Folder(path)) => (source::folder(Some(path))?, false),
            other => (source::folder(None)?, other.is_some()),
        };
        let mut found = Library::around(&folder).project()?;
        let project = context.project_named_in(&found.settings).unwrap_or_default();
        if is_elsewhere {
            found = ProjectFile::default();
        }
        let ProjectFile { settings, file: project_file } = found;
        let sop = choose(&settings);
        let is_by_name = !baton_sop::is_path(&sop);
        let definitions = match self.applied || (is_elsewhere && is_by_name) {
            true => only_applied(sop)?,
            false => CreateRunRequest { project_file, ..select(context, &sop, &folder, &project, &settings).await? },
        };
        let inputs = Some(baton_proto::json::to_struct(read_inputs(self.inputs.clone())?));
        let mut draft =
            Draft { request: CreateRunRequest { project, inputs, ..definitions }, sources: Vec::new(), settings };
        self.add_sources(places, &mut draft).await?;
        // Whoever names a file knows what is in it.
        if is_by_name && draft.sources.is_empty() && draft.request.sources.is_empty() {
            note!("warning: this is no git repository, so the workspace starts empty: go into one, or pass --repo");
        }
        Ok(draft)
    }

    /// For a task or a trigger, with its commits uploaded. Without `sop`, it gets that of the task's type.
    pub async fn for_task(
        self,
        context: &Context,
        sop: Option<String>,
        task_type: v1::TaskType,
    ) -> anyhow::Result<(Client, CreateRunRequest)> {
        let task_type = match task_type {
            v1::TaskType::Feature | v1::TaskType::Unspecified => TaskType::Feature,
            v1::TaskType::Bug => TaskType::Bug,
            v1::TaskType::Analysis => TaskType::Analysis,
            v1::TaskType::Incident => TaskType::Incident,
        };
        let has_own_sop = sop.is_some();
        let mut draft =
            self.draft(context, |settings| sop.unwrap_or(settings.task_sops.of(task_type).to_owned())).await?;
        draft.request.sop.take_if(|_| !has_own_sop);
        let client = connect_or_start(context).await?;
        draft.upload(context, &client).await?;
        Ok((client, draft.request))
    }

    async fn places(&self, context: &Context) -> anyhow::Result<Vec<Place>> {
        let mut places = Vec::new();
        for repo in &self.repos {
            places.push(Place::named(context, repo).await?);
        }
        if self.pull_request.is_some() {
            let place = places.pop().unwrap_or(Place::Folder(source::folder(None)?));
            places.push(place.for_pull_request().await?);
        }
        Ok(places)
    }

    async fn add_sources(&self, places: Vec<Place>, draft: &mut Draft) -> anyhow::Result<()> {
        let revision = self.revision.as_deref();
        if places.is_empty() {
            draft.sources.extend(Source::find(None, revision).await?);
        }
        for place in places {
            match place {
                Place::Folder(path) => draft.sources.extend(Source::find(Some(&path), revision).await?),
                Place::Copy(path) => {
                    draft.sources.extend(Source::find(Some(&path), revision).await?.map(Source::into_copy))
                }
                Place::Registered(remote) => draft.request.sources.push(RunSource {
                    repository: remote,
                    revision: revision.unwrap_or_default().to_owned(),
                    pull_request: self.pull_request.map_or(0, NonZeroU64::get),
                    ..RunSource::default()
                }),
            }
        }
        Ok(())
    }
}

impl Draft {
    /// With no commit to upload.
    pub fn of(request: CreateRunRequest) -> Self {
        Self { request, sources: Vec::new(), settings: Project::default() }
    }

    pub async fn upload(&mut self, context: &Context, client: &Client) -> anyhow::Result<()> {
        let (project, is_remote) = (&self.request.project.clone(), login::is_remote(context));
        for source in &self.sources {
            let uploader = Uploader { client, project, settings: &self.settings, is_remote };
            self.request.sources.push(source.upload(context, uploader).await?);
        }
        let author = match self.sources.first() {
            Some(first) => first.repository.author().await,
            None if self.request.sources.is_empty() => None,
            None => baton_workspace::author_in(&source::folder(None)?).await,
        };
        if author.is_none() && self.sources.iter().any(|source| source.is_own) {
            note!("warning: git has no user.name and user.email here, so what is delivered gets a made-up author");
        }
        self.request.author = author.map(|author| Author { name: author.name, email: author.email });
        Ok(())
    }
}

fn only_applied(name: String) -> anyhow::Result<CreateRunRequest> {
    if baton_sop::is_path(&name) {
        return Err(usage("`--applied` takes an SOP's name, and no file: `baton definition list` shows the names"));
    }
    Ok(CreateRunRequest { sop: Some(Sop::SopName(name)), ..CreateRunRequest::default() })
}

/// A mistake in a file starts no daemon, unless one has run here before and may have applied definitions.
async fn select(
    context: &Context,
    sop: &str,
    folder: &Path,
    project: &str,
    settings: &Project,
) -> anyhow::Result<CreateRunRequest> {
    let mut library = selection::library_for(sop, folder);
    if login::is_remote(context) || login::left_here(context)?.is_some() {
        library.applied = connect_or_start(context).await?.applied_names(project).await?;
    }
    selection::select(&library, sop, settings)
}

pub fn read_inputs(given: Vec<(String, String)>) -> anyhow::Result<Object> {
    let mut inputs = Object::new();
    for (name, value) in given {
        let text = text_or_file(value, &format!("the input `{name}`"))?;
        if inputs.insert(name.clone(), text.into()).is_some() {
            return Err(usage(format!(r#"the input `{name}` is given twice: for a list, write {name}='["a", "b"]'"#)));
        }
    }
    Ok(inputs)
}

/// `@FILE` stands for that file's text, and `@@` for an `@`.
pub fn text_or_file(value: String, purpose: &str) -> anyhow::Result<String> {
    match value.strip_prefix('@') {
        None => Ok(value),
        Some(escaped) if escaped.starts_with('@') => Ok(escaped.to_owned()),
        Some(path) => {
            let remedy = "for a value that starts with `@`, write `@@`";
            let unreadable = |error| usage(format!("cannot read `{path}` for {purpose}: {error}; {remedy}"));
            match String::from_utf8(std::fs::read(path).map_err(unreadable)?) {
                Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
                Err(other) => Ok(baton_sop::decode_text(path, other.as_bytes())?),
            }
        }
    }
}

pub fn read_attachment(path: &Path) -> anyhow::Result<Attachment> {
    let content = std::fs::read(path).map_err(|error| usage(format!("cannot read {}: {error}", path.display())))?;
    if content.len() > MAX_ATTACHMENT_BYTES {
        let most = MAX_ATTACHMENT_BYTES >> 20;
        return Err(usage(format!("an attachment may have {most} MiB, and {} has more", path.display())));
    }
    Ok(Attachment {
        name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        content: content.into(),
    })
}
