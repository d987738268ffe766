//! Accepting an offer, and what a runner is then told.

use std::collections::BTreeMap;
use std::time::Duration;

use baton_engine::lease::{Acceptance, Lease};
use baton_engine::{
    Artifact, DeliverJob, Event, Job, NodeKey, Payment, Principal, ProcessJob, Program, Report, Wanted, Workspace,
};
use baton_sop::Network;
use baton_store::attempts::Attempt;
use baton_store::blobs::digest_of;

use crate::access::Right;
use crate::metrics::Observation;
use crate::runs::LockedRun;
use crate::tasks::fit_to_publish;
use crate::work::Work;
use crate::{
    AgentSetting, Caller, DeliveryTarget, Error, FetchTarget, ModelAccess, Result, SecretValues, SourceExtras,
};

/// All that a runner is told of an attempt that it has accepted.
pub struct Grant {
    pub lease: Lease,
    pub project: String,
    pub run: String,
    pub node: Option<String>,
    pub number: Option<u32>,
    pub base: Workspace,
    /// For a child run.
    pub first_base: Option<Workspace>,
    pub extras: SourceExtras,
    pub job: GrantedJob,
    pub traceparent: String,
}

/// A job, with what it has lacked until now.
pub enum GrantedJob {
    Process(Box<ProcessJob>, Box<SandboxSetting>),
    Merge { parents: Vec<Workspace> },
    Diff { parents: Vec<Workspace> },
    Deliver(Box<DeliverJob>, Box<DeliveryTarget>),
    Fetch(Wanted, Box<FetchTarget>),
}

/// What a sandbox's job lacks until it is granted.
#[derive(Default)]
pub struct SandboxSetting {
    pub agent: AgentSetting,
    /// For a probe, by name.
    pub accounts: BTreeMap<String, ModelAccess>,
    pub secrets: SecretValues,
    pub project_network: Option<Network>,
    /// Whether its image may be any path on the runner.
    pub allows_any_path: bool,
    pub cache_key: String,
    pub time_left: Option<Duration>,
    pub attachments: Vec<Artifact>,
    /// A runner's mirror has the commits of other runs too, and so a golden task's solution.
    pub hides_other_commits: bool,
}

