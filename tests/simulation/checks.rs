//! The promises.

use std::collections::BTreeSet;
use std::time::Duration;

use baton_engine::lease::Phase;
use baton_engine::{Outcome, RunStatus};

use crate::database::{Attempt, CAP, CAPPED_PROJECT, Database, SLOTS};
use crate::runner::Runner;

/// A sentence that says which promise was broken.
pub type Broken = String;

macro_rules! promise {
    ($holds:expr, $($otherwise:tt)*) => {
        if !$holds {
            return Err(format!($($otherwise)*));
        }
    };
}

/// After every tick.
pub fn always(database: &Database, runners: &[Runner], now: Duration) -> Result<(), Broken> {
    for sandbox in runners.iter().flat_map(|runner| &runner.sandboxes) {
        let id = &sandbox.lease.attempt;
        promise!(starts_of(id, runners).count() == 1, "{id} was started twice");
        let attempt = database.attempts.get(id).ok_or_else(|| format!("{id} was started without being accepted"))?;
        let has_lease = attempt.hold.phase.is_under_way() && attempt.hold.fence == sandbox.lease.fence;
        promise!(has_lease || sandbox.ran_at != Some(now), "{id} runs without its lease");
        promise!(sandbox.acknowledged <= attempt.log.len(), "{id} has lost acknowledged bytes");
    }
    let is_placed =
        |attempt: &&Attempt| !matches!(attempt.hold.phase, Phase::Queued | Phase::Ended) && !attempt.is_merge;
    let placed: Vec<_> = database.attempts.values().filter(is_placed).collect();
    for runner in database.runners.keys() {
        let taken = placed.iter().filter(|attempt| attempt.hold.runner.as_ref() == Some(runner)).count();
        promise!(taken <= SLOTS as usize, "{runner} has more attempts than slots");
    }
    let capped = placed.iter().filter(|attempt| attempt.demand.owner.project == CAPPED_PROJECT).count();
    promise!(capped <= CAP as usize, "a project is over its cap");
    Ok(())
}

/// Once the faults have stopped, this must come to hold.
pub fn at_rest(database: &Database, runners: &[Runner]) -> Result<(), Broken> {
    for (number, run) in database.runs.iter().enumerate() {
        let status = run.memory.state.status;
        promise!(status.has_ended(), "run {number} is stuck");
        let has_hit_the_cap_on_losses = run.memory.nodes.values().any(|node| node.reason.contains("were lost too"));
        promise!(status != RunStatus::Failed || has_hit_the_cap_on_losses, "run {number} has failed");
    }
    let is_idle = |runner: &Runner| runner.sandboxes.is_empty() && runner.tenure.leases().is_empty();
    promise!(runners.iter().all(is_idle), "a runner has something left");

    let mut passed = BTreeSet::new();
    for (id, attempt) in &database.attempts {
        promise!(attempt.outcomes.len() == 1, "{id} has the results {:?}", attempt.outcomes);
        let printed = starts_of(id, runners).next().cloned().unwrap_or_default();
        let is_whole =
            attempt.outcomes == [Outcome::Lost] || attempt.outcomes == [Outcome::Cancelled] || attempt.log == printed;
        promise!(is_whole && printed.starts_with(&attempt.log), "the log of {id} is not what it printed");
        if attempt.outcomes == [Outcome::Passed] && !attempt.is_merge {
            promise!(passed.insert((attempt.run, attempt.ticket.node)), "the node of {id} has passed twice");
        }
    }
    Ok(())
}

fn starts_of<'a>(attempt: &str, runners: &'a [Runner]) -> impl Iterator<Item = &'a Vec<u8>> {
    runners.iter().filter_map(move |runner| runner.starts.get(attempt)).flatten()
}
