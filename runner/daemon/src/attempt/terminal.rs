//! The terminal of a person's shell in an attempt.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use baton_proto::v1::TerminalSize;
use baton_proto::v1::input::Kind;
use baton_sandbox::HostUser;
use rustix::termios::{Winsize, tcsetwinsize};
use tokio::time::Instant;

use super::{Remote, Result, blocking};
use crate::cell::{Running, open_terminal};

/// A client that is there says so several times in this.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// The runner's side of a shell's terminal.
pub(super) struct Keyboard(File);

impl Keyboard {
    /// Also returns the shell's side.
    pub fn open(user: HostUser, size: TerminalSize) -> Result<(Self, OwnedFd)> {
        let (master, slave) = open_terminal(user)?;
        let keyboard = Self(master.into());
        keyboard.resize(size)?;
        Ok((keyboard, slave))
    }

    /// Until no process has the terminal any more.
    pub fn copy_screen_to(&self, mut log: io::PipeWriter) -> Result<()> {
        let mut screen = self.0.try_clone()?;
        std::thread::spawn(move || io::copy(&mut screen, &mut log));
        Ok(())
    }

    /// Ends the shell when its person is gone, or its time is over, so that its files are kept as at an `exit`.
    pub async fn attend(&self, remote: &Remote, running: &Running, time: Duration) -> Infallible {
        if let Ok(Err(error)) = tokio::time::timeout(time, self.type_until_hang_up(remote)).await {
            tracing::info!(%error, "a shell has lost its keys");
        }
        // It may not have started yet.
        loop {
            running.end_command();
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn type_until_hang_up(&self, remote: &Remote) -> Result<()> {
        let (mut cursor, mut heard) = (0, Instant::now());
        while heard.elapsed() < LONGEST_SILENCE {
            let read = remote.read_inputs(cursor).await?;
            for input in read.inputs.into_iter().filter_map(|input| input.kind) {
                match input {
                    Kind::Keys(keys) => {
                        let mut terminal = self.0.try_clone()?;
                        blocking(move || Ok(terminal.write_all(&keys)?)).await?;
                    }
                    Kind::Size(size) => self.resize(size)?,
                    Kind::HangUp(_) => return Ok(()),
                }
                heard = Instant::now();
            }
            cursor = read.cursor;
        }
        Ok(())
    }

    fn resize(&self, TerminalSize { rows, columns }: TerminalSize) -> Result<()> {
        let [ws_row, ws_col] = [rows, columns].map(|count| count.try_into().unwrap_or(u16::MAX));
        Ok(tcsetwinsize(&self.0, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).map_err(io::Error::from)?)
    }
}
