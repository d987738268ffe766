//! A pack's files, from a folder or from a commit at a git URL.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context as _;
use baton_checks::{Guardrails, RULES_FOLDER, Rule, Tree, git};
use baton_proto::v1::DefinitionKind;
use baton_sop::names;
use walkdir::WalkDir;

use super::lock::Installed;
use crate::commands::analysis::checkout::built_in_packs;
use crate::commands::validate;
use crate::definitions::{self, Library};
use crate::draft::without_credentials;
use crate::exit::usage;
use crate::files::write;

const FOLDERS: [&str; 5] = ["checks", "sops", "roles", "skills", "templates"];
const MAX_BYTES: u64 = 16 << 20;

type Files = BTreeMap<String, File>;

pub struct File {
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

pub struct Content {
    pub name: String,
    pub source: String,
    pub commit: Option<String>,
    /// By their paths in the pack, which are those in `.baton/` too.
    pub files: Files,
}

impl Content {
    pub fn from(source: &str, name: Option<String>) -> anyhow::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let (place, folder, commit) = match source.rsplit_once('#') {
            _ if Path::new(source).is_dir() => {
                (fs::canonicalize(source)?.display().to_string(), Path::new(source), None)
            }
            Some((url, pin)) => (url.to_owned(), scratch.path(), Some(fetch(url, pin, scratch.path())?)),
            None if source.contains(':') => return Err(usage(format!("pin it to a tag or a commit: {source}#v1.0.0"))),
            None => return Err(usage(format!("there is no folder {source}"))),
        };
        let last_part = place.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
        let name = name.unwrap_or(last_part.unwrap_or_default().to_owned());
        if !names::is_name(&name) || built_in_packs().iter().any(|pack| pack.name == name) {
            return Err(usage(format!("a pack cannot be called `{name}`: give it another name with `--name`")));
        }
        let files = files_in(folder)?;
        if files.is_empty() {
            return Err(usage(format!("{place} is no pack: it has no file in any of {}", FOLDERS.join("/, ") + "/")));
        }
        Ok(Self { name, source: without_credentials(source), commit, files })
    }

    /// In a copy of `.baton/` as it would be.
    pub fn validate(&self, library: &Library, replaced: &Installed) -> anyhow::Result<()> {
        let scratch = tempfile::tempdir()?;
        let trial = Library { folder: scratch.path().join(".baton"), applied: Vec::new() };
        for entry in WalkDir::new(&library.folder).follow_links(true).into_iter().flatten() {
            let path = entry.path().strip_prefix(&library.folder)?;
            if entry.file_type().is_file() && !replaced.files.contains_key(&*path.to_string_lossy()) {
                write(&trial.folder.join(path), &fs::read(entry.path())?)?;
            }
        }
        self.files.iter().try_for_each(|(path, file)| write(&trial.folder.join(path), &file.bytes))?;
        self.validate_rules(library, &trial)?;
        for kind in [DefinitionKind::Sop, DefinitionKind::Role, DefinitionKind::Skill] {
            for file in trial.files(kind).into_values() {
                let path = file.strip_prefix(&trial.folder)?.display().to_string();
                if self.files.contains_key(&path) {
                    let checked = validate::check(&trial, kind, &definitions::read(&file)?)?;
                    definitions::warn(&checked?);
                }
            }
        }
        Ok(())
    }

    fn validate_rules(&self, library: &Library, trial: &Library) -> anyhow::Result<()> {
        let rules_of = |it: &Library| Guardrails::of(&Tree::in_folder(it.top())?, &built_in_packs()).map(|it| it.rules);
        let is_in_pack = |rule: &Rule| self.files.contains_key(rule.place.file.trim_start_matches(".baton/"));
        let (own, others): (Vec<_>, Vec<_>) = rules_of(trial)?.into_iter().partition(is_in_pack);
        own.iter().try_for_each(Rule::verify)?;
        let built_in = rules_of(library)?.into_iter().filter(|rule| !rule.place.file.starts_with(RULES_FOLDER));
        for rule in built_in.filter(|rule| others.iter().all(|kept| kept.id != rule.id)) {
            note!("warning: it replaces the built-in rule `{}`", rule.id);
        }
        Ok(())
    }
}

/// A branch is refused, since it would be something else tomorrow. Returns the commit.
fn fetch(url: &str, pin: &str, folder: &Path) -> anyhow::Result<String> {
    let is_commit = matches!(pin.len(), 40 | 64) && pin.chars().all(|digit| digit.is_ascii_hexdigit());
    let wanted = if is_commit { pin.to_owned() } else { format!("refs/tags/{pin}") };
    // git runs in the folder, where a relative path would lead elsewhere.
    let url = fs::canonicalize(url).map_or(url.to_owned(), |path| path.display().to_string());
    git::ask(folder, ["init", "--quiet"])?;
    let fetched = git::ask(folder, ["fetch", "--quiet", "--depth=1", "--end-of-options", &url, &wanted]);
    fetched.with_context(|| format!("cannot fetch `{pin}`, which must be a tag or a whole commit id"))?;
    git::ask(folder, ["checkout", "--quiet", "FETCH_HEAD"])?;
    Ok(git::ask(folder, ["rev-parse", "HEAD"])?)
}

fn files_in(top: &Path) -> anyhow::Result<Files> {
    let (mut files, mut bytes) = (Files::new(), 0);
    let folders = FOLDERS.iter().map(|name| top.join(name)).filter(|folder| folder.exists());
    for entry in folders.flat_map(|folder| WalkDir::new(folder).follow_root_links(false)) {
        let entry = entry?;
        let path = entry.path().strip_prefix(top)?.display().to_string();
        bytes += entry.metadata()?.len();
        if entry.path_is_symlink() {
            return Err(usage(format!("{path} is a link, and a pack holds plain files only")));
        } else if bytes > MAX_BYTES {
            return Err(usage(format!("a pack may have {} MiB, and {} has more", MAX_BYTES >> 20, top.display())));
        } else if entry.file_type().is_file() {
            let is_executable = entry.metadata()?.permissions().mode() & 0o100 != 0;
            files.insert(path, File { bytes: fs::read(entry.path())?, is_executable });
        }
    }
    Ok(files)
}
