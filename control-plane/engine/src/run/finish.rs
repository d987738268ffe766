//! What a job's report means.

use std::time::Duration;

use baton_sop::{Access, NodeKind};
use humantime::format_duration;

use super::step::{Step, Stepped};
use super::{Effect, Halt};
use crate::{
    Decision, Ending, Exit, ForgeRequest, Interruption, NodeKey, NodeStatus, Opinion, Outcome, Rejection, Report,
    Snapshot, Ticket, Wait, Workspace,
};

/// A node that takes down one runner after another must not take down the fleet.
const MAX_LOSSES: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const MAX_BACK_OFF: Duration = Duration::from_secs(300);

const NO_VERDICT: &str = "the agent gave no verdict, even after a reminder";
pub(super) const RUNNER_STOPPED: &str = "its runner was stopped";

/// A report, judged.
pub(super) enum Judgement {
    Passed {
        result: Snapshot,
        remark: String,
    },
    /// An agent finished cleanly without the verdict that it owed, for this reason.
    Undecided(Snapshot, String),
    /// A delivery has pushed, and the rest is the forge's.
    Pushed {
        result: Snapshot,
        request: ForgeRequest,
    },
    /// A merge has pushed nothing, since its target would hold these files, which no check has seen.
    Overtaken(Workspace),
    /// A pull request's branch holds these files.
    TookIn(Workspace),
    Rejected(Rejection),
    Failed(String),
    Interrupted(Interruption),
    Lost(String),
    /// Lost, and not through the node's doing.
    HandedBack,
}

impl Judgement {
    fn ending(&self) -> Ending {
        let (outcome, reason) = match self {
            Self::Passed { remark, .. } => (Outcome::Passed, remark.as_str()),
            Self::Undecided(_, reason) => (Outcome::Failed, reason.as_str()),
            Self::Pushed { .. } => (Outcome::Passed, ""),
            Self::Overtaken(_) => (Outcome::Passed, "the target has moved, so the checks run again"),
            Self::TookIn(_) => (Outcome::Passed, "it took in what people have pushed"),
            Self::Rejected(rejection) => (Outcome::Rejected, rejection.reason.as_str()),
            Self::Failed(reason) => (Outcome::Failed, reason.as_str()),
            Self::Interrupted(interruption) => return interruption.ending(),
            Self::Lost(reason) => (Outcome::Lost, reason.as_str()),
            Self::HandedBack => (Outcome::Lost, RUNNER_STOPPED),
        };
        Ending { outcome, reason: reason.to_owned() }
    }
}

