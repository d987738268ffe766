//! Finds SOPs and roles on disk. The control plane adds the built-in ones.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use baton_proto::v1::DefinitionFile;
use baton_proto::v1::create_run_request::Sop as SopChoice;
use baton_sop::{Loaded, MAX_FILE_BYTES, Project, Report, Role, Sop, names};

use crate::exit::usage;

const SOP_EXTENSIONS: [&str; 2] = ["yaml", "yml"];

/// A repository's `.baton` folder. It need not exist.
pub struct Library(PathBuf);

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
        Self(top.unwrap_or(&folder).join(".baton"))
    }

    /// The one that a file belongs with, if there is one; else that around `folder`.
    pub fn for_file(file: &Path, folder: &Path) -> Self {
        let absolute = std::path::absolute(file).unwrap_or(file.to_owned());
        let own = Self::around(absolute.parent().unwrap_or(folder));
        if own.0.is_dir() { own } else { Self::around(folder) }
    }

    pub fn project(&self) -> anyhow::Result<ProjectFile> {
        let paths = SOP_EXTENSIONS.map(|extension| self.0.join("project").with_extension(extension));
        let Some(path) = paths.iter().find(|path| path.exists()) else { return Ok(ProjectFile::default()) };
        let file = read(path)?;
        Ok(ProjectFile { settings: Project::load(&file.path, &file.content)?.value, file: Some(file) })
    }

    pub fn roles(&self) -> BTreeMap<String, PathBuf> {
        self.files("roles", &["md"])
    }

    fn sops(&self) -> BTreeMap<String, PathBuf> {
        self.files("sops", &SOP_EXTENSIONS)
    }

    pub fn load_sop(&self, file: &DefinitionFile) -> Result<Loaded<Sop>, Report> {
        let own_roles = self.roles();
        let built_in = baton_catalog::roles().map(|role| role.name);
        let roles: Vec<_> = own_roles.keys().map(String::as_str).chain(built_in.map(|name| name as &str)).collect();
        Sop::load(&file.path, &file.content, &roles)
    }

    /// By name, which is the file's without its extension.
    fn files(&self, folder: &str, extensions: &[&str]) -> BTreeMap<String, PathBuf> {
        let paths = fs::read_dir(self.0.join(folder)).into_iter().flatten().flatten().map(|entry| entry.path());
        let named = paths
            .filter(|path| has_extension(path, extensions))
            .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)));
        named.filter(|(name, _)| names::is_name(name)).collect()
    }
}

/// The definitions that a run is started with.
pub struct Selection {
    pub sop: SopChoice,
    pub roles: BTreeMap<String, DefinitionFile>,
}

/// Finds an SOP by its path or its name, with the roles beside it, and checks them all. `folder` is
/// in the repository that the run is for.
pub fn select(sop: &str, folder: &Path) -> anyhow::Result<Selection> {
    let is_path = sop.contains('/') || has_extension(Path::new(sop), &SOP_EXTENSIONS);
    let library = if is_path { Library::for_file(Path::new(sop), folder) } else { Library::around(folder) };

    let mut roles = BTreeMap::new();
    for (name, path) in library.roles() {
        let file = read(&path)?;
        warn(&Role::load(&file.path, &file.content)?.warnings);
        roles.insert(name, file);
    }
    let own_sops = library.sops();
    let path = if is_path { Some(PathBuf::from(sop)) } else { own_sops.get(sop).cloned() };
    let Some(path) = path else {
        let built_in = || baton_catalog::sops().map(|sop| sop.name as &str);
        if built_in().any(|name| name == sop) {
            return Ok(Selection { sop: SopChoice::SopName(sop.to_owned()), roles });
        }
        let suggestion = names::suggest(sop, own_sops.keys().map(String::as_str).chain(built_in()));
        return Err(usage(format!("there is no SOP `{sop}` in .baton/sops or built in: {suggestion}")));
    };
    let file = read(&path)?;
    warn(&library.load_sop(&file)?.warnings);
    Ok(Selection { sop: SopChoice::SopFile(file), roles })
}

pub fn read(path: &Path) -> anyhow::Result<DefinitionFile> {
    let mut content = Vec::new();
    // One byte too many is enough for the loader to refuse it.
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut content));
    read.map_err(|error| usage(format!("cannot read {}: {error}", path.display())))?;
    let here = std::env::current_dir().unwrap_or_default();
    Ok(DefinitionFile { path: path.strip_prefix(here).unwrap_or(path).display().to_string(), content: content.into() })
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

pub fn warn(warnings: &Report) {
    if !warnings.diagnostics().is_empty() {
        note!("{warnings}\n");
    }
}
