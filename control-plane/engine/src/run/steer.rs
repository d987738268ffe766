//! Pausing, resuming and cancelling a run, and the runs below it.

use super::finish::Judgement;
use super::interrupt::HUNG_UP;
use super::step::{Step, Stepped};
use super::{Effect, Halt, Refusal};
use crate::{Event, NodeKey, NodeStatus, Ticket, Wait};

impl Step<'_> {
    pub fn refuse_if_ended(&self) -> Stepped {
        match self.out.run.status {
            status if status.has_ended() => Err(Refusal::Ended(status).into()),
            _ => Ok(()),
        }
    }

    /// What runs goes on to its end, and nothing new begins.
    pub fn pause(&mut self) -> Stepped {
        self.refuse_if_ended()?;
        if std::mem::replace(&mut self.out.run.paused, true) || self.out.run.cancelled {
            return Err(Halt::Stale);
        }
        for key in self.with_instances(self.procedure.keys())? {
            let ticket = self.ticket_of(key)?;
            if self.queued_job(ticket).is_ok() {
                self.abandon(key, "")?;
                self.hold(key)?;
            }
            self.pass_to_child(ticket, Event::Paused)?;
        }
        Ok(())
    }

    pub fn hold(&mut self, key: NodeKey) -> Stepped {
        self.give_way(key)?;
        self.issue_ticket(key, Wait::Resume)?;
        self.set_status(key, NodeStatus::Queued, format!("the run is paused: baton resume {}", self.run.id))
    }

    /// Also lets nodes try again that wait for a budget.
    pub fn resume(&mut self) -> Stepped {
        self.out.run.paused = false;
        for key in self.with_instances(self.procedure.keys())? {
            self.pass_to_child(self.ticket_of(key)?, Event::Resumed { raised: Vec::new() })?;
            if self.node(key)?.wait == Some(Wait::Resume) {
                self.attempt(key)?;
            }
        }
        Ok(())
    }

    fn pass_to_child(&mut self, ticket: Ticket, event: Event) -> Stepped {
        if matches!(self.node(ticket.node)?.wait, Some(Wait::Child { .. })) {
            self.out.effects.push(Effect::TellChild { ticket, event });
        }
        Ok(())
    }

    pub fn cancel_run(&mut self) -> Stepped {
        if self.out.run.cancelled {
            return Err(Halt::Stale);
        }
        self.refuse_if_ended()?;
        (self.out.run.cancelled, self.out.run.paused) = (true, false);
        let reason = match self.entry.event {
            Event::Withdrawn => "its caller needs the run no more".to_owned(),
            Event::JobEnded { .. } => HUNG_UP.to_owned(),
            _ => format!("cancelled by {}", self.entry.principal.name()),
        };
        // A hang-up comes as one node's report, which no child may take for its own.
        let order = if matches!(self.entry.event, Event::Withdrawn) { Event::Withdrawn } else { Event::Cancelled };
        // Those that finish an old round may be instances of a list that is gone.
        let mut keys = self.with_instances(self.procedure.keys())?;
        keys.extend(self.out.run.finishing.iter().filter(|key| !keys.contains(key)).collect::<Vec<_>>());
        for key in keys.into_iter().rev() {
            if self.node(key)?.status.has_ended() || self.let_finish(key, order.clone())? {
                continue;
            }
            self.abandon(key, &reason)?;
            if self.out.run.finishing.contains(&key) {
                self.end_outlived(key, Judgement::HandedBack)?;
                continue;
            }
            self.unlock(key)?;
            let has_passed = self.round(key)?.settled.is_some();
            self.set_status(key, if has_passed { NodeStatus::Succeeded } else { NodeStatus::Cancelled }, &reason)?;
        }
        Ok(())
    }
}