impl Step<'_> {
    pub fn end_job(&mut self, ticket: Ticket, report: &Report) -> Stepped {
        let key = ticket.node;
        let wait = self.wait_of(ticket)?;
        if self.node(key)?.status != NodeStatus::Running {
            return Err(Halt::Stale);
        }
        let state = self.node_mut(key)?;
        (state.wait, state.round.artifacts) = (None, report.artifacts().to_vec());
        let judgement = match (&wait, report) {
            (Wait::Merge, Report::Merged { workspace, conflicts }) => {
                self.out.ending = Some(Ending { outcome: Outcome::Passed, reason: String::new() });
                return match self.round(key)?.returned {
                    Some(_) => self.end_call(key, workspace.clone(), conflicts),
                    None => self.begin(key, workspace.clone(), conflicts),
                };
            }
            (Wait::Work, Report::Exited(exit)) => {
                self.round_mut(key)?.checkpoint = None;
                self.judge_exit(key, exit)?
            }
            (Wait::Work, Report::Interrupted { checkpoint, cause }) => {
                self.round_mut(key)?.checkpoint = Some(checkpoint.clone());
                Judgement::Interrupted(cause.clone())
            }
            (Wait::Delivery { branch }, Report::Delivered(delivered)) => self.judge_delivery(key, branch, delivered)?,
            (Wait::Delivery { .. }, Report::Overtaken(merged)) => Judgement::Overtaken(merged.clone()),
            (_, Report::Failed { reason, .. }) => Judgement::Failed(reason.clone()),
            (_, Report::Lost { reason }) => Judgement::Lost(reason.clone()),
            (_, Report::HandedBack) => Judgement::HandedBack,
            _ => Judgement::Failed("the runner reported on another kind of job".to_owned()),
        };
        let ending = self.out.ending.insert(judgement.ending()).clone();
        let may_be_half_done = match &judgement {
            Judgement::Interrupted(interruption) => interruption.may_come_at_any_time(),
            _ => ending.outcome == Outcome::Lost && wait != Wait::Merge,
        };
        if may_be_half_done && !self.spec(key).flow.repeatable && !self.has_outlived_its_round(key) {
            return self.ask_for_help(key, &format!("{}, and it is not repeatable", ending.reason), None);
        }
        self.act_on(key, judgement)
    }

    pub fn act_on(&mut self, key: NodeKey, judgement: Judgement) -> Stepped {
        match judgement {
            _ if self.has_outlived_its_round(key) => self.end_outlived(key, judgement),
            Judgement::Passed { result, remark } => self.succeed(key, result, remark),
            Judgement::Undecided(result, reason) => self.ask_for_help(key, &reason, Some(result)),
            // A delivery that was under way when its pull request was merged has nothing more to do.
            _ if self.out.run.landing.is_some() && self.out.run.waived.contains_key(&key.node()) => self.attempt(key),
            Judgement::Pushed { result, request } => self.ask_forge(key, request, result),
            Judgement::Overtaken(merged) => self.catch_up(key, merged),
            Judgement::TookIn(on_branch) => self.take_in(key, on_branch),
            Judgement::Rejected(rejection) => self.reject(key, rejection),
            Judgement::Failed(reason) => self.retry(key, reason),
            Judgement::Interrupted(interruption) => self.go_on_after(key, interruption),
            Judgement::Lost(reason) => self.replace_lost(key, reason),
            Judgement::HandedBack => self.take_back(key),
        }
    }

    pub fn take_back(&mut self, key: NodeKey) -> Stepped {
        self.back_off(key, format!("{RUNNER_STOPPED}; trying again"), Duration::ZERO)
    }

    fn judge_exit(&mut self, key: NodeKey, exit: &Exit) -> Stepped<Judgement> {
        let (spec, input) = (self.spec(key), self.input_of(key)?);
        if let Some(recheck) = &mut self.round_mut(key)?.recheck {
            recheck.log_tail.clone_from(&exit.log_tail);
        }
        let opinion = self.opinion_in(key, exit);
        if let Some(opinion) = opinion.clone().filter(|opinion| opinion.decision != Decision::Pass) {
            self.record_verdict(key, opinion.clone(), input.clone())?;
            if opinion.decision == Decision::Fail {
                return Ok(Judgement::Failed(opinion.reason));
            }
            let details = opinion.details() + &output_paragraph(&exit.log_tail);
            return Ok(Judgement::Rejected(Rejection { details, ..Rejection::bare(opinion.reason, input) }));
        }
        if exit.code != 0 {
            return Ok(Judgement::Failed(self.exit_sentence(key, exit.code)));
        }

        let mut result = Snapshot {
            workspace: exit.workspace.clone().filter(|_| spec.workspace == Access::Write).unwrap_or(input),
            artifacts: exit.artifacts.clone(),
            outputs: exit.outputs.clone(),
            conversation: exit.conversation.clone(),
        };
        let outputs = spec.resolve_outputs(&exit.outputs);
        let flaw = match &opinion {
            Some(opinion) => self.flaw_in_pass(key, opinion, exit.has_executed)?,
            None => (self.owes_verdict(key) || self.round(key)?.must_execute).then(|| NO_VERDICT.to_owned()),
        };
        if let Some(mut flaw) = flaw {
            if outputs.is_err() {
                flaw += ". It has not given its outputs, so a later node that reads them may fail";
            }
            result.outputs = outputs.unwrap_or(result.outputs);
            return Ok(Judgement::Undecided(result, flaw));
        }
        match outputs {
            Ok(outputs) => result.outputs = outputs,
            Err(error) => return Ok(Judgement::Failed(error.to_string())),
        }
        if let Some(opinion) = opinion {
            self.record_verdict(key, opinion, result.workspace.clone())?;
        }
        let remark = exit.opinion.as_ref().map(|opinion| opinion.reason.clone()).unwrap_or_default();
        Ok(Judgement::Passed { result, remark })
    }

    /// The verdict that was given, or that a script's exit code stands for. No pass outweighs a failing exit code.
    fn opinion_in(&self, key: NodeKey, exit: &Exit) -> Option<Opinion> {
        let spec = self.spec(key);
        let given = exit.opinion.clone().filter(|opinion| exit.code == 0 || opinion.decision != Decision::Pass);
        let implied = match (&spec.kind, exit.code) {
            (NodeKind::Run { .. }, 0) if spec.is_judge() => Some(Decision::Pass),
            (NodeKind::Run { .. }, _) if spec.on_reject.is_some() => Some(Decision::Reject),
            _ => None,
        };
        given.or(implied.map(|decision| Opinion::bare(decision, self.exit_sentence(key, exit.code))))
    }

    fn exit_sentence(&self, key: NodeKey, code: i32) -> String {
        let program = if matches!(self.spec(key).kind, NodeKind::Agent { .. }) { "agent" } else { "script" };
        format!("the {program} exited with code {code}")
    }

    pub fn owes_verdict(&self, key: NodeKey) -> bool {
        let spec = self.spec(key);
        matches!(spec.kind, NodeKind::Agent { .. })
            && (spec.is_judge() || !spec.outputs.is_empty() || spec.checks_criteria())
    }

    fn retry(&mut self, key: NodeKey, reason: String) -> Stepped {
        let failures = self.round(key)?.failures;
        if failures >= self.spec(key).retry {
            return self.fail(key, reason);
        }
        self.round_mut(key)?.failures += 1;
        let pause = pause_after(failures);
        self.back_off(key, format!("{reason}; trying again in {}", format_duration(pause)), pause)
    }

    pub fn back_off(&mut self, key: NodeKey, reason: String, pause: Duration) -> Stepped {
        let ticket = self.issue_ticket(key, Wait::BackOff)?;
        self.out.effects.push(Effect::Wake { ticket, at: self.entry.time + pause });
        self.set_status(key, NodeStatus::Queued, reason)
    }

    fn replace_lost(&mut self, key: NodeKey, reason: String) -> Stepped {
        let round = self.round_mut(key)?;
        round.losses += 1;
        if round.losses > MAX_LOSSES {
            return self.fail(key, format!("{reason}, and {MAX_LOSSES} attempts before it were lost too"));
        }
        self.back_off(key, format!("{reason}; trying again"), Duration::ZERO)
    }
}

pub(super) fn pause_after(failures: u32) -> Duration {
    FIRST_BACK_OFF.saturating_mul(2_u32.saturating_pow(failures)).min(MAX_BACK_OFF)
}

pub(super) fn output_paragraph(log_tail: &str) -> String {
    match log_tail.trim_end() {
        "" => String::new(),
        output => format!("\nThe end of its output:\n\n{output}\n"),
    }
}
