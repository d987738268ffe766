//! Effects become rows. The loops that read those rows act only on what was committed.

use baton_engine::placement::Demand;
use baton_engine::{Effect, Event, Job, NodeKey, Principal, Ticket};
use baton_store::attempts::NewAttempt;
use baton_store::blobs::digest_of;
use baton_store::outbox::Errand;

use super::LockedRun;
use crate::fleet::warmth_for;
use crate::integrations::channel_of_remote;
use crate::night::fit_to_probe;
use crate::signals::Topic;
use crate::work::{Turn, Work};
use crate::{Result, ids};

impl Work<'_> {
    /// `principal` caused the event that has the effect.
    pub(super) async fn record_effect(&mut self, run: &LockedRun, principal: &Principal, effect: Effect) -> Result<()> {
        let row = &run.row;
        match effect {
            Effect::Dispatch { ticket, attempt, mut job } => {
                self.fit_to_experiment(run, ticket.node, &mut job).await?;
                fit_to_probe(run, ticket.node, &mut job);
                self.enqueue(run, Some(ticket), attempt, &job).await.map(drop)
            }
            Effect::Stop { ticket, reason } => self.stop_attempt(&row.id, ticket, reason).await,
            Effect::Wake { ticket, at } => self.post_at(&row.project, &row.id, at, &Event::TimeCame { ticket }).await,
            Effect::Lock { ticket, name } => {
                let lock = digest_of(name.as_bytes());
                self.take_turn_at_locks(run).await?;
                self.db.claim_lock(row, ticket, &lock, self.now).await?;
                self.grant_lock(&row.project, &lock).await
            }
            Effect::Unlock { ticket } => {
                self.take_turn_at_locks(run).await?;
                self.db.give_up_lock(&row.id, ticket).await?;
                self.free_locks(run, ticket.node).await
            }
            Effect::Call { ticket, child } => self.call(run, ticket, *child).await,
            Effect::TellChild { ticket, event } => self.tell_child(row, ticket, principal, &event).await,
            Effect::AskForge { ticket, request } => {
                let remote = run.pinned.spec.homes.values().find_map(|home| home.remote.as_deref());
                let (family, run, request) = (row.family.clone(), row.id.clone(), request.into());
                let errand = Errand::Answer { family, run, ticket, request };
                self.send(&row.project, channel_of_remote(remote.unwrap_or_default()), errand);
                Ok(())
            }
            Effect::TellCaller(news) => {
                let moved = |ticket| Event::ChildMoved { ticket, run: row.id.clone(), sequence: row.sequence, news };
                self.tell_caller(run, moved).await
            }
        }
    }

    /// Passes on the locks that a node has given up, once nothing of it runs.
    pub(crate) async fn free_locks(&mut self, run: &LockedRun, node: NodeKey) -> Result<()> {
        self.take_turn_at_locks(run).await?;
        for lock in self.db.free_locks(&run.row.id, node).await? {
            self.grant_lock(&run.row.project, &lock).await?;
        }
        Ok(())
    }

    pub(crate) async fn take_turn_at_locks(&mut self, run: &LockedRun) -> Result<()> {
        // A later effect may need them, and they come first in the order of locking.
        self.lock_ledgers(run).await?;
        self.take_turn(Turn::NamedLocks(&run.row.project)).await
    }

    async fn grant_lock(&mut self, project: &str, lock: &str) -> Result<()> {
        let Some(claim) = self.db.grant_lock(project, lock).await? else { return Ok(()) };
        self.post(project, &claim.run, &Principal::System, &Event::LockGranted { ticket: claim.ticket() }).await
    }

    /// Returns the new attempt's id.
    pub(crate) async fn enqueue(
        &mut self,
        run: &LockedRun,
        ticket: Option<Ticket>,
        number: Option<u32>,
        job: &Job,
    ) -> Result<String> {
        let id = ids::long()?;
        self.enqueue_as(&id, run, ticket, number, job).await.map(|()| id)
    }

    pub(crate) async fn enqueue_as(
        &mut self,
        id: &str,
        run: &LockedRun,
        ticket: Option<Ticket>,
        number: Option<u32>,
        job: &Job,
    ) -> Result<()> {
        let spec = &run.pinned.spec;
        let needs_origin = matches!(job, Job::Deliver(job) if spec.homes_need_origin(&job.act));
        let origin = spec.origin.as_ref().filter(|_| needs_origin).map(|origin| origin.runner.as_str());
        let mut demand = Demand::of(job, run.row.owner(), run.row.priority, origin);
        demand.lane = self.lane_in(run).await?.unwrap_or(demand.lane);
        let warmth = warmth_for(run, ticket, job);
        let attempt = NewAttempt { id, ticket, number, job, demand: &demand, warmth: &warmth };
        self.db.insert_attempt(&run.row, attempt, self.now).await?;
        self.raise(Topic::Queue);
        Ok(())
    }
}
