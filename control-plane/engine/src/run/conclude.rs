//! The run's own status after an event, and what its caller is told of it.

use baton_sop::RenderError;

use super::step::{Step, Stepped};
use super::{Effect, Transition};
use crate::{
    Event, Gate, Handover, News, NodeKey, NodeStatus, Object, Returned, RunState, RunStatus, Standing, distinct,
};

impl Step<'_> {
    pub fn conclude(mut self, before: RunStatus) -> Stepped<Transition> {
        let RunState { status, tally, cancelled, paused, .. } = &self.out.run;
        let status = match tally {
            _ if status.has_ended() => return Ok(self.out),
            tally if *paused && tally.running + tally.queued + tally.waiting > 0 => RunStatus::Paused,
            tally if tally.running > 0 => RunStatus::Running,
            tally if tally.queued > 0 && before == RunStatus::Queued => RunStatus::Queued,
            tally if tally.queued > 0 => RunStatus::Running,
            tally if tally.waiting > 0 => RunStatus::Waiting,
            _ if *cancelled => RunStatus::Cancelled,
            tally if tally.failed > 0 => RunStatus::Failed,
            _ => self.render_outputs()?,
        };
        self.out.run.status = status;
        self.out.run.end_time = status.has_ended().then_some(self.entry.time);
        if self.run.inheritance.is_some() && (status != before || self.entry.event == Event::Started) {
            let news = self.news()?;
            self.out.effects.push(Effect::TellCaller(news));
        }
        Ok(self.out)
    }

    /// The last step of a run that nothing has failed. Gives the run's status.
    fn render_outputs(&mut self) -> Stepped<RunStatus> {
        let sop = &self.procedure.sop;
        let scope = self.scope(&self.procedure.read_by(sop.outputs.values(), 0..sop.nodes.len()))?;
        let rendered: Result<Object, RenderError> =
            sop.outputs.iter().map(|(name, template)| Ok((name.clone(), template.evaluate(&scope)?))).collect();
        match rendered {
            Ok(outputs) => {
                self.out.run.outputs = outputs;
                Ok(RunStatus::Succeeded)
            }
            Err(error) => {
                self.out.run.reason = format!("the SOP's outputs could not be made: {error}");
                Ok(RunStatus::Failed)
            }
        }
    }

    fn news(&self) -> Stepped<News> {
        Ok(match self.out.run.status {
            RunStatus::Queued | RunStatus::Running => News::Working,
            RunStatus::Waiting => News::Waiting,
            RunStatus::Paused => News::Paused,
            RunStatus::Cancelled => News::Failed { reason: "it was cancelled".to_owned(), handover: self.all_gates()? },
            RunStatus::Failed => self.news_of_failure()?,
            RunStatus::Succeeded => {
                let is_last = |&key: &NodeKey| self.procedure.dependents(key).next().is_none();
                let Handover { workspaces, gates } = self.handover_of(self.procedure.keys().filter(is_last))?;
                let handover = Handover { workspaces, gates: self.gates_for_another_run(&gates)? };
                News::Succeeded(Returned { outputs: self.out.run.outputs.clone(), handover })
            }
        })
    }

    /// Every approval that was wanted in this run or below it, whether it took place or not.
    fn all_gates(&self) -> Stepped<Handover> {
        let mut gates = Vec::new();
        for key in self.with_instances(self.procedure.keys())? {
            let state = self.node(key)?;
            let is_gate = self.procedure.is_approval(key) && state.round.fan.is_none();
            gates.extend((is_gate && state.standing() != Some(Standing::Omitted)).then_some(Gate::Own(key)));
            let met = state.round.given.iter().flat_map(|given| &given.gates);
            gates.extend(met.filter(|gate| matches!(gate, Gate::Foreign { .. })).cloned());
        }
        Ok(Handover { workspaces: Vec::new(), gates: self.gates_for_another_run(&distinct(gates.iter()))? })
    }

    fn news_of_failure(&self) -> Stepped<News> {
        let mut first_failure = None;
        for key in self.with_instances(self.procedure.keys())? {
            let state = self.node(key)?;
            if state.status != NodeStatus::Failed
                || state.standing() != Some(Standing::Broken)
                || state.round.fan.is_some()
            {
                continue;
            }
            if let Some(rejection) = &state.round.rejection {
                return Ok(News::Rejected { rejection: rejection.clone().into(), handover: self.all_gates()? });
            }
            first_failure.get_or_insert_with(|| format!("`{}` failed: {}", self.name(key), state.reason));
        }
        Ok(News::Failed { reason: first_failure.unwrap_or(self.out.run.reason.clone()), handover: self.all_gates()? })
    }
}
