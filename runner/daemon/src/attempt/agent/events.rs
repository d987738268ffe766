//! Reads an agent's stdout into its raw log, its events and its story.

use std::collections::HashSet;
use std::sync::Arc;

use baton_proto::v1::AgentEvent;
use baton_proto::v1::agent_event::Kind;
use baton_secrets::Secrets;
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use super::desk::Desk;
use super::lines::{Lines, Piece};
use crate::attempt::Result;
use crate::attempt::output::last_line;
use crate::attempt::spool::Spool;

const MAX_OPEN_COMMANDS: usize = 100;
const MAX_LAST_WORDS_CHARS: usize = 8000;

/// Each asks that all which a turn printed be read, and is dropped once it has been.
pub(in crate::attempt) type TurnEnds = mpsc::Receiver<oneshot::Sender<()>>;

pub(in crate::attempt) struct EventRecorder<'a> {
    desk: Arc<Desk>,
    events: Spool,
    lines: Lines<'a>,
    /// The ids of the tool calls that run one, until their results come.
    commands: HashSet<String>,
}

impl<'a> EventRecorder<'a> {
    pub fn new(desk: Arc<Desk>, secrets: &'a Secrets, events: Spool) -> Self {
        Self { desk, events, lines: Lines::new(secrets), commands: HashSet::new() }
    }

    /// For what is no event, such as stderr. It is masked already.
    pub async fn note_plain(&mut self, bytes: &[u8]) -> Result<()> {
        self.desk.story.send_modify(|_| ());
        self.write(vec![baton_agents::output_event(bytes)]).await
    }

    pub async fn note_stdout(&mut self, bytes: &[u8], raw: &mut Spool) -> Result<()> {
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            let Piece { shown, line } = self.lines.push(part);
            raw.write(&shown, None).await?;
            let mut events = Vec::new();
            self.desk.story.send_modify(|story| {
                if let Some(line) = line.filter(|line| !line.trim_ascii().is_empty()) {
                    events = self.desk.runtime.read(&line, &mut story.progress);
                }
            });
            self.write(events).await?;
        }
        Ok(())
    }

    /// Ends a last line that has no newline, and a message whose end never came.
    pub async fn end_turn(&mut self, raw: &mut Spool) -> Result<()> {
        if self.lines.is_in_a_line() {
            self.note_stdout(b"\n", raw).await?;
        }
        let (mut said, mut warnings) = (None, Vec::new());
        self.desk.story.send_modify(|story| {
            (said, warnings) = (story.progress.take_message(), std::mem::take(&mut story.progress.warnings));
        });
        warnings.into_iter().for_each(|warning| self.desk.warn(warning));
        self.write(said.into_iter().collect()).await
    }

    async fn write(&mut self, events: Vec<Kind>) -> Result<()> {
        for kind in events {
            match &kind {
                _ if self.desk.tools.has_executed() => {}
                Kind::ToolCall(call) if call.executes && self.commands.len() < MAX_OPEN_COMMANDS => {
                    self.commands.insert(call.id.clone());
                }
                // An error may be a refusal to run it.
                Kind::ToolResult(result) if self.commands.remove(&result.id) && !result.error => {
                    self.desk.tools.note_execution();
                }
                _ => {}
            }
            if !matches!(kind, Kind::Output(_)) {
                self.desk.note_words();
                self.desk.story.send_modify(|story| story.summary.note(&kind));
            }
            if let Kind::Text(text) = &kind {
                self.desk.story.send_modify(|story| story.last_words = format!("{text:.MAX_LAST_WORDS_CHARS$}"));
            }
            let headline = baton_agents::headline(&kind).and_then(|line| last_line(line.as_bytes()));
            self.events.write(&AgentEvent { kind: Some(kind) }.encode_length_delimited_to_vec(), headline).await?;
        }
        Ok(())
    }
}
