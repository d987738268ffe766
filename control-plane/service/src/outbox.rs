//! Runs the errands at outside services. They are committed with what causes them, and repeated until they succeed.

use std::time::Duration;

use baton_engine::Timestamp;
use baton_integrations::Error as Setback;
use baton_store::Reader;
use baton_store::outbox::{Errand, QueuedErrand};

use crate::integrations::{FAILURES_THAT_LAST, subject_of};
use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Error, Result, ids};

/// So many services can be slow at once before they hold up the others.
const WORKERS: usize = 8;
const RENEWALS_PER_LEASE: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// One try at an errand.
pub(crate) struct Trip<'a> {
    pub plane: &'a ControlPlane,
    pub queued: &'a QueuedErrand,
    /// That of the service which it has turned to last.
    pub last_channel: String,
}

impl<'a> Trip<'a> {
    pub fn new(plane: &'a ControlPlane, queued: &'a QueuedErrand) -> Self {
        Self { plane, queued, last_channel: queued.channel.clone() }
    }

    pub async fn run(&mut self) -> Result<Next> {
        match &self.queued.errand {
            Errand::Answer { run, ticket, request, .. } => self.answer(run, *ticket, request).await,
            Errand::WatchPullRequests { family } => self.watch_family(family).await,
            Errand::ClosePullRequest { remote, number, head } => self.close_pull_request(remote, *number, head).await,
            Errand::PollTracker { name } => self.poll_tracker(name).await,
            Errand::SyncIssue { task } => self.sync_issue(task).await,
            Errand::Follow { remote } => self.follow(remote).await,
            Errand::Notify { notifier } => self.notify(notifier).await,
            Errand::Recall { source, notice } => self.flag_work(source, notice).await,
            Errand::FlagPullRequest { remote, number, source, notice } => {
                self.flag_pull_request((remote, *number), source, notice).await
            }
            Errand::WatchPlaybook { role } => self.watch_playbook(role).await,
            Errand::SendDigest => self.send_digest().await,
        }
    }

    pub fn project(&self) -> &'a str {
        &self.queued.project
    }

    pub async fn db(&self) -> Result<Reader> {
        Ok(self.plane.store.read().await?)
    }
}

/// What follows an errand that has succeeded.
pub(crate) enum Next {
    Nothing,
    Again(Duration),
    /// The same, and no sooner even if it is asked for.
    Rest(Duration),
}

/// A change to the outbox. They are made last, and in the order of their subjects, so that none can deadlock.
pub(crate) enum OutboxChange {
    Put { channel: String, errand: Errand },
    Hasten,
}

impl ControlPlane {
    pub(crate) async fn run_errands(&self) {
        futures::future::join_all((0..WORKERS).map(|_| Box::pin(self.keep_running_errands()))).await;
    }

    async fn keep_running_errands(&self) {
        self.keep(Topic::Outbox, "run the errands at outside services", || self.run_next_errand()).await;
    }

    /// Returns how long it is until the next.
    async fn run_next_errand(&self) -> Result<Duration> {
        let next = self.store.read().await?.next_errand(self.store.now()).await?;
        let Some((project, subject, begin_time)) = next else { return Ok(Duration::MAX) };
        let pause = begin_time.since(self.store.now());
        if !pause.is_zero() {
            return Ok(pause);
        }
        let holder = ids::long()?;
        if let Some(queued) = self.claim_errand(&project, &subject, &holder).await? {
            let mut trip = Trip::new(self, &queued);
            let outcome = tokio::select! {
                outcome = Box::pin(trip.run()) => outcome,
                error = self.keep_channel(&queued, &holder) => return Err(error),
            };
            let last_channel = trip.last_channel;
            self.end_errand(queued, &holder, &last_channel, outcome).await?;
        }
        Ok(Duration::ZERO)
    }

    /// `None` if another worker was quicker.
    async fn claim_errand(&self, project: &str, subject: &str, holder: &str) -> Result<Option<QueuedErrand>> {
        let mut work = self.begin().await?;
        let Some(listed) = work.db.errand(project, subject).await? else { return Ok(None) };
        if !work.db.hold_channel(&listed, holder, (work.now, work.now + self.lease)).await? {
            return Ok(None);
        }
        let is_due = |queued: &QueuedErrand| queued.due_time <= work.now && queued.channel == listed.channel;
        let Some(queued) = work.db.errand(project, subject).await?.filter(is_due) else { return Ok(None) };
        work.commit().await.map(|()| Some(queued))
    }

