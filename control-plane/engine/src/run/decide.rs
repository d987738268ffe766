//! Questions to people, their answers, and the record of verdicts.

use baton_sop::NodeKind;

use super::send_back::Rejection;
use super::step::{Step, Stepped};
use super::{Effect, Halt, Refusal};
use crate::{Decision, NodeIndex, NodeStatus, Purpose, Question, Snapshot, Verdict, Wait, Workspace};

impl Step<'_> {
    /// Asks an approval's own question, with a note after it.
    pub fn open_approval(&mut self, node: NodeIndex, note: &str, purpose: Purpose) -> Stepped {
        let NodeKind::Approval { question } = &self.sop.node(node).kind else { return Ok(()) };
        let scope = self.scope(self.run.procedure.read_by_node(node))?;
        match question.render(&scope) {
            Ok(text) => self.ask(node, format!("{} {note}", text.trim()).trim().to_owned(), purpose),
            Err(error) => self.fail_question(node, purpose, error.to_string()),
        }
    }

    pub fn ask(&mut self, node: NodeIndex, text: String, purpose: Purpose) -> Stepped {
        self.set_status(node, NodeStatus::Waiting, &text)?;
        let ticket = self.issue_ticket(node, Wait::Person(Question { text, purpose }))?;
        if let Some(timeout) = self.sop.node(node).timeout.filter(|_| self.run.procedure.is_approval(node)) {
            self.out.effects.push(Effect::Wake { ticket, at: self.entry.time + timeout });
        }
        Ok(())
    }

    pub fn decide(&mut self, node: NodeIndex, seen: Option<u32>, decision: Decision, reason: &str) -> Stepped {
        let purpose = self.open_question(node, seen)?.purpose;
        let reason = reason.trim();
        if decision == Decision::Reject && reason.is_empty() {
            return Err(Halt::Refused(Refusal::NoReason));
        }
        self.record_verdict(node, decision, reason)?;
        match decision {
            Decision::Pass => self.approve(node, purpose),
            Decision::Reject => self.turn_down(node, purpose, reason),
        }
    }

    fn open_question(&self, node: NodeIndex, seen: Option<u32>) -> Stepped<Question> {
        let state = self.node(node)?;
        let node = self.sop.id(node).to_owned();
        match &state.wait {
            Some(Wait::Person(question)) if seen.is_none_or(|seen| seen == state.ticket) => Ok(question.clone()),
            Some(Wait::Person(_)) => Err(Halt::Refused(Refusal::QuestionChanged { node })),
            _ => Err(Halt::Refused(Refusal::NotAsking { node, status: state.status })),
        }
    }

    fn approve(&mut self, node: NodeIndex, purpose: Purpose) -> Stepped {
        let remark = format!("approved by {}", self.entry.principal.name());
        let workspace = self.input_of(node)?;
        self.node_mut(node)?.approved.push(workspace.clone());
        match purpose {
            Purpose::Approve => self.succeed(node, Snapshot { workspace, ..Snapshot::default() }, remark),
            Purpose::Overrule { result } => self.succeed(node, *result, remark),
            Purpose::ApproveAgain { deliveries } => {
                self.node_mut(node)?.wait = None;
                self.set_status(node, NodeStatus::Succeeded, remark)?;
                self.resume_deliveries(&deliveries)
            }
        }
    }

    fn turn_down(&mut self, node: NodeIndex, purpose: Purpose, reason: &str) -> Stepped {
        let reason = format!("rejected by {}: {reason}", self.entry.principal.name());
        let sends_back = !matches!(purpose, Purpose::Overrule { .. }) && self.way_back(node)?.is_some();
        if sends_back {
            return self.reject(node, Rejection { reason, log_tail: String::new(), by_person: true });
        }
        self.fail_question(node, purpose, reason)
    }

    /// Fails a node that was asking.
    pub fn fail_question(&mut self, node: NodeIndex, purpose: Purpose, reason: String) -> Stepped {
        let Purpose::ApproveAgain { deliveries } = purpose else { return self.fail(node, reason) };
        // Its dependents were told of its end the first time. Those that have not started now never will.
        let state = self.node_mut(node)?;
        state.wait = None;
        state.result = None;
        self.set_status(node, NodeStatus::Failed, reason)?;
        self.resume_deliveries(&deliveries)
    }

    pub fn record_verdict(&mut self, node: NodeIndex, decision: Decision, reason: &str) -> Stepped {
        let ancestors = self.ancestors(self.run.procedure.ancestors_with_artifacts(node))?;
        let artifacts = ancestors.iter().flat_map(|ancestor| {
            let path = |name: &str| format!("{}/{name}", ancestor.node);
            ancestor.artifacts.iter().map(move |artifact| (path(&artifact.name), artifact.digest.clone()))
        });
        let verdict = Verdict {
            node,
            principal: self.entry.principal.clone(),
            decision,
            reason: reason.to_owned(),
            workspace: self.node(node)?.work().cloned().unwrap_or_default(),
            artifacts: artifacts.collect(),
            time: self.entry.time,
        };
        self.out.verdicts.push(verdict);
        Ok(())
    }

    /// The input of a node that has begun.
    pub fn input_of(&self, node: NodeIndex) -> Stepped<Workspace> {
        self.node(node)?.input.clone().ok_or(Halt::Stale)
    }
}
