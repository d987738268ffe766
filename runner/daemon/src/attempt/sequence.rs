//! Runs a job's commands in their order, with their streams.

use std::fs::{self, File};
use std::io::PipeWriter;
use std::path::PathBuf;
use std::time::SystemTime;

use baton_sandbox::{Command, Exit, Sandbox, Streams};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::commands::{Commands, Main};
use super::{Error, Result};

pub(super) struct Sequence {
    pub commands: Commands,
    pub outlets: Outlets,
    /// The node's own git index.
    pub index: PathBuf,
}

pub(super) struct Outlets {
    pub plain: PipeWriter,
    pub main_stdout: PipeWriter,
    pub turn_ends: mpsc::Sender<oneshot::Sender<()>>,
    pub stopping: CancellationToken,
}

/// Where the main commands run.
pub(super) struct Stage<'a> {
    sandbox: &'a mut Sandbox,
    outlets: &'a Outlets,
}

impl Sequence {
    pub fn run(self, sandbox: &mut Sandbox) -> Result<Exit> {
        let Self { commands: Commands { setup, mut main, list_forced }, outlets, index } = self;
        let index_time = || -> Option<SystemTime> { fs::symlink_metadata(&index).ok()?.modified().ok() };
        let laid_at = index_time();
        let null = || File::options().read(true).write(true).open("/dev/null");

        if let Main::Agent(turns) = &mut main {
            turns.fetch_brief(sandbox)?;
        }
        if let Some(setup) = setup {
            let (stdout, stderr) = (outlets.plain.try_clone()?.into(), outlets.plain.try_clone()?.into());
            if let code @ 1.. = sandbox.run(setup, Streams { stdin: null()?.into(), stdout, stderr })?.code() {
                return Err(Error::Setup(code));
            }
        }
        let mut stage = Stage { sandbox, outlets: &outlets };
        let exit = match main {
            Main::Script(command) => stage.run_main(command, null()?)?,
            Main::Shell(command, terminal) => {
                let streams = Streams { stdin: terminal.try_clone()?, stdout: terminal.try_clone()?, stderr: terminal };
                // However it ends, its files are kept.
                stage.sandbox.run(command, streams).map(|_| Exit::Code(0))?
            }
            Main::Agent(turns) => turns.run(&mut stage)?,
            Main::Probe(checks) => checks.run(&mut stage)?,
        };
        if let Some((command, listing)) = list_forced.filter(|_| exit.code() == 0 && index_time() != laid_at) {
            // If the node has spoilt its `.git`, nothing counts as added.
            let _ =
                sandbox.run(command, Streams { stdin: null()?.into(), stdout: listing.into(), stderr: null()?.into() });
        }
        Ok(exit)
    }
}

impl Stage<'_> {
    /// Returns once what the command printed has been read.
    pub fn run_main(&mut self, command: Command, stdin: File) -> Result<Exit> {
        let Outlets { plain, main_stdout, turn_ends, .. } = self.outlets;
        let (stdout, stderr) = (main_stdout.try_clone()?.into(), plain.try_clone()?.into());
        let exit = self.sandbox.run(command, Streams { stdin: stdin.into(), stdout, stderr })?;
        let (end, read) = oneshot::channel();
        if turn_ends.blocking_send(end).is_ok() {
            // The answer is that the other end is dropped.
            let _ = read.blocking_recv();
        }
        Ok(exit)
    }

    pub fn stopping(&self) -> &CancellationToken {
        &self.outlets.stopping
    }

    pub fn log(&self) -> &PipeWriter {
        &self.outlets.plain
    }
}
