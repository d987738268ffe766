//! The form for a message.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::{DefaultBodyLimit, Multipart, Path};
use axum::response::Redirect;
use baton_proto::v1::{
    Attachment, Chat, CreateChatRequest, CreateRunRequest, DefinitionKind, ListRunsRequest, SendMessageRequest, Speech,
    Turn,
};
use baton_proto::word::Word;
use maud::{Markup, html};

use crate::pages::source;
use crate::problem::Result;
use crate::session::Session;
use crate::view::{days_ago, paths};

/// A little over what the files may have, so that the service says what is wrong.
pub const BODY_LIMIT: DefaultBodyLimit = DefaultBodyLimit::max(17 << 20);
const RUNS_OFFERED: u32 = 20;
const TASKS_OFFERED: usize = 200;

#[derive(Default)]
struct Filled {
    fields: BTreeMap<String, String>,
    attachments: Vec<Attachment>,
}

pub async fn for_first(session: &Session) -> Result<Markup> {
    let runners = session.api.runners().await?.into_iter().flat_map(|runner| runner.capabilities);
    let runtimes: BTreeSet<_> = runners.flat_map(|it| it.runtimes).map(|runtime| runtime.name).collect();
    Ok(html! {
        form.panel.narrow.composer method="post" action="/chats" enctype="multipart/form-data" {
            (message_field("What shall the agent do?"))
            (source::field(session).await?)
            (choices(&Chat::default()))
            datalist #runtimes { @for name in runtimes { option value=(name); } }
            (extras(html! { button.primary { "Begin" } }))
        }
    })
}

pub fn for_next(path: &str, turns: &[Turn]) -> Markup {
    let is_busy = turns.iter().any(|turn| turn.state().is_open());
    let buttons = html! {
        button.primary { "Send" }
        span #steer data-region {
            @if is_busy { button name="steer" value="true" title="Interrupt the reply, and go on with this" { "Steer" } }
        }
    };
    html! {
        form.panel.composer method="post" action={ (path) "/messages" } enctype="multipart/form-data" data-stays {
            (message_field("Your message"))
            (extras(buttons))
        }
    }
}

pub fn choices(chat: &Chat) -> Markup {
    html! {
        .pair {
            label { "Runtime" input name="runtime" value=(chat.runtime) list="runtimes" placeholder="automatic"; }
            label { "Model" input name="model" value=(chat.model) placeholder="the account's"; }
        }
        label.check { input type="checkbox" name="shared" value="true" checked[chat.shared]; "Shared with the project" }
    }
}

fn message_field(label: &str) -> Markup {
    let hint = "Enter sends, and Shift+Enter begins a line. @ names a role, skill, SOP, task, run or repository.";
    html! {
        label { (label) textarea #message name="text" rows="3" placeholder=(hint) required {} }
        #mentions role="group" aria-label="Names that fit. Tab takes the first." hidden {}
    }
}

fn extras(buttons: Markup) -> Markup {
    html! {
        .facts {
            .buttons { (buttons) }
            input type="file" name="files" multiple aria-label="Attach files";
            label.check { input type="checkbox" name="without_asking" value="true"; "Deliver without asking me" }
        }
    }
}

/// All that `@` can name. The script shows those that fit.
pub async fn mentions(Session { api, project, .. }: Session) -> Result<Markup> {
    let definitions = api.catalog(&project).await?.into_iter().flat_map(|entry| entry.definition);
    let definitions = definitions.filter(|definition| definition.kind() != DefinitionKind::Project);
    let mut names: Vec<_> = definitions.map(|definition| (definition.kind().word(), definition.name)).collect();
    names.extend(
        api.repositories(&project).await?.into_iter().map(|repository| ("repository".to_owned(), repository.name)),
    );
    let tasks = api.tasks_since(&project, Some(days_ago(7))).await?;
    names.extend(tasks.into_iter().rev().take(TASKS_OFFERED).map(|task| (task.title, task.key)));
    let runs = api.runs().list_runs(ListRunsRequest { project, page_size: RUNS_OFFERED, ..Default::default() }).await?;
    names.extend(runs.into_inner().runs.into_iter().map(|run| (format!("run of {}", run.sop), run.id)));
    Ok(
        html! { @for (what, name) in names { button type="button" value=(name) { (name) " " span.muted { (format!("{what:.40}")) } } } },
    )
}

pub async fn begin(session: Session, form: Multipart) -> Result<Redirect> {
    let mut form = Filled::read(form).await?;
    let sources = source::chosen(form.take("repository"), String::new());
    let request = CreateChatRequest {
        project: session.project,
        request_id: String::new(),
        run: Some(CreateRunRequest { sources, ..Default::default() }),
        runtime: form.take("runtime"),
        model: form.take("model"),
        shared: form.fields.contains_key("shared"),
        speech: Some(form.speech()),
    };
    let chat = session.api.chats().create_chat(request).await?.into_inner().chat.unwrap_or_default();
    Ok(Redirect::to(&paths::chat(&chat.id)))
}

pub async fn send(session: Session, Path(chat): Path<String>, form: Multipart) -> Result<()> {
    let form = Filled::read(form).await?;
    let steer = form.fields.contains_key("steer");
    session
        .api
        .chats()
        .send_message(SendMessageRequest { chat, steer, speech: Some(form.speech()), ..Default::default() })
        .await?;
    Ok(())
}

impl Filled {
    async fn read(mut form: Multipart) -> Result<Self> {
        let mut filled = Self::default();
        while let Some(field) = form.next_field().await? {
            match (field.file_name().map(str::to_owned), field.name().unwrap_or_default().to_owned()) {
                // A browser sends this much where no file was chosen.
                (Some(name), _) if name.is_empty() => {}
                (Some(name), _) => filled.attachments.push(Attachment { name, content: field.bytes().await? }),
                (None, name) => drop(filled.fields.insert(name, field.text().await?.replace("\r\n", "\n"))),
            }
        }
        Ok(filled)
    }

    fn take(&mut self, name: &str) -> String {
        self.fields.remove(name).unwrap_or_default()
    }

    fn speech(mut self) -> Speech {
        let without_asking = self.fields.contains_key("without_asking");
        Speech { text: self.take("text"), attachments: self.attachments, without_asking }
    }
}
