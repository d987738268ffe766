//! Reads what a sandbox prints into the attempt's logs. Secrets are masked before anything is written.

use baton_agents::{Progress, Runtime};
use baton_proto::v1::AgentEvent;
use baton_proto::v1::agent_event::Kind;
use baton_secrets::{Masker, Secrets};
use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio_util::codec::{AnyDelimiterCodec, Decoder};

use super::Result;
use super::spool::Spool;

const READ_BYTES: usize = 64 << 10;
/// What an agent is shown of the output that rejected its work.
const TAIL_BYTES: usize = 16 << 10;
const MAX_LAST_LINE_BYTES: usize = 400;
/// An agent's stdout is masked line by line, so a longer line cannot be kept.
const MAX_EVENT_LINE_BYTES: usize = 16 << 20;

/// What is known once a sandbox's output has ended.
#[derive(Default)]
pub(super) struct Printed {
    pub tail: String,
    pub progress: Progress,
}

pub(super) struct Recorder<'a> {
    secrets: &'a Secrets,
    masker: Masker<'a>,
    raw: Spool,
    tail: BytesMut,
    agent: Option<AgentRecorder>,
}

struct AgentRecorder {
    runtime: &'static dyn Runtime,
    events: Spool,
    lines: AnyDelimiterCodec,
    unread: BytesMut,
    progress: Progress,
}

impl<'a> Recorder<'a> {
    /// For an agent, also takes its runtime and the spool for its events.
    pub fn new(secrets: &'a Secrets, raw: Spool, agent: Option<(&'static dyn Runtime, Spool)>) -> Self {
        let agent = agent.map(|(runtime, events)| AgentRecorder {
            runtime,
            events,
            lines: AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MAX_EVENT_LINE_BYTES),
            unread: BytesMut::new(),
            progress: Progress::default(),
        });
        Self { secrets, masker: secrets.masker(), raw, tail: BytesMut::new(), agent }
    }

    /// Reads until both pipes have closed. `structured` is an agent's stdout, and `plain` all else.
    pub async fn record(mut self, mut plain: Receiver, mut structured: Receiver) -> Result<Printed> {
        let (mut plain_buffer, mut structured_buffer) = (vec![0; READ_BYTES], vec![0; READ_BYTES]);
        let (mut plain_is_open, mut structured_is_open) = (true, true);
        loop {
            tokio::select! {
                // What the set-up script printed comes before what the agent says.
                biased;
                count = plain.read(&mut plain_buffer), if plain_is_open => match count? {
                    0 => plain_is_open = false,
                    count => {
                        let shown = self.masker.push(&plain_buffer[..count]);
                        self.note_plain(&shown).await?;
                    }
                },
                count = structured.read(&mut structured_buffer), if structured_is_open => match count? {
                    0 => structured_is_open = false,
                    count => self.note_structured(&structured_buffer[..count]).await?,
                },
                else => break,
            }
        }
        let held_back = std::mem::replace(&mut self.masker, self.secrets.masker()).finish();
        self.note_plain(&held_back).await?;
        // Ends a last line that has no newline.
        self.note_structured(b"\n").await?;
        let tail = String::from_utf8_lossy(&self.tail).replace('\0', "");
        Ok(Printed { tail, progress: self.agent.map(|agent| agent.progress).unwrap_or_default() })
    }

    async fn note_plain(&mut self, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.tail.extend_from_slice(bytes);
        self.tail.advance(self.tail.len().saturating_sub(TAIL_BYTES));
        match &mut self.agent {
            None => self.raw.write(bytes, last_line(&self.tail)).await,
            Some(agent) => {
                self.raw.write(bytes, None).await?;
                agent.write(vec![baton_agents::output_event(bytes)]).await
            }
        }
    }

    async fn note_structured(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        agent.unread.extend_from_slice(bytes);
        // The decoder reports a line that is too long once, and then skips the rest of it.
        while let Some(line) = agent.lines.decode(&mut agent.unread).transpose() {
            let line = line.unwrap_or(Bytes::from_static(b"[a line of more than 16 MiB]"));
            if !line.is_empty() {
                let line = self.secrets.mask_line(&line);
                self.raw.write(&[&line[..], b"\n"].concat(), None).await?;
                let events = agent.runtime.read(&line, &mut agent.progress);
                agent.write(events).await?;
            }
        }
        Ok(())
    }
}

impl AgentRecorder {
    async fn write(&mut self, events: Vec<Kind>) -> Result<()> {
        for kind in events {
            let headline = baton_agents::headline(&kind).and_then(|line| last_line(line.as_bytes()));
            self.events.write(&AgentEvent { kind: Some(kind) }.encode_length_delimited_to_vec(), headline).await?;
        }
        Ok(())
    }
}

/// As a terminal would show it: a progress bar redraws its line after a carriage return.
fn last_line(output: &[u8]) -> Option<String> {
    let line = output.rsplit(|byte| b"\n\r".contains(byte)).map(<[u8]>::trim_ascii).find(|line| !line.is_empty())?;
    let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LAST_LINE_BYTES)]);
    Some(console::strip_ansi_codes(&text).into_owned())
}
