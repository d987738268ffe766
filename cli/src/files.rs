//! Writes the files that commands make, with the folders that they need.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context as _;

pub fn write(path: &Path, content: &[u8]) -> anyhow::Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, content));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Returns the paths of those that it has written, from `top`.
pub fn write_missing(top: &Path, files: Vec<(PathBuf, String)>) -> anyhow::Result<Vec<String>> {
    let mut written = Vec::new();
    for (path, text) in files {
        let shown = path.strip_prefix(top).unwrap_or(&path).display().to_string();
        if path.exists() {
            note!("{shown} is there already, and stays as it is.");
            continue;
        }
        write(&path, text.as_bytes())?;
        note!("Wrote {shown}.");
        written.push(shown);
    }
    Ok(written)
}
