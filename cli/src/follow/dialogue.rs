//! Puts a node's question to the person at the terminal, after showing the change.

use std::io::{self, IsTerminal};

use baton_proto::v1::Decision;
use console::{Style, Term};
use nix::sys::termios::{FlushArg, tcflush};
use nix::unistd::{getpgrp, tcgetpgrp};
use tokio::sync::mpsc;
use tonic::Status;

use crate::asking::Asking;
use crate::change::Change;
use crate::client::Client;
use crate::sentences::{findings, headline, provenance, remarks};
use crate::{exit, keyboard, print};

const PATCH_LINES_SHOWN: usize = 150;

#[derive(Default)]
pub struct Dialogue {
    open: Option<Open>,
    /// Stdin is left alone until the first question.
    typed: Option<mpsc::Receiver<String>>,
}

struct Open {
    asking: Asking,
    change: Change,
    wants_reason: bool,
}

impl Dialogue {
    pub fn if_someone_is_there() -> Option<Self> {
        // A background job that reads the terminal is stopped.
        let is_in_foreground = tcgetpgrp(io::stdin()).is_ok_and(|group| group == getpgrp());
        (io::stderr().is_terminal() && is_in_foreground).then(Self::default)
    }

    pub async fn open(&mut self, asking: Asking, client: &Client) {
        note!();
        let change = if asking.question.wants_answer() { Change::default() } else { present(&asking, client).await };
        // What was typed before the change was on the screen is no answer to it.
        let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
        let typed = self.typed.get_or_insert_with(keyboard::lines);
        while typed.try_recv().is_ok() {}
        self.open.insert(Open { asking, change, wants_reason: false }).prompt();
    }

    /// Closes the question if it was settled elsewhere.
    pub fn is_still_open(&mut self, is_open: impl Fn(&Asking) -> bool) -> bool {
        if let Some(open) = self.open.take_if(|open| !is_open(&open.asking)) {
            note!("\n`{}` no longer waits for this.", open.asking.node);
        }
        self.open.is_some()
    }

    /// The next line, or `None` at the end of input. Never completes while nothing is asked.
    pub async fn answer(dialogue: Option<&mut Self>) -> Option<String> {
        match dialogue {
            Some(Self { open: Some(_), typed: Some(typed) }) => typed.recv().await,
            _ => std::future::pending().await,
        }
    }

    pub async fn act_on(&mut self, answer: Option<String>, client: &Client) {
        let Some(mut open) = self.open.take() else { return };
        let Some(answer) = answer else { return note!("\n{}", open.asking.how_to_reply()) };
        match answer.trim().to_lowercase().as_str() {
            "" if open.asking.question.wants_answer() => return note!("{}", open.asking.how_to_reply()),
            _ if open.asking.question.wants_answer() => return open.reply(answer, client).await,
            "" if open.wants_reason => open.wants_reason = false,
            _ if open.wants_reason => return open.decide(Decision::Reject, answer, client).await,
            "a" | "approve" | "y" | "yes" => return open.decide(Decision::Pass, String::new(), client).await,
            "r" | "reject" | "n" | "no" => open.wants_reason = true,
            "d" | "diff" => show(&open.change, usize::MAX),
            "l" | "later" => return note!("{}", open.asking.how_to_reply()),
            _ => {}
        }
        self.open.insert(open).prompt();
    }
}

impl Open {
    fn prompt(&self) {
        let question = Style::new().for_stderr().bold().apply_to(print::harmless(&self.asking.question.text));
        let prompt = match self.wants_reason {
            _ if self.asking.question.wants_answer() => {
                format!("{question}\nYour answer, or nothing to answer later: ")
            }
            true => "What should change? ".to_owned(),
            false => format!("\n{question}\n[a]pprove, [r]eject, see the whole [d]iff, or decide [l]ater: "),
        };
        let _ = Term::stderr().write_str(&prompt);
    }

    async fn decide(self, decision: Decision, reason: String, client: &Client) {
        self.conclude(self.asking.decide(client, decision, reason).await.err());
    }

    async fn reply(self, text: String, client: &Client) {
        self.conclude(self.asking.answer(client, text).await.err());
    }

    fn conclude(&self, refusal: Option<Status>) {
        match refusal.map(|status| exit::describe(&status.into())) {
            None => note!(),
            Some(why) => note!("That was not taken: {why}\n{}", self.asking.how_to_reply()),
        }
    }
}

/// Shows what a decision is about.
async fn present(asking: &Asking, client: &Client) -> Change {
    let change = Change::fetch(client, &asking.run, &asking.node).await;
    match &change {
        Ok(change) => show(change, PATCH_LINES_SHOWN),
        Err(error) => note!("The change cannot be shown: {}", exit::describe(error)),
    }
    if let Ok((run, nodes)) = client.run(&asking.run).await {
        note!("{}\n{}", headline(&run), provenance(&run));
        findings(&nodes).iter().chain(&remarks(&nodes)).for_each(|remark| note!("{remark}"));
    }
    change.unwrap_or_default()
}

fn show(change: &Change, max_lines: usize) {
    if change.patch.is_empty() {
        return note!("No file has changed.");
    }
    let mut lines = change.lines_for(Style::new().for_stderr());
    for line in lines.by_ref().take(max_lines) {
        note!("{line}");
    }
    match lines.count() {
        0 => {}
        hidden => note!("… and {hidden} more lines"),
    }
    note!("\n{}", print::harmless(&change.summary));
}
