//! `baton playbook export`.

use std::num::NonZeroU32;
use std::path::{Component, Path, PathBuf};

use anyhow::{bail, ensure};
use baton_proto::v1::GetPlaybookResponse;

use crate::commands::run::Launch;
use crate::context::Context;
use crate::definitions::Library;
use crate::draft::Options;
use crate::{files, print, step};

#[derive(clap::Args)]
pub struct Arguments {
    role: String,
    /// [default: the latest]
    version: Option<NonZeroU32>,
    /// Overwrite files that have uncommitted changes
    #[arg(long, conflicts_with = "pull_request")]
    force: bool,
    /// Start a run that opens a pull request, and write nothing here
    #[arg(long)]
    pull_request: bool,
    /// The registered repository for it [default: the checkout around here]
    #[arg(long, requires = "pull_request")]
    repo: Option<PathBuf>,
    #[command(flatten, next_help_heading = "With --pull-request")]
    launch: Launch,
}

pub async fn run(
    context: &Context,
    Arguments { role, version, force, pull_request, repo, launch }: Arguments,
) -> anyhow::Result<()> {
    let GetPlaybookResponse { playbook, files, absent_files, .. } = super::get(context, role.clone(), version).await?;
    let playbook = playbook.unwrap_or_default();
    if pull_request {
        let inputs = vec![("role".to_owned(), role), ("version".to_owned(), playbook.version.to_string())];
        let draft = Options::applied(repo, inputs).draft(context, |_| "export-playbook".to_owned()).await?;
        return launch.start(context, draft).await.map(drop);
    }

    let folder = Library::around(&std::env::current_dir()?).folder;
    let mut changes = Vec::new();
    for (name, content) in
        files.into_iter().map(|(name, it)| (name, Some(it))).chain(absent_files.into_iter().map(|name| (name, None)))
    {
        ensure!(
            Path::new(&name).components().all(|part| matches!(part, Component::Normal(_))),
            "`{name}` cannot be a file's path"
        );
        let path = folder.join(name);
        let present = std::fs::read(&path).ok();
        if present.as_deref() == content.as_deref() {
            continue;
        }
        if present.is_some() && !force && !is_committed(&path) {
            bail!("{} has uncommitted changes, so nothing was written: commit it, or pass --force", path.display());
        }
        changes.push((path, content));
    }
    for (path, content) in &changes {
        match content {
            Some(content) => files::write(path, content)?,
            None => std::fs::remove_file(path)?,
        }
    }
    if step::is_script() {
        let message = format!("Update the playbook of {role}\n\n{}", super::report_on(&playbook));
        step::write_outputs(&serde_json::json!({ "message": message }))?;
    }
    let paths: Vec<_> = changes.iter().map(|(path, _)| path.display().to_string()).collect();
    print::list(context.json, paths, "The files are as that version has them.", ["CHANGED"], |path| [path])
}

fn is_committed(path: &Path) -> bool {
    step::git(&["status", "--porcelain", "--ignored", "--", &path.to_string_lossy()])
        .is_ok_and(|status| status.is_empty())
}
