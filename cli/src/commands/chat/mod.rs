//! `baton chat`.

mod follow;
mod manage;
mod talk;

use std::path::PathBuf;

use anyhow::Context as _;
use baton_proto::v1::{Chat, CreateChatRequest, ListChatsRequest, Speech, UpdateChatRequest};

use self::follow::Follower;
use self::talk::Talk;
use super::account;
use crate::client::{Client, new_request_id, persistently};
use crate::context::Context;
use crate::draft::{Options, read_attachment};
use crate::exit::usage;
use crate::keyboard;
use crate::lifeline::Lifeline;
use crate::local::connect_or_start;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<manage::Command>,
    /// Say this, show the reply and return; without it, each line of stdin is a message
    message: Option<String>,
    /// Go on with this chat
    #[arg(long, short, value_name = "CHAT", group = "earlier")]
    resume: Option<String>,
    /// Go on with your latest chat
    #[arg(long, short, group = "earlier")]
    r#continue: bool,
    /// Interrupt the reply that is under way, and go on with this message
    #[arg(long, requires = "earlier", requires = "message")]
    steer: bool,
    /// Send this file with the first message; may be repeated
    #[arg(long = "attach", value_name = "FILE")]
    attachments: Vec<PathBuf>,
    /// Let the agent deliver without asking you first
    #[arg(long, short)]
    yes: bool,
    /// Print the chat's id and return, without waiting for the reply
    #[arg(long, short, requires = "message")]
    detach: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    options: Options,
}

#[derive(Default, PartialEq, clap::Args)]
struct Choices {
    /// The agent runtime, such as claude or codex
    #[arg(long)]
    runtime: Option<String>,
    /// The model
    #[arg(long)]
    model: Option<String>,
    /// Let the project read it, and its members speak in it
    #[arg(long)]
    shared: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { command, message, resume, r#continue, steer, attachments, yes, detach, choices, options } =
        arguments;
    if let Some(command) = command {
        return manage::run(context, command).await;
    }
    let attachments = attachments.iter().map(|path| read_attachment(path)).collect::<Result<_, _>>()?;
    let mut speech = Speech { text: message.clone().unwrap_or_default(), attachments, without_asking: yes };
    let mut lines = message.is_none().then(keyboard::lines);
    let (client, chat, first_turn) = if resume.is_some() || r#continue {
        if options.are_given() {
            return Err(usage("a chat keeps the repository that it began with: for another, begin a new chat"));
        }
        let client = connect_or_start(context).await?;
        let chat = reopen(context, &client, resume, choices).await?;
        let first_turn = match message {
            Some(_) => talk::send(&client, &chat, speech.clone(), steer).await?,
            None => 0,
        };
        (client, chat, first_turn)
    } else {
        let Some((client, chat)) = begin(context, options, choices, &mut speech, lines.as_mut()).await? else {
            return Ok(());
        };
        (client, chat.id, 1)
    };

    let follower = Follower::new(Lifeline::new(context, client), &chat, context.json);
    match lines {
        _ if detach && context.json => return manage::show(context, &follower.client(), &chat).await,
        _ if detach => return Ok(say!("{chat}")?),
        Some(lines) => Talk::new(&follower, speech).go_on(lines, first_turn).await?,
        None => follower.follow(first_turn).await?,
    }
    if context.json {
        manage::show(context, &follower.client(), &chat).await?;
    }
    note!("To go on: baton chat --resume {chat}");
    follower.outcome()
}

/// Takes the files of `speech`. `None` if stdin has ended before a message.
async fn begin(
    context: &Context,
    options: Options,
    Choices { runtime, model, shared }: Choices,
    speech: &mut Speech,
    lines: Option<&mut tokio::sync::mpsc::Receiver<String>>,
) -> anyhow::Result<Option<(Client, Chat)>> {
    let mut draft = options.draft(context, |_| "chat".to_owned()).await?;
    let client = connect_or_start(context).await?;
    let mut trial = draft.request.clone();
    let mut inputs = baton_proto::json::from_struct(trial.inputs.unwrap_or_default());
    inputs.insert("message".to_owned(), "".into());
    trial.inputs = Some(baton_proto::json::to_struct(inputs));
    account::check_run(context, &client, trial).await?;
    if let Some(lines) = lines
        && !talk::first_message(lines, speech).await
    {
        return Ok(None);
    }
    draft.upload(context, &client).await?;

    let speech = Speech { attachments: std::mem::take(&mut speech.attachments), ..speech.clone() };
    let (runtime, model) = (runtime.unwrap_or_default(), model.unwrap_or_default());
    let (project, request_id) = (draft.request.project.clone(), new_request_id());
    let request = CreateChatRequest {
        project,
        request_id,
        run: Some(draft.request),
        speech: Some(speech),
        runtime,
        model,
        shared,
    };
    let created = persistently(async || client.chats().create_chat(request.clone()).await).await?;
    Ok(created.chat.map(|chat| (client, chat)))
}

/// Returns its id.
async fn reopen(context: &Context, client: &Client, id: Option<String>, choices: Choices) -> anyhow::Result<String> {
    let chat = match id {
        Some(id) => id,
        None => {
            let request = ListChatsRequest { project: context.project()?, ..Default::default() };
            let (chats, user) = (all_pages!(client.chats(), list_chats, request, chats), client.caller().await?.user);
            let own = chats.into_iter().find(|chat| user.as_ref().is_some_and(|user| user.name == chat.owner));
            own.context("you have no chat in this project: `baton chat` begins one")?.id
        }
    };
    if choices != Choices::default() {
        client.chats().update_chat(choices.request_for(&chat)).await?;
    }
    Ok(chat)
}

impl Choices {
    fn request_for(self, chat: &str) -> UpdateChatRequest {
        let Self { runtime, model, shared } = self;
        UpdateChatRequest {
            chat: chat.to_owned(),
            runtime,
            model,
            shared: shared.then_some(true),
            ..Default::default()
        }
    }
}
