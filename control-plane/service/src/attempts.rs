//! The life of an attempt under its lease: accepted, stopped, finished or lost.

use std::time::Duration;

use baton_engine::{Ending, Event, Job, Outcome, Principal, Report, Ticket, Workspace};
use baton_sop::Network;
use baton_store::Reader;
use baton_store::attempts::{Attempt, AttemptResult, Payer, Phase};
use baton_store::blobs::digest_of;

use crate::access::Action;
use crate::runs::LockedRun;
use crate::signals::Topic;
use crate::work::Work;
use crate::{
    Author, Caller, ControlPlane, Delivery, Error, Footprint, ModelAccess, Result, SecretValues, SourceExtras, accounts,
};

/// A runner's right to execute an attempt.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lease {
    pub attempt: String,
    pub fence: u64,
}

/// All that a runner is told of an attempt that it has accepted.
pub struct Grant {
    pub lease: Lease,
    pub project: String,
    pub run: String,
    pub node: Option<String>,
    pub number: Option<u32>,
    pub base: Workspace,
    pub extras: SourceExtras,
    pub job: Job,
    /// For a script or an agent.
    pub setting: SandboxSetting,
    /// For a delivery.
    pub target: DeliveryTarget,
}

/// What a sandbox's job lacks until it is granted.
#[derive(Default)]
pub struct SandboxSetting {
    /// For an agent.
    pub access: Option<ModelAccess>,
    pub secrets: SecretValues,
    pub project_network: Option<Network>,
    pub cache_key: String,
    pub time_left: Option<Duration>,
}

#[derive(Default)]
pub struct DeliveryTarget {
    pub author: Author,
    /// The repository's path on the runner.
    pub origin: Option<String>,
    /// The last delivery to the same branch, by any run below the same outermost one.
    pub earlier: Option<Delivery>,
}

impl Lease {
    pub(crate) fn on(attempt: &Attempt) -> Self {
        Self { attempt: attempt.id.clone(), fence: attempt.fence }
    }

    /// The attempt, if this lease is its latest, is the caller's, and is in one of these phases.
    async fn current(&self, caller: &Caller, db: &mut Reader, phases: &[Phase]) -> Result<Attempt> {
        let is_current = |attempt: &Attempt| {
            attempt.fence == self.fence
                && attempt.runner.as_deref() == caller.runner_id()
                && phases.contains(&attempt.phase)
        };
        db.attempt(&self.attempt).await?.filter(is_current).ok_or(Error::StaleLease)
    }

    /// The attempt, if the caller has accepted it under this lease and not finished it.
    pub(crate) async fn held_by(&self, caller: &Caller, db: &mut Reader) -> Result<Attempt> {
        self.current(caller, db, &[Phase::Running, Phase::Stopping]).await
    }
}

impl ControlPlane {
    /// Returns `None` if there is nothing to start: the offer was withdrawn, or the attempt cannot run.
    pub(crate) async fn accept(&self, caller: &Caller, lease: &Lease) -> Result<Option<Grant>> {
        let mut work = self.begin().await?;
        let (mut run, mut attempt) = match work.lock_lease_in(caller, lease, &[Phase::Offered]).await {
            Err(Error::StaleLease) => return Ok(None),
            locked => locked?,
        };
        let (job, mut time_left) = (work.db.job(&attempt.id).await?, None);
        if let Some(ticket) = attempt.ticket().filter(|_| attempt.sandboxed) {
            match work.admit_attempt(&run, job.assignment().is_some()).await? {
                Ok(time) => time_left = time,
                Err(reason) => {
                    work.apply(&mut run, Principal::System, Event::OutOfBudget { ticket, reason }).await?;
                    return work.commit().await.map(|()| None);
                }
            }
        }
        attempt.phase = Phase::Running;
        attempt.start_time = Some(work.now.0);
        if let Some(ticket) = attempt.ticket() {
            work.apply(&mut run, caller.principal(), Event::JobAccepted { ticket }).await?;
        }
        let grant = match work.grant(&run, &mut attempt, job, time_left).await {
            Ok(grant) => {
                work.db.update_attempt(&attempt).await?;
                Some(grant)
            }
            Err(error @ Error::Store(_)) => return Err(error),
            Err(error) => {
                let report = Report::Failed { reason: error.to_string(), artifacts: Vec::new() };
                work.end_attempt(&mut run, attempt, Principal::System, report).await?;
                None
            }
        };
        work.commit().await?;
        Ok(grant)
    }

