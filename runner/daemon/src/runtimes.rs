//! The agent runtimes that a host has, with their versions.

use std::path::Path;
use std::sync::Arc;

use baton_agents::Traits;
use baton_proto::v1::{self, SandboxSpec};
use serde::Deserialize;

use crate::host::Host;
use crate::local::output_of;

const MAX_VERSION_BYTES: usize = 64;

#[derive(Deserialize)]
struct Package {
    version: String,
}

pub(crate) async fn installed(host: &Arc<Host>) -> Vec<v1::Runtime> {
    let mut installed = Vec::new();
    for (rank, runtime) in (0..).zip(&host.runtimes) {
        let traits = runtime.traits();
        match version_of(host, &traits).await {
            Some(version) => {
                installed.push(v1::Runtime { name: traits.name, version, rank, providers: traits.providers })
            }
            None if traits.is_built_in => {}
            None => tracing::warn!(runtime = traits.name, program = traits.program, "its program is not on PATH"),
        }
    }
    installed
}

/// `None` if it is not installed, and empty if it does not say.
async fn version_of(host: &Arc<Host>, traits: &Traits) -> Option<String> {
    let Some(program) = &traits.program else { return Some(env!("CARGO_PKG_VERSION").to_owned()) };
    let file = host.toolchains.find(program)?;
    let version = match version_of_package(&file) {
        Some(version) => version,
        // An operator's command may take `--version` for something else.
        None if !traits.is_built_in => String::new(),
        None => output_of(host, &[program, "--version"], SandboxSpec::default()).await.unwrap_or_default(),
    };
    let is_version =
        |word: &&str| word.starts_with(|first: char| first.is_ascii_digit()) && word.len() <= MAX_VERSION_BYTES;
    Some(version.split_whitespace().find(is_version).unwrap_or_default().to_owned())
}

/// Some programs take seconds to start, which would be spent at each start of a runner.
fn version_of_package(program: &Path) -> Option<String> {
    let program = program.canonicalize().ok()?;
    let mut in_package = program.ancestors().take_while(|folder| folder.iter().any(|name| name == "node_modules"));
    let manifest = in_package.find_map(|folder| std::fs::read(folder.join("package.json")).ok())?;
    serde_json::from_slice(&manifest).ok().map(|Package { version }| version)
}
