//! Questions to people, their answers, and the record of verdicts.

use baton_sop::{NodeKind, Panel, Voter};

use super::Refusal;
use super::step::{Step, Stepped};
use crate::{
    Ballot, Decision, NodeKey, NodeStatus, Opinion, Principal, Purpose, Question, Rejection, Snapshot, Standing,
    Verdict, Wait, Workspace,
};

impl Step<'_> {
    /// Asks an approval's own question, with a note after it.
    pub fn open_approval(&mut self, key: NodeKey, note: &str, purpose: Purpose) -> Stepped {
        let NodeKind::Approval { question, .. } = &self.spec(key).kind else { return Ok(()) };
        match self.panel_of(key)?.and(self.render(key, question)?) {
            Ok(text) => self.ask(key, format!("{text} {note}").trim().to_owned(), purpose),
            Err(problem) => self.fail_question(key, purpose, problem),
        }
    }

    /// Whatever an approval node asks, only its own approvers may answer.
    pub fn ask(&mut self, key: NodeKey, text: String, purpose: Purpose) -> Stepped {
        let panel = self.panel_of(key)?.unwrap_or_else(|_| self.own_panel(key));
        self.ask_panels(key, text, purpose, vec![panel])
    }

    /// An approval that names no approvers has those of its environment.
    pub fn panel_of(&self, key: NodeKey) -> Stepped<Result<Panel, String>> {
        let (spec, own) = (self.spec(key), self.own_panel(key));
        if spec.environment.is_none() || spec.panel() != Some(&Panel::default()) {
            return Ok(Ok(own));
        }
        let environment = self.procedure.project.environment_of(spec, &self.scope_of(key)?);
        Ok(environment.map(|found| found.and_then(|environment| environment.approval.clone()).unwrap_or(own)))
    }

    pub fn own_panel(&self, key: NodeKey) -> Panel {
        self.spec(key).panel().cloned().unwrap_or_default()
    }

    pub fn ask_panels(&mut self, key: NodeKey, mut text: String, purpose: Purpose, panels: Vec<Panel>) -> Stepped {
        for panel in panels.iter().filter(|panel| **panel != Panel::default()) {
            text += &format!(" It needs {panel}.");
        }
        let may_expire = matches!(purpose, Purpose::Approve | Purpose::ApproveAgain { .. });
        self.give_way(key)?;
        self.set_status(key, NodeStatus::Waiting, &text)?;
        let ticket = self.issue_ticket(key, Wait::Person(Question { text, purpose, panels, votes: Vec::new() }))?;
        if may_expire {
            self.set_timeout(ticket);
        }
        Ok(())
    }

    pub fn decide(&mut self, Ballot { node: key, question, voter, opinion, to, lapsed }: &Ballot) -> Stepped {
        let mut question = self.open_question(*key, *question)?;
        question.votes.retain(|earlier| !lapsed.contains(&earlier.name));
        if question.purpose == Purpose::Reply {
            return Err(Refusal::WantsReply { run: self.run.id.to_owned(), node: self.name(*key) }.into());
        }
        question.check_vote(voter, opinion.decision, self.name(*key))?;
        let opinion = Opinion { reason: opinion.reason.trim().to_owned(), ..opinion.clone() };
        if opinion.decision != Decision::Pass && opinion.reason.is_empty() {
            return Err(Refusal::NoReason.into());
        }
        let judged = self.node(*key)?.work().first().cloned().unwrap_or_default();
        self.record_verdict(*key, opinion.clone(), judged.clone())?;
        if opinion.decision == Decision::Pass {
            return self.count_vote(*key, question, voter, &opinion.reason);
        }
        let reason = format!("rejected by {}: {}", self.entry.principal.name(), opinion.reason);
        self.turn_down(
            *key,
            question.purpose,
            *to,
            Rejection { details: opinion.details(), ..Rejection::bare(reason, judged) },
        )
    }

    pub fn open_question(&self, key: NodeKey, seen: Option<u32>) -> Stepped<Question> {
        if !matches!(self.entry.principal, Principal::User(_)) {
            return Err(Refusal::NotAPerson.into());
        }
        let (state, node) = (self.node(key)?, self.name(key));
        match &state.wait {
            Some(Wait::Person(question)) if seen.is_none_or(|seen| seen == state.ticket) => Ok(question.clone()),
            Some(Wait::Person(_)) => Err(Refusal::QuestionChanged { node }.into()),
            Some(Wait::Child { heard: 1.. }) => {
                Err(Refusal::InChild { node, run: state.child_runs.last().cloned().unwrap_or_default() }.into())
            }
            _ if state.status == NodeStatus::Running && state.round.fan.is_some() => {
                Err(Refusal::HasInstances(node).into())
            }
            _ => Err(Refusal::NotAsking { node, status: state.status }.into()),
        }
    }

    fn count_vote(&mut self, key: NodeKey, mut question: Question, voter: &Voter, comment: &str) -> Stepped {
        question.votes.push(voter.clone());
        let names = question.votes.iter().map(|voter| voter.name.as_str()).collect::<Vec<_>>().join(", ");
        if question.panels.iter().all(|panel| panel.is_convinced_by(&question.votes)) {
            let remark = format!("approved by {names}: {comment}");
            return self.approve(key, question.purpose, remark.trim_end_matches(": ").to_owned());
        }
        self.set_status(key, NodeStatus::Waiting, format!("{} So far approved by {names}.", question.text))?;
        self.node_mut(key)?.wait = Some(Wait::Person(question));
        Ok(())
    }

    pub fn approve(&mut self, key: NodeKey, purpose: Purpose, remark: String) -> Stepped {
        let state = self.node_mut(key)?;
        let input = state.round.input.clone();
        state.wait = None;
        if purpose == Purpose::Consent {
            state.round.has_consent = true;
            return self.attempt(key);
        }
        state.round.approved.extend(input.clone());
        match (purpose, input) {
            (Purpose::ApproveAgain { deliveries }, _) => {
                self.set_status(key, NodeStatus::Succeeded, remark)?;
                self.resume_deliveries(&deliveries)
            }
            (Purpose::Deliver, _) => self.attempt(key),
            (Purpose::Overrule { result: Some(result) }, _) => self.succeed(key, *result, remark),
            (_, Some(workspace)) if self.round(key)?.conflicts.is_empty() => {
                self.succeed(key, Snapshot { workspace, ..Snapshot::default() }, remark)
            }
            _ => self.settle(key, NodeStatus::Succeeded, Standing::Succeeded, remark),
        }
    }

    fn turn_down(&mut self, key: NodeKey, purpose: Purpose, to: Option<NodeKey>, rejection: Rejection) -> Stepped {
        let is_overrule = matches!(purpose, Purpose::Overrule { .. });
        let target = match to {
            Some(to) if self.can_go_back(key, to)? => Some(to),
            Some(to) => return Err(Refusal::NoWayBack { node: self.name(key), to: self.name(to) }.into()),
            None => self.way_back(key)?.filter(|_| !is_overrule),
        };
        if let Some(target) = target {
            return self.send_back(key, target, rejection, true);
        }
        let reason = rejection.reason.clone();
        self.round_mut(key)?.rejection = Some(rejection).filter(|_| self.spec(key).on_reject.is_none() && !is_overrule);
        match purpose {
            Purpose::ApproveAgain { .. } => self.fail_question(key, purpose, reason),
            // A person has spoken, so nobody is asked again.
            _ => self.fail_for_good(key, reason),
        }
    }

    fn can_go_back(&self, key: NodeKey, to: NodeKey) -> Stepped<bool> {
        let is_before = self.procedure.sop.graph.comes_before(to.index(), key.index());
        let can_mend = to.position().is_none() && !matches!(self.spec(to).kind, NodeKind::Deliver(_));
        Ok(is_before && can_mend && !self.node(key)?.work().is_empty())
    }

    /// Fails a node that was asking.
    pub fn fail_question(&mut self, key: NodeKey, purpose: Purpose, reason: String) -> Stepped {
        let Purpose::ApproveAgain { deliveries } = purpose else { return self.fail(key, reason) };
        // Its dependents were told of its end the first time. The deliveries that look to it are skipped.
        let state = self.node_mut(key)?;
        (state.wait, state.round.result) = (None, None);
        if let Some(settled) = &mut state.round.settled {
            settled.standing = Standing::Broken;
        }
        self.set_status(key, NodeStatus::Failed, reason)?;
        self.resume_deliveries(&deliveries)
    }

    pub fn record_verdict(&mut self, node: NodeKey, opinion: Opinion, workspace: Workspace) -> Stepped {
        let ancestors = self.ancestors(&self.procedure.ancestors_with_artifacts(node).into_iter().collect())?;
        let artifacts = ancestors.iter().flat_map(|ancestor| {
            let path = |name: &str| format!("{}/{name}", ancestor.node);
            ancestor.artifacts.iter().map(move |artifact| (path(&artifact.name), artifact.digest.clone()))
        });
        let (principal, time) = (self.entry.principal.clone(), self.entry.time);
        self.out.verdicts.push(Verdict { node, principal, opinion, workspace, artifacts: artifacts.collect(), time });
        Ok(())
    }
}

impl Question {
    fn check_vote(&self, voter: &Voter, decision: Decision, node: String) -> Result<(), Refusal> {
        let has_a_say = |panel: &Panel| match decision {
            Decision::Pass => panel.counts(voter),
            _ => panel.includes(voter),
        };
        if !self.panels.iter().any(has_a_say) {
            let needs = self.panels.iter().map(Panel::to_string).collect::<Vec<_>>().join(", and ");
            let user =
                if voter.is_starter { format!("{}, who started the run,", voter.name) } else { voter.name.clone() };
            return Err(Refusal::NotAnApprover { node, user, needs });
        }
        if decision == Decision::Pass && self.votes.iter().any(|earlier| earlier.name == voter.name) {
            return Err(Refusal::ApprovedAlready(node));
        }
        Ok(())
    }
}
