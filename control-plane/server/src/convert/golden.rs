//! Golden tasks, experiments, and the playbooks that they are evidence for.

use baton_engine::learning::{Command, Effect, EffectClass, Ruling, Share};
use baton_proto::v1;
use baton_service::{Comparison, ExperimentView, GoldenTask, PlaybookView, Preference};
use baton_sop::{ChangeSet, SkillText};

use super::{FromProto, ToProto};

same_variants!(Ruling { Adopt, RejectedByCommands, RejectedByJudge, TooLittleEvidence });
same_variants!(EffectClass { TooEarly, Effective, Neutral, Regressed });
same_fields!(SkillText { name, description, instructions });

pub(crate) fn preference(number: i32) -> Option<Preference> {
    match v1::Preference::try_from(number).ok()? {
        v1::Preference::Unspecified => None,
        v1::Preference::First => Some(Preference::First),
        v1::Preference::Second => Some(Preference::Second),
        v1::Preference::Neither => Some(Preference::Neither),
    }
}

impl FromProto for v1::ChangeSet {
    type Domain = ChangeSet;

    fn into_domain(self) -> ChangeSet {
        let Self { reason, add_rules, remove_rules, skills, add_lessons, remove_lessons } = self;
        ChangeSet { reason, add_rules, remove_rules, skills: skills.into_domain(), add_lessons, remove_lessons }
    }
}

impl ToProto for GoldenTask {
    type Message = v1::GoldenTask;

    fn into_proto(self) -> v1::GoldenTask {
        v1::GoldenTask {
            name: self.name,
            role: self.role,
            run: self.family,
            prompt: self.task.prompt,
            commands: self.task.commands.iter().map(Command::text).collect(),
            has_solution: self.task.solution.is_some(),
            protected: self.task.protected,
            added_by: self.added_by,
            add_time: Some(self.add_time.into_proto()),
        }
    }
}

impl ToProto for ExperimentView {
    type Message = v1::Experiment;

    fn into_proto(self) -> v1::Experiment {
        let summary = self.summary();
        let Self { experiment, status, passes, spend } = self;
        let (plan, conclusion) = (experiment.plan, experiment.conclusion);
        let arm = |(place, passes): (usize, Vec<Share>)| v1::Arm {
            version: plan.arms[place].version,
            total: Some(passes.iter().copied().sum::<Share>().into_proto()),
            passes: passes.into_proto(),
            spend: Some(spend[place].into_proto()),
        };
        v1::Experiment {
            arms: passes.into_iter().enumerate().map(arm).collect(),
            run: experiment.run,
            status: status.into_proto().unwrap_or_default(),
            role: experiment.role,
            runtime: plan.runtime,
            model: plan.model,
            tasks: plan.tasks,
            trials: plan.trials,
            evolution: plan.proposal.is_some(),
            reason: plan.proposal.map(|proposal| proposal.reason).unwrap_or_default(),
            ruling: conclusion.as_ref().map_or(0, |conclusion| conclusion.ruling.into_proto()),
            adopted_as: conclusion.and_then(|conclusion| conclusion.adopted_as).unwrap_or_default(),
            summary,
            create_time: Some(experiment.create_time.into_proto()),
        }
    }
}

impl ToProto for Comparison {
    type Message = v1::Comparison;

    fn into_proto(self) -> v1::Comparison {
        let Self { task, patches: [first, second] } = self;
        v1::Comparison { task, first, second }
    }
}

impl ToProto for PlaybookView {
    type Message = v1::Playbook;

    fn into_proto(self) -> v1::Playbook {
        let Self { version, evidence, effect } = self;
        v1::Playbook {
            role: version.role,
            version: version.version,
            author: version.author,
            reason: version.reason,
            evidence: evidence.into_proto(),
            effect: effect.into_proto(),
            revocation: version.revocation.unwrap_or_default(),
            create_time: Some(version.create_time.into_proto()),
        }
    }
}

impl ToProto for Effect {
    type Message = v1::Effect;

    fn into_proto(self) -> v1::Effect {
        v1::Effect {
            class: self.class.into_proto(),
            before: Some(self.before.into_proto()),
            after: Some(self.after.into_proto()),
            low: self.interval.low,
            high: self.interval.high,
            summary: self.to_string(),
        }
    }
}
