//! Conversations with a lead agent. A turn is a run that resumes the snapshot of the turn before, in the name of
//! whoever spoke. Calls only write turns down: one loop starts, stops and ends them, in order.

mod begin;
mod ending;
mod mentions;
mod speech;
mod starting;
mod tending;

use std::sync::Arc;

use async_stream::try_stream;
use baton_store::chats::ChatQuery;
use futures::StreamExt;
use futures::stream::BoxStream;

pub use self::begin::NewChat;
pub use self::speech::Speech;
use crate::access::{Action, Right, project_or_default};
use crate::signals::Topic;
use crate::words::printable;
use crate::work::{Turn, Work};
use crate::{Caller, Chat, ChatTurn, ControlPlane, Error, Page, PageRequest, Result};

const TURNS_PER_PAGE: u32 = 30;
const MAX_TITLE_CHARS: usize = 100;
const MAX_CHOICE_BYTES: usize = 200;

/// `None` is no change.
#[derive(Default)]
pub struct ChatChanges {
    pub title: Option<String>,
    pub shared: Option<bool>,
    pub archived: Option<bool>,
    pub runtime: Option<String>,
    pub model: Option<String>,
}

impl ControlPlane {
    /// An admin can read a private one too, as they can the database.
    pub(crate) async fn readable_chat(&self, caller: &Caller, id: &str) -> Result<Chat> {
        let chat = self.store.read().await?.chat(id).await?.ok_or_else(|| no_chat(id))?;
        caller.authorize(Action::In(&chat.project, Right::ReadRuns))?;
        match caller.may_read(&chat) {
            true => Ok(chat),
            false => Err(Error::Forbidden(format!("this is in a private chat: ask {} to share it", chat.owner))),
        }
    }

    async fn chat_to_speak_in(&self, caller: &Caller, id: &str) -> Result<Chat> {
        let chat = self.readable_chat(caller, id).await?;
        caller.authorize(Action::In(&chat.project, Right::Converse)).map(|()| chat)
    }

    /// Without `first`, with its last turns.
    pub async fn chat(&self, caller: &Caller, id: &str, first: Option<u32>) -> Result<(Chat, Vec<ChatTurn>)> {
        let chat = self.readable_chat(caller, id).await?;
        let mut db = self.store.read().await?;
        let first = first.unwrap_or(db.count_chat_turns(id).await?.saturating_sub(TURNS_PER_PAGE) + 1);
        Ok((chat, db.chat_turns(id, first, TURNS_PER_PAGE as usize).await?))
    }

    pub async fn chats(
        &self,
        caller: &Caller,
        project: &str,
        (text, archived): (&str, bool),
        page: PageRequest,
    ) -> Result<Page<Chat>> {
        let reader = if caller.run().is_some() { "" } else { caller.name() };
        let query = ChatQuery { project: project_or_default(project), reader, text: text.trim(), archived };
        caller.authorize(Action::In(query.project, Right::ReadRuns))?;
        let mut db = self.store.read().await?;
        let last = match page.token.as_str() {
            "" => None,
            token => Some(db.chat(token).await?.ok_or_else(|| page.bad_token())?),
        };
        let chats = db.chats_before(&query, last.as_ref(), page.limit() + 1).await?;
        Ok(page.cut(chats, |chat| chat.id.clone()))
    }

    pub async fn watch_chat(self: Arc<Self>, caller: &Caller, id: String) -> Result<BoxStream<'static, Result<()>>> {
        let (project, caller) = (self.readable_chat(caller, &id).await?.project, caller.clone());
        let (mut of_chat, mut of_board) =
            (self.signals.subscribe(Topic::Chat(id.clone())), self.signals.subscribe(Topic::Board(project)));
        let nudges = try_stream! {
            loop {
                let has_task = self.readable_chat(&caller, &id).await?.task.is_some();
                let open = self.store.read().await?.open_chat_turns(&id).await?;
                let mut of_run = self.signals.subscribe(Topic::Run(open.into_iter().find_map(|turn| turn.run).unwrap_or_default()));
                yield;
                tokio::select! {
                    () = of_chat.changed() => {}
                    () = of_run.changed() => {}
                    () = of_board.changed(), if has_task => {}
                }
            }
        };
        Ok(nudges.boxed())
    }

    pub async fn update_chat(&self, caller: &Caller, id: &str, changes: ChatChanges) -> Result<Chat> {
        let Chat { owner, .. } = self.chat_to_speak_in(caller, id).await?;
        if owner != caller.name() && !caller.is_admin() {
            return Err(Error::Forbidden(format!("only {owner} may change this chat: fork it for one of your own")));
        }
        let mut work = self.begin().await?;
        let mut chat = work.lock_chat(id).await?;
        changes.apply_to(&mut chat)?;
        work.db.update_chat(&chat).await?;
        work.commit().await.map(|()| chat)
    }
}

impl ChatChanges {
    fn apply_to(self, chat: &mut Chat) -> Result<()> {
        if let Some(title) = self.title {
            let line = title.lines().map(str::trim).find(|line| !line.is_empty());
            let line = line.ok_or_else(|| Error::Invalid("the title is empty".into()))?;
            chat.title = printable(line, MAX_TITLE_CHARS);
        }
        for (given, choice) in [(self.runtime, &mut chat.runtime), (self.model, &mut chat.model)] {
            let Some(word) = given.as_deref().map(str::trim) else { continue };
            if word.len() > MAX_CHOICE_BYTES || !word.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Error::Invalid("a runtime or a model is named by one word".into()));
            }
            word.clone_into(choice);
        }
        (chat.shared, chat.archived) = (self.shared.unwrap_or(chat.shared), self.archived.unwrap_or(chat.archived));
        Ok(())
    }
}

impl Work<'_> {
    /// For a change, which those who watch it are told of.
    async fn lock_chat(&mut self, id: &str) -> Result<Chat> {
        self.take_turn(Turn::Chat(id)).await?;
        self.raise(Topic::Chat(id.to_owned()));
        self.db.chat(id).await?.ok_or_else(|| no_chat(id))
    }
}

fn no_chat(id: &str) -> Error {
    Error::NotFound(format!("there is no chat `{id}`: `baton chat list` shows yours"))
}
