//! The conversation, in no provider's form, so that it can go on with another account. Its file has an
//! entry on each line.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Context;
use baton_agents::native::CONVERSATIONS;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const INTERRUPTED: &str = "You were interrupted during this call. It may have been done in part, or not at all.";

pub(super) struct History {
    id: String,
    folder: PathBuf,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// What Baton asks for.
    Prompt(String),
    /// The loop's own words to the model.
    Note(String),
    Reply(Vec<Part>),
    Outcome(Outcome),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part {
    Text(String),
    Call(Call),
    /// Only Anthropic signs them.
    Thought {
        text: String,
        signature: String,
    },
    SealedThought(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// That of its call.
    pub id: String,
    pub content: String,
    pub error: bool,
}

impl History {
    pub fn open(session: Option<&str>) -> anyhow::Result<Self> {
        let folder = std::env::home_dir().context("HOME is not set")?.join(CONVERSATIONS);
        fs::create_dir_all(&folder)?;
        let id = session.map_or_else(|| format!("{:032x}", fastrand::u128(..)), str::to_owned);
        let mut history = Self { id, folder, entries: Vec::new() };
        if session.is_some() {
            let saved = fs::read(history.file()).context("cannot read the conversation")?;
            let entries: Result<_, _> = serde_json::Deserializer::from_slice(&saved).into_iter().collect();
            history.entries = entries.context("the conversation is damaged")?;
            history.entries.extend(interrupted_calls(&history.entries));
        }
        Ok(history)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn push(&mut self, entry: Entry) -> anyhow::Result<()> {
        self.entries.push(entry);
        self.save()
    }

    pub fn replace(&mut self, entries: Vec<Entry>) -> anyhow::Result<()> {
        self.entries = entries;
        self.save()
    }

    /// A checkpoint may copy the file at any moment, so it is replaced whole.
    fn save(&self) -> anyhow::Result<()> {
        let mut writer = BufWriter::new(tempfile::NamedTempFile::new_in(&self.folder)?);
        for entry in &self.entries {
            serde_json::to_writer(&mut writer, entry)?;
            writer.write_all(b"\n")?;
        }
        writer.into_inner()?.persist(self.file())?;
        Ok(())
    }

    fn file(&self) -> PathBuf {
        self.folder.join(format!("{}.jsonl", self.id))
    }
}

impl Call {
    /// Empty if the arguments are no JSON object. Providers refuse a conversation that has such a call.
    pub fn input(&self) -> Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }
}

/// Providers refuse a call that has no outcome.
fn interrupted_calls(entries: &[Entry]) -> Vec<Entry> {
    let answered = entries.iter().rev().take_while(|entry| matches!(entry, Entry::Outcome(_))).count();
    let Some(Entry::Reply(parts)) = entries.iter().rev().nth(answered) else { return Vec::new() };
    let calls = parts.iter().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None });
    let outcome = |call: &Call| Outcome { id: call.id.clone(), content: INTERRUPTED.to_owned(), error: true };
    calls.skip(answered).map(outcome).map(Entry::Outcome).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_calls_without_an_outcome_count_as_interrupted() {
        let call = |id: &str| Part::Call(Call { id: id.into(), ..Call::default() });
        let outcome = |id: &str| Entry::Outcome(Outcome { id: id.into(), content: INTERRUPTED.into(), error: true });
        let reply = Entry::Reply(vec![Part::Text("Both.".into()), call("a"), call("b")]);
        assert_eq!(interrupted_calls(&[reply.clone(), outcome("a")]), [outcome("b")]);
        assert_eq!(interrupted_calls(&[reply, outcome("a"), outcome("b")]), []);
    }
}
