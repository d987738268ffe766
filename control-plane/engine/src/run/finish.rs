//! What a job's report means, and how a node ends.

use std::time::Duration;

use baton_sop::{Access, NodeKind};
use humantime::format_duration;

use super::send_back::Rejection;
use super::step::{Step, Stepped};
use super::{Effect, Halt};
use crate::{Decision, Ending, Exit, NodeIndex, NodeStatus, Outcome, Purpose, Report, Snapshot, Ticket, Wait};

/// A node that takes down one runner after another must not take down the fleet.
const MAX_LOSSES: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const MAX_BACK_OFF: Duration = Duration::from_secs(300);

/// A report, judged.
pub(super) enum Judgement {
    Passed {
        result: Snapshot,
        remark: String,
    },
    /// An agent finished cleanly where it owed a verdict.
    Undecided(Snapshot),
    Rejected(Rejection),
    Failed(String),
    Lost(String),
    /// Lost, and not through the node's doing.
    HandedBack,
}

impl Judgement {
    fn ending(&self) -> Ending {
        let (outcome, reason) = match self {
            Self::Passed { remark, .. } => (Outcome::Passed, remark.as_str()),
            Self::Undecided(_) => (Outcome::Failed, NO_VERDICT),
            Self::Rejected(rejection) => (Outcome::Rejected, rejection.reason.as_str()),
            Self::Failed(reason) => (Outcome::Failed, reason.as_str()),
            Self::Lost(reason) => (Outcome::Lost, reason.as_str()),
            Self::HandedBack => (Outcome::Lost, RUNNER_STOPPED),
        };
        Ending { outcome, reason: reason.to_owned() }
    }
}

const NO_VERDICT: &str = "the agent gave no verdict";
const RUNNER_STOPPED: &str = "its runner was stopped";

