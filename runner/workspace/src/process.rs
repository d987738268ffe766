//! A child process that is told to end when nobody waits for it any more.

use std::io;
use std::process::Output;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

/// Dropping it sends TERM, on which git removes its lock files. KILL would leave them.
pub(crate) struct Process {
    child: Child,
    group: Group,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    /// Its children end with it. One such as `git-remote-http` holds a connection and a token.
    Own,
    /// It can ask at the user's terminal.
    Inherited,
}

impl Process {
    pub fn start(command: &mut Command, group: Group) -> io::Result<Self> {
        if group == Group::Own {
            command.process_group(0);
        }
        Ok(Self { child: command.spawn()?, group })
    }

    pub async fn finish(mut self, input: &[u8]) -> io::Result<Output> {
        let Child { stdin, stdout, stderr, .. } = &mut self.child;
        let feed = async {
            if let Some(mut stdin) = stdin.take() {
                // If it stops reading, its exit code says why.
                let _ = stdin.write_all(input).await;
            }
        };
        let ((), stdout, stderr) = tokio::join!(feed, read_all(stdout), read_all(stderr));
        // Last, since its id may be given to another process from then on.
        let status = self.child.wait().await?;
        Ok(Output { status, stdout: stdout?, stderr: stderr? })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It has no id once it has been waited for.
        let Some(id) = self.child.id() else { return };
        let pid = Pid::from_raw(id.cast_signed());
        let _ = match self.group {
            Group::Own => killpg(pid, Signal::SIGTERM),
            Group::Inherited => kill(pid, Signal::SIGTERM),
        };
    }
}

async fn read_all(pipe: &mut Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_dropped_process_may_clean_up_and_its_children_end_too() {
        let script = "trap 'echo cleaned; exit' TERM; sh -c 'printf .; exec sleep 60' & wait";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).stdout(Stdio::piped());
        let mut process = Process::start(&mut shell, Group::Own).unwrap();
        let mut stdout = process.child.stdout.take();
        stdout.as_mut().unwrap().read_u8().await.unwrap();

        drop(process);
        // The pipe ends only when `sleep` has.
        let rest = tokio::time::timeout(Duration::from_secs(20), read_all(&mut stdout)).await;
        assert_eq!(rest.unwrap().unwrap(), b"cleaned\n");
    }
}
