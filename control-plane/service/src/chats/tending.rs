//! Takes each chat's first open turn one step further.

use std::time::Duration;

use baton_engine::{Event, NodeKey, Principal};

use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Input, Result, TurnState};

impl ControlPlane {
    pub(crate) async fn keep_chats(&self) {
        self.keep(Topic::Chats, "go on with chats", || self.tend_chats()).await;
    }

    async fn tend_chats(&self) -> Result<Duration> {
        let (due, mut outcome) = (self.store.read().await?.due_chats().await?, Ok(()));
        for id in due {
            // One that cannot go on must not hold up the others.
            outcome = outcome.and(match self.tend_chat(&id, None).await {
                Err(Error::Store(error)) => Err(error.into()),
                // An internal error ends the turn too, since it would come again and someone waits.
                Err(refusal) => self.tend_chat(&id, Some(refusal.to_string())).await,
                Ok(()) => Ok(()),
            });
        }
        outcome.map(|()| Duration::MAX)
    }

    /// With a `problem`, which a first try has met, the turn ends with that.
    async fn tend_chat(&self, id: &str, problem: Option<String>) -> Result<()> {
        let mut work = self.begin().await?;
        let mut chat = work.lock_chat(id).await?;
        let Some(turn) = work.db.open_chat_turns(id).await?.into_iter().next() else { return Ok(()) };
        let run = match &turn.run {
            Some(id) => work.db.run(id).await?,
            None => None,
        };
        match (run, problem) {
            (Some(run), problem) if run.state.status.has_ended() => {
                work.end_turn(&mut chat, turn, run, problem).await?
            }
            (Some(run), _) if turn.is_to_stop => work.interrupt_turn(&run.id).await?,
            (Some(_), _) => {}
            (None, Some(problem)) => work.pass_over(&chat, turn, TurnState::Failed, problem).await?,
            (None, None) if turn.is_to_stop => work.pass_over(&chat, turn, TurnState::Stopped, String::new()).await?,
            (None, None) => work.start_turn(&chat, turn).await?,
        }
        work.commit().await
    }
}

impl Work<'_> {
    /// A lead agent that runs is asked to save its work first, and then ends the run itself.
    async fn interrupt_turn(&mut self, run: &str) -> Result<()> {
        let (mut run, mut attempts) = (self.lock_run(run).await?, self.db.running_attempts(run).await?);
        attempts
            .retain(|attempt| attempt.pick.is_some() && attempt.ticket().is_some_and(|it| it.node == NodeKey::FIRST));
        match attempts.pop() {
            Some(lead) => self.send_input(&lead, 1, &Input::HangUp).await,
            None if run.row.state.status.has_ended() => Ok(()),
            None => self.apply(&mut run, Principal::System, Event::Cancelled).await.map(drop),
        }
    }
}
