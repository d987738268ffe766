//! Reads what a sandbox prints into the attempt's logs. Secrets are masked before anything is written.

use baton_secrets::{Masker, Secrets};
use bytes::{Buf, BytesMut};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

use super::Result;
use super::agent::{EventRecorder, TurnEnds};
use super::spool::Spool;

const READ_BYTES: usize = 64 << 10;
/// What an agent is shown of the output that rejected its work.
const TAIL_BYTES: usize = 16 << 10;
const MAX_LAST_LINE_BYTES: usize = 400;

pub(super) struct Recorder<'a> {
    secrets: &'a Secrets,
    masker: Masker<'a>,
    raw: Spool,
    tail: BytesMut,
    agent: Option<EventRecorder<'a>>,
}

impl<'a> Recorder<'a> {
    pub fn new(secrets: &'a Secrets, raw: Spool, agent: Option<EventRecorder<'a>>) -> Self {
        Self { secrets, masker: secrets.masker(), raw, tail: BytesMut::new(), agent }
    }

    /// Reads until both pipes have closed, and returns the end of `plain`. `structured` is an agent's stdout.
    pub async fn record(
        mut self,
        mut plain: Receiver,
        mut structured: Receiver,
        mut turns: TurnEnds,
    ) -> Result<String> {
        let (mut plain_buffer, mut structured_buffer) = (vec![0; READ_BYTES], vec![0; READ_BYTES]);
        let (mut plain_is_open, mut structured_is_open) = (true, true);
        loop {
            tokio::select! {
                // What the set-up script printed comes before what the agent says.
                biased;
                Some(_end) = turns.recv() => {
                    // Its pipes do not close: it may have left a process in the background.
                    let shown = self.masker.push(&waiting_in(&mut plain).await?).into_owned();
                    self.note_plain(&shown).await?;
                    self.note_structured(&waiting_in(&mut structured).await?).await?;
                    self.end_turn().await?;
                }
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
        self.end_turn().await?;
        Ok(String::from_utf8_lossy(&self.tail).replace('\0', ""))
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
                agent.note_plain(bytes).await
            }
        }
    }

    async fn note_structured(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        agent.note_stdout(bytes, &mut self.raw).await
    }

    async fn end_turn(&mut self) -> Result<()> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        agent.end_turn(&mut self.raw).await
    }
}

/// What a pipe holds at this moment.
async fn waiting_in(pipe: &mut Receiver) -> std::io::Result<Vec<u8>> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(&*pipe)? as usize];
    pipe.read_exact(&mut bytes).await?;
    Ok(bytes)
}

/// As a terminal would show it: a progress bar redraws its line after a carriage return.
pub(super) fn last_line(output: &[u8]) -> Option<String> {
    let line = output.rsplit(|byte| b"\n\r".contains(byte)).map(<[u8]>::trim_ascii).find(|line| !line.is_empty())?;
    let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LAST_LINE_BYTES)]);
    Some(console::strip_ansi_codes(&text).into_owned())
}
