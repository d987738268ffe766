//! Shows a chat's turns as they happen, and then how its delivery goes.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use baton_proto::readable::elapsed;
use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{
    GetChatRequest, LogCursor, Node, NodeStatus, ReadAgentEventsRequest, Run, Turn, TurnState, WatchChatRequest,
};
use baton_sop::BACKLOG;
use console::Style;

use crate::asking::Asking;
use crate::client::Client;
use crate::commands::task::detail::Detail;
use crate::commands::task::standing;
use crate::exit::Quiet;
use crate::lifeline::{Lifeline, stream_ended};
use crate::print;

/// Not all that is shown has a stream of its own.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub struct Follower<'a> {
    lifeline: Lifeline<'a>,
    pub chat: &'a str,
    /// Stdout is kept for JSON.
    is_quiet: bool,
    /// More messages may come, so it goes on while the chat is idle.
    pub is_attended: Cell<bool>,
    pub is_busy: Cell<bool>,
    /// What the chat's delivery asks.
    pub question: RefCell<Option<Asking>>,
    /// That of the last turn that has one.
    pub run: RefCell<String>,
    has_failed: Cell<bool>,
}

/// How far it has come.
#[derive(Default)]
struct Place {
    /// 0 until the first turn to show is known.
    turn: u32,
    /// Those before it are history, and are shown with their messages.
    first_own_turn: Option<u32>,
    has_heading: bool,
    cursor: LogCursor,
    remark: String,
    delivery: String,
}

impl<'a> Follower<'a> {
    pub fn new(lifeline: Lifeline<'a>, chat: &'a str, is_quiet: bool) -> Self {
        let (is_attended, is_busy, question, run, has_failed) = Default::default();
        Self { lifeline, chat, is_quiet, is_attended, is_busy, question, run, has_failed }
    }

    pub fn client(&self) -> Client {
        self.lifeline.client()
    }

    pub fn outcome(&self) -> anyhow::Result<()> {
        if self.has_failed.get() { Err(Quiet::FAILED.into()) } else { Ok(()) }
    }

    /// From this turn, or with 0 from the last few. It outlasts a restart of the control plane.
    pub async fn follow(&self, turn: u32) -> anyhow::Result<()> {
        let mut place = Place { turn, first_own_turn: (turn > 0).then_some(turn), ..Place::default() };
        self.lifeline.across_outages(async |_| self.follow_from(&mut place).await).await
    }

    async fn follow_from(&self, place: &mut Place) -> anyhow::Result<()> {
        let mut nudges =
            self.client().chats().watch_chat(WatchChatRequest { chat: self.chat.to_owned() }).await?.into_inner();
        loop {
            let is_last_look = !self.is_attended.get();
            let request = GetChatRequest { chat: self.chat.to_owned(), first_turn: place.turn };
            let found = self.client().chats().get_chat(request).await?.into_inner();
            self.is_busy.set(found.turns.iter().any(|turn| turn.state().is_open()));
            let first_own_turn = *place.first_own_turn.get_or_insert(found.turns.last().map_or(0, |it| it.number) + 1);
            let has_moved = match found.turns.first() {
                Some(turn) => self.show_turn(turn, turn.number < first_own_turn, place).await?,
                None => {
                    let has_settled = self.show_delivery(found.chat.unwrap_or_default().task, place).await?;
                    if has_settled && is_last_look {
                        return Ok(());
                    }
                    false
                }
            };
            if !has_moved && let Ok(nudge) = tokio::time::timeout(LONGEST_PAUSE, nudges.message()).await {
                nudge?.ok_or_else(stream_ended)?;
            }
        }
    }

    /// Returns whether it is over.
    async fn show_turn(&self, turn: &Turn, is_history: bool, place: &mut Place) -> anyhow::Result<bool> {
        if !std::mem::replace(&mut place.has_heading, true) && is_history && !turn.message.is_empty() {
            note!(
                "\n{}",
                Style::new()
                    .for_stderr()
                    .bold()
                    .apply_to(print::harmless(&format!("{}: {}", turn.speaker, turn.message)))
            );
        }
        place.turn = turn.number;
        if is_history && place.cursor.run.is_empty() && !turn.state().is_open() {
            self.show_event(&Kind::Text(turn.reply.clone()))?;
        } else if !turn.run.is_empty() {
            self.show_steps(&turn.run, place).await?;
        }
        if turn.state().is_open() {
            return Ok(false);
        }
        if !turn.run.is_empty() {
            self.run.replace(turn.run.clone());
        }
        self.has_failed.set(!is_history && !turn.problem.is_empty());
        afterword(turn).iter().for_each(|line| note!("{line}"));
        (place.turn, place.has_heading, place.cursor) = (turn.number + 1, false, LogCursor::default());
        Ok(true)
    }

