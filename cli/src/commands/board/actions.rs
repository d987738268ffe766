//! What the live board asks of the control plane.

use baton_proto::v1::{Decision, MoveTaskRequest};

use super::screen::{Page, Screen};
use crate::asking::Asking;
use crate::change::Change;
use crate::client::Client;
use crate::commands::task;
use crate::commands::task::detail::Detail;
use crate::{exit, print};

const PATCH_LINES_SHOWN: usize = 20_000;

pub(super) enum Action {
    Quit,
    Open(String),
    Move { key: String, column: String, reason: String },
    Comment(String, String),
    Decide(Asking, Decision, String),
    Answer(Asking, String),
}

impl Action {
    /// Returns a sentence about it.
    pub async fn carry_out(self, client: &Client, screen: &mut Screen) -> anyhow::Result<String> {
        Ok(match self {
            Self::Quit => String::new(),
            Self::Open(key) => {
                screen.page = Some(page_of(client, key).await?);
                String::new()
            }
            Self::Move { key, column, reason } => {
                let moved =
                    client.tasks().move_task(MoveTaskRequest { task: key, column, reason, r#override: false }).await?;
                task::standing(&moved.into_inner().task.unwrap_or_default())
            }
            Self::Comment(key, text) => {
                task::comment(client, key, text).await.map(|()| "It is in the thread.".to_owned())?
            }
            Self::Decide(asking, decision, reason) => {
                let awaits_others = asking.decide(client, decision, reason).await?;
                screen.page = None;
                let verb = if decision == Decision::Pass { "Approved" } else { "Rejected" };
                let caveat = if awaits_others { ", which still waits for others" } else { "" };
                format!("{verb} `{}`{caveat}.", asking.node)
            }
            Self::Answer(asking, text) => {
                asking.answer(client, text).await?;
                screen.page = None;
                format!("`{}` goes on with your answer.", asking.node)
            }
        })
    }
}

async fn page_of(client: &Client, key: String) -> anyhow::Result<Page> {
    let detail = Detail::fetch(client, key).await?;
    let asking = detail.questions.first().cloned();
    let mut paragraphs = [vec![detail.heading(), detail.task.description.clone()], detail.for_decision()].concat();
    let mut patch = Vec::new();
    if let Some(Asking { run, node, .. }) = asking.as_ref().filter(|asking| !asking.question.wants_answer()) {
        match Change::fetch(client, run, node).await {
            Ok(change) if change.patch.is_empty() => paragraphs.push("No file has changed.".to_owned()),
            Ok(change) => {
                patch.extend(change.lines_for(console::Style::new().force_styling(false)).take(PATCH_LINES_SHOWN));
                if patch.len() == PATCH_LINES_SHOWN {
                    patch.push(format!("… the rest: baton diff {run} {}", print::node_for_shell(node)));
                }
                patch.push(String::new());
                paragraphs.push(change.summary);
            }
            Err(error) => paragraphs.push(format!("The change cannot be shown: {}", exit::describe(&error))),
        }
    }
    let mut lines = lines_of(paragraphs);
    let patch_lines = lines.len()..lines.len() + patch.len();
    lines.extend(patch);
    lines.extend(lines_of(vec![detail.relations(), detail.history()]));
    Ok(Page { key: detail.task.key, lines, patch: patch_lines, scroll: 0, asking })
}

/// With an empty line after each paragraph.
fn lines_of(paragraphs: Vec<String>) -> Vec<String> {
    let text: String = paragraphs.into_iter().filter(|text| !text.is_empty()).map(|text| text + "\n\n").collect();
    print::harmless(&text).lines().map(str::to_owned).collect()
}
