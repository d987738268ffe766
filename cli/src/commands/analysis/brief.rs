//! `baton brief`.

use std::time::Duration;

use baton_agents::brief::{Brief, Prompt, Request, Section, Span};
use baton_checks::{Scope, Start, git};
use baton_proto::v1::PromptSection;

use super::checkout::Checkout;
use crate::context::Context;
use crate::draft::text_or_file;
use crate::exit::usage;
use crate::print;
use crate::view::PromptPart;

/// An agent is better off without a brief than waiting for one.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// The task, or @FILE to read it from a file
    #[arg(required_unless_present = "for_runner")]
    text: Option<String>,
    /// As for a reviewer: compare what was expected with what has changed since this commit
    #[arg(long, value_name = "REF")]
    since: Option<String>,
    /// Read a request from stdin, and print the sections
    #[arg(long, hide = true)]
    for_runner: bool,
}

#[derive(serde::Serialize)]
struct View {
    prompt: String,
    parts: Vec<PromptPart>,
}

pub fn run(context: &Context, Arguments { text, since, for_runner }: Arguments) -> anyhow::Result<()> {
    let checkout = Checkout::here()?;
    if for_runner {
        return answer_runner(&checkout);
    }
    let text = text_or_file(text.unwrap_or_default(), "the task")?;
    let Prompt { text, parts } = prompt(&checkout, text, since.map(Start::Named))?;
    if context.json {
        return print::json(&View { prompt: text, parts: parts.into_iter().map(PromptPart::from).collect() });
    }
    print::bytes(print::harmless(&text).as_bytes())?;
    note!("\nAbout {} tokens.", parts.iter().map(|part| part.tokens).sum::<u32>());
    for part in parts.iter().filter(|part| part.cut_tokens > 0) {
        note!("Cut to keep to `brief_tokens`: {} tokens of \"{}\".", part.cut_tokens, part.title);
    }
    Ok(())
}

pub fn prompt(checkout: &Checkout, text: String, since: Option<Start>) -> anyhow::Result<Prompt> {
    if text.trim().is_empty() {
        return Err(usage("the task is empty: say what should be done"));
    }
    let request = Request { subject: text.clone(), wants_criteria: true, judges: since.is_some() };
    let task = Section::of(PromptSection { title: "Task".to_owned(), text, rank: 0 }, Span::Task);
    Ok(brief(checkout, &request, since)?.assemble_with(&[task]))
}

fn answer_runner(checkout: &Checkout) -> anyhow::Result<()> {
    std::thread::spawn(|| {
        std::thread::sleep(PATIENCE);
        note!("reading the repository took over {}", print::duration(PATIENCE));
        std::process::exit(1);
    });
    let request: Request = serde_json::from_reader(std::io::stdin().lock())?;
    let has_changed = |top: &std::path::PathBuf| git::start_of_change(top) != git::commit_of(top, "HEAD");
    let has_a_change = request.judges && baton_checks::repositories_in(&checkout.top).iter().any(has_changed);
    print::json(&brief(checkout, &request, has_a_change.then_some(Start::OfChange))?)
}

fn brief(checkout: &Checkout, request: &Request, since: Option<Start>) -> anyhow::Result<Brief> {
    let mut whole = Brief::default();
    for (folder, inspection) in checkout.inspections(&Scope { rules_from: since.clone(), since, ..Scope::default() })? {
        let Brief { tokens, sections } = baton_checks::brief(&inspection, request)?;
        whole.tokens = whole.tokens.max(tokens);
        for mut section in sections {
            if whole.sections.iter().any(|known| known.text == section.text) {
                continue;
            }
            if !folder.is_empty() {
                section.title += &format!(", in {folder}/");
            }
            whole.sections.push(section);
        }
    }
    Ok(whole)
}
