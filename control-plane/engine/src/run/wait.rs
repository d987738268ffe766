//! Waiting without a runner: for a time or a signal.

use baton_sop::{Template, WaitFor, names, parse_duration};
use humantime::format_duration;

use super::finish::Judgement;
use super::step::{Step, Stepped};
use super::{Effect, Halt, Refusal};
use crate::{NodeKey, NodeStatus, Snapshot, Ticket, Wait};

const MAX_KEPT_SIGNALS: usize = 1000;
const SIGNAL_REQUESTS_KEPT: usize = 32;

impl Step<'_> {
    pub fn start_waiting(&mut self, key: NodeKey, wait: &WaitFor) -> Stepped {
        let (WaitFor::Time(template) | WaitFor::Signal(template)) = wait else { return self.watch_pull_requests(key) };
        match (self.render(key, template)?, wait) {
            (Err(problem), _) => self.fail(key, problem),
            (Ok(time), WaitFor::Time(_)) => self.wait_for_time(key, &time),
            (Ok(name), _) => self.wait_for_signal(key, name),
        }
    }

    /// One of a node's templates, without the white space around it.
    pub fn render(&self, key: NodeKey, template: &Template) -> Stepped<Result<String, String>> {
        let rendered = template.render(&self.scope_of(key)?);
        Ok(rendered.map(|text| text.trim().to_owned()).map_err(|error| error.to_string()))
    }

    fn wait_for_time(&mut self, key: NodeKey, time: &str) -> Stepped {
        let Some(time) = parse_duration(time) else {
            return self.fail(key, format!("`{time:.80}` is no time to wait: give one like `90s` or `1h30m`"));
        };
        let timeout = self.spec(key).timeout.filter(|&timeout| timeout < time);
        let ticket = self.issue_ticket(key, if timeout.is_some() { Wait::Timeout } else { Wait::Time })?;
        self.out.effects.push(Effect::Wake { ticket, at: self.entry.time + timeout.unwrap_or(time) });
        self.set_status(key, NodeStatus::Waiting, format!("it waits for {}", format_duration(time)))
    }

    fn wait_for_signal(&mut self, key: NodeKey, name: String) -> Stepped {
        if !names::is_name(&name) {
            return self.fail(key, format!("`{name:.80}` cannot be a signal's name: {}", names::NAME_RULE));
        }
        self.signals_taken.extend(self.out.run.signals.take(&name));
        if self.signals_taken.contains(&name) {
            return self.end_wait(key, format!("the signal `{name}` had come already"));
        }
        let reason = format!("it waits for a signal: baton signal {} {name}", self.run.id);
        let ticket = self.issue_ticket(key, Wait::Signal(name))?;
        self.set_timeout(ticket);
        self.set_status(key, NodeStatus::Waiting, reason)
    }

    pub fn set_timeout(&mut self, ticket: Ticket) {
        let at = self.spec(ticket.node).timeout.map(|timeout| self.entry.time + timeout);
        self.out.effects.extend(at.map(|at| Effect::Wake { ticket, at }));
    }

    pub fn end_wait(&mut self, key: NodeKey, remark: String) -> Stepped {
        self.succeed(key, Snapshot { workspace: self.input_of(key)?, ..Snapshot::default() }, remark)
    }

    /// Wakes every node that waits for it. If none does, it is kept for the next.
    pub fn signal(&mut self, name: &str, request: Option<&String>) -> Stepped {
        if let Some(request) = request {
            let seen = &mut self.out.run.signal_requests;
            if seen.contains(request) {
                return Err(Halt::Stale);
            }
            seen.push(request.clone());
            seen.drain(..seen.len().saturating_sub(SIGNAL_REQUESTS_KEPT));
        }
        self.refuse_if_ended()?;
        let nodes: Vec<_> = self.procedure.keys().filter(|&key| self.procedure.signal_of(key).is_some()).collect();
        let known: Option<Vec<_>> = nodes.iter().map(|&key| self.procedure.signal_of(key)?.literal()).collect();
        if let Some(known) = known.filter(|known| !known.contains(&name)) {
            let suggestion = match known.is_empty() && self.procedure.sop.calls().next().is_some() {
                true => format!("one for a child run takes that run's id, which `baton status {}` shows", self.run.id),
                false => names::suggest(name, known),
            };
            return Err(Refusal::UnknownSignal { name: name.to_owned(), suggestion }.into());
        }
        let mut was_awaited = false;
        for key in self.with_instances(nodes.into_iter())? {
            if self.node(key)?.signal() == Some(name) {
                was_awaited = true;
                self.end_wait(key, format!("signalled by {}", self.entry.principal.name()))?;
            }
        }
        match &mut self.out.run.signals {
            _ if was_awaited => Ok(()),
            kept if kept.len() >= MAX_KEPT_SIGNALS => Err(Refusal::TooManySignals(kept.len()).into()),
            kept => kept.insert(name.to_owned()).then_some(()).ok_or(Halt::Stale),
        }
    }

    pub fn time_came(&mut self, ticket: Ticket) -> Stepped {
        let key = ticket.node;
        let timeout = format_duration(self.spec(key).timeout.unwrap_or_default());
        match self.wait_of(ticket)? {
            Wait::BackOff | Wait::Resume => self.attempt(key),
            Wait::Time => self.end_wait(key, String::new()),
            Wait::Timeout => self.fail(key, format!("its time is longer than its timeout of {timeout}")),
            Wait::Signal(name) => self.fail(key, format!("no signal `{name}` came within its timeout of {timeout}")),
            Wait::Person(question) => {
                self.fail_question(key, question.purpose, format!("nobody decided within its timeout of {timeout}"))
            }
            Wait::Forge { .. } | Wait::PullRequest { .. } => {
                let reason = format!("its timeout of {timeout} has passed, and {}", self.node(key)?.reason);
                self.act_on(key, Judgement::Failed(reason))
            }
            Wait::Child { .. } if !self.has_outlived_its_round(key) => {
                self.abandon(key, "")?;
                self.act_on(key, Judgement::Failed(format!("its run went past its timeout of {timeout}")))
            }
            _ => Err(Halt::Stale),
        }
    }
}
