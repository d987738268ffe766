//! A delivery. No push can be taken back, so every repository is prepared before any is pushed to.

use std::collections::BTreeMap;

use baton_proto::v1::finish_attempt_request::Report;
use baton_proto::v1::{Checkout, DeliverJob, DeliverReport, DeliveredCommit, Workspace};

use super::history::checkouts;
use super::parcel::{Parcel, Step};
use super::{Attempt, Error, Result, duration_of};

/// How often to start over when someone else moves a branch at the same moment.
const TRIES: usize = 5;

impl Attempt {
    pub(super) async fn deliver(&self, job: &DeliverJob) -> Result<Report> {
        let mut parcels = Vec::new();
        for input in checkouts(&job.input) {
            parcels.push(Parcel::open(self, job, input).await?);
        }
        let timeout = duration_of(job.timeout);
        let report = tokio::time::timeout(timeout, self.deliver_all(&parcels)).await;
        Ok(Report::Deliver(report.map_err(|_| Error::TimedOut(timeout))??))
    }

    async fn deliver_all(&self, parcels: &[Parcel<'_>]) -> Result<DeliverReport> {
        let mut pushed = BTreeMap::new();
        for _ in 0..TRIES {
            let mut steps = Vec::new();
            for parcel in parcels {
                steps.push((parcel, parcel.prepare().await?));
            }
            let is_stopped = steps.iter().any(|(_, step)| matches!(step, Step::Conflict { .. } | Step::Unverified(_)));
            if is_stopped || self.push_all(&steps, &mut pushed).await? {
                return report_of(&steps, pushed, is_stopped).await;
            }
        }
        Err(Error::Failed(format!("others pushed to the branch at the same moment, {TRIES} times")))
    }

    /// Returns false if a branch has moved since it was prepared.
    async fn push_all(
        &self,
        steps: &[(&Parcel<'_>, Step)],
        pushed: &mut BTreeMap<String, DeliveredCommit>,
    ) -> Result<bool> {
        for (parcel, step) in steps {
            let Step::Ready(push) = step else { continue };
            // A push cannot be frozen, so none begins past the lease.
            self.term.until_valid().await;
            if push.is_new && !parcel.publish(&push.commit, push.previous.as_deref()).await? {
                return Ok(false);
            }
            pushed.entry(parcel.input.path.clone()).or_insert_with(|| parcel.delivered(push));
        }
        Ok(true)
    }
}

async fn report_of(
    steps: &[(&Parcel<'_>, Step)],
    pushed: BTreeMap<String, DeliveredCommit>,
    is_stopped: bool,
) -> Result<DeliverReport> {
    let (mut report, mut checkouts) = (DeliverReport::default(), Vec::<Checkout>::new());
    for (parcel, step) in steps {
        let delivered = match pushed.get(&parcel.input.path) {
            Some(delivered) => Some(parcel.store_delivered(&delivered.commit).await?),
            None => None,
        };
        checkouts.push(match step {
            Step::Conflict { branch, files, with_markers } => {
                report.conflicts.extend(files.iter().map(|file| parcel.path_of(file)));
                report.conflicting_branch.clone_from(branch);
                parcel.store_merge(with_markers).await?
            }
            Step::Unverified(merged) => parcel.store_merge(merged).await?,
            Step::Ready(_) if is_stopped => parcel.as_verified(),
            Step::Ready(_) | Step::Nothing => delivered.unwrap_or_else(|| parcel.input.clone()),
        });
    }
    report.overtaken = is_stopped && report.conflicts.is_empty();
    Ok(DeliverReport { commits: pushed.into_values().collect(), workspace: Some(Workspace { checkouts }), ..report })
}
