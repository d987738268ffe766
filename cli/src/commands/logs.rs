//! `baton logs`.

use baton_proto::reason::Reason;
use baton_proto::v1::agent_event::Kind;
use baton_proto::v1::{LogCursor, Node, NodeKind, ReadAgentEventsRequest, ReadLogRequest};
use serde::Serialize;

use crate::client::Client;
use crate::context::Context;
use crate::lifeline::Lifeline;
use crate::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id, or a task's key
    pub(super) run: String,
    /// The node; without it, every script's and agent's log in turn
    node: Option<String>,
    /// The attempt [default: the latest]
    #[arg(long, value_name = "N", requires = "node", value_parser = clap::value_parser!(u32).range(1..))]
    attempt: Option<u32>,
    /// Wait for the attempt to start, and go on until it has ended
    #[arg(long, short)]
    follow: bool,
    /// Print an agent's output as it came, and not as text, tool calls and results
    #[arg(long)]
    raw: bool,
}

/// One piece of a log, as `--json` prints it.
#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Piece {
    Output { text: String },
    Text { text: String },
    ToolCall { id: String, name: String, input: String },
    ToolResult { id: String, content: String, error: bool },
}

#[derive(Serialize)]
struct Line<'a> {
    node: &'a str,
    attempt: u32,
    #[serde(flatten)]
    piece: Piece,
}

struct Reader<'a> {
    context: &'a Context,
    cursor: LogCursor,
    follow: bool,
    as_events: bool,
}

pub async fn run(context: &Context, arguments: Arguments) -> anyhow::Result<()> {
    let lifeline = Lifeline::new(context, Client::connect(context)?);
    let (_, nodes) = lifeline.client().run(&arguments.run).await?;
    let reader = |id: &str| Reader {
        context,
        cursor: LogCursor {
            run: arguments.run.clone(),
            node: id.to_owned(),
            attempt: arguments.attempt.unwrap_or(0),
            offset: 0,
        },
        follow: arguments.follow,
        as_events: !arguments.raw && nodes.iter().any(|node| node.id == id && node.kind() == NodeKind::Agent),
    };
    if let Some(node) = &arguments.node {
        return reader(node).print(&lifeline).await;
    }
    let has_log = |node: &&Node| {
        matches!(node.kind(), NodeKind::Run | NodeKind::Agent)
            && ((arguments.follow && node.instances.is_none()) || !node.attempts.is_empty())
    };
    for node in nodes.iter().filter(has_log) {
        if !context.json {
            match node.attempts.len() {
                0 | 1 => say!("==> {} <==", node.id)?,
                count => say!("==> {}, the last of {count} attempts <==", node.id)?,
            }
        }
        match reader(&node.id).print(&lifeline).await {
            // It was skipped while we waited for it, or leaves the work to its instances.
            Err(error)
                if matches!(error.downcast_ref().and_then(Reason::of), Some(Reason::NotFound | Reason::Refused)) => {}
            printed => printed?,
        }
    }
    Ok(())
}

impl Reader<'_> {
    /// A follower outlasts a restart of the control plane, and goes on at the same byte.
    async fn print(mut self, lifeline: &Lifeline<'_>) -> anyhow::Result<()> {
        if !self.follow {
            return self.print_rest(&lifeline.client()).await;
        }
        lifeline.across_outages(async |client| self.print_rest(&client).await).await
    }

    async fn print_rest(&mut self, client: &Client) -> anyhow::Result<()> {
        if self.as_events { self.print_events(client).await } else { self.print_bytes(client).await }
    }

    async fn print_bytes(&mut self, client: &Client) -> anyhow::Result<()> {
        let request = ReadLogRequest { cursor: Some(self.cursor.clone()), follow: self.follow, last_bytes: 0 };
        let mut messages = client.runs().read_log(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            (self.cursor.attempt, self.cursor.offset) = (message.attempt, message.next_offset);
            match self.context.json {
                true => self.print_json(Piece::Output { text: String::from_utf8_lossy(&message.data).into_owned() })?,
                false => print::bytes(&message.data)?,
            }
        }
        Ok(())
    }

    async fn print_events(&mut self, client: &Client) -> anyhow::Result<()> {
        let request = ReadAgentEventsRequest { cursor: Some(self.cursor.clone()), follow: self.follow };
        let mut messages = client.runs().read_agent_events(request).await?.into_inner();
        while let Some(message) = messages.message().await? {
            (self.cursor.attempt, self.cursor.offset) = (message.attempt, message.next_offset);
            for event in message.events.into_iter().filter_map(|event| event.kind) {
                match self.context.json {
                    true => self.print_json(event.into())?,
                    false => print::bytes(print::agent_event(&event).as_bytes())?,
                }
            }
        }
        Ok(())
    }

    fn print_json(&self, piece: Piece) -> anyhow::Result<()> {
        Ok(say!("{}", serde_json::to_string(&Line { node: &self.cursor.node, attempt: self.cursor.attempt, piece })?)?)
    }
}

impl From<Kind> for Piece {
    fn from(event: Kind) -> Self {
        match event {
            Kind::Output(text) => Self::Output { text },
            Kind::Text(text) => Self::Text { text },
            Kind::ToolCall(call) => Self::ToolCall { id: call.id, name: call.name, input: call.input },
            Kind::ToolResult(result) => {
                Self::ToolResult { id: result.id, content: result.content, error: result.error }
            }
        }
    }
}
