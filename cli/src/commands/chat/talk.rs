//! What a person types in a chat: messages, and commands that start with a slash.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Context as _;
use baton_proto::v1::{Decision, SendMessageRequest, Speech, StopChatRequest};
use console::Style;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::Receiver;

use super::follow::Follower;
use crate::change::Change;
use crate::client::{Client, new_request_id, persistently};
use crate::draft::read_attachment;
use crate::exit;

const HELP: &str =
    "A line is a message, and one that ends in \\ goes on in the next. One sent during a reply waits for it.
  /steer TEXT   interrupt the reply, and go on with this
  /stop         interrupt it, as Ctrl-C does
  /attach FILE  send a file with the next message
  /diff         show all that has changed
  /yes, /no     answer whether the work may go out
  /quit         leave at once; the agent works on";

#[derive(strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Command {
    Steer,
    Stop,
    Attach,
    Diff,
    Yes,
    No,
    #[strum(serialize = "quit", serialize = "exit")]
    Quit,
    Help,
}

enum Line<'a> {
    Message,
    Command(Command, &'a str),
    Mistyped,
}

pub struct Talk<'a> {
    follower: &'a Follower<'a>,
    /// The next message, as far as it is known.
    next: Speech,
}

impl<'a> Talk<'a> {
    pub fn new(follower: &'a Follower<'a>, speech: Speech) -> Self {
        Self { follower, next: Speech { text: String::new(), ..speech } }
    }

    /// At the end of stdin it waits for the replies.
    pub async fn go_on(mut self, mut lines: Receiver<String>, first_turn: u32) -> anyhow::Result<()> {
        let (follower, mut interrupts) = (self.follower, signal(SignalKind::interrupt())?);
        follower.is_attended.set(true);
        let attending = async {
            loop {
                let is_over = tokio::select! {
                    line = lines.recv(), if follower.is_attended.get() => self.take(line).await,
                    _ = interrupts.recv() => match follower.is_busy.replace(false) {
                        true => self.obey(Command::Stop, "").await,
                        false => Ok(true),
                    },
                };
                match is_over {
                    Ok(true) => return Ok(()),
                    Ok(false) => {}
                    // Nobody who writes into a pipe would see it and try again.
                    Err(error) if !std::io::stdin().is_terminal() => return Err(error),
                    Err(error) => note!("error: {}", exit::describe(&error)),
                }
            }
        };
        tokio::select! {
            ending = follower.follow(first_turn) => ending,
            ending = attending => ending,
        }
    }

    /// Returns whether the person leaves.
    async fn take(&mut self, line: Option<String>) -> anyhow::Result<bool> {
        let Some(line) = line else {
            self.follower.is_attended.set(false);
            return Ok(false);
        };
        match parse(&line, &self.next) {
            Line::Command(command, rest) => return self.obey(command, rest).await,
            Line::Mistyped => note!("{HELP}"),
            Line::Message if completes(&line, &mut self.next) => self.say(false).await?,
            Line::Message => {}
        }
        Ok(false)
    }

    async fn obey(&mut self, command: Command, rest: &str) -> anyhow::Result<bool> {
        let (client, chat) = (self.follower.client(), self.follower.chat);
        match command {
            Command::Quit => return Ok(true),
            Command::Help => note!("{HELP}"),
            Command::Stop => drop(client.chats().stop_chat(StopChatRequest { chat: chat.to_owned() }).await?),
            Command::Steer => {
                rest.clone_into(&mut self.next.text);
                self.say(true).await?;
            }
            Command::Attach => attach(rest, &mut self.next)?,
            Command::Diff => self.show_change().await?,
            Command::Yes => self.decide(Decision::Pass, rest).await?,
            Command::No => {
                self.decide(Decision::Reject, if rest.is_empty() { "Refused in the chat." } else { rest }).await?
            }
        }
        Ok(false)
    }

    async fn say(&mut self, steer: bool) -> anyhow::Result<()> {
        let speech = Speech { text: std::mem::take(&mut self.next.text), ..self.next.clone() };
        send(&self.follower.client(), self.follower.chat, speech, steer).await?;
        self.next.attachments.clear();
        if self.follower.is_busy.replace(true) && !steer {
            note!("That waits for the reply. /steer would interrupt it.");
        }
        Ok(())
    }

    async fn decide(&self, decision: Decision, reason: &str) -> anyhow::Result<()> {
        let asking = self.follower.question.take().context("nothing waits for your word")?;
        asking.decide(&self.follower.client(), decision, reason.to_owned()).await?;
        Ok(())
    }

    /// While a delivery asks, that is what would go out.
    async fn show_change(&self) -> anyhow::Result<()> {
        let asked = self.follower.question.borrow().clone().map(|asking| (asking.run, asking.node));
        let (run, node) = asked.unwrap_or((self.follower.run.borrow().clone(), String::new()));
        let change = if run.is_empty() {
            Change::default()
        } else {
            Change::fetch(&self.follower.client(), &run, &node).await?
        };
        change.lines_for(Style::new().for_stderr()).for_each(|line| note!("{line}"));
        if change.patch.is_empty() {
            note!("No file has changed.");
        }
        Ok(())
    }
}

/// Returns the turn's number.
pub async fn send(client: &Client, chat: &str, speech: Speech, steer: bool) -> anyhow::Result<u32> {
    let request =
        SendMessageRequest { chat: chat.to_owned(), request_id: new_request_id(), speech: Some(speech), steer };
    Ok(persistently(async || client.chats().send_message(request.clone()).await).await?.turn)
}

/// Returns false if the person leaves before that.
pub async fn first_message(lines: &mut Receiver<String>, speech: &mut Speech) -> bool {
    if std::io::stdin().is_terminal() {
        note!("What shall the agent do? /help lists the commands, and Ctrl-D leaves.");
    }
    while let Some(line) = lines.recv().await {
        match parse(&line, speech) {
            Line::Message if completes(&line, speech) => return true,
            Line::Message => {}
            Line::Command(Command::Quit, _) => break,
            Line::Command(Command::Attach, path) => {
                attach(path, speech).unwrap_or_else(|error| note!("error: {error}"))
            }
            Line::Command(..) | Line::Mistyped => note!("{HELP}"),
        }
    }
    false
}

/// A path, such as /etc/hosts, starts a message.
fn parse<'a>(line: &'a str, so_far: &Speech) -> Line<'a> {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    match word.strip_prefix('/').filter(|name| so_far.text.is_empty() && name.chars().all(char::is_alphabetic)) {
        Some(name) => name.parse().map_or(Line::Mistyped, |command| Line::Command(command, rest.trim())),
        None => Line::Message,
    }
}

/// Adds the line, and returns whether the message is whole.
fn completes(line: &str, speech: &mut Speech) -> bool {
    match line.strip_suffix('\\') {
        Some(start) => speech.text += &format!("{start}\n"),
        None if speech.text.is_empty() => speech.text += line.trim(),
        None => speech.text += line,
    }
    !line.ends_with('\\') && !speech.text.is_empty()
}

fn attach(path: &str, speech: &mut Speech) -> anyhow::Result<()> {
    speech.attachments.push(read_attachment(Path::new(path))?);
    note!("It goes with your next message.");
    Ok(())
}
