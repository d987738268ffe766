//! Lists, reads and changes chats.

use baton_proto::v1::{self, ForkChatRequest, GetChatRequest, ListChatsRequest, StopChatRequest, UpdateChatRequest};
use serde::Serialize;

use super::Choices;
use super::follow::afterword;
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::exit::usage;
use crate::print;
use crate::view::{Artifact, Word, non_empty, rfc3339};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your chats and the shared ones, the latest first
    List {
        /// Only those with this in a title, a message or a reply, archived or not
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
        /// The archived ones
        #[arg(long)]
        archived: bool,
    },
    /// Print a chat's messages and replies
    Show { chat: String },
    /// Rename, share or archive a chat, or choose its runtime and model
    Edit(Edit),
    /// Begin a private chat that goes on from a turn of this one, and print its id
    Fork {
        chat: String,
        /// The last turn that the new chat has [default: the last that has ended]
        #[arg(long, value_name = "N")]
        turn: Option<u32>,
    },
    /// Interrupt the reply that is under way; its work is kept
    Stop { chat: String },
}

#[derive(clap::Args)]
pub struct Edit {
    chat: String,
    #[arg(long)]
    title: Option<String>,
    #[command(flatten)]
    choices: Choices,
    /// Share it no more
    #[arg(long, conflicts_with = "shared")]
    private: bool,
    /// Leave it out of lists, until someone speaks in it
    #[arg(long)]
    archive: bool,
    /// Bring it back into lists
    #[arg(long, conflicts_with = "archive")]
    restore: bool,
}

#[derive(Serialize)]
struct Chat {
    id: String,
    title: String,
    owner: String,
    shared: bool,
    archived: bool,
    runtime: Option<String>,
    model: Option<String>,
    task: Option<String>,
    update_time: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    turns: Vec<Turn>,
}

#[derive(Serialize)]
struct Turn {
    number: u32,
    speaker: String,
    message: String,
    attachments: Vec<Artifact>,
    state: String,
    run: Option<String>,
    reply: String,
    problem: Option<String>,
    files: Option<Artifact>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = Client::connect(context)?;
    match command {
        Command::List { search, archived } => list(context, &client, search.unwrap_or_default(), archived).await,
        Command::Show { chat } => show(context, &client, &chat).await,
        Command::Edit(changes) => edit(context, &client, changes).await,
        Command::Fork { chat, turn } => fork(context, &client, chat, turn).await,
        Command::Stop { chat } => Ok(client.chats().stop_chat(StopChatRequest { chat }).await.map(drop)?),
    }
}

async fn list(context: &Context, client: &Client, text: String, archived: bool) -> anyhow::Result<()> {
    let if_none =
        if text.is_empty() && !archived { "There are no chats: `baton chat` begins one." } else { "None was found." };
    let request = ListChatsRequest { project: context.project()?, text, archived, ..Default::default() };
    let chats = all_pages!(client.chats(), list_chats, request, chats).into_iter().map(Chat::from).collect();
    print::list(context.json, chats, if_none, ["CHAT", "OWNER", "ACCESS", "UPDATED", "TITLE"], |chat| {
        let access = [if chat.shared { "shared" } else { "private" }, if chat.archived { ", archived" } else { "" }];
        [chat.id, chat.owner, access.concat(), chat.update_time.unwrap_or_default(), print::one_line(&chat.title)]
    })
}

pub async fn show(context: &Context, client: &Client, id: &str) -> anyhow::Result<()> {
    let (chat, turns) = whole(client, id).await?;
    if context.json {
        return print::json(&Chat { turns: turns.into_iter().map(Turn::from).collect(), ..chat.into() });
    }
    say!("{}", print::one_line(&chat.title))?;
    for turn in &turns {
        let speaker = if turn.message.is_empty() { "The roles have reported" } else { &turn.speaker };
        let mut lines =
            vec![format!("\n{}. {speaker}: {}", turn.number, turn.message).trim_end_matches(": ").to_owned()];
        lines.extend(turn.attachments.iter().map(|file| format!("Attached: {}", file.name)));
        lines.push(if turn.state().is_open() { format!("({})", turn.state().word()) } else { turn.reply.clone() });
        lines.extend(afterword(turn));
        lines.retain(|line| !line.is_empty());
        say!("{}", print::harmless(&lines.join("\n")))?;
    }
    Ok(())
}

async fn edit(context: &Context, client: &Client, changes: Edit) -> anyhow::Result<()> {
    let Edit { chat, title, choices, private, archive, restore } = changes;
    let mut request =
        UpdateChatRequest { title, archived: (archive || restore).then_some(archive), ..choices.request_for(&chat) };
    request.shared = request.shared.or(private.then_some(false));
    if request == (UpdateChatRequest { chat, ..Default::default() }) {
        return Err(usage("say what to change: see `baton chat edit --help`"));
    }
    let chat = client.chats().update_chat(request).await?.into_inner().chat.unwrap_or_default();
    if context.json { print::json(&Chat::from(chat)) } else { Ok(()) }
}

async fn fork(context: &Context, client: &Client, chat: String, turn: Option<u32>) -> anyhow::Result<()> {
    let has_ended = |turn: &&v1::Turn| !turn.state().is_open();
    let turn = match turn {
        Some(number) => number,
        None => whole(client, &chat).await?.1.iter().rfind(has_ended).map_or(1, |turn| turn.number),
    };
    let request = ForkChatRequest { chat, request_id: new_request_id(), turn };
    let fork = persistently(async || client.chats().fork_chat(request.clone()).await).await?.chat.unwrap_or_default();
    if context.json { print::json(&Chat::from(fork)) } else { Ok(say!("{}", fork.id)?) }
}

async fn whole(client: &Client, id: &str) -> anyhow::Result<(v1::Chat, Vec<v1::Turn>)> {
    let mut turns = Vec::new();
    loop {
        let request = GetChatRequest { chat: id.to_owned(), first_turn: turns.len() as u32 + 1 };
        let page = client.chats().get_chat(request).await?.into_inner();
        if page.turns.is_empty() {
            return Ok((page.chat.unwrap_or_default(), turns));
        }
        turns.extend(page.turns);
    }
}

impl From<v1::Chat> for Chat {
    fn from(v1::Chat { id, title, owner, shared, archived, runtime, model, task, update_time, .. }: v1::Chat) -> Self {
        let [runtime, model, task] = [runtime, model, task].map(non_empty);
        Self {
            id,
            title,
            owner,
            shared,
            archived,
            runtime,
            model,
            task,
            update_time: rfc3339(update_time),
            turns: Vec::new(),
        }
    }
}

impl From<v1::Turn> for Turn {
    fn from(turn: v1::Turn) -> Self {
        Self {
            state: turn.state().word(),
            number: turn.number,
            speaker: turn.speaker,
            message: turn.message,
            attachments: turn.attachments.into_iter().map(Artifact::from).collect(),
            run: non_empty(turn.run),
            reply: turn.reply,
            problem: non_empty(turn.problem),
            files: turn.files.map(Artifact::from),
        }
    }
}
