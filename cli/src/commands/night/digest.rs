//! `baton digest`.

use std::time::Duration;

use baton_proto::v1::{DigestEntry, GetDigestRequest, GetDigestResponse};
use console::style;
use serde::Serialize;

use crate::arguments::{ago, time};
use crate::client::Client;
use crate::commands::inbox;
use crate::context::Context;
use crate::print;
use crate::view::{non_empty, rfc3339};

const REASON_LINES: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// How far to look back, such as 12h or 3d [default: to the last end of work hours, else 24h]
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Duration>,
}

#[derive(Serialize)]
struct Digest {
    since: Option<String>,
    shipped: Vec<Entry>,
    waiting: Vec<inbox::Item>,
    failed: Vec<Entry>,
    under_way: u32,
    holds: Vec<String>,
    usd: f64,
    tokens: u64,
    unpriced_tokens: u64,
}

#[derive(Serialize)]
struct Entry {
    task: Option<String>,
    run: Option<String>,
    title: String,
    owner: String,
    /// Where it was delivered, or why it failed.
    detail: String,
    usd: f64,
}

pub async fn run(context: &Context, Arguments { since }: Arguments) -> anyhow::Result<()> {
    let request = GetDigestRequest { project: context.project()?, since: ago(since) };
    let digest = Client::connect(context)?.night().get_digest(request).await?.into_inner();
    if context.json {
        return print::json(&Digest::from(digest));
    }
    let GetDigestResponse { shipped, waiting, failed, under_way, holds, usd, tokens, unpriced_tokens, since } = digest;
    let counts = format!("{} shipped, {} waiting for you, {} failed", shipped.len(), waiting.len(), failed.len());
    say!("Since {}: {counts}, {under_way} under way", print::minute(since))?;
    let unpriced =
        if unpriced_tokens == 0 { String::new() } else { format!(", {unpriced_tokens} of them without a price") };
    say!("It cost {} for {tokens} tokens{unpriced}.", print::usd(usd))?;
    section("Held", holds.iter().map(|hold| print::one_line(hold) + "\n").collect())?;
    section("Shipped", shipped.iter().map(line_of_shipped).collect())?;
    section("Waiting for you", waiting.iter().map(inbox::paragraph).collect())?;
    section("Failed", failed.iter().map(paragraph_of_failed).collect())
}

fn section(title: &str, text: String) -> anyhow::Result<()> {
    if !text.is_empty() {
        say!("\n{}\n{}", style(title).bold(), textwrap::indent(text.trim_end(), "  "))?;
    }
    Ok(())
}

fn headline(DigestEntry { task, run, title, owner, usd, .. }: &DigestEntry) -> String {
    let cost = if *usd > 0.0 { format!(", {}", print::usd(*usd)) } else { String::new() };
    format!("{}  {}  ({owner}{cost})", if task.is_empty() { run } else { task }, print::one_line(title))
}

fn line_of_shipped(entry: &DigestEntry) -> String {
    format!("{}  {}", headline(entry), print::one_line(&entry.detail)).trim_end().to_owned() + "\n"
}

fn paragraph_of_failed(entry: &DigestEntry) -> String {
    let DigestEntry { task, run, detail, .. } = entry;
    let reasons = print::first_lines(detail, REASON_LINES, print::one_line).join("\n  ");
    let next = if run.is_empty() {
        format!("baton task show {task}")
    } else {
        format!("baton logs {run}, then: baton retry {run}")
    };
    format!("{}\n  {reasons}\n  {next}\n", headline(entry))
}

impl From<GetDigestResponse> for Digest {
    fn from(digest: GetDigestResponse) -> Self {
        let GetDigestResponse { shipped, waiting, failed, under_way, holds, usd, tokens, unpriced_tokens, since } =
            digest;
        let [shipped, failed] = [shipped, failed].map(|entries| entries.into_iter().map(Entry::from).collect());
        let waiting = waiting.into_iter().map(inbox::Item::from).collect();
        Self { since: rfc3339(since), shipped, waiting, failed, under_way, holds, usd, tokens, unpriced_tokens }
    }
}

impl From<DigestEntry> for Entry {
    fn from(DigestEntry { task, run, title, owner, detail, usd }: DigestEntry) -> Self {
        Self { task: non_empty(task), run: non_empty(run), title, owner, detail, usd }
    }
}
