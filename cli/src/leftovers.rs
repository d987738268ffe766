//! Keeps what installing and testing leave behind out of a node's change.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use baton_checks::git;

const UNTRACKED: [&str; 6] =
    ["-c", "core.quotePath=false", "ls-files", "--others", "--exclude-standard", "--directory"];

pub fn ignore_in(workspace: &Path) -> anyhow::Result<()> {
    for repository in baton_checks::repositories_in(workspace) {
        let listed = git::output(git::command(&repository).args(UNTRACKED))?;
        let mut patterns: Vec<_> = String::from_utf8_lossy(&listed).lines().map(|path| format!("/{path}")).collect();
        patterns.extend(["__pycache__/", ".pytest_cache/"].map(str::to_owned));
        patterns.extend(repository.join("Cargo.toml").exists().then(|| "/target/".to_owned()));
        let mut exclude = File::options().create(true).append(true).open(repository.join(".git/info/exclude"))?;
        writeln!(exclude, "{}", patterns.join("\n"))?;
    }
    Ok(())
}
