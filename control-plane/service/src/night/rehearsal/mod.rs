//! Checks the queued work before the night does. What the store can tell is read there, and the rest is tried by
//! probes: attempts with a node's surroundings, on each runner that it may come to.
//!
//! The queue's openers run first, since their outputs decide how later nodes are set up and what is delivered.

mod cast;
mod findings;
mod needs;
mod probes;
mod queue;
mod spend;
mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

use baton_engine::Timestamp;
use baton_engine::rehearsal::Aspect;

use self::cast::Cast;
use self::findings::Findings;
pub use self::findings::{AspectReport, Shortcoming};
pub(crate) use self::probes::fit_to_probe;
use self::queue::Queued;
use self::spend::Stakes;
pub use self::spend::WorstCase;
use self::verdict::Outputs;
use super::hours_of;
use crate::access::{Action, Right, project_or_default};
use crate::{Caller, ControlPlane, Error, Result, fleet, ids};

const USUAL_PATIENCE: Duration = Duration::from_secs(600);
const LONGEST_PATIENCE: Duration = Duration::from_secs(3600);
/// For a project without work hours.
const USUAL_NIGHT: Duration = Duration::from_secs(24 * 3600);

pub struct Rehearsal {
    /// The names of what was checked.
    pub queue: Vec<String>,
    /// Schedules count if they fire before this.
    pub until: Timestamp,
    pub aspects: Vec<AspectReport>,
    pub worst_case: WorstCase,
    /// Those of its probes.
    pub runs: Vec<String>,
}

/// One call of `rehearse`.
struct Occasion<'a> {
    caller: &'a Caller,
    project: &'a str,
    request_id: String,
    /// For all of its probes.
    deadline: Timestamp,
}

impl ControlPlane {
    /// `patience` is for all probes together.
    pub async fn rehearse(
        &self,
        caller: &Caller,
        project: &str,
        request_id: &str,
        patience: Option<Duration>,
    ) -> Result<Rehearsal> {
        let (project, now) = (project_or_default(project), self.store.now());
        caller.authorize(Action::In(project, Right::Rehearse))?;
        let patience = patience.unwrap_or(USUAL_PATIENCE);
        if patience.is_zero() || patience > LONGEST_PATIENCE {
            return Err(Error::Invalid("a rehearsal's timeout is above zero, and an hour at most".into()));
        }
        let mut db = self.store.read().await?;
        let morning = hours_of(&mut db, project).await?.work.and_then(|work| work.next_start(now.0));
        let until = morning.map_or(now + USUAL_NIGHT, Timestamp);
        let (queue, mut findings) = (queue::list(&mut db, project, until, now).await?, Findings::default());
        self.check_project(&mut db, project, &mut findings).await?;
        drop(db);

        let occasion =
            Occasion { caller, project, request_id: ids::of_request(caller, request_id)?, deadline: now + patience };
        let (mut outputs, mut runs) = (Outputs::new(), Vec::new());
        let (openers, mut stakes) = self.read_through(project, &queue, &mut findings).await?;
        for played in self.play(&occasion, openers, &mut findings).await? {
            played.judge(&mut findings, &mut outputs);
            runs.push(played.run);
        }
        let probes = self.cast_probes(project, &queue, &outputs, &mut findings).await?;
        stakes.accounts = probes.accounts().into_keys().collect();
        for played in self.play(&occasion, probes, &mut findings).await? {
            played.judge(&mut findings, &mut outputs);
            runs.push(played.run);
        }
        let worst_case = stakes.worst_case(&mut self.store.read().await?, project, now..until, &mut findings).await?;
        let queue = queue.iter().map(Queued::name).collect();
        Ok(Rehearsal { queue, until, aspects: findings.into_reports(), worst_case, runs })
    }

    /// Checks what needs no runner. Returns the queue's openers, and what it may spend.
    async fn read_through(&self, project: &str, queue: &[Queued], findings: &mut Findings) -> Result<(Cast, Stakes)> {
        let (mut openers, mut stakes) = (self.empty_cast(project).await?, Stakes::default());
        for queued in queue {
            let (mut db, concern) = (self.store.read().await?, &mut findings.about([queued.name()]));
            let Some(entry) = concern.note(Aspect::Queue, queued.open(&mut db, project).await)? else { continue };
            self.check_needs_of(&mut db, project, &entry, concern).await?;
            stakes.add(&mut db, &entry).await?;
            openers.add_openers(&entry, entry.foresight(project, &BTreeMap::new()), concern);
        }
        Ok((openers, stakes))
    }

    /// Each entry is read anew, since a long queue's definitions would take much memory together.
    async fn cast_probes(
        &self,
        project: &str,
        queue: &[Queued],
        outputs: &Outputs,
        findings: &mut Findings,
    ) -> Result<Cast> {
        let (mut probes, no_outputs) = (self.empty_cast(project).await?, BTreeMap::new());
        for queued in queue {
            let (mut db, concern) = (self.store.read().await?, &mut findings.about([queued.name()]));
            let Some(entry) = concern.note(Aspect::Queue, queued.open(&mut db, project).await)? else { continue };
            let foresight = entry.foresight(project, outputs.get(&queued.name()).unwrap_or(&no_outputs));
            needs::check_deliveries(&mut db, &entry, foresight, concern).await?;
            probes.add_probes(&entry, foresight, concern);
            probes.add_forges(&entry, concern);
        }
        self.check_credentials(project, &mut probes, findings).await?;
        Ok(probes)
    }

    async fn empty_cast(&self, project: &str) -> Result<Cast> {
        Ok(Cast::on(
            fleet::read_fleet(&mut self.store.read().await?, [project.to_owned()].into(), self.store.now()).await?,
        ))
    }
}
