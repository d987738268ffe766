//! Runs and their parts, as clients see them.

use std::collections::BTreeMap;

use baton_engine::placement::Priority;
use baton_engine::{NodeStatus, OpenQuestion, Outcome, QuestionKind, RunStatus};
use baton_proto::v1::watch_run_response::Update;
use baton_proto::{json, v1};
use baton_service::{
    Delivery, LogCursor, NewRun, NodeAttempt, NodeChange, NodeView, Origin, Registered, Run, RunUpdate, RunView, Shelf,
    SopChoice, Source, Upload,
};
use baton_sop::NodeKind;

use super::{FromNumber, FromProto, ToProto, non_empty, non_zero};

same_variants!(NodeStatus { Pending, Queued, Running, Waiting, Parked, Succeeded, Failed, Skipped, Cancelled });
same_variants!(Outcome { Passed, Rejected, Failed, Limited, Asked, Lost, Cancelled });
same_variants!(Priority { Low, Normal, High, Urgent });
same_variants!(QuestionKind { Approval, Answer, Help, Consent });
same_variants!(RunStatus { Queued, Running, Waiting, Paused, Succeeded, Failed, Cancelled });

pub(crate) fn new_run(request: v1::CreateRunRequest) -> NewRun {
    let by_name = |files: BTreeMap<_, v1::DefinitionFile>| {
        files.into_iter().map(|(name, file)| (name, file.into_domain())).collect()
    };
    let priority = Priority::from_number(request.priority).unwrap_or_default();
    let sop = request.sop.map(|sop| match sop {
        v1::create_run_request::Sop::SopName(name) => SopChoice::Name(name),
        v1::create_run_request::Sop::SopFile(sop) => SopChoice::File(sop.into_domain()),
    });
    NewRun {
        project: request.project,
        request_id: request.request_id,
        sop,
        definitions: Shelf {
            sops: by_name(request.sops),
            files: request.called_files.into_domain(),
            roles: by_name(request.roles),
            skills: by_name(request.skills),
            project: request.project_file.into_domain(),
        },
        inputs: json::from_struct(request.inputs.unwrap_or_default()),
        sources: request.sources.into_domain(),
        author: request.author.unwrap_or_default().into_domain(),
        approve_in_advance: request.approve_in_advance,
        priority,
        caps: request.budget,
        task: super::non_empty(request.task),
        traceparent: String::new(),
    }
}

impl FromProto for v1::RunSource {
    type Domain = Source;

    fn into_domain(self) -> Source {
        if let Some(name) = non_empty(self.repository) {
            let pull_request = Some(self.pull_request).filter(|&number| number != 0);
            return Source::Registered(Registered { name, revision: non_empty(self.revision), pull_request });
        }
        Source::Uploaded(Box::new(Upload {
            repository: self.repository_id,
            commit: self.commit,
            origin: self.origin.map(|v1::LocalPath { runner, path }| Origin { runner, path, paths: BTreeMap::new() }),
            extras: self.extras.unwrap_or_default().into_domain(),
            folder: self.folder,
            root_commit: self.root_commit,
            url: self.url,
            branch: non_empty(self.branch),
        }))
    }
}

impl FromProto for v1::LogCursor {
    type Domain = LogCursor;

    fn into_domain(self) -> LogCursor {
        let attempt = non_zero(self.attempt);
        LogCursor { run: self.run, node: self.node, attempt, offset: self.offset, last_bytes: None }
    }
}

/// A run as lists show it.
impl ToProto for Run {
    type Message = v1::Run;

    fn into_proto(self) -> v1::Run {
        v1::Run {
            id: self.id,
            project: self.project,
            sop: self.sop,
            sop_digest: self.sop_digest,
            status: self.state.status.into_proto(),
            started_by: self.started_by,
            caller: self.caller.unwrap_or_default(),
            priority: self.priority.into_proto(),
            create_time: Some(self.create_time.into_proto()),
            end_time: self.state.end_time.into_proto(),
            usd: self.state.spend.usd(),
            tokens: self.state.spend.tokens,
            unpriced_tokens: self.state.spend.unpriced_tokens,
            sequence: self.sequence,
            reason: self.state.reason,
            ..v1::Run::default()
        }
    }
}

impl ToProto for RunView {
    type Message = v1::Run;

