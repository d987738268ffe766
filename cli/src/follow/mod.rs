//! Follows a run to its end: live on a terminal, and as plain lines anywhere else.

mod callees;
mod dialogue;
mod ending;
mod screen;
mod table;

use std::time::Duration;

use baton_proto::v1::watch_run_response::Update;
use baton_proto::v1::{Node, Run, WatchRunRequest, WatchRunResponse};
use baton_workspace::LocalRepository;
use tonic::Streaming;

use self::callees::Callees;
use self::dialogue::Dialogue;
use self::screen::Screen;
use self::table::NodeTable;
use crate::client::Client;
use crate::context::Context;
use crate::exit::Quiet;
use crate::lifeline::{Lifeline, is_outage};

const FRAME: Duration = Duration::from_millis(100);

struct Follower<'a> {
    run: &'a str,
    table: NodeTable,
    callees: Callees,
    screen: Screen,
    /// `None` if there is nobody to ask.
    dialogue: Option<Dialogue>,
    /// The latest event when following began. Questions before it may be long answered.
    present: u64,
    is_connected: bool,
}

/// `repository` receives branches that no runner could push.
pub async fn to_the_end(
    context: &Context,
    client: Client,
    id: &str,
    repositories: Vec<LocalRepository>,
) -> anyhow::Result<()> {
    // Before anything is printed, so that whoever sees the run's id can count on the farewell below.
    let mut interrupt = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt())?;
    let (run, nodes) = client.run(id).await?;
    note!("Run {id} of {}", run.sop);
    let (table, callees) = (NodeTable::new(id, &nodes), Callees::new(&nodes));
    let (screen, dialogue) = (Screen::new(), Dialogue::if_someone_is_there());
    let mut follower =
        Follower { run: id, table, callees, screen, dialogue, present: run.sequence, is_connected: true };

    let lifeline = Lifeline::new(context, client);
    let followed = tokio::select! {
        followed = follower.follow(&lifeline) => Some(followed),
        _ = interrupt.recv() => None,
    };
    follower.screen.finish(&follower.table);
    let Some(followed) = followed else {
        note!("\nThe run goes on.\n  Follow it:  baton watch {id}\n  Cancel it:  baton cancel {id}");
        return Err(Quiet::INTERRUPTED.into());
    };
    ending::report(context, &lifeline.client(), followed?, &repositories).await
}

impl Follower<'_> {
    /// Returns the run as it has ended. Outlasts restarts of the control plane.
    async fn follow(&mut self, lifeline: &Lifeline<'_>) -> anyhow::Result<(Run, Vec<Node>)> {
        let following = lifeline.across_outages(async |client| {
            let followed = self.follow_stream(&client).await;
            if let Err(error) = &followed
                && is_outage(error)
                && std::mem::take(&mut self.is_connected)
            {
                let cause = crate::exit::describe(error);
                self.screen.print(&format!("The control plane is away ({cause}). Waiting for it to come back."));
            }
            followed
        });
        following.await
    }

    async fn follow_stream(&mut self, client: &Client) -> anyhow::Result<(Run, Vec<Node>)> {
        let request = WatchRunRequest { run: self.run.to_owned(), after_sequence: self.table.sequence };
        let mut updates: Streaming<WatchRunResponse> = client.runs().watch_run(request).await?.into_inner();
        self.is_connected = true;
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                message = updates.message() => match message? {
                    Some(WatchRunResponse { update }) => self.take(update),
                    None => return Ok(client.run(self.run).await?),
                },
                _ = frames.tick() => self.next_frame(client).await,
                answer = Dialogue::answer(self.dialogue.as_mut()) => {
                    if let Some(dialogue) = &mut self.dialogue {
                        dialogue.act_on(answer, client).await;
                    }
                }
            }
        }
    }

    fn take(&mut self, update: Option<Update>) {
        match update {
            Some(Update::Event(event)) => {
                for news in self.table.apply(event) {
                    self.screen.announce(&self.table, &news);
                }
            }
            Some(Update::Activity(activity)) => self.table.note_activity(activity),
            Some(Update::Delay(delay)) => {
                if let Some(news) = self.table.note_delay(delay) {
                    self.screen.announce(&self.table, &news);
                }
            }
            None => {}
        }
    }

    /// Questions are put a frame late, so that one which is answered at once is never put.
    async fn next_frame(&mut self, client: &Client) {
        self.callees.look(client, &self.table).await;
        let is_open = |asking: &_| self.table.is_open(asking) || self.callees.is_open(asking);
        if self.dialogue.as_mut().is_some_and(|dialogue| dialogue.is_still_open(is_open)) {
            return;
        }
        let new_question = if self.table.sequence >= self.present { self.table.take_new_question() } else { None };
        match (new_question.or_else(|| self.callees.take_new_question()), &mut self.dialogue) {
            (Some(asking), Some(dialogue)) => {
                self.screen.finish(&self.table);
                dialogue.open(asking, client).await;
            }
            (Some(asking), None) => {
                if asking.run != self.run {
                    self.screen.print(&crate::print::harmless(&asking.question.text));
                }
                self.screen.print(&asking.how_to_reply());
            }
            (None, _) => self.screen.draw(&self.table),
        }
    }
}
