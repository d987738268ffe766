//! Calls git in a folder that belongs to whoever runs this: a person's checkout, or a sandbox's.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use baton_agents::refs;

use crate::{Error, Result};

const DEFAULT_BRANCHES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("--literal-pathspecs").current_dir(folder);
    git
}

pub fn output(git: &mut Command) -> Result<Vec<u8>> {
    let output = git.output()?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Git(String::from_utf8_lossy(&output.stderr).trim().to_owned())),
    }
}

/// What it prints, trimmed.
pub fn ask(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command(folder).args(arguments))?).trim().to_owned())
}

pub fn commit_of(folder: &Path, name: &str) -> Option<String> {
    ask(folder, ["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).ok()
}

/// Where the outermost run started. `None` outside a sandbox.
pub fn run_base(folder: &Path) -> Option<String> {
    commit_of(folder, refs::START).or_else(|| commit_of(folder, refs::BASE))
}

/// Where the change in a checkout began: with its run, or where its branch left the default one, or else at HEAD.
pub fn start_of_change(folder: &Path) -> Option<String> {
    let head = commit_of(folder, "HEAD")?;
    let branch_point = || DEFAULT_BRANCHES.into_iter().find_map(|name| ask(folder, ["merge-base", "HEAD", name]).ok());
    let start = match run_base(folder) {
        Some(base) if base != head => Some(base),
        Some(_) => commit_of(folder, refs::FORK),
        None => branch_point(),
    };
    start.or(Some(head))
}

/// As [`start_of_change`], for a run that is given a finished change to prove. Its own base has that change already,
/// and so is never the answer. Nor is HEAD, against which there would be nothing to prove.
pub(crate) fn start_of_proof(folder: &Path) -> Option<String> {
    commit_of(folder, refs::START).or_else(|| commit_of(folder, refs::FORK))
}
