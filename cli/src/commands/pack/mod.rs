//! `baton pack`. Installing copies a pack's files into `.baton/`, where they are committed like the repository's own.

mod content;
mod lock;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::bail;
use baton_checks::{Guardrails, Rule};
use baton_sop::names;
use serde::Serialize;

use self::content::Content;
use self::lock::{Installed, Lock, digest_of};
use super::analysis::checkout::{Checkout, built_in_packs};
use crate::context::Context;
use crate::definitions::Library;
use crate::exit::usage;
use crate::files::write;
use crate::print;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a pack's checks, SOPs, roles, skills and templates into .baton/, or replace them with another version's
    Install {
        /// A folder, or a git URL followed by #TAG or #COMMIT
        source: String,
        /// What to call it [default: the last part of its source]
        #[arg(long)]
        name: Option<String>,
    },
    /// List the built-in and the installed packs
    List,
    /// List the rules that are in force
    Rules,
    /// Take an installed pack's files out of .baton/
    Remove {
        name: String,
        /// Also those that have been edited
        #[arg(long)]
        force: bool,
    },
}

#[derive(Serialize)]
struct Listed {
    name: String,
    source: String,
    /// How many a built-in pack has; else null.
    rules: Option<usize>,
    /// Those that an installed pack has brought.
    files: Vec<String>,
}

#[derive(Serialize)]
struct ListedRule {
    id: String,
    category: String,
    severity: String,
    message: String,
}

pub fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let library = Library::around(&std::env::current_dir()?);
    match command {
        Command::Install { source, name } => install(&library, Content::from(&source, name)?),
        Command::List => list(context, &library),
        Command::Rules => rules(context),
        Command::Remove { name, force } => remove(&library, &name, force),
    }
}

fn install(library: &Library, content: Content) -> anyhow::Result<()> {
    let (mut lock, name) = (Lock::of(library)?, content.name.clone());
    let earlier = lock.packs.remove(&name).unwrap_or_default();
    let place_of =
        |source: &str| source.rsplit_once('#').map_or(source, |(url, _)| url).trim_end_matches('/').to_owned();
    if !earlier.files.is_empty() && place_of(&earlier.source) != place_of(&content.source) {
        bail!("`{name}` is installed from {}: remove it first, or give this one a `--name`", earlier.source);
    }
    if let Some(path) = earlier.edited(library).first() {
        bail!(".baton/{path} has been edited: undo that, or run `baton pack remove {name} --force` first");
    }
    let is_taken = |path: &&String| !earlier.files.contains_key(*path) && library.folder.join(path).exists();
    if let Some(path) = content.files.keys().find(is_taken) {
        bail!(".baton/{path} is there already, so nothing was installed: rename it, or remove it");
    }
    content.validate(library, &earlier)?;
    for path in earlier.files.keys().filter(|path| !content.files.contains_key(*path)) {
        remove_file(library, path)?;
    }
    for (path, file) in &content.files {
        write(&library.folder.join(path), &file.bytes)?;
        let mode = if file.is_executable { 0o755 } else { 0o644 };
        fs::set_permissions(library.folder.join(path), fs::Permissions::from_mode(mode))?;
        note!("Wrote .baton/{path}.");
    }
    let files = content.files.iter().map(|(path, file)| (path.clone(), digest_of(&file.bytes))).collect();
    lock.packs.insert(name.clone(), Installed { source: content.source, commit: content.commit, files });
    lock.save(library)?;
    note!("Installed `{name}`. Read what it brings, and commit it: its SOPs and roles run as your own do.");
    Ok(())
}

fn remove(library: &Library, name: &str, force: bool) -> anyhow::Result<()> {
    let mut lock = Lock::of(library)?;
    let Some(pack) = lock.packs.remove(name) else {
        return Err(usage(match built_in_packs().iter().any(|pack| pack.name == name) {
            true => format!("`{name}` is built in: leave it out of `packs` in .baton/checks.yaml"),
            false => {
                format!("no pack `{name}` is installed: {}", names::suggest(name, lock.packs.keys().map(|it| &**it)))
            }
        }));
    };
    if let Some(path) = pack.edited(library).first().filter(|_| !force) {
        bail!(".baton/{path} has been edited, so nothing was removed: `--force` removes it too");
    }
    pack.files.keys().try_for_each(|path| remove_file(library, path))?;
    lock.save(library)?;
    note!("Removed `{name}`.");
    Ok(())
}

/// With the folders that this leaves empty.
fn remove_file(library: &Library, path: &str) -> std::io::Result<()> {
    let file = library.folder.join(path);
    if file.exists() {
        fs::remove_file(&file)?;
    }
    let folders = file.ancestors().skip(1).take_while(|folder: &&Path| *folder != library.folder);
    // One that is not empty stays.
    folders.for_each(|folder| drop(fs::remove_dir(folder)));
    Ok(())
}

fn list(context: &Context, library: &Library) -> anyhow::Result<()> {
    let (settings, mut packs) = (baton_checks::Settings::of(&Checkout::here()?.tree()?)?, Vec::new());
    for pack in built_in_packs() {
        let source = if settings.has_pack(pack.name) { "built in" } else { "built in, turned off" }.to_owned();
        let rules = Some(Rule::all_in(pack.name, pack.text)?.len());
        packs.push(Listed { name: pack.name.to_owned(), source, rules, files: Vec::new() });
    }
    for (name, Installed { source, files, .. }) in Lock::of(library)?.packs {
        packs.push(Listed { name, source, rules: None, files: files.into_keys().collect() });
    }
    let row = |Listed { name, source, rules, files }| {
        [name, source, rules.map_or(files.join(", "), |count| format!("{count} rules"))]
    };
    print::list(context.json, packs, "", ["NAME", "SOURCE", "HOLDS"], row)
}

fn rules(context: &Context) -> anyhow::Result<()> {
    let mut rules = Guardrails::of(&Checkout::here()?.tree()?, &built_in_packs())?.rules;
    rules.sort_by(|one, other| one.category.cmp(&other.category));
    let listed = |Rule { id, category, severity, message, .. }| ListedRule {
        id,
        category,
        severity: severity.to_string(),
        message,
    };
    let row = |it: ListedRule| [it.category, it.id, it.severity, print::one_line(&it.message)];
    let header = ["CATEGORY", "RULE", "SEVERITY", "FINDS"];
    print::list(context.json, rules.into_iter().map(listed).collect(), "No rule is in force.", header, row)
}
