//! One chat.

pub mod composer;
pub mod list;
mod transcript;
pub mod work;

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use baton_proto::v1::{
    Chat, DecideNodeRequest, Decision, ForkChatRequest, GetChatRequest, Opinion, SendMessageRequest, Speech,
    StopChatRequest, Turn, UpdateChatRequest, UserRole,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::layout::{Area, Page};
use crate::problem::Result;
use crate::session::Session;
use crate::view::forms::dialog;
use crate::view::paths;

const SAVE_AS_SOP: &str = "Save this as an SOP.";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// The first turn to show; 0 for the last few.
    from: u32,
}

#[derive(Deserialize)]
pub struct Act {
    action: Action,
    #[serde(default)]
    title: String,
    #[serde(default)]
    runtime: String,
    #[serde(default)]
    model: String,
    #[serde(default)]
    shared: bool,
    #[serde(default)]
    archived: bool,
    #[serde(default)]
    turn: u32,
    /// With `node` and `question`: what is allowed or refused.
    #[serde(default)]
    run: String,
    #[serde(default)]
    node: String,
    #[serde(default)]
    question: u32,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Edit,
    Fork,
    Stop,
    SaveAsSop,
    Allow,
    Refuse,
}

pub async fn page(session: Session, Path(chat): Path<String>, Query(view): Query<View>) -> Result<Markup> {
    let found = session.api.chats().get_chat(GetChatRequest { chat, first_turn: view.from }).await?.into_inner();
    let (chat, turns) = (found.chat.unwrap_or_default(), found.turns);
    let (session, path) = (session.in_project(&chat.project), paths::chat(&chat.id));
    let (may_speak, may_edit) = (session.is(UserRole::Member), chat.owner == session.user.name || session.user.admin);
    let content = html! {
        header {
            h1 #title data-region { (chat.title) }
            span.muted #about data-region { (about(&chat)) }
            .buttons {
                @if may_speak { (button("Save as an SOP", "save_as_sop", html! {})) }
                @if may_edit { button data-opens="edit" { "Settings" } }
            }
        }
        .split.chat {
            .wide {
                #turns data-region role="group" tabindex="0" aria-label="The conversation" {
                    (transcript::of(&session, &chat, &turns, view.from).await?)
                }
                @if may_speak { (composer::for_next(&path, &turns)) }
            }
            aside aria-label="The work" {
                #work-source data-region hidden { (work_source(&path, &turns)) }
                #work tabindex="0" role="group" aria-label="Files and changes" { p.muted { "Files and changes show here." } }
            }
        }
        @if may_edit { (dialog("edit", "Settings", ("Save", &path), settings(&chat))) }
    };
    Ok(session.show(Page { area: Area::Chats, title: &chat.title, changes: Some(format!("{path}/changes")), content }))
}

fn about(chat: &Chat) -> String {
    let access = if chat.shared { "shared" } else { "private" };
    let facts = [chat.owner.as_str(), access, if chat.archived { "archived" } else { "" }, &chat.runtime, &chat.model];
    facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// It changes when a turn ends, and the script then fetches it. A diff may have to wait for a runner.
fn work_source(path: &str, turns: &[Turn]) -> String {
    let last = turns.iter().rfind(|turn| !turn.state().is_open() && !turn.run.is_empty());
    last.map(|turn| format!("{path}/work?turn={}", turn.number)).unwrap_or_default()
}

fn settings(chat: &Chat) -> Markup {
    html! {
        input type="hidden" name="action" value="edit";
        label { "Title" input name="title" value=(chat.title) required; }
        (composer::choices(chat))
        label.check { input type="checkbox" name="archived" value="true" checked[chat.archived]; "Archived" }
    }
}

/// It leaves the page as it is, with a message that is half written.
fn button(label: &str, action: &str, fields: Markup) -> Markup {
    html! { form.inline method="post" data-stays { (fields) button name="action" value=(action) { (label) } } }
}

pub async fn act_on(session: Session, Path(chat): Path<String>, Form(act): Form<Act>) -> Result<Response> {
    let (mut chats, Act { action, title, runtime, model, shared, archived, turn, run, node, question }) =
        (session.api.chats(), act);
    match action {
        Action::Edit => {
            let ([title, runtime, model], page) = ([title, runtime, model].map(Some), paths::chat(&chat));
            let (shared, archived) = (Some(shared), Some(archived));
            chats.update_chat(UpdateChatRequest { chat, title, shared, archived, runtime, model }).await?;
            return Ok(Redirect::to(&page).into_response());
        }
        Action::Fork => {
            let fork = chats.fork_chat(ForkChatRequest { chat, turn, ..Default::default() }).await?.into_inner().chat;
            return Ok(Redirect::to(&paths::chat(&fork.unwrap_or_default().id)).into_response());
        }
        Action::Stop => drop(chats.stop_chat(StopChatRequest { chat }).await?),
        Action::SaveAsSop => {
            let speech = Some(Speech { text: SAVE_AS_SOP.to_owned(), ..Speech::default() });
            chats.send_message(SendMessageRequest { chat, speech, ..Default::default() }).await?;
        }
        Action::Allow | Action::Refuse => {
            let (decision, reason) =
                if action == Action::Allow { (Decision::Pass, "") } else { (Decision::Reject, "Refused in the chat.") };
            let opinion = Some(Opinion { decision: decision.into(), reason: reason.to_owned(), ..Opinion::default() });
            session
                .api
                .runs()
                .decide_node(DecideNodeRequest { run, node, opinion, question, ..Default::default() })
                .await?;
        }
    }
    Ok(().into_response())
}
