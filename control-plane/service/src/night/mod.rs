//! Work that goes on with nobody there: its rehearsal, its stop, and the digest of it.

mod digest;
mod rehearsal;
mod stops;

use std::ops::Range;

use baton_engine::board::Stage;
use baton_engine::{RunStatus, Timestamp};
use baton_sop::Hours;
use baton_store::Reader;
use baton_store::outbox::Errand;

pub use self::digest::{Digest, DigestEntry};
pub(crate) use self::rehearsal::fit_to_probe;
pub use self::rehearsal::{AspectReport, Rehearsal, Shortcoming, WorstCase};
pub use self::stops::{StopScope, StopView};
pub(crate) use self::stops::{holds_back, is_stopped};
use crate::definitions::applied_project;
use crate::signals::Topic;
use crate::tasks::idle_blocker;
use crate::work::Work;
use crate::{Error, Result, Task};

const LIVE_RUNS_READ: usize = 2000;
const DIGEST_CHANNEL: &str = "digest";

/// Those of the applied project file.
pub(crate) async fn hours_of(db: &mut Reader, project: &str) -> Result<Hours> {
    Ok(applied_project(db, project).await?.map(|file| file.hours).unwrap_or_default())
}

/// The latest time between the project's work hours. It may not have ended.
pub(crate) async fn last_night(db: &mut Reader, project: &str, now: Timestamp) -> Result<Option<Range<Timestamp>>> {
    let gap = hours_of(db, project).await?.work.and_then(|work| work.last_gap(now.0));
    Ok(gap.map(|gap| Timestamp(gap.start)..Timestamp(gap.end)))
}

/// `need` completes "… needs work hours".
pub(crate) async fn check_work_hours(db: &mut Reader, project: &str, need: &str) -> Result<()> {
    let remedy = "put `hours: { zone: Europe/Berlin, work: Mon-Fri 09:00-18:00 }` into .baton/project.yaml, and `baton apply` it";
    match hours_of(db, project).await?.work {
        Some(_) => Ok(()),
        None => Err(Error::Refused(format!("{need} needs work hours, and `{project}` has none: {remedy}"))),
    }
}

/// The work that will not move by itself, and that is in nobody's inbox: each by its name, with the reason and the remedy.
async fn standstills(db: &mut Reader, project: &str) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for task in db.tasks_in(project, Stage::Ready).await? {
        let Some(Task { key, stage, .. }) = idle_blocker(db, &task.key).await? else { continue };
        let reason = match stage {
            Stage::Dropped => {
                format!("it waits for {key}, which was dropped: `baton task edit {} --unlink {key}`", task.key)
            }
            _ => format!("it waits for {key}, which is in the backlog: `baton task start {key}`"),
        };
        found.push((task.key, reason));
    }
    for run in db.live_runs(project, LIVE_RUNS_READ).await?.iter().filter(|run| run.state.status == RunStatus::Paused) {
        let name = db.task_of_run(&run.id).await?.map_or(format!("run {}", run.id), |task| task.key);
        found.push((name, format!("it is paused: `baton resume {}`", run.id)));
    }
    Ok(found)
}

impl Work<'_> {
    /// After the project file has changed.
    pub(crate) async fn follow_hours(&mut self, project: &str) -> Result<()> {
        self.plan_digest(project);
        // If it is night by the new hours too, the next request holds them again.
        for listed in self.db.accounts(project).await?.iter().filter(|account| account.terms.pace.is_some()) {
            let Some(mut account) = self.db.lock_account(project, &listed.terms.name).await? else { continue };
            account.terms.end_paced_hold();
            self.db.put_account(&account).await?;
            self.raise(Topic::Queue);
        }
        for notifier in self.db.notifiers(project).await? {
            self.hasten(project, &Errand::Notify { notifier: notifier.name });
        }
        Ok(())
    }

    /// For the next start of work hours, and none before it.
    fn plan_digest(&mut self, project: &str) {
        self.send(project, DIGEST_CHANNEL.to_owned(), Errand::SendDigest);
    }
}
