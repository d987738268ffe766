//! Finds definitions on disk. The control plane adds the applied and the built-in ones.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use baton_proto::v1::{DefinitionFile, DefinitionKind};
use baton_sop::{
    Callee, Known, Loaded, Lookup, MAX_FILE_BYTES, Project, Report, SOP_EXTENSIONS, Sop, has_extension, names,
};

use crate::exit::usage;

pub const SKILL_FILE: &str = "SKILL.md";
/// The name of the project file as a definition.
pub const PROJECT: &str = "project";

/// A repository's `.baton` folder. It need not exist.
pub struct Library {
    pub folder: PathBuf,
    /// The definitions of the project, where they are known.
    pub applied: Vec<(DefinitionKind, String)>,
}

/// A repository's `project.yaml`, or the defaults.
#[derive(Default)]
pub struct ProjectFile {
    pub settings: Project,
    pub file: Option<DefinitionFile>,
}

impl Library {
    /// That of the repository around a folder.
    pub fn around(folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or(folder.to_owned());
        let top = folder.ancestors().find(|above| above.join(".baton").is_dir() || above.join(".git").exists());
        Self { folder: top.unwrap_or(&folder).join(".baton"), applied: Vec::new() }
    }

    /// The folder that it is in.
    pub fn top(&self) -> &Path {
        self.folder.parent().unwrap_or(Path::new("."))
    }

    /// The one that a file belongs with, if there is one; else that around `folder`.
    pub fn for_file(file: &Path, folder: &Path) -> Self {
        let absolute = std::path::absolute(file).unwrap_or(file.to_owned());
        let own = Self::around(absolute.parent().unwrap_or(folder));
        if own.folder.is_dir() { own } else { Self::around(folder) }
    }

    pub fn project(&self) -> anyhow::Result<ProjectFile> {
        let Some(path) = self.files(DefinitionKind::Project).remove(PROJECT) else { return Ok(ProjectFile::default()) };
        let file = read(&path)?;
        Ok(ProjectFile { settings: Project::load(&file.path, &file.content)?.value, file: Some(file) })
    }

    /// By name.
    pub fn files(&self, kind: DefinitionKind) -> BTreeMap<String, PathBuf> {
        let named = |path: PathBuf| {
            let (name, path) = match kind {
                DefinitionKind::Skill => {
                    (path.file_name()?.to_owned(), Some(path.join(SKILL_FILE)).filter(|file| file.exists())?)
                }
                DefinitionKind::Role => (path.file_stem()?.to_owned(), has_extension(&path, &["md"]).then_some(path)?),
                _ => (path.file_stem()?.to_owned(), has_extension(&path, &SOP_EXTENSIONS).then_some(path)?),
            };
            let name = name.into_string().ok().filter(|name| names::is_name(name))?;
            (kind != DefinitionKind::Project || name == PROJECT).then_some((name, path))
        };
        fs::read_dir(self.folder_of(kind))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| named(entry.path()))
            .collect()
    }

    /// Where a definition is, or would be put.
    pub fn path_of(&self, kind: DefinitionKind, name: &str) -> PathBuf {
        let usual = match kind {
            DefinitionKind::Role => format!("{name}.md"),
            DefinitionKind::Skill => format!("{name}/{SKILL_FILE}"),
            _ => format!("{name}.yaml"),
        };
        self.files(kind).remove(name).unwrap_or_else(|| self.folder_of(kind).join(usual))
    }

    fn folder_of(&self, kind: DefinitionKind) -> PathBuf {
        self.folder.join(match kind {
            DefinitionKind::Sop => "sops",
            DefinitionKind::Role => "roles",
            DefinitionKind::Skill => "skills",
            DefinitionKind::Project | DefinitionKind::Unspecified => "",
        })
    }

    /// Its own, the applied and the built-in ones.
    pub fn names(&self, kind: DefinitionKind) -> Vec<String> {
        let built_in: Vec<_> = match kind {
            DefinitionKind::Sop => baton_catalog::sops().collect(),
            DefinitionKind::Role => baton_catalog::roles().collect(),
            DefinitionKind::Skill => baton_catalog::skills().collect(),
            DefinitionKind::Project | DefinitionKind::Unspecified => Vec::new(),
        };
        let applied = self.applied.iter().filter(|(other, _)| *other == kind).map(|(_, name)| name.clone());
        self.files(kind).into_keys().chain(applied).chain(built_in.iter().map(|file| file.name.to_owned())).collect()
    }

    /// `None` for an applied SOP, whose text only the control plane has.
    pub fn find_sop(&self, callee: &Callee) -> Result<Option<DefinitionFile>, Missing> {
        let name = match callee {
            Callee::File(path) => {
                return read(Path::new(path))
                    .map(|file| Some(DefinitionFile { path: path.clone(), ..file }))
                    .map_err(Missing::from);
            }
            Callee::Name(name) => name,
        };
        if let Some(path) = self.files(DefinitionKind::Sop).get(name) {
            return Ok(Some(read(path)?));
        }
        if self.applied.contains(&(DefinitionKind::Sop, name.clone())) {
            return Ok(None);
        }
        match baton_catalog::sops().find(|sop| sop.name == name) {
            Some(sop) => Ok(Some(DefinitionFile { path: format!("built-in/{name}"), content: sop.content.into() })),
            None => Err(Missing(names::suggest(name, self.names(DefinitionKind::Sop).iter().map(String::as_str)))),
        }
    }

    pub fn load_sop(&self, file: &DefinitionFile, project: &Project) -> Result<Loaded<Sop>, Report> {
        let roles = self.names(DefinitionKind::Role);
        let roles: Vec<_> = roles.iter().map(String::as_str).collect();
        let sops = |callee: &Callee| match self.find_sop(callee) {
            Ok(Some(file)) => Lookup::in_file(&file.content),
            Ok(None) => Lookup::Unchecked,
            Err(Missing(remedy)) => Lookup::Missing { remedy },
        };
        Sop::load(&file.path, &file.content, Known { roles: &roles, project, sops: &sops })
    }
}

/// Why an SOP was not found, or what may have been meant.
pub struct Missing(pub String);

impl From<anyhow::Error> for Missing {
    fn from(error: anyhow::Error) -> Self {
        Self(error.to_string())
    }
}

pub fn read(path: &Path) -> anyhow::Result<DefinitionFile> {
    let mut content = Vec::new();
    // One byte too many is enough for the loader to refuse it.
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content));
    read.map_err(|error| usage(format!("cannot read {}: {error}", path.display())))?;
    let here = std::env::current_dir().unwrap_or_default();
    Ok(DefinitionFile { path: path.strip_prefix(here).unwrap_or(path).display().to_string(), content: content.into() })
}

pub fn warn(warnings: &Report) {
    if !warnings.diagnostics().is_empty() {
        note!("{warnings}\n");
    }
}