impl Work<'_> {
    /// Returns `None` if there is nothing to start: the offer was withdrawn, or the attempt cannot run.
    pub(crate) async fn accept(
        &mut self,
        caller: &Caller,
        lease: &Lease,
        mut run: LockedRun,
        mut attempt: Attempt,
    ) -> Result<Option<Grant>> {
        let runner = caller.runner_id().ok_or(Error::StaleLease)?;
        let acceptance = attempt.hold.accept(runner, lease.fence);
        if acceptance == Acceptance::Stale {
            return Ok(None);
        }
        let job = self.db.job(&attempt.id).await?;
        if acceptance == Acceptance::First && !self.begin_attempt(&mut run, &mut attempt, caller).await? {
            return Ok(None);
        }
        match self.grant(&run, &mut attempt, job).await {
            Ok(grant) => Ok(self.db.update_attempt(&attempt).await.map(|()| Some(grant))?),
            Err(error @ Error::Store(_)) => Err(error),
            // An internal error fails the attempt too, or it would be offered for ever.
            Err(error) => {
                let finish = attempt.hold.finish(runner, lease.fence);
                let report = Report::Failed { reason: error.to_string(), artifacts: Vec::new() };
                self.end_attempt(&mut run, attempt, finish, Principal::System, report).await.map(|()| None)
            }
        }
    }

    /// Returns false if a budget forbids it.
    async fn begin_attempt(&mut self, run: &mut LockedRun, attempt: &mut Attempt, by: &Caller) -> Result<bool> {
        attempt.start_time = Some(self.now);
        if let Some(ticket) = attempt.ticket() {
            // If its account has closed this very moment, its first request gets no permit.
            let payment = self.payment_of(attempt).await?.unwrap_or(Payment::Dollars);
            if attempt.sandboxed && !self.admit_attempt(run, ticket, payment).await? {
                return Ok(false);
            }
            self.apply(run, by.principal(), Event::JobAccepted { ticket, pick: attempt.pick.clone().map(Box::new) })
                .await?;
        }
        self.observe(Observation::AttemptBegan { waited: self.now.since(attempt.create_time) });
        self.db.note_warmth(attempt, self.now).await?;
        Ok(true)
    }

    async fn grant(&mut self, run: &LockedRun, attempt: &mut Attempt, mut job: Job) -> Result<Grant> {
        let spec = &run.pinned.spec;
        let key = attempt.ticket().map(|ticket| ticket.node);
        let base = match &job {
            Job::Deliver(_) => spec.first_base(),
            Job::Diff { since, .. } => since,
            _ => &spec.base,
        };
        let base = base.clone();
        let setting = self.setting_for(run, attempt, &mut job).await?;
        let job = match job {
            Job::Process(process) => GrantedJob::Process(process, Box::new(setting)),
            Job::Merge { parents } => GrantedJob::Merge { parents },
            Job::Diff { parents, .. } => GrantedJob::Diff { parents },
            Job::Deliver(mut job) => {
                job.message = fit_to_publish(&mut self.db, spec, &job.message).await?;
                let target = self.target_of_delivery(run, attempt, &job).await?;
                GrantedJob::Deliver(Box::new(job), Box::new(target))
            }
            Job::Fetch(wanted) => {
                let target = self.target_of_fetch(run, &wanted).await?;
                GrantedJob::Fetch(wanted, Box::new(target))
            }
        };
        Ok(Grant {
            lease: attempt.lease(),
            project: attempt.project.clone(),
            run: attempt.run.clone(),
            node: key.map(|key| run.pinned.procedure.name(key)),
            number: attempt.number,
            base,
            first_base: spec.called_by.as_ref().map(|called_by| called_by.first_base.clone()),
            extras: spec.extras.clone(),
            job,
            traceparent: spec.traceparent.clone(),
        })
    }

    /// Empty for a job without a sandbox.
    async fn setting_for(&mut self, run: &LockedRun, attempt: &mut Attempt, job: &mut Job) -> Result<SandboxSetting> {
        let (spec, key) = (&run.pinned.spec, attempt.ticket().map(|ticket| ticket.node));
        let mut setting = SandboxSetting::default();
        if let Job::Process(process) = &*job {
            setting.secrets = self.plane.secrets_for(&mut self.db, &run.row.project, spec, process).await?;
            if let Program::Probe(probe) = &process.program {
                setting.accounts = self.plane.access_to(&mut self.db, &run.row.project, &probe.accounts).await?;
            }
            setting.project_network.clone_from(&spec.network);
            setting.allows_any_path = Right::UseRunnersPaths.is_had_by(spec.starter_role);
            let of_task = self.task_of(run).await?.map(|task| task.brief.attachments);
            let of_turn = spec.turn.as_ref().map(|turn| turn.attachments.clone());
            let of_trial = spec.trial.as_ref().map(|trial| trial.task.attachments.clone());
            setting.attachments = of_trial.or(of_task).or(of_turn).unwrap_or_default();
        }
        if let (Job::Process(process), Some(key)) = (&*job, key) {
            if run.pinned.procedure.node(key).process().is_some_and(|node| !node.permissions.is_empty()) {
                setting.secrets.api_secret = Some(self.plane.sandbox_secret(&attempt.lease()));
            }
            setting.cache_key = cache_key(run, key, process);
            setting.time_left = self.time_left(run).await?;
            self.note_network(run, &process.sandbox.network).await?;
        }
        if let Some(assignment) = job.assignment() {
            setting.agent = self.equip(run, attempt, assignment).await?;
            setting.hides_other_commits = spec.trial.is_some();
            let performance = self.begin_performance(run, attempt, job, &setting.agent).await?;
            setting.agent.memory = self.memory_for(run, &performance, assignment).await?;
            self.mark_outside_text(run, job).await?;
        }
        Ok(setting)
    }
}

/// Another repository's or image's build output would be of no use, or worse. And a file of one's own must not
/// fill the cache of a node that has protected secrets.
pub(crate) fn cache_key(run: &LockedRun, node: NodeKey, process: &ProcessJob) -> String {
    let repositories: Vec<_> = run.pinned.spec.base.0.iter().map(|checkout| &checkout.repository).collect();
    let image = process.sandbox.image.as_ref().map(|image| &image.name);
    let node = &run.pinned.procedure.node(node).id;
    let is_applied = run.pinned.spec.unapplied.is_none();
    digest_of(serde_json::json!([repositories, run.row.sop, node, image, is_applied]).to_string().as_bytes())
}
