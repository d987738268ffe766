//! Offers queued attempts to runners, oldest first.

use std::collections::HashSet;

use baton_engine::placement::{Candidate, Demand, NO_FREE_RUNNER, Obstacle};
use baton_engine::{Event, Principal};

use crate::signals::Topic;
use crate::work::Work;
use crate::{ControlPlane, Result};

impl ControlPlane {
    pub(crate) async fn schedule(&self) {
        let mut queue = self.signals.subscribe(Topic::Queue);
        let mut moving = HashSet::new();
        loop {
            match self.place_attempts(&moving).await {
                Ok(now_moving) => moving = now_moving,
                Err(error) => tracing::error!(%error, "cannot place attempts"),
            }
            queue.changed().await;
        }
    }

    /// `moving` are the queues that had no obstacle last time, whose rows need no look for one.
    /// Returns those that have none now.
    async fn place_attempts(&self, moving: &HashSet<Demand>) -> Result<HashSet<Demand>> {
        let mut work = self.begin().await?;
        let mut runners = work.candidates().await?;
        let mut queues = Vec::new();
        for demand in work.db.queues().await? {
            let fitting = demand.fitting(&runners);
            if fitting.is_err() || !moving.contains(&demand) {
                work.explain_queue(&demand, fitting.as_ref().err()).await?;
            }
            queues.extend(fitting.map(|fitting| (demand, fitting)));
        }

        let mut heads = Vec::new();
        for queue @ (demand, fitting) in &queues {
            let room = fitting.iter().map(|&runner| demand.room_on(&runners[runner])).fold(0, u32::saturating_add);
            heads.extend(work.db.head_of_queue(demand, room).await?.into_iter().map(|queued| (queued, queue)));
        }
        heads.sort_by_key(|(queued, _)| queued.create_time);
        for (queued, (demand, fitting)) in heads {
            if let Some(runner) = demand.claim(fitting, &mut runners) {
                work.db.offer(&queued.id, &runner.id).await?;
                work.raise(Topic::Runner(runner.id.clone()));
            }
        }
        work.commit().await?;
        Ok(queues.into_iter().map(|(demand, _)| demand).collect())
    }
}

impl Work<'_> {
    /// The connected runners with their loads. Offers to runners that have left are taken back.
    async fn candidates(&mut self) -> Result<Vec<Candidate>> {
        let mut loads = self.db.loads().await?;
        let mut runners = self.plane.sessions.candidates();
        for runner in &mut runners {
            runner.load = loads.remove(&runner.id).unwrap_or_default();
        }
        for absent in loads.keys() {
            self.db.withdraw_offers(absent).await?;
        }
        Ok(runners)
    }

    /// Tells the nodes in a queue what holds it up, if that is news to them.
    async fn explain_queue(&mut self, demand: &Demand, obstacle: Option<&Obstacle>) -> Result<()> {
        let obstacle = obstacle.map(ToString::to_string);
        for attempt in self.db.set_obstacle(demand, obstacle.as_deref().unwrap_or_default()).await? {
            let Some(ticket) = attempt.ticket() else { continue };
            let reason = obstacle.as_deref().unwrap_or(NO_FREE_RUNNER).to_owned();
            let mut run = self.lock_run(&attempt.run).await?;
            self.apply(&mut run, Principal::System, Event::Unplaced { ticket, reason }).await?;
        }
        Ok(())
    }
}
