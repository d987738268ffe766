//! Makes room in a full context: the model sums up the work so far, and goes on from that.

use anyhow::{bail, ensure};

use super::history::{Entry, History, Part};
use super::model::{Fault, Model, Request};
use super::tools::without_middle;
use crate::remark;

const INSTRUCTIONS: &str = "You are given the record of a coding agent's work. Sum it up for that agent, which will go on \
    from your summary alone: what was asked, what it found and decided, which files it changed, what failed, and what \
    is left to do.";
const MAX_ENTRY_BYTES: usize = 4 << 10;
const MIN_RECORD_BYTES: usize = 500;

pub(super) async fn compact(model: &Model, history: &mut History) -> anyhow::Result<()> {
    let entries = history.entries();
    let has_steps = entries.iter().any(|entry| matches!(entry, Entry::Reply(_)));
    ensure!(has_steps, "the prompt alone fills the model's context: shorten it, or choose a larger model");
    remark("The context is full, so the conversation is being summed up.");
    let summary = summarise(model, &entries.iter().map(record_of).collect::<String>()).await?;

    let mut prompts = entries.iter().filter(|entry| matches!(entry, Entry::Prompt(_))).cloned();
    let mut kept: Vec<_> = [prompts.next(), prompts.next_back()].into_iter().flatten().collect();
    kept.push(Entry::Note(format!("# What you have done so far\n\n{summary}\n\nGo on from there.")));
    history.replace(kept)
}

/// Nothing says how large a context is, so the record is halved until it fits.
async fn summarise(model: &Model, record: &str) -> anyhow::Result<String> {
    let mut room = record.len().max(MIN_RECORD_BYTES);
    while room >= MIN_RECORD_BYTES {
        let entries = [Entry::Prompt(without_middle(record, room))];
        match model.ask(Request { system: INSTRUCTIONS, tools: &[], entries: &entries }).await {
            Err(Fault::ContextFull(_)) => room /= 2,
            reply => {
                let words = |part| if let Part::Text(text) = part { Some(text) } else { None };
                return Ok(reply?.parts.into_iter().filter_map(words).collect());
            }
        }
    }
    bail!("the model's context is too small to work in: choose a larger model")
}

fn record_of(entry: &Entry) -> String {
    let line = |who: &str, text: &str| format!("[{who}] {}\n\n", without_middle(text, MAX_ENTRY_BYTES));
    let of_part = |part: &Part| match part {
        Part::Text(text) => line("agent", text),
        Part::Call(call) => line(&format!("agent calls {}", call.name), &call.arguments),
        Part::Thought { .. } | Part::SealedThought(_) => String::new(),
    };
    match entry {
        Entry::Prompt(text) => line("asked", text),
        // An earlier summary is all that is left of its steps.
        Entry::Note(text) => format!("{text}\n\n"),
        Entry::Reply(parts) => parts.iter().map(of_part).collect(),
        Entry::Outcome(outcome) => line(if outcome.error { "error" } else { "result" }, &outcome.content),
    }
}