    fn into_proto(self) -> v1::Run {
        v1::Run {
            base: Some(self.spec().base.clone().into_proto()),
            task: self.spec().counts_for.clone().unwrap_or_default(),
            triggers: self.spec().triggers.clone(),
            applied: self.spec().unapplied.is_none(),
            trace_id: baton_trace::trace_id(&self.spec().traceparent),
            lfs: self.spec().extras.lfs.into_proto(),
            inputs: Some(json::to_struct(self.spec().inputs.clone())),
            outputs: Some(json::to_struct(self.row.state.outputs.clone())),
            ..self.row.into_proto()
        }
    }
}

pub(crate) fn node(run: &RunView, NodeView { key, state, attempts, verdicts }: NodeView) -> v1::Node {
    let kind = match run.node(key).kind {
        NodeKind::Run { .. } => v1::NodeKind::Run,
        NodeKind::Agent { .. } => v1::NodeKind::Agent,
        NodeKind::Approval { .. } => v1::NodeKind::Approval,
        NodeKind::Wait(_) => v1::NodeKind::Wait,
        NodeKind::Call(_) => v1::NodeKind::Call,
        NodeKind::Deliver(_) => v1::NodeKind::Deliver,
    };
    let id_of = |index| run.sop().id(index).to_owned();
    v1::Node {
        id: run.name(key),
        needs: run.sop().graph.needs(key.index()).iter().copied().map(id_of).collect(),
        sends_back_to: run.node(key).on_reject.as_ref().map(|rule| id_of(rule.to)).unwrap_or_default(),
        instances: state.instance_count(),
        kind: kind.into(),
        status: state.status.into_proto(),
        question: state.open_question().map(ToProto::into_proto),
        reason: state.reason,
        outputs: Some(json::to_struct(state.round.result.unwrap_or_default().outputs)),
        child_runs: state.child_runs,
        attempts: attempts.into_proto(),
        verdicts: verdicts.into_proto(),
    }
}

impl ToProto for NodeAttempt {
    type Message = v1::Attempt;

    fn into_proto(self) -> v1::Attempt {
        let Self { attempt, runner_name } = self;
        let mut message = v1::Attempt {
            number: attempt.number.unwrap_or_default(),
            runner: runner_name,
            start_time: attempt.start_time.into_proto(),
            end_time: attempt.end_time.into_proto(),
            usd: attempt.spend.usd(),
            tokens: attempt.spend.tokens,
            footprint: attempt.footprint.into_proto(),
            ..v1::Attempt::default()
        };
        if let Some(pick) = attempt.pick {
            (message.runtime, message.runtime_version) = (pick.runtime, pick.version);
            message.account = pick.account.unwrap_or_default();
        }
        if let Some(result) = attempt.result {
            message.outcome = result.ending.outcome.into_proto();
            message.reason = result.ending.reason;
            message.artifacts = result.artifacts.into_proto();
        }
        message
    }
}

impl ToProto for Delivery {
    type Message = v1::Delivery;

    fn into_proto(self) -> v1::Delivery {
        v1::Delivery {
            repository_id: self.repository,
            branch: self.branch,
            commit: self.commit,
            published: self.published,
        }
    }
}

impl ToProto for RunUpdate {
    type Message = v1::WatchRunResponse;

    fn into_proto(self) -> v1::WatchRunResponse {
        let update = match self {
            Self::Activity { node, last_line } => Update::Activity(v1::Activity { node, last_line }),
            Self::Delay { node, reason } => Update::Delay(v1::Delay { node, reason }),
            Self::Event(logged) => Update::Event(v1::RunEvent {
                sequence: logged.sequence,
                time: Some(logged.entry.time.into_proto()),
                principal: logged.entry.principal.to_string(),
                status: logged.summary.status.into_proto(),
                act: logged.summary.act,
                changes: logged.summary.changes.into_proto(),
            }),
        };
        v1::WatchRunResponse { update: Some(update) }
    }
}

impl ToProto for NodeChange {
    type Message = v1::NodeChange;

    fn into_proto(self) -> v1::NodeChange {
        v1::NodeChange {
            node: self.id,
            status: self.status.into_proto(),
            reason: self.reason,
            attempts: self.attempts,
            usd: self.spend.usd(),
            question: self.question.map(ToProto::into_proto),
        }
    }
}

impl ToProto for OpenQuestion {
    type Message = v1::Question;

    fn into_proto(self) -> v1::Question {
        v1::Question { number: self.number, text: self.text, kind: self.kind.into_proto() }
    }
}