impl Step<'_> {
    pub fn end_job(&mut self, ticket: Ticket, report: &Report) -> Stepped {
        let node = ticket.node;
        let wait = self.wait_of(ticket)?;
        if self.node(node)?.status != NodeStatus::Running {
            return Err(Halt::Stale);
        }
        self.node_mut(node)?.wait = None;
        let judgement = match (wait, report) {
            (Wait::Merge, Report::Merged { workspace, conflicts }) => {
                self.out.ending = Some(Ending { outcome: Outcome::Passed, reason: String::new() });
                return self.begin(node, workspace.clone(), conflicts);
            }
            (Wait::Work, Report::Exited(exit)) => self.judge_exit(node, exit)?,
            (Wait::Delivery { branch }, Report::Delivered(delivered)) => {
                self.judge_delivery(node, branch, delivered)?
            }
            (_, Report::Failed { reason, .. }) => Judgement::Failed(reason.clone()),
            (_, Report::Lost { reason }) => Judgement::Lost(reason.clone()),
            (_, Report::HandedBack) => Judgement::HandedBack,
            _ => Judgement::Failed("the runner reported on another kind of job".to_owned()),
        };
        self.out.ending = Some(judgement.ending());
        if self.out.run.cancelled || self.out.run.finishing.contains(&node) {
            return self.end_outlived_delivery(node, judgement);
        }
        match judgement {
            Judgement::Passed { result, remark } => self.succeed(node, result, remark),
            Judgement::Undecided(result) => {
                let text = format!("`{}` needs a decision: {NO_VERDICT}. Pass it?", self.sop.id(node));
                self.ask(node, text, Purpose::Overrule { result: Box::new(result) })
            }
            Judgement::Rejected(rejection) => self.reject(node, rejection),
            Judgement::Failed(reason) => self.retry(node, reason),
            Judgement::Lost(reason) => self.replace_lost(node, reason),
            Judgement::HandedBack => self.back_off(node, format!("{RUNNER_STOPPED}; trying again"), Duration::ZERO),
        }
    }

    fn judge_exit(&mut self, node: NodeIndex, exit: &Exit) -> Stepped<Judgement> {
        let spec = self.sop.node(node);
        let reads_only = spec.process().is_some_and(|process| process.workspace == Access::Read);
        let is_judge = spec.on_reject.is_some() || reads_only;
        let is_agent = matches!(spec.kind, NodeKind::Agent { .. });

        if exit.code != 0 {
            let reason = format!("the {} exited with code {}", if is_agent { "agent" } else { "script" }, exit.code);
            if is_agent || spec.on_reject.is_none() {
                return Ok(Judgement::Failed(reason));
            }
            self.record_verdict(node, Decision::Reject, &reason)?;
            return Ok(Judgement::Rejected(Rejection { reason, log_tail: exit.log_tail.clone(), by_person: false }));
        }

        let changed = exit.workspace.clone().filter(|_| !reads_only);
        let result = Snapshot {
            workspace: changed.unwrap_or(self.input_of(node)?),
            artifacts: exit.artifacts.clone(),
            outputs: exit.outputs.clone(),
            conversation: exit.conversation.clone(),
        };
        if is_judge && is_agent {
            return Ok(Judgement::Undecided(result));
        }
        if is_judge {
            self.record_verdict(node, Decision::Pass, "the script exited with code 0")?;
        }
        Ok(Judgement::Passed { result, remark: String::new() })
    }

    fn retry(&mut self, node: NodeIndex, reason: String) -> Stepped {
        let failures = self.node(node)?.failures;
        if failures >= self.sop.node(node).retry {
            return self.fail(node, reason);
        }
        self.node_mut(node)?.failures += 1;
        let pause = FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(failures)).min(MAX_BACK_OFF);
        self.back_off(node, format!("{reason}; trying again in {}", format_duration(pause)), pause)
    }

    fn back_off(&mut self, node: NodeIndex, reason: String, pause: Duration) -> Stepped {
        let ticket = self.issue_ticket(node, Wait::BackOff)?;
        self.out.effects.push(Effect::Wake { ticket, at: self.entry.time + pause });
        self.set_status(node, NodeStatus::Queued, reason)
    }

    fn replace_lost(&mut self, node: NodeIndex, reason: String) -> Stepped {
        let state = self.node_mut(node)?;
        state.losses += 1;
        if state.losses > MAX_LOSSES {
            return self.fail(node, format!("{reason}, and {MAX_LOSSES} attempts before it were lost too"));
        }
        self.back_off(node, format!("{reason}; trying again"), Duration::ZERO)
    }

    pub fn time_came(&mut self, ticket: Ticket) -> Stepped {
        let wait = self.wait_of(ticket)?;
        match wait {
            Wait::BackOff => {
                self.node_mut(ticket.node)?.wait = None;
                self.attempt(ticket.node)
            }
            Wait::Person(question) => {
                let timeout = self.sop.node(ticket.node).timeout.unwrap_or_default();
                let reason = format!("nobody decided within its timeout of {}", format_duration(timeout));
                self.fail_question(ticket.node, question.purpose, reason)
            }
            _ => Err(Halt::Stale),
        }
    }

    pub fn succeed(&mut self, node: NodeIndex, result: Snapshot, remark: String) -> Stepped {
        self.close_rework(node, &result)?;
        self.node_mut(node)?.result = Some(result);
        self.settle(node, NodeStatus::Succeeded, remark)
    }

    pub fn fail(&mut self, node: NodeIndex, reason: String) -> Stepped {
        // What follows may be skipped to its very end.
        let graph = &self.sop.graph;
        let followers: Vec<_> = graph.descendants(node).collect();
        self.require(followers.iter().flat_map(|&follower| graph.needs(follower).iter().copied().chain([follower])))?;
        self.settle(node, NodeStatus::Failed, reason)
    }

    pub fn skip(&mut self, node: NodeIndex, because_of: NodeIndex) -> Stepped {
        let cause = self.node(because_of)?;
        let reason = match cause.status {
            NodeStatus::Skipped => cause.reason.clone(),
            _ => format!("`{}` failed", self.sop.id(because_of)),
        };
        self.settle(node, NodeStatus::Skipped, reason)
    }

    /// Ends a node, and tells its dependents.
    fn settle(&mut self, node: NodeIndex, status: NodeStatus, reason: String) -> Stepped {
        self.node_mut(node)?.wait = None;
        self.set_status(node, status, reason)?;
        let dependents = self.sop.graph.dependents(node);
        self.require(dependents.iter().copied())?;
        for &dependent in dependents {
            let state = self.node_mut(dependent)?;
            state.needs_left -= 1;
            if state.needs_left == 0 {
                self.ready.push(dependent);
            }
        }
        Ok(())
    }
}