    /// Those that have come since the last look. A node that has lost its runner goes on in another attempt.
    async fn show_steps(&self, run: &str, place: &mut Place) -> anyhow::Result<()> {
        let (Run { create_time, .. }, nodes) = self.client().run(run).await?;
        let Some(lead) = nodes.first() else { return Ok(()) };
        for attempt in place.cursor.attempt.max(1)..=lead.attempts.len() as u32 {
            if attempt != place.cursor.attempt {
                place.cursor = LogCursor { run: run.to_owned(), node: lead.id.clone(), attempt, offset: 0 };
            }
            let request = ReadAgentEventsRequest { cursor: Some(place.cursor.clone()), follow: true };
            let mut pieces = self.client().runs().read_agent_events(request).await?.into_inner();
            while let Some(piece) = pieces.message().await? {
                place.cursor.offset = piece.next_offset;
                piece.events.into_iter().flat_map(|event| event.kind).try_for_each(|event| self.show_event(&event))?;
            }
        }
        // Every turn is queued for a moment.
        if elapsed(create_time, None) > LONGEST_PAUSE {
            show_if_new(&mut place.remark, nodes.iter().filter_map(hold_up).collect::<Vec<_>>().join("\n"));
        }
        Ok(())
    }

    fn show_event(&self, event: &Kind) -> anyhow::Result<()> {
        let text = print::agent_event(event);
        match event {
            _ if text.trim().is_empty() => {}
            Kind::Text(_) if !self.is_quiet => print::bytes(text.as_bytes())?,
            Kind::ToolResult(result) if !result.error => {}
            _ => note!("{}", Style::new().for_stderr().dim().apply_to(text.trim_end())),
        }
        Ok(())
    }

    /// Returns whether it has come to rest. `task` is empty if there is none.
    async fn show_delivery(&self, task: String, place: &mut Place) -> anyhow::Result<bool> {
        if task.is_empty() {
            return Ok(true);
        }
        let detail = Detail::fetch(&self.client(), task).await?;
        let asking = detail.questions.first().cloned();
        let is_set_aside = detail.task.column == BACKLOG && !detail.task.ready;
        let is_at_rest = detail.task.end_time.is_some() || detail.task.block.is_some();
        let news = match &asking {
            Some(Asking { question, .. }) if self.is_attended.get() => {
                format!("{}\n  /diff shows the change. Answer /yes, or /no.", question.text)
            }
            Some(asking) => format!("{}\n{}", asking.question.text, asking.how_to_reply()),
            None if is_at_rest => [standing(&detail.task), detail.deliveries()].join("\n"),
            None => String::new(),
        };
        let has_settled = asking.is_some() || is_at_rest || is_set_aside;
        self.question.replace(asking);
        show_if_new(&mut place.delivery, news);
        Ok(has_settled)
    }
}

fn show_if_new(shown: &mut String, text: String) {
    if *shown != text && !text.is_empty() {
        note!("{}", print::harmless(text.trim_end()));
    }
    *shown = text;
}

/// Why nothing is to be seen.
fn hold_up(node: &Node) -> Option<String> {
    match (node.status(), node.child_runs.last()) {
        (NodeStatus::Running | NodeStatus::Waiting, Some(child)) => {
            Some(format!("A role works on its part, in run {child}."))
        }
        (NodeStatus::Waiting | NodeStatus::Parked, _) => Some(format!("It waits: {}", node.reason)),
        (NodeStatus::Queued, _) if !node.reason.is_empty() => Some(format!("It is queued: {}", node.reason)),
        _ => None,
    }
}

pub fn afterword(turn: &Turn) -> Vec<String> {
    let mut lines = Vec::from_iter((turn.state() == TurnState::Stopped).then(|| "Stopped.".to_owned()));
    lines.extend((!turn.problem.is_empty()).then(|| format!("error: {}", print::harmless(&turn.problem))));
    let fetching = |name| format!("It has made files for you: baton artifact {} reply {name} | tar -xv", turn.run);
    lines.extend(turn.files.as_ref().map(|folder| fetching(&folder.name)));
    lines
}
