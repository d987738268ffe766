//! Reading, writing and editing a file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MAX_OUTPUT_BYTES, Tool, without_middle};

const MAX_LINE_BYTES: usize = 2000;

/// Reads a text file, with the number of each line before it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    path: PathBuf,
    /// The first line to read, from 1.
    line: Option<usize>,
    /// How many lines to read at most.
    count: Option<usize>,
}

/// Creates a file and its folders, or replaces a file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Write {
    path: PathBuf,
    content: String,
}

/// Replaces a passage of a file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Edit {
    path: PathBuf,
    /// Exactly as the file has it, without line numbers, and long enough to occur once.
    old: String,
    new: String,
    /// Replace it wherever it occurs.
    #[serde(default)]
    all: bool,
}

impl Tool for Read {
    const NAME: &str = "read";

    async fn run(self) -> anyhow::Result<String> {
        ensure!(self.path.is_file(), "there is no file {}", self.path.display());
        let mut file = BufReader::new(File::open(&self.path)?);
        ensure!(!file.fill_buf()?.contains(&0), "{} is not text", self.path.display());
        let lines = (1..).zip(file.split(b'\n')).skip(self.line.unwrap_or(1).saturating_sub(1));
        let mut shown = String::new();
        for (number, line) in lines.take(self.count.unwrap_or(usize::MAX)) {
            if shown.len() > MAX_OUTPUT_BYTES {
                return Ok(format!("{shown}[it goes on at line {number}]"));
            }
            shown += &format!("{number}\t{}\n", without_middle(&String::from_utf8_lossy(&line?), MAX_LINE_BYTES));
        }
        Ok(shown)
    }
}

impl Tool for Write {
    const NAME: &str = "write";

    async fn run(self) -> anyhow::Result<String> {
        let written =
            self.path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&self.path, self.content));
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok("Written.".to_owned())
    }
}

impl Tool for Edit {
    const NAME: &str = "edit";

    async fn run(self) -> anyhow::Result<String> {
        ensure!(!self.old.is_empty(), "`old` is empty: use `write` for a new file");
        let text = fs::read_to_string(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        // Models write a line's end as a newline, whatever the file has.
        let needs_returns = text.contains("\r\n") && !text.contains(&self.old);
        let [old, new] = [self.old, self.new].map(|text| if needs_returns { text.replace('\n', "\r\n") } else { text });
        match text.matches(&old).count() {
            0 => bail!("`old` is not in the file: read it again"),
            count @ 2.. if !self.all => {
                bail!("`old` occurs {count} times: give more of what is around it, or set `all`")
            }
            _ => Write { path: self.path, content: text.replace(&old, &new) }.run().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_edit_is_made_only_where_it_is_clear() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "a\r\nb\r\na\r\n").unwrap();
        let edit = |old: &str| Edit { path: file.path().into(), old: old.into(), new: "x\ny".into(), all: false }.run();
        assert!(edit("a").await.unwrap_err().to_string().contains("2 times"));
        assert!(edit("c").await.is_err());
        edit("a\nb").await.unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "x\r\ny\r\na\r\n");
    }
}
