//! Running a command.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::process::Stdio;
use std::time::Duration;

use anyhow::bail;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::{Child, Command};

use super::{MAX_OUTPUT_BYTES, Tool, with_gap};

const DEFAULT_SECONDS: u64 = 600;

/// Runs a command in a new shell, in /workspace. What it starts in the background goes on.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Shell {
    command: String,
    /// After how many seconds it is ended; 600 if left out.
    timeout: Option<u64>,
}

impl Tool for Shell {
    const NAME: &str = "shell";

    async fn run(self) -> anyhow::Result<String> {
        // A pipe would stay open for as long as anything that it left in the background.
        let output = tempfile::tempfile()?;
        let mut child = match self.start("bash", &output) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.start("sh", &output)?,
            started => started?,
        };
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS);
        let Ok(status) = tokio::time::timeout(Duration::from_secs(seconds), child.wait()).await else {
            if let Some(group) = child.id() {
                killpg(Pid::from_raw(group.try_into()?), Signal::SIGKILL)?;
            }
            bail!("{}\nIt was ended after {seconds} seconds.", text_of(&output)?);
        };
        match status? {
            status if status.success() => text_of(&output),
            status => bail!("{}\nIt ended with {status}.", text_of(&output)?),
        }
    }
}

impl Shell {
    fn start(&self, shell: &str, output: &File) -> std::io::Result<Child> {
        let mut command = Command::new(shell);
        command.arg("-c").arg(&self.command).process_group(0);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn()
    }
}

fn text_of(output: &File) -> anyhow::Result<String> {
    let read = |offset: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        output.read_exact_at(&mut bytes, offset).map(|()| String::from_utf8_lossy(&bytes).into_owned())
    };
    let (length, half) = (output.metadata()?.len(), MAX_OUTPUT_BYTES as u64 / 2);
    Ok(match length.saturating_sub(2 * half) {
        0 => read(0, length)?,
        left_out => with_gap(&read(0, half)?, left_out, &read(length - half, half)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn long_output_keeps_both_ends_and_a_failure_says_how_it_ended() {
        let command = "echo first; seq 100000; echo last >&2; exit 3".to_owned();
        let said = Shell { command, timeout: None }.run().await.unwrap_err().to_string();
        assert!(said.starts_with("first\n") && said.ends_with("last\n\nIt ended with exit status: 3."), "{said}");
        assert!(said.len() < MAX_OUTPUT_BYTES + 100);
    }

    #[tokio::test]
    async fn a_command_is_ended_at_its_timeout() {
        let ended = Shell { command: "sleep 600".to_owned(), timeout: Some(0) }.run().await;
        assert!(ended.unwrap_err().to_string().contains("ended after 0 seconds"));
    }
}
