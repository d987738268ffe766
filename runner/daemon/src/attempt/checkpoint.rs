//! Saves what a process has done so far, so that another attempt can go on from it on any runner.

use std::convert::Infallible;

use baton_proto::v1::interruption::Cause;
use baton_proto::v1::{Checkpoint, Conversation, Workspace};

use super::Result;
use super::agent::{Desk, Occasion};
use super::process::Process;

impl Process<'_> {
    /// For a sandbox that is empty.
    pub(super) async fn last_checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(Checkpoint {
            conversation: self.conversation_so_far().await?,
            workspace: self.store_changes(Occasion::Checkpoint).await?,
        })
    }

    /// An agent whose last steps cannot be stored still goes on, from those before.
    pub(super) async fn checkpoint_to_go_on_from(&mut self, cause: &Cause) -> Result<Checkpoint> {
        // A script starts over, and was written for files that are not half changed.
        if matches!(cause, Cause::Recalled(_)) && self.agent().is_none() {
            return Ok(Checkpoint::default());
        }
        match (self.last_checkpoint().await, self.agent()) {
            (Err(error), Some((agent, desk))) => {
                desk.warn(format!("its latest steps were not kept: {error}"));
                let workspace = self.job.input.clone().filter(|_| self.job.keep_changes);
                let at_its_start = Checkpoint { workspace, conversation: agent.conversation.clone() };
                Ok(desk.checkpoint.borrow().clone().unwrap_or(at_its_start))
            }
            (checkpoint, _) => checkpoint,
        }
    }

    /// While the agent runs. One that fails costs only itself.
    pub(super) async fn keep_checkpointing(&self, desk: &Desk) -> Infallible {
        let (term, interval) = (&self.attempt.term, self.attempt.host().settings.checkpoint_interval);
        loop {
            term.sleep(interval).await;
            let _requests_wait = desk.between_steps(term.sleep(interval)).await;
            let latest = desk.checkpoint.borrow().clone().unwrap_or_default();
            match self.save_live_checkpoint(&latest).await {
                Ok(checkpoint) => drop(desk.checkpoint.send_replace(Some(checkpoint))),
                Err(error) => desk.warn(format!("a checkpoint was not saved: {error}")),
            }
        }
    }

    async fn save_live_checkpoint(&self, latest: &Checkpoint) -> Result<Checkpoint> {
        // In this order, the files hold all that the conversation says was done.
        let conversation = self.conversation_so_far().await?;
        let workspace = match self.job.keep_changes {
            true => Some(self.store_live_workspace(latest.workspace.as_ref().unwrap_or(&Workspace::default())).await?),
            false => None,
        };
        let checkpoint = Checkpoint { workspace, conversation };
        if checkpoint != *latest {
            self.attempt.remote.save_checkpoint(checkpoint.clone()).await?;
        }
        Ok(checkpoint)
    }

    async fn conversation_so_far(&self) -> Result<Option<Conversation>> {
        match self.agent() {
            Some((_, desk)) if desk.was_answered() || desk.traits.is_plain => {
                self.store_conversation(desk, Occasion::Checkpoint).await.map(Some)
            }
            // Some runtimes cannot resume a conversation that ends with an unanswered first request.
            Some((agent, _)) => Ok(agent.conversation.clone()),
            None => Ok(None),
        }
    }
}
