//! Finding files, and lines in them.

use std::path::PathBuf;

use anyhow::ensure;
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_OUTPUT_BYTES, Tool, without_middle};

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_LINE_BYTES: usize = 300;

/// Finds the lines that match a pattern. Without one, it lists files. What git ignores is left out.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// A regular expression.
    pattern: Option<String>,
    /// A folder or a file; the whole workspace if left out.
    path: Option<PathBuf>,
    /// Only files that match, such as `*.rs`.
    glob: Option<String>,
}

impl Tool for Search {
    const NAME: &str = "search";

    async fn run(self) -> anyhow::Result<String> {
        let root = self.path.unwrap_or_else(|| ".".into());
        ensure!(root.exists(), "there is no {}", root.display());
        let pattern = self.pattern.as_deref().map(Regex::new).transpose()?;
        let mut globs = OverrideBuilder::new(&root);
        for glob in self.glob.as_deref().into_iter().chain(["!.git"]) {
            globs.add(glob)?;
        }
        let mut walk = WalkBuilder::new(&root);
        walk.hidden(false).overrides(globs.build()?).max_filesize(Some(MAX_FILE_BYTES)).sort_by_file_name(Ord::cmp);

        let mut found = String::new();
        for file in walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
            let name = file.path().strip_prefix(".").unwrap_or(file.path()).display();
            let Some(pattern) = &pattern else {
                found += &format!("{name}\n");
                continue;
            };
            let text = std::fs::read_to_string(file.path()).unwrap_or_default();
            for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)) {
                found += &format!("{name}:{number}: {}\n", without_middle(line, MAX_LINE_BYTES));
            }
            if found.len() > MAX_OUTPUT_BYTES {
                break;
            }
        }
        if found.len() > MAX_OUTPUT_BYTES {
            found.truncate(found.floor_char_boundary(MAX_OUTPUT_BYTES));
            found += "\n[there is more: narrow the search]";
        }
        Ok(found)
    }
}
