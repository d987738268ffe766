//! Shows a run's change. The control plane runs no git, so a runner makes the patch.

use std::time::Duration;

use baton_engine::placement::Demand;
use baton_engine::{Job, Patch, Principal, Workspace};
use baton_store::attempts::AttemptResult;

use crate::retention::check_snapshots;
use crate::signals::{Subscription, Topic};
use crate::{Caller, ControlPlane, Error, Result, RunView, fleet};

/// Long enough for a runner that has never seen the repository to fetch it.
const PATIENCE: Duration = Duration::from_secs(600);

impl ControlPlane {
    /// The change up to a node, or of the whole run. Also returns the project that has the patch's blob.
    /// With a `judge`, it is the change since that user's last verdict at the node.
    pub async fn diff_run(
        &self,
        caller: &Caller,
        id: &str,
        node: Option<&str>,
        judge: Option<&str>,
    ) -> Result<(Patch, String)> {
        let view = self.readable_run(caller, id).await?;
        check_snapshots(&view.row)?;
        let (mut since, parents) = self.workspaces_to_compare(&view, node).await?;
        if let Some(judge) = judge {
            since = self.last_judged_by(&view, node, judge).await?;
        }
        if parents.iter().all(|parent| parent.same_files(&since)) {
            return Ok((Patch::default(), view.row.project));
        }
        let demand = Demand { owner: view.row.owner(), ..Demand::default() };
        let fleet = fleet::read_fleet(&mut self.store.read().await?, Default::default(), self.store.now()).await?;
        if let Err(obstacle) = fleet.check(&demand) {
            return Err(Error::Refused(format!("a diff is made on a runner, and {obstacle}")));
        }

        let changes = self.signals.subscribe(Topic::Run(id.to_owned()));
        let mut work = self.begin().await?;
        let run = work.lock_run(id).await?;
        check_snapshots(&run.row)?;
        let attempt = work.enqueue(&run, None, None, &Job::Diff { parents, since }).await?;
        work.commit().await?;

        let too_slow = |_| Error::Refused("no runner made the diff in time: see `baton fleet list`".into());
        let result = tokio::time::timeout(PATIENCE, self.result_of(&attempt, changes)).await.map_err(too_slow)??;
        match result.patch {
            Some(patch) => Ok((patch, view.row.project)),
            None => Err(Error::Refused(format!("the diff could not be made: {}", result.ending.reason))),
        }
    }

    /// The old files, and those whose merge is the new.
    async fn workspaces_to_compare(&self, view: &RunView, node: Option<&str>) -> Result<(Workspace, Vec<Workspace>)> {
        let Some(node) = node else {
            let present = view.pinned.frontier(&mut self.store.read().await?, &view.row).await?;
            return Ok((view.spec().base.clone(), present));
        };
        let key = self.key_of(view, node).await?;
        let state = self.store.read().await?.node(&view.row.id, key).await?.unwrap_or_default();
        match state.work() {
            [] => Err(Error::Refused(format!("`{node}` has no files to show: its status is {}", state.status))),
            workspaces => Ok((state.approved_before().unwrap_or(&view.spec().base).clone(), workspaces.to_vec())),
        }
    }

    async fn last_judged_by(&self, view: &RunView, node: Option<&str>, user: &str) -> Result<Workspace> {
        let node = node.ok_or_else(|| Error::Invalid("a verdict is that of a node: name one".into()))?;
        let (key, judge) = (self.key_of(view, node).await?, Principal::User(user.to_owned()));
        let verdicts = self.store.read().await?.verdicts(&view.row.id, key..=key).await?;
        let last = verdicts.into_iter().rfind(|verdict| verdict.principal == judge);
        last.map(|verdict| verdict.workspace).ok_or_else(|| Error::NotFound(format!("{user} has not decided `{node}`")))
    }

    async fn result_of(&self, attempt: &str, mut changes: Subscription) -> Result<AttemptResult> {
        loop {
            let found = self.store.read().await?.attempt(attempt).await?;
            match found.and_then(|attempt| attempt.result) {
                Some(result) => return Ok(result),
                None => changes.changed().await,
            }
        }
    }
}
