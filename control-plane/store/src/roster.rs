//! The connected runners, as the scheduler needs them at every pass. Reading a thousand takes milliseconds, so they
//! are kept for as long as the sum of their stamps stays the same.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use baton_engine::placement::Candidate;
use ring::digest::{SHA256, digest};

use crate::runners::Runner;
use crate::{Reader, Result};

/// Free disk space changes with every heartbeat, so it is no part of a stamp.
const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Roster(Mutex<Option<Kept>>);

#[derive(Clone)]
struct Kept {
    stamps: i64,
    time: Instant,
    candidates: Arc<[Arc<Candidate>]>,
}

impl Reader {
    pub async fn candidates(&mut self) -> Result<Arc<[Arc<Candidate>]>> {
        let stamps: i64 =
            rows!(self, fetch_one, "SELECT CAST(COALESCE(SUM(stamp), 0) AS BIGINT) FROM runners WHERE connected");
        let kept = self.roster.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(kept) = kept.filter(|kept| kept.stamps == stamps && kept.time.elapsed() < MAX_AGE) {
            return Ok(kept.candidates);
        }
        let mut runners = self.connected_runners().await?;
        runners.sort_by(|one, other| one.id.cmp(&other.id));
        // On PostgreSQL they may have changed since the first query.
        let stamps = runners.iter().map(stamp_of).sum::<Result<_>>()?;
        let candidates: Arc<[_]> = runners.into_iter().map(candidate).collect();
        let reading = Kept { stamps, time: Instant::now(), candidates: candidates.clone() };
        *self.roster.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reading);
        Ok(candidates)
    }
}

/// Forty bits of a hash, so that millions can be summed.
pub(crate) fn stamp_of(Runner { id, scope, profile, disk, draining, .. }: &Runner) -> Result<i64> {
    let hash = digest(&SHA256, &serde_json::to_vec(&(id, scope, profile, disk.has_room(), draining))?);
    Ok(hash.as_ref()[..5].iter().fold(0, |stamp, &byte| stamp << 8 | i64::from(byte)))
}

fn candidate(Runner { id, name, scope, profile, disk, draining, .. }: Runner) -> Arc<Candidate> {
    Candidate { id, name, scope, profile, disk, draining }.into()
}
