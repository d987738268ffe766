//! Attempts that stop before their end, and go on later from a checkpoint.

use super::finish::RUNNER_STOPPED;
use super::step::{Step, Stepped};
use super::{Effect, Halt, Refusal};
use crate::{Checkpoint, Ending, Interruption, NodeKey, NodeStatus, Outcome, Purpose, Reply, Ticket, Timestamp, Wait};

pub(super) const HUNG_UP: &str = "a person has interrupted it";

impl Interruption {
    pub(super) fn ending(&self) -> Ending {
        let (outcome, reason) = match self {
            Self::OutOfTime | Self::OutOfBudget => (Outcome::Limited, "a budget ran out"),
            Self::AccountHeld(reason) => (Outcome::Limited, reason.as_str()),
            Self::Question(question) => (Outcome::Asked, question.as_str()),
            Self::RunnerStopped => (Outcome::Lost, RUNNER_STOPPED),
            Self::Recalled => (Outcome::Cancelled, "all work was stopped"),
            Self::HungUp => (Outcome::Cancelled, HUNG_UP),
        };
        Ending { outcome, reason: reason.to_owned() }
    }

    /// The others end the run, or come when an agent turns to its model, so that none of its commands is half done.
    pub(super) fn may_come_at_any_time(&self) -> bool {
        matches!(self, Self::OutOfTime | Self::RunnerStopped | Self::Recalled)
    }
}

impl Step<'_> {
    pub fn keep_checkpoint(&mut self, ticket: Ticket, checkpoint: &Checkpoint) -> Stepped {
        let is_running = self.wait_of(ticket)? == Wait::Work && self.node(ticket.node)?.status == NodeStatus::Running;
        if !is_running || self.round(ticket.node)?.checkpoint.as_ref() == Some(checkpoint) {
            return Err(Halt::Stale);
        }
        self.round_mut(ticket.node)?.checkpoint = Some(checkpoint.clone());
        Ok(())
    }

    /// No interruption uses up a retry.
    pub fn go_on_after(&mut self, key: NodeKey, interruption: Interruption) -> Stepped {
        match interruption {
            Interruption::Question(question) => self.ask(key, question, Purpose::Reply),
            Interruption::AccountHeld(reason) => self.park(key, reason),
            Interruption::RunnerStopped => self.take_back(key),
            Interruption::HungUp => self.cancel_run(),
            // The next attempt waits if the budget is still used up by then, or work still stopped.
            Interruption::OutOfTime | Interruption::OutOfBudget | Interruption::Recalled => self.attempt(key),
        }
    }

    /// Its job is queued like any other. The scheduler knows when the account opens, and of fallbacks.
    fn park(&mut self, key: NodeKey, reason: String) -> Stepped {
        self.attempt(key)?;
        match self.node(key)?.wait {
            Some(Wait::Work) => self.set_status(key, NodeStatus::Parked, reason),
            _ => Ok(()),
        }
    }

    pub fn wait_for_budget(&mut self, ticket: Ticket, reason: &str, until: Option<Timestamp>) -> Stepped {
        self.queued_job(ticket)?;
        self.abandon(ticket.node, "")?;
        self.give_way(ticket.node)?;
        let ticket = self.issue_ticket(ticket.node, Wait::Resume)?;
        self.out.effects.extend(until.map(|at| Effect::Wake { ticket, at }));
        self.set_status(ticket.node, NodeStatus::Waiting, reason)
    }

    pub fn reply(&mut self, key: NodeKey, seen: Option<u32>, text: &str) -> Stepped {
        let question = self.open_question(key, seen)?;
        if question.purpose != Purpose::Reply {
            return Err(Refusal::WantsDecision(self.name(key)).into());
        }
        if text.is_empty() {
            return Err(Refusal::NoReply.into());
        }
        let reply =
            Reply { question: question.text, by: self.entry.principal.name().to_owned(), text: text.to_owned() };
        self.round_mut(key)?.replies.push(reply);
        self.attempt(key)
    }
}
