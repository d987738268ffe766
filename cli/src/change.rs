//! A run's change, as a person reviews it.

use baton_proto::readable::visible;
use baton_proto::v1::DiffRunRequest;
use console::Style;

use crate::client::Client;
use crate::print;

/// A run's work against the commit that it started from.
#[derive(Default)]
pub struct Change {
    pub summary: String,
    pub patch: Vec<u8>,
}

impl Change {
    /// `node` may be empty.
    pub async fn fetch(client: &Client, run: &str, node: &str) -> anyhow::Result<Self> {
        let diff = client
            .runs()
            .diff_run(DiffRunRequest { run: run.to_owned(), node: node.to_owned(), ..Default::default() })
            .await?
            .into_inner();
        let mut patch = Vec::new();
        if !diff.digest.is_empty() {
            client.blobs(&diff.project).download(&diff.digest, &mut patch).await?;
        }
        Ok(Self { summary: diff.summary, patch })
    }

    /// The patch for a terminal. A file's content must not be able to hide itself from its reviewer.
    pub fn lines_for(&self, terminal: Style) -> impl Iterator<Item = String> {
        self.patch.split_inclusive(|&byte| byte == b'\n').map(move |line| {
            let style = match line {
                _ if line.starts_with(b"diff --git") => terminal.clone().bold(),
                [b'@', ..] => terminal.clone().cyan(),
                [b'+', ..] => terminal.clone().green(),
                [b'-', ..] => terminal.clone().red(),
                _ => terminal.clone(),
            };
            let text = print::harmless(&String::from_utf8_lossy(line));
            style.apply_to(visible(text.trim_end_matches('\n'))).to_string()
        })
    }
}
