//! Work that may exist nowhere else. Retention keeps it until someone has fetched it or given it up.

use std::collections::HashMap;

use crate::audit::Act;
use crate::work::Work;
use crate::{Caller, ControlPlane, Delivery, Error, Result, Run};

impl ControlPlane {
    /// Lets retention take the work that a run had done at this event. With `deliveries_only`, only if
    /// all of it is in the run's deliveries.
    pub async fn discard_run_work(
        &self,
        caller: &Caller,
        id: &str,
        sequence: u64,
        deliveries_only: bool,
    ) -> Result<()> {
        self.steerable_run(caller, id).await?;
        let mut work = self.begin().await?;
        let run = work.lock_run(id).await?.row;
        if run.caller.is_some() {
            return Err(Error::Refused(format!("its work is kept with that of the run {}: name that one", run.family)));
        }
        if !run.state.status.has_ended() {
            return Err(Error::Refused(format!("the run has not ended: to end it, use `baton cancel {id}`")));
        }
        if run.sequence != sequence {
            return Err(Error::Refused("the run has moved on meanwhile: look at it again".into()));
        }
        let deliveries = work.db.deliveries(id).await?;
        if deliveries_only && work.has_work_beyond(&run, &deliveries).await? {
            let remedy = format!("`baton pull {id} --undelivered` fetches it");
            return Err(Error::Refused(format!("the run has done more than it delivered: {remedy}")));
        }
        work.db.release_run(&run).await?;
        work.record(caller, &run.project, Act::RunWorkDiscarded, id, "").await?;
        work.commit().await
    }
}

impl Work<'_> {
    pub(crate) async fn has_undelivered_work(&mut self, run: &Run) -> Result<bool> {
        if run.snapshots_removed || run.released_sequence == run.sequence {
            return Ok(false);
        }
        // Any runner can make a merge of blockers' work again.
        if self.plane.pins.of(&mut self.db, run).await?.spec.merge.is_some() {
            return Ok(false);
        }
        // Nobody waits for what a trial has made.
        if self.db.experiment(&run.id).await?.is_some() {
            return Ok(false);
        }
        let deliveries = self.db.deliveries(&run.id).await?;
        Ok(deliveries.iter().any(|delivery| !delivery.published) || self.has_work_beyond(run, &deliveries).await?)
    }

    /// Whether the run's latest files are in a commit of its own that led to none of the deliveries.
    async fn has_work_beyond(&mut self, run: &Run, deliveries: &[Delivery]) -> Result<bool> {
        let bundles = self.db.bundles_of(&run.id).await?.into_iter();
        let mut undelivered: HashMap<_, _> = bundles.map(|bundle| (bundle.commit, bundle.requires)).collect();
        if deliveries.is_empty() {
            return Ok(!undelivered.is_empty());
        }
        let mut delivered: Vec<_> = deliveries.iter().flat_map(|it| [it.snapshot.clone(), it.commit.clone()]).collect();
        while let Some(commit) = delivered.pop() {
            delivered.extend(undelivered.remove(&commit).unwrap_or_default());
        }
        let pinned = self.plane.pins.of(&mut self.db, run).await?;
        let latest = pinned.frontier(&mut self.db, run).await?;
        Ok(latest.iter().flat_map(|workspace| &workspace.0).any(|checkout| undelivered.contains_key(&checkout.commit)))
    }
}