    pub async fn finish_attempt(
        &self,
        caller: &Caller,
        lease: &Lease,
        report: Report,
        footprint: Option<Footprint>,
    ) -> Result<()> {
        self.authorize(caller, Action::Execute).await?;
        let mut work = self.begin().await?;
        let (mut run, attempt) = work.lock_lease(caller, lease).await?;
        if let Some(footprint) = &footprint {
            work.db.set_footprint(&attempt.id, footprint).await?;
        }
        work.end_attempt(&mut run, attempt, caller.principal(), report).await?;
        work.commit().await
    }
}

impl Work<'_> {
    pub(crate) async fn lock_lease(&mut self, caller: &Caller, lease: &Lease) -> Result<(LockedRun, Attempt)> {
        self.lock_lease_in(caller, lease, &[Phase::Running, Phase::Stopping]).await
    }

    async fn lock_lease_in(
        &mut self,
        caller: &Caller,
        lease: &Lease,
        phases: &[Phase],
    ) -> Result<(LockedRun, Attempt)> {
        let run = lease.current(caller, &mut self.db, phases).await?.run;
        let run = self.lock_run(&run).await?;
        // Only what is read under the run's lock stays true until the commit.
        Ok((run, lease.current(caller, &mut self.db, phases).await?))
    }

    async fn grant(
        &mut self,
        run: &LockedRun,
        attempt: &mut Attempt,
        job: Job,
        time_left: Option<Duration>,
    ) -> Result<Grant> {
        let spec = &run.pinned.spec;
        let key = attempt.ticket().map(|ticket| ticket.node);
        let mut setting = SandboxSetting { time_left, ..SandboxSetting::default() };
        if let Job::Process(process) = &job {
            setting.secrets = self.plane.secrets_for(&mut self.db, &run.row.project, process).await?;
            setting.project_network.clone_from(&run.pinned.procedure.project.network);
            // Another repository's or image's build output would be of no use, or worse.
            let repositories: Vec<_> = spec.base.0.iter().map(|checkout| &checkout.repository).collect();
            let image = process.sandbox.image.as_ref().map(|image| &image.name);
            let node = key.map(|key| &run.pinned.procedure.node(key).id);
            setting.cache_key =
                digest_of(serde_json::json!([repositories, run.row.sop, node, image]).to_string().as_bytes());
        }
        if let Some(assignment) = job.assignment() {
            let name = assignment.account.as_deref();
            let account = accounts::choose(&mut self.db, &run.row.project, name, &run.row.started_by).await?;
            setting.access = Some(self.plane.unseal(&account)?);
            attempt.account = Some(Payer { name: account.name, subscription: account.subscription });
        }
        let mut target = DeliveryTarget::default();
        if let Job::Deliver { branch, .. } = &job {
            let deliveries = self.db.deliveries(&spec.lineage(&run.row.id)[0]).await?;
            target.earlier = deliveries.into_iter().rfind(|delivery| delivery.branch == *branch);
            target.origin = spec.origin.as_ref().map(|origin| origin.path.clone());
            target.author = spec.author.clone();
        }
        let base = match &job {
            Job::Deliver { .. } => spec.first_base(),
            Job::Diff { since, .. } => since,
            _ => &spec.base,
        };
        Ok(Grant {
            lease: Lease::on(attempt),
            project: attempt.project.clone(),
            run: attempt.run.clone(),
            node: key.map(|key| run.pinned.procedure.name(key)),
            number: attempt.number(),
            base: base.clone(),
            extras: spec.extras.clone(),
            job,
            setting,
            target,
        })
    }

    /// Carries out [`baton_engine::Effect::Stop`].
    pub(crate) async fn stop_attempt(&mut self, run: &str, ticket: Ticket, reason: String) -> Result<()> {
        let Some(mut attempt) = self.db.attempt_of_ticket(run, ticket).await? else { return Ok(()) };
        match attempt.phase {
            Phase::Queued | Phase::Offered => {
                self.db.delete_attempt(&attempt.id).await?;
                self.raise(Topic::Queue);
            }
            Phase::Running => {
                let ending = Ending { outcome: Outcome::Cancelled, reason };
                attempt.result = Some(AttemptResult { ending, artifacts: Vec::new(), patch: None });
                attempt.phase = Phase::Stopping;
                self.db.update_attempt(&attempt).await?;
                self.raise(Topic::Runner(attempt.runner.unwrap_or_default()));
            }
            Phase::Stopping | Phase::Ended => {}
        }
        Ok(())
    }

    pub(crate) async fn lose_attempt(&mut self, attempt: &str, run: &str, reason: String) -> Result<()> {
        let mut run = self.lock_run(run).await?;
        match self.db.attempt(attempt).await? {
            Some(attempt) if matches!(attempt.phase, Phase::Running | Phase::Stopping) => {
                self.end_attempt(&mut run, attempt, Principal::System, Report::Lost { reason }).await
            }
            _ => Ok(()),
        }
    }

    async fn end_attempt(
        &mut self,
        run: &mut LockedRun,
        mut attempt: Attempt,
        by: Principal,
        report: Report,
    ) -> Result<()> {
        let (was_stopped, now) = (attempt.phase == Phase::Stopping, self.now);
        if attempt.sandboxed {
            self.charge(run, |ledger| ledger.attempt_ended(now)).await?;
        }
        // An attempt that was told to stop has its result already.
        if !was_stopped {
            attempt.result = match attempt.ticket() {
                Some(ticket) => self.report_to_engine(run, &attempt, ticket, by, report).await?,
                None => Some(result_of_diff(report)),
            };
        }
        attempt.phase = Phase::Ended;
        attempt.end_time = Some(self.now.0);
        self.db.update_attempt(&attempt).await?;
        if let Some(ticket) = attempt.ticket().filter(|_| was_stopped) {
            self.free_locks(&run.row, ticket.node).await?;
        }
        self.raise(Topic::Queue);
        self.raise(Topic::Run(attempt.run));
        Ok(())
    }

    async fn report_to_engine(
        &mut self,
        run: &mut LockedRun,
        attempt: &Attempt,
        ticket: Ticket,
        by: Principal,
        report: Report,
    ) -> Result<Option<AttemptResult>> {
        let artifacts = report.artifacts().to_vec();
        let delivered = match &report {
            Report::Delivered(delivered) => delivered.commit.clone(),
            _ => None,
        };
        let Some(ending) = self.apply(run, by, Event::JobEnded { ticket, report }).await? else { return Ok(None) };
        if let Some(commit) = delivered {
            self.record_delivery(run, attempt, commit).await?;
        }
        Ok(Some(AttemptResult { ending, artifacts, patch: None }))
    }

    async fn record_delivery(&mut self, run: &LockedRun, attempt: &Attempt, commit: String) -> Result<()> {
        let Job::Deliver { input, branch, .. } = self.db.job(&attempt.id).await? else { return Ok(()) };
        let Some(checkout) = input.0.into_iter().next() else { return Ok(()) };
        let published = run.pinned.spec.origin.is_some();
        let delivery =
            Delivery { repository: checkout.repository, branch, snapshot: checkout.commit, commit, published };
        for id in run.pinned.spec.lineage(&run.row.id) {
            self.db.insert_delivery(&run.row.project, &id, &delivery).await?;
        }
        Ok(())
    }
}

fn result_of_diff(report: Report) -> AttemptResult {
    let (outcome, reason, patch) = match report {
        Report::Compared(patch) => (Outcome::Passed, String::new(), Some(patch)),
        Report::Lost { reason } => (Outcome::Lost, reason, None),
        Report::HandedBack => (Outcome::Lost, "its runner was stopped".to_owned(), None),
        Report::Failed { reason, .. } => (Outcome::Failed, reason, None),
        _ => (Outcome::Failed, "the runner reported on another kind of job".to_owned(), None),
    };
    AttemptResult { ending: Ending { outcome, reason }, artifacts: Vec::new(), patch }
}
