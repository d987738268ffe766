//! What runners report.

use baton_engine::{Checkpoint, Exit, Interruption, Object, Patch, Report};
use baton_proto::v1;
use baton_proto::v1::finish_attempt_request::Report as Message;
use baton_proto::v1::interruption::Cause;
use tonic::Status;

use super::delivery::deliver_report;
use super::{FromProto, invalid, opinion, required};

pub(crate) fn report(message: Message) -> Result<Report, Status> {
    Ok(match message {
        Message::Process(process) => Report::Exited(Box::new(Exit {
            code: process.exit_code,
            log_tail: process.log_tail,
            workspace: process.workspace.into_domain(),
            artifacts: process.artifacts.into_domain(),
            outputs: outputs(&process.outputs)?,
            conversation: process.conversation.into_domain(),
            opinion: process.opinion.map(opinion).transpose()?,
            has_executed: process.has_executed,
        })),
        Message::Interruption(interruption) => interrupted(interruption)?,
        Message::Merge(merge) => Report::Merged {
            workspace: required(merge.workspace, "workspace")?.into_domain(),
            conflicts: merge.conflicts,
        },
        Message::Diff(v1::DiffReport { digest, summary, workspace }) => {
            Report::Compared(Patch { digest, summary, workspace: workspace.into_domain().unwrap_or_default() })
        }
        Message::Deliver(delivery) => deliver_report(delivery)?,
        Message::Fetch(fetch) => Report::Fetched(fetch.into_domain().into()),
        Message::HandBack(_) => Report::HandedBack,
        Message::Failure(failure) => {
            Report::Failed { reason: failure.reason, artifacts: failure.artifacts.into_domain() }
        }
    })
}

fn outputs(json: &str) -> Result<Object, Status> {
    if json.is_empty() {
        return Ok(Object::new());
    }
    serde_json::from_str(json).map_err(|error| invalid(format!("`outputs` is not a JSON object: {error}")))
}

fn interrupted(v1::Interruption { checkpoint, cause }: v1::Interruption) -> Result<Report, Status> {
    let cause = match required(cause, "cause")? {
        Cause::OutOfTime(_) => Interruption::OutOfTime,
        Cause::OutOfBudget(_) => Interruption::OutOfBudget,
        Cause::AccountHeld(reason) => Interruption::AccountHeld(reason),
        Cause::Question(question) => Interruption::Question(question),
        Cause::RunnerStopped(_) => Interruption::RunnerStopped,
        Cause::Recalled(_) => Interruption::Recalled,
        Cause::HungUp(_) => Interruption::HungUp,
    };
    Ok(Report::Interrupted { checkpoint: required(checkpoint, "checkpoint")?.into_domain(), cause })
}

impl FromProto for v1::Checkpoint {
    type Domain = Checkpoint;

    fn into_domain(self) -> Checkpoint {
        Checkpoint { workspace: self.workspace.into_domain(), conversation: self.conversation.into_domain() }
    }
}
