//! What the commands share that are steps of built-in SOPs. Like any script, they take their values from variables.

pub mod verdict;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context as _;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::verdict::{Decision, Verdict};
use crate::exit::{describe, usage};

/// For commands that would spoil a person's own checkout.
pub fn workspace() -> anyhow::Result<PathBuf> {
    let (folder, is_a_node) = (std::env::current_dir()?, std::env::var_os("BATON_NODE").is_some());
    match is_a_node && folder == Path::new("/workspace") {
        true => Ok(folder),
        false => Err(usage("this is a step of an SOP, and works only in a sandbox's /workspace")),
    }
}

/// Whether a node's script has called this, and not its agent or a person.
pub fn is_script() -> bool {
    !variable("BATON_VERDICT").is_empty() && Path::new("/baton/script").exists() && !std::io::stdin().is_terminal()
}

/// Empty if it is not set.
pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_default().trim().to_owned()
}

pub fn json_variable<T: DeserializeOwned>(name: &str) -> anyhow::Result<T> {
    serde_json::from_str(&variable(name)).with_context(|| format!("cannot read the variable {name}"))
}

pub fn write_outputs(outputs: &impl Serialize) -> anyhow::Result<()> {
    Ok(std::fs::write(variable("BATON_OUTPUT"), serde_json::to_vec(outputs)?)?)
}

/// Passes a step's outcome on. A failure becomes the node's reason, which then says more than an exit code.
pub fn explained(outcome: anyhow::Result<()>) -> anyhow::Result<()> {
    if let Err(error) = &outcome {
        Verdict::new(Decision::Fail, &describe(error)).give()?;
    }
    outcome
}

pub fn bash(command: &str) -> Command {
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", command]);
    bash
}

/// What git prints in the current folder.
pub fn git(arguments: &[&str]) -> baton_checks::Result<String> {
    baton_checks::git::ask(Path::new("."), arguments)
}