    /// Returns only when the channel may be another's.
    async fn keep_channel(&self, queued: &QueuedErrand, holder: &str) -> Error {
        let renew = async || {
            let mut work = self.begin().await?;
            let is_held = work.db.hold_channel(queued, holder, (work.now, work.now + self.lease)).await?;
            work.commit().await.map(|()| is_held)
        };
        loop {
            tokio::time::sleep(self.lease / RENEWALS_PER_LEASE).await;
            match renew().await {
                Ok(true) => {}
                Ok(false) => return Error::Internal("another control plane has taken an errand over".into()),
                Err(error) => return error,
            }
        }
    }

    /// `last_channel` is that of the service which the errand called last.
    async fn end_errand(
        &self,
        mut queued: QueuedErrand,
        holder: &str,
        last_channel: &str,
        outcome: Result<Next>,
    ) -> Result<()> {
        let mut work = self.begin().await?;
        let (pause, closes_channel) = match &outcome {
            Ok(Next::Nothing) => (Duration::ZERO, false),
            Ok(Next::Again(pause)) => (*pause, false),
            Ok(Next::Rest(pause)) | Err(Error::Outside(Setback::Limited { wait: pause, .. })) => (*pause, true),
            // Or each new notice would cut the pause short.
            Err(_) => (
                FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(queued.failures)).min(LONGEST_PAUSE),
                matches!(queued.errand, Errand::Notify { .. }),
            ),
        };
        work.db.free_channel(holder).await?;
        if closes_channel {
            work.db.close_channel(&queued.project, last_channel, work.now + pause).await?;
        }
        let problem = outcome.as_ref().err().map(|error| error.to_string().replace('\0', "")).unwrap_or_default();
        if !problem.is_empty() && queued.failures == 0 {
            tracing::warn!(project = queued.project, errand = queued.subject, "an errand failed: {problem}");
        }
        queued.failures = if outcome.is_ok() { 0 } else { queued.failures.saturating_add(1) };
        (queued.problem, queued.due_time) = (problem, work.now + pause);
        if queued.failures == FAILURES_THAT_LAST {
            let troubled = subject_of(&mut work.db, &queued).await?;
            work.announce_problem(&queued.project, troubled, &queued.problem).await?;
        }
        if matches!(outcome, Ok(Next::Nothing)) {
            work.db.finish_errand(&queued).await?;
        }
        work.db.put_errand_off(&queued, work.now).await?;
        work.raise(Topic::Outbox);
        work.commit().await
    }

    /// What was pushed while no control plane listened is looked for at once.
    pub(crate) async fn resume_errands(&self) -> Result<()> {
        let remotes = self.store.read().await?.all_remotes().await?;
        let mut work = self.begin().await?;
        if !self.store.is_shared() {
            work.db.free_all_channels().await?;
        }
        for remote in remotes.into_iter().filter(|remote| remote.follows) {
            work.hasten(&remote.project, &Errand::Follow { remote: remote.name });
        }
        work.commit().await
    }
}

impl Work<'_> {
    pub(crate) fn send(&mut self, project: &str, channel: String, errand: Errand) {
        self.outbox_changes.insert((project.to_owned(), errand.subject()), OutboxChange::Put { channel, errand });
    }

    /// Does nothing if there is no such errand.
    pub(crate) fn hasten(&mut self, project: &str, errand: &Errand) {
        self.outbox_changes.entry((project.to_owned(), errand.subject())).or_insert(OutboxChange::Hasten);
    }

    /// For new credentials, which no earlier limit or refusal is about.
    pub(crate) async fn reopen_channel(&mut self, project: &str, channel: &str) -> Result<()> {
        self.db.close_channel(project, channel, Timestamp::default()).await?;
        for queued in self.db.errands(project).await?.iter().filter(|queued| queued.channel == channel) {
            self.hasten(project, &queued.errand);
        }
        Ok(())
    }

    pub(crate) async fn change_outbox(&mut self) -> Result<()> {
        for ((project, subject), change) in std::mem::take(&mut self.outbox_changes) {
            match change {
                OutboxChange::Put { channel, errand } => {
                    self.db.put_errand(&project, &channel, &errand, self.now).await?
                }
                OutboxChange::Hasten => self.db.hasten_errand(&project, &subject, self.now).await?,
            }
            self.raise(Topic::Outbox);
        }
        Ok(())
    }
}
