//! What has shipped, what waits, what has failed, and what it cost. It is a query, and nothing of it is stored.

mod notice;

use std::collections::HashSet;
use std::time::Duration;

use baton_engine::board::Stage;
use baton_engine::{RunStatus, Spend, Timestamp};
use baton_store::Reader;

use super::{last_night, standstills};
use crate::access::{Action, Right, project_or_default};
use crate::bulletins::cannot_start;
use crate::runs::why_it_failed;
use crate::tasks::Audience;
use crate::{Caller, ControlPlane, Delivery, InboxItem, InboxKind, Result, Run, Task};

const DAY: Duration = Duration::from_secs(24 * 3600);
const MAX_ENTRIES: usize = 500;
/// Those of tasks that are done are among them, and are passed over.
const RUNS_READ: usize = 5000;

#[derive(Clone)]
pub struct Digest {
    pub since: Timestamp,
    pub shipped: Vec<DigestEntry>,
    pub waiting: Vec<InboxItem>,
    pub failed: Vec<DigestEntry>,
    /// The other tasks that have left the backlog.
    pub under_way: u32,
    /// A sentence for each stop, each account that is held, and all work that stands still.
    pub holds: Vec<String>,
    pub spend: Spend,
    /// The keys of the tasks that have left the backlog.
    open_tasks: HashSet<String>,
}

/// A task, or a run without one.
#[derive(Clone)]
pub struct DigestEntry {
    pub task: Option<String>,
    pub run: Option<String>,
    pub title: String,
    pub owner: String,
    /// Where it was delivered, or why it failed.
    pub detail: String,
    pub spend: Spend,
}

impl ControlPlane {
    pub async fn digest(&self, caller: &Caller, project: &str, since: Option<Timestamp>) -> Result<Digest> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadSettings))?;
        let (mut db, now) = (self.store.read().await?, self.store.now());
        let of_night = last_night(&mut db, project, now).await?.map(|night| night.start);
        let digest = self.digest_since(&mut db, project, since.or(of_night).unwrap_or(now - DAY)).await?;
        Ok(digest.with_waiting(self.waiting_for(&mut db, project, Audience::of(caller, project)).await?))
    }

    /// What is the same for everyone.
    async fn digest_since(&self, db: &mut Reader, project: &str, since: Timestamp) -> Result<Digest> {
        let (mut shipped, mut failed) = (Vec::new(), Vec::new());
        for task in db.tasks_done_since(project, since, MAX_ENTRIES).await? {
            let detail = match &task.run {
                Some(run) => destinations_of(db, run).await?,
                None => String::new(),
            };
            shipped.push(DigestEntry::of_task(task, detail));
        }
        for run in db.notable_runs(project, since, RUNS_READ).await? {
            let (task, has_failed) = (db.task_of_run(&run.id).await?, run.state.status == RunStatus::Failed);
            let is_followed = |task: &Task| task.stage.is_open() && task.run.as_ref() == Some(&run.id);
            match task {
                None if !has_failed => shipped.push(DigestEntry::of_run(&run, destinations_of(db, &run.id).await?)),
                None => failed.push(DigestEntry::of_run(&run, self.cause_of_failure(db, &run).await?)),
                Some(task) if has_failed && is_followed(&task) => {
                    failed.push(DigestEntry::of_task(task, self.cause_of_failure(db, &run).await?));
                }
                Some(_) => {}
            }
        }
        let mut open_tasks = HashSet::new();
        for stage in [Stage::Ready, Stage::Started, Stage::Finishing] {
            for task in db.tasks_in(project, stage).await? {
                open_tasks.insert(task.key.clone());
                if let Some(block) = task.card.block.clone().filter(|_| cannot_start(&task)) {
                    failed.push(DigestEntry::of_task(task, block.reason));
                }
            }
        }
        shipped.truncate(MAX_ENTRIES);
        failed.truncate(MAX_ENTRIES);
        let mut holds = holds_in(db, project, self.store.now()).await?;
        for (name, reason) in standstills(db, project).await?.into_iter().take(MAX_ENTRIES) {
            open_tasks.remove(&name);
            holds.push(format!("{name}: {reason}"));
        }
        let spend = db.spend_on_requests(project, since).await?;
        Ok(Digest { since, shipped, waiting: Vec::new(), failed, under_way: 0, holds, spend, open_tasks })
    }

    async fn cause_of_failure(&self, db: &mut Reader, run: &Run) -> Result<String> {
        let pinned = self.pins.of(db, run).await?;
        let why = why_it_failed(db, run, &pinned.procedure).await?;
        self.with_last_line(db, run, why).await
    }
}

impl Digest {
    fn with_waiting(mut self, mut waiting: Vec<InboxItem>) -> Self {
        let has_failed = |item: &InboxItem| self.failed.iter().any(|entry| entry.task == item.task);
        waiting.retain(|item| !(matches!(item.kind, InboxKind::Failure) && has_failed(item)));
        let listed = waiting.iter().map(|item| &item.task).chain(self.failed.iter().map(|entry| &entry.task));
        let listed: HashSet<_> = listed.flatten().collect();
        self.under_way = self.open_tasks.iter().filter(|key| !listed.contains(key)).count() as u32;
        waiting.truncate(MAX_ENTRIES);
        Self { waiting, ..self }
    }
}

impl DigestEntry {
    fn of_task(Task { key, run, brief, owner, spend, .. }: Task, detail: String) -> Self {
        Self { task: Some(key), run, title: brief.title, owner, detail, spend }
    }

    fn of_run(run: &Run, detail: String) -> Self {
        let Run { id, sop: title, started_by: owner, state, .. } = run.clone();
        Self { task: None, run: Some(id), title, owner, detail, spend: state.spend }
    }
}

/// Its pull requests and what it has deployed, or else the branches that it has delivered to.
async fn destinations_of(db: &mut Reader, run: &str) -> Result<String> {
    let mut places: Vec<_> = db.pulls_of_family(run).await?.into_iter().map(|pull| pull.url).collect();
    let deployed = db.deployments_of_family(run).await?.into_iter();
    places.extend(deployed.map(|deployment| format!("{} in {}", deployment.contents.version, deployment.environment)));
    if places.is_empty() {
        let place = |Delivery { branch, published, .. }| match published {
            true => branch,
            false => format!("{branch} (to get it: baton pull {run})"),
        };
        places = db.deliveries(run).await?.into_iter().map(place).collect();
        places.sort();
        places.dedup();
    }
    Ok(places.join(", "))
}

async fn holds_in(db: &mut Reader, project: &str, now: Timestamp) -> Result<Vec<String>> {
    let stops = db.stops().await?.into_iter().filter(|stop| stop.covers(project)).map(|stop| stop.to_string());
    let accounts = db.accounts(project).await?.into_iter().map(|account| account.terms);
    let shut = accounts.filter(|account| account.hold.as_ref().is_some_and(|hold| hold.is_shut(now)));
    Ok(stops.chain(shut.filter_map(|account| account.hold_sentence())).collect())
}
