//! The forge's part of a delivery.

use baton_sop::{Deliver, NodeKind};

use super::deliver::Publication;
use super::finish::Judgement;
use super::step::{Step, Stepped};
use super::{Effect, Halt};
use crate::{Delivered, ForgeReply, ForgeRequest, NodeKey, NodeStatus, Snapshot, Ticket, Wait, Workspace};

impl Step<'_> {
    pub fn propose(&self, key: NodeKey, delivered: &Delivered, result: Snapshot) -> Stepped<Judgement> {
        let NodeKind::Deliver(deliver) = &self.spec(key).kind else { return Err(Halt::Stale) };
        let mut job = match self.plan_delivery(key, deliver, result.workspace.clone())? {
            Ok(job) => job,
            Err(error) => return Ok(Judgement::Failed(error.to_string())),
        };
        job.targets.retain(|path, _| delivered.commits.contains_key(path));
        let title = job.message.trim().lines().next().unwrap_or_default().to_owned();
        let request = ForgeRequest::Propose { branch: job.branch, targets: job.targets, title, pushed: job.input };
        Ok(Judgement::Pushed { result, request })
    }

    pub fn leave_to_forge(&self, delivered: &Delivered, result: Snapshot) -> Judgement {
        let mut heads = delivered.commits.clone();
        heads.retain(|path, _| delivered.left_to_forge.contains(path));
        Judgement::Pushed { result, request: ForgeRequest::Merge { heads, found_in: delivered.found_in.clone() } }
    }

    pub fn post_review(&mut self, key: NodeKey, deliver: &Deliver, workspace: Workspace) -> Stepped {
        let message = match deliver.message.as_ref().map(|message| self.render(key, message)).transpose()? {
            Some(Err(problem)) => return self.fail(key, problem),
            Some(Ok(message)) => message,
            None => String::new(),
        };
        let request = ForgeRequest::Review { judges: self.procedure.ancestors(key).collect(), message };
        let result = Snapshot { workspace, outputs: Publication::default().outputs(), ..Snapshot::default() };
        self.ask_forge(key, request, result)
    }

    /// `result` is what the node succeeds with once the forge has done its part.
    pub fn ask_forge(&mut self, key: NodeKey, request: ForgeRequest, result: Snapshot) -> Stepped {
        let ticket = self.issue_ticket(key, Wait::Forge { result: result.into() })?;
        self.out.effects.push(Effect::AskForge { ticket, request });
        self.set_timeout(ticket);
        self.set_status(key, NodeStatus::Running, "it has asked the forge")
    }

    pub fn hear_forge(&mut self, ticket: Ticket, reply: &ForgeReply) -> Stepped {
        let key = ticket.node;
        match (self.wait_of(ticket)?, reply) {
            (Wait::Forge { mut result }, ForgeReply::Done { url, commit }) => {
                result.outputs.insert("url".to_owned(), url.clone().into());
                result.outputs.extend(commit.clone().map(|commit| ("commit".to_owned(), commit.into())));
                self.succeed(key, *result, url.clone())
            }
            (Wait::Forge { .. }, ForgeReply::NotYet(why)) => self.merge_later(key, why),
            (Wait::PullRequest { since }, ForgeReply::Sighted(pulls)) => self.weigh_pull_requests(key, since, pulls),
            (Wait::Forge { .. } | Wait::PullRequest { .. }, ForgeReply::Delayed(why)) => {
                self.keep_waiting(key, format!("it waits for the forge: {why}"))
            }
            (Wait::Forge { .. } | Wait::PullRequest { .. }, ForgeReply::Failed(why)) => {
                self.act_on(key, Judgement::Failed(why.clone()))
            }
            _ => Err(Halt::Stale),
        }
    }

    /// A reply that tells nothing new is no event, so days of waiting leave no trace in the log.
    pub fn keep_waiting(&mut self, key: NodeKey, reason: String) -> Stepped {
        if self.node(key)?.reason == reason {
            return Err(Halt::Stale);
        }
        self.set_status(key, NodeStatus::Waiting, reason)
    }
}
