//! Runs the probes of a cast: one run for each scene.

use baton_engine::placement::Priority;
use baton_engine::rehearsal::Aspect;
use baton_engine::{Event, Job, NodeKey, ProcessJob};
use baton_store::blobs::digest_of;
use baton_store::specs::{RunSpec, Starter};
use serde_json::json;

use super::Occasion;
use super::cast::{Cast, Scene};
use super::findings::Findings;
use super::verdict::Played;
use crate::runs::{LockedRun, Selection, Start, checked_inputs, run_named};
use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Result};

impl ControlPlane {
    /// Returns once all of their runs have ended.
    pub(super) async fn play(
        &self,
        occasion: &Occasion<'_>,
        cast: Cast,
        findings: &mut Findings,
    ) -> Result<Vec<Played>> {
        let mut started = Vec::new();
        for mut scene in cast.into_scenes() {
            let starting = self.start_scene(occasion, &mut scene).await;
            let concerns = scene.parts.iter().flat_map(|part| part.concerns.clone());
            started.extend(findings.about(concerns).note(Aspect::Checkout, starting)?.map(|run| (run, scene)));
        }
        let mut played = Vec::new();
        for (run, scene) in started {
            self.until_end_of(&run).await?;
            let mut db = self.store.read().await?;
            let instances = NodeKey::FIRST.instance(0)..=NodeKey::FIRST.instance(scene.parts.len() as u32);
            let (attempts, nodes) = (db.node_attempts(&run, instances).await?, db.all_nodes(&run).await?);
            played.push(Played { run, scene, attempts, nodes });
        }
        Ok(played)
    }

    async fn start_scene(&self, occasion: &Occasion<'_>, scene: &mut Scene) -> Result<String> {
        let patience = occasion.deadline.since(self.store.now());
        let fetching = tokio::time::timeout(patience, self.fetch_base(occasion.project, &mut scene.base));
        let too_slow = |_| Error::Refused("its repository was not fetched in time: raise `--timeout`".into());
        fetching.await.map_err(too_slow)?.map_err(with_remedy)?;
        let mut work = self.begin().await?;
        let run = work.start_scene(occasion, scene).await?;
        work.commit().await.map(|()| run)
    }

    async fn until_end_of(&self, id: &str) -> Result<()> {
        let mut changes = self.signals.subscribe(Topic::Run(id.to_owned()));
        while !run_named(&mut self.store.read().await?, id).await?.state.status.has_ended() {
            changes.changed().await;
        }
        Ok(())
    }
}

impl Work<'_> {
    /// The run is the caller's, and is trusted as far as those whose nodes it tries. It ends by the deadline.
    async fn start_scene(&mut self, occasion: &Occasion<'_>, Scene { terms, base, parts }: &Scene) -> Result<String> {
        let Occasion { caller, project, ref request_id, deadline } = *occasion;
        let probes: Vec<_> = parts.iter().map(|part| part.job.clone()).collect();
        let plan = json!([probes, terms.repositories, terms.network, terms.unapplied, terms.role]);
        let request_id = format!("{request_id}/{}", digest_of(plan.to_string().as_bytes()));
        if let Some(run) = self.db.run_of_request(project, &request_id).await? {
            return Ok(run.id);
        }

        let mut selection = Selection::of_own(&mut self.db, project, "rehearsal", baton_catalog::REHEARSAL).await?;
        (selection.procedure.project.network, selection.unapplied) = (terms.network.clone(), terms.unapplied.clone());
        let runners: Vec<_> = parts.iter().map(|part| part.runner.name.as_str()).collect();
        let inputs =
            checked_inputs(&selection.procedure.sop, &[("runners".to_owned(), json!(runners))].into_iter().collect())?;
        let (mut base, starter) = (base.clone(), Starter { role: terms.role, ..caller.as_starter(project) });
        let holders = self.claim_base(project, &mut base).await?;
        let spec = RunSpec { inputs, probes, ..RunSpec::default() };
        let start = Start { selection, starter, base, holders, priority: Priority::Urgent, spec };
        let run = self.insert_outermost_run(project, start, &request_id).await?;
        let mut run = run.ok_or_else(|| Error::Busy("the same rehearsal is being started: ask again".into()))?;
        self.apply(&mut run, caller.principal(), Event::Started).await?;
        self.post_at(project, &run.row.id, deadline, &Event::Cancelled).await.map(|()| run.row.id)
    }
}

/// For a repository that was not fetched. Git's own words name none.
fn with_remedy(error: Error) -> Error {
    if error.is_ours() {
        return error;
    }
    let cause = error.to_string();
    let remedy = "check it in `baton repo list`, and give a new address or token with `baton repo add`";
    Error::Refused(format!("{}: {remedy}", cause.trim_end_matches('.')))
}

/// Turns the job of a rehearsal's instance into its probe.
pub(crate) fn fit_to_probe(run: &LockedRun, node: NodeKey, job: &mut Job) {
    let probe = node.position().and_then(|position| run.pinned.spec.probes.get(position as usize));
    if let (Some(probe), Job::Process(job)) = (probe, job) {
        **job = ProcessJob { input: job.input.clone(), timeout: job.timeout, ..probe.clone() };
    }
}
