//! Deliveries and fetches: their jobs, and their reports.

use baton_engine::{Act, DeliverJob, Delivered, Fetched, FetchedFile, Report, Wanted};
use baton_proto::v1;
use baton_service::{Delivery, DeliveryTarget, Destination, FetchTarget, GitOrigin};
use tonic::Status;

use super::{FromProto, ToProto, non_empty, required};

pub(super) fn deliver_job(job: DeliverJob, target: DeliveryTarget) -> v1::DeliverJob {
    let (act, verified, minds_conflicts) = match job.act {
        Act::Push => (v1::DeliveryAct::Push, None, false),
        Act::Propose { minds_conflicts } => (v1::DeliveryAct::Propose, None, minds_conflicts),
        Act::Merge { verified } => (v1::DeliveryAct::Merge, verified, false),
        Act::TakeIn => (v1::DeliveryAct::TakeIn, None, false),
    };
    v1::DeliverJob {
        input: Some(job.input.into_proto()),
        branch: job.branch,
        message: job.message,
        author: Some(target.author.into_proto()),
        destinations: target.destinations.into_iter().map(|(path, own)| (path, own.into_proto())).collect(),
        act: act.into(),
        timeout: Some(job.timeout.into_proto()),
        verified: verified.into_proto(),
        minds_conflicts,
    }
}

pub(super) fn fetch_job(wanted: &Wanted, target: FetchTarget) -> v1::FetchJob {
    let FetchTarget { origin, repository, revision, target, stored_commits } = target;
    let (origin, definitions_only) = (Some(origin.into_proto()), *wanted == Wanted::Definitions);
    v1::FetchJob { origin, repository_id: repository, revision, stored_commits, definitions_only, target }
}

same_fields!(GitOrigin { url, user, token, ssh_key, host_key });

impl ToProto for Destination {
    type Message = v1::Destination;

    fn into_proto(self) -> v1::Destination {
        v1::Destination {
            origin: self.origin.into_proto(),
            earlier: self.earlier.map(|Delivery { snapshot, commit, .. }| v1::EarlierDelivery { snapshot, commit }),
            target: self.target.unwrap_or_default(),
            pull_request_branch: self.pull_request_branch.unwrap_or_default(),
            default_branch_objection: self.default_branch_objection.unwrap_or_default(),
            needs_base_on_default_branch: self.needs_base_on_default_branch,
        }
    }
}

pub(super) fn deliver_report(report: v1::DeliverReport) -> Result<Report, Status> {
    let v1::DeliverReport { commits, conflicts, conflicting_branch, workspace, overtaken } = report;
    if overtaken {
        return Ok(Report::Overtaken(required(workspace, "workspace")?.into_domain()));
    }
    let mut delivered = Delivered {
        commit: commits.first().map(|first| first.commit.clone()),
        previous: commits.first().and_then(|first| non_empty(first.previous.clone())),
        conflicts,
        conflicting_branch,
        workspace: workspace.into_domain(),
        ..Delivered::default()
    };
    for v1::DeliveredCommit { path, commit, branch, left_to_forge, found_in, .. } in commits {
        delivered.found_in.extend(non_empty(found_in).map(|tip| (path.clone(), tip)));
        delivered.left_to_forge.extend(left_to_forge.then(|| path.clone()));
        delivered.branches.insert(path.clone(), branch);
        delivered.commits.insert(path, commit);
    }
    Ok(Report::Delivered(delivered))
}

impl FromProto for v1::FetchReport {
    type Domain = Fetched;

    fn into_domain(self) -> Fetched {
        let extras = self.extras.unwrap_or_default().into_domain();
        Fetched {
            commit: self.commit,
            branch: non_empty(self.branch),
            default_branch: self.default_branch,
            tags: extras.tags,
            fork_point: extras.fork_point,
            root_commit: self.root_commit,
            host_key: self.host_key,
            definitions: self
                .files
                .into_iter()
                .map(|file| FetchedFile { path: file.path, content: file.content.into() })
                .collect(),
        }
    }
}
