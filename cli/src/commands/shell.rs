//! `baton shell`.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use baton_proto::backoff::Backoff;
use baton_proto::reason;
use baton_proto::v1::input::Kind;
use baton_proto::v1::{
    HandOverShellRequest, Input, OpenShellRequest, ReadShellRequest, RunStatus, ShellEnd, TerminalSize,
    WriteShellRequest,
};
use console::Term;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tonic::Status;

use crate::client::{Client, new_request_id};
use crate::context::Context;
use crate::exit::{Quiet, usage};
use crate::keyboard::{self, RawMode};
use crate::lifeline::{Lifeline, stream_ended};
use crate::print;

/// A runner ends a shell from which it has heard nothing for so long.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);
const MOST_KEYS_AT_ONCE: usize = 16 << 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The node whose files, image and network the shell has
    #[arg(required_unless_present = "hand_over")]
    node: Option<String>,
    /// Open none, and give the changes of this earlier shell to the run, which must be paused or have failed
    #[arg(long, value_name = "SHELL", conflicts_with = "node")]
    hand_over: Option<String>,
}

struct Shell<'a> {
    lifeline: Lifeline<'a>,
    run: String,
    id: String,
}

pub async fn run(context: &Context, Arguments { run, node, hand_over }: Arguments) -> anyhow::Result<()> {
    let lifeline = Lifeline::new(context, Client::connect(context)?);
    if let Some(id) = hand_over {
        return Shell { lifeline, run, id }.hand_over().await;
    }
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(usage(
            "a shell needs a terminal: for a node's files without one, use `baton pull` or `baton diff`",
        ));
    }
    let (node, term) = (node.unwrap_or_default(), std::env::var("TERM").unwrap_or("xterm".to_owned()));
    let request = OpenShellRequest {
        run: run.clone(),
        node: node.clone(),
        term,
        size: Some(size()),
        request_id: new_request_id(),
    };
    let id = lifeline.client().shells().open_shell(request).await?.into_inner().shell;
    let shell = Shell { lifeline, run, id };
    note!("Opening a shell on the files of `{node}`, as soon as a runner has room. `exit` leaves it.");

    let mut keys = keyboard::keys();
    let ending = tokio::select! {
        ending = shell.show() => ending,
        failure = shell.type_in(&mut keys) => failure,
    };
    match ending.with_context(|| format!("the shell is cut off. If it has kept changes: {}", shell.command()))? {
        None => Err(Quiet::INTERRUPTED.into()),
        Some(ShellEnd { problem, .. }) if !problem.is_empty() => bail!("the shell's files were not kept: {problem}"),
        Some(ShellEnd { has_changes: true, .. }) => shell.offer_changes(&node, &mut keys).await,
        Some(_) => {
            note!("No file has changed.");
            Ok(())
        }
    }
}

impl Shell<'_> {
    /// Until the first byte comes, the terminal stays as it is, so that Ctrl-C gives up the wait.
    async fn show(&self) -> anyhow::Result<Option<ShellEnd>> {
        let (mut offset, mut raw_mode) = (0, None);
        let reading = self.lifeline.across_outages(async |client| {
            let request = ReadShellRequest { shell: self.id.clone(), offset };
            let mut messages = client.shells().read_shell(request).await?.into_inner();
            while let Some(message) = messages.message().await? {
                if message.end.is_some() {
                    return Ok(message.end);
                } else if raw_mode.is_none() {
                    raw_mode = Some(RawMode::enter()?);
                }
                offset += message.data.len() as u64;
                print::bytes(&message.data)?;
            }
            Err(stream_ended())
        });
        reading.await
    }

    /// Returns once it has hung up.
    async fn type_in(&self, keys: &mut mpsc::Receiver<Vec<u8>>) -> anyhow::Result<Option<ShellEnd>> {
        let (mut resized, mut interrupted) = (signal(SignalKind::window_change())?, signal(SignalKind::interrupt())?);
        let (mut closed, mut terminated) = (signal(SignalKind::hangup())?, signal(SignalKind::terminate())?);
        for number in 1.. {
            let input = tokio::select! {
                Some(mut typed) = keys.recv() => {
                    while typed.len() < MOST_KEYS_AT_ONCE && let Ok(more) = keys.try_recv() {
                        typed.extend(more);
                    }
                    Kind::Keys(typed.into())
                }
                _ = tokio::time::timeout(SIGN_OF_LIFE, resized.recv()) => Kind::Size(size()),
                _ = interrupted.recv() => Kind::HangUp(true),
                _ = closed.recv() => Kind::HangUp(true),
                _ = terminated.recv() => Kind::HangUp(true),
            };
            let hangs_up = matches!(input, Kind::HangUp(_));
            self.send(number, input).await?;
            if hangs_up {
                break;
            }
        }
        Ok(None)
    }

    async fn send(&self, number: u32, input: Kind) -> Result<(), Status> {
        let request = WriteShellRequest { shell: self.id.clone(), number, input: Some(Input { kind: Some(input) }) };
        let (began, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.lifeline.client().shells().write_shell(request.clone()).await {
                Err(setback) if reason::is_transient(&setback) && began.elapsed() < LONGEST_SILENCE => {
                    backoff.pause().await
                }
                answer => return answer.map(drop),
            }
        }
    }

    async fn offer_changes(&self, node: &str, keys: &mut mpsc::Receiver<Vec<u8>>) -> anyhow::Result<()> {
        let status = self.lifeline.client().run_without_nodes(&self.run).await?.status();
        if matches!(status, RunStatus::Succeeded | RunStatus::Cancelled) {
            note!("The run is over, and takes no changes. To go on with its files: baton pull {}", self.run);
            return Ok(());
        }
        if matches!(status, RunStatus::Paused | RunStatus::Failed) {
            // What was typed for the shell is no answer.
            while keys.try_recv().is_ok() {}
            note!("You have changed files. `{node}` can run again on them, and may then change them itself.");
            Term::stderr().write_str("Hand them to the run, in your name? [y/N] ")?;
            let answer = tokio::select! {
                typed = keys.recv() => typed.unwrap_or_default(),
                _ = tokio::signal::ctrl_c() => Vec::new(),
            };
            if matches!(&answer.trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes") {
                return self.hand_over().await.with_context(|| format!("your changes are kept for {}", self.command()));
            }
        }
        note!(
            "Your changes are kept. While the run is paused or has failed, this hands them to it:\n  {}",
            self.command()
        );
        Ok(())
    }

    async fn hand_over(&self) -> anyhow::Result<()> {
        let run = self.lifeline.client().run_without_nodes(&self.run).await?;
        self.lifeline.client().shells().hand_over_shell(HandOverShellRequest { shell: self.id.clone() }).await?;
        let next = if run.status() == RunStatus::Paused {
            "To let it go on: baton resume"
        } else {
            "To follow it: baton watch"
        };
        note!("The node runs again, on your files. {next} {}", run.id);
        Ok(())
    }

    fn command(&self) -> String {
        format!("baton shell {} --hand-over {}", self.run, self.id)
    }
}

fn size() -> TerminalSize {
    let (rows, columns) = Term::stdout().size();
    TerminalSize { rows: rows.into(), columns: columns.into() }
}
