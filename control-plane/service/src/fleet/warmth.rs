//! What a runner may have from earlier attempts that makes a job quicker there.

use baton_engine::{Job, Ticket};
use baton_store::attempts::Warmth;

use crate::attempts::cache_key;
use crate::runs::LockedRun;
use crate::storage::SCRATCH_REPOSITORY;

/// Each is worth more than all below it: a cold build costs more than a clone, and that more than a few commits.
const CACHE: u32 = 4;
const MIRROR: u32 = 2;
const LATEST_COMMITS: u32 = 1;

pub(crate) fn warmth_for(run: &LockedRun, ticket: Option<Ticket>, job: &Job) -> Warmth {
    let mut warmth = Warmth::from([(format!("run/{}", run.row.family), LATEST_COMMITS)]);
    let repositories = run.pinned.spec.base.0.iter().map(|checkout| &checkout.repository);
    warmth.extend(repositories.filter(|id| *id != SCRATCH_REPOSITORY).map(|id| (format!("mirror/{id}"), MIRROR)));
    if let (Job::Process(process), Some(ticket)) = (job, ticket)
        && !process.cache.is_empty()
    {
        warmth.insert(format!("cache/{}", cache_key(run, ticket.node, process)), CACHE);
    }
    warmth
}
