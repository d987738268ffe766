//! Starting a run.

use std::collections::{BTreeMap, BTreeSet};

use baton_engine::placement::{Owner, Priority};
use baton_engine::{Event, Ledger, Object};
use baton_sop::{Budget, Sop};
use baton_store::Reader;
use baton_store::specs::{Base, RunSpec, Starter};
use tracing::debug_span;
use tracing::field::Empty;

use super::pins::Pinned;
use super::selection::Selection;
use super::{LockedRun, no_run};
use crate::access::{Action, Right, project_or_default};
use crate::audit::Act;
use crate::storage::base_of;
use crate::work::Work;
use crate::{Author, Caller, ControlPlane, Error, Result, Run, RunView, Shelf, SopChoice, Source, ids};

const MAX_INPUT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct NewRun {
    pub project: String,
    /// Repeating a request with the same id gives the same run. Empty for none.
    pub request_id: String,
    /// Only a task may do without.
    pub sop: Option<SopChoice>,
    /// They win over the applied and the built-in ones.
    pub definitions: Shelf,
    pub inputs: Object,
    /// With none, the workspace starts empty.
    pub sources: Vec<Source>,
    pub author: Author,
    pub approve_in_advance: bool,
    pub priority: Priority,
    /// Keys of `budget` with values that win over its SOP's.
    pub caps: BTreeMap<String, String>,
    /// The key of one that it counts toward.
    pub task: Option<String>,
    /// The caller's own trace, to go on with. Empty for none.
    pub traceparent: String,
}

impl NewRun {
    fn authorize(&self, caller: &Caller, project: &str) -> Result<()> {
        caller.authorize(Action::In(project, Right::StartRuns))?;
        if self.approve_in_advance || !self.caps.is_empty() {
            caller.authorize(Action::In(project, Right::Decide))?;
        }
        self.authorize_sources(caller, project)
    }

    pub(crate) fn authorize_sources(&self, caller: &Caller, project: &str) -> Result<()> {
        if self.sources.iter().any(|source| matches!(source, Source::Uploaded(upload) if upload.origin.is_some())) {
            caller.authorize(Action::In(project, Right::UseRunnersPaths))?;
        }
        Ok(())
    }

    async fn select(&mut self, db: &mut Reader, project: &str) -> Result<Selection> {
        let sop = self.sop.take().ok_or_else(|| Error::Invalid("the request needs `sop_name` or `sop_file`".into()))?;
        Selection::make(db, project, |_| sop, std::mem::take(&mut self.definitions)).await
    }
}

/// An outermost run whose definitions, inputs and needs are checked.
pub(crate) struct Start {
    pub selection: Selection,
    pub starter: Starter,
    pub base: Base,
    pub holders: BTreeSet<String>,
    pub priority: Priority,
    /// With all that the other fields do not give.
    pub spec: RunSpec,
}

impl ControlPlane {
    /// Fails as `create_run` would for the definitions, the inputs, the accounts or the secrets.
    pub async fn check_run(&self, caller: &Caller, mut new: NewRun) -> Result<()> {
        let project = &project_or_default(&new.project).to_owned();
        new.authorize(caller, project)?;
        let mut db = self.store.read().await?;
        let selection = new.select(&mut db, project).await?;
        checked_inputs(&selection.procedure.sop, &new.inputs)?;
        selection.check_needs(&mut db, owner(project, caller.name()), self.store.now()).await
    }

    pub async fn create_run(&self, caller: &Caller, mut new: NewRun) -> Result<RunView> {
        let project = &project_or_default(&new.project).to_owned();
        new.authorize(caller, project)?;
        let mut db = self.store.read().await?;
        let selection = new.select(&mut db, project).await?;
        new.inputs = checked_inputs(&selection.procedure.sop, &new.inputs)?;
        let callers_run = caller.run().filter(|_| new.sources.is_empty());
        let mut base = match callers_run {
            Some(run) => db.run_spec(run).await?.to_start_another_from(),
            None => base_of(&mut db, project, std::mem::take(&mut new.sources)).await?,
        };
        if let Some(key) = new.task.take() {
            let task = db.task(&key.to_uppercase()).await?.filter(|task| task.project == *project);
            new.task = Some(task.ok_or_else(|| Error::NotFound(format!("`{project}` has no task `{key}`")))?.key);
        }
        drop(db);
        if callers_run.is_none() {
            self.fetch_base(project, &mut base).await?;
        }
        let span = debug_span!("run", project, sop = selection.procedure.sop.name, by = caller.name(), run = Empty);
        let span = baton_trace::below(&new.traceparent, span);
        new.traceparent = baton_trace::handed_on(&span, &new.traceparent);
        let mut work = self.begin_in_group().await?;
        let outcome = work.start_run(caller, project, new, (selection, base)).await;
        span.record("run", outcome.as_ref().ok().map(|run| &run.row.id));
        work.conclude(outcome).await
    }
}

impl Work<'_> {
    async fn start_run(
        &mut self,
        caller: &Caller,
        project: &str,
        new: NewRun,
        (selection, mut base): (Selection, Base),
    ) -> Result<RunView> {
        let NewRun { request_id, inputs, author, approve_in_advance, priority, caps, task, traceparent, .. } = new;
        let request_id = ids::of_request(caller, &request_id)?;
        if let Some(run) = self.db.run_of_request(project, &request_id).await? {
            return self.plane.view_of(&mut self.db, run).await;
        }
        selection.check_needs(&mut self.db, owner(project, caller.name()), self.now).await?;
        selection.check_deliveries(&mut self.db, project, &base).await?;
        self.ensure_project(caller, project).await?;
        let holders = self.claim_base(project, &mut base).await?;
        let counts_for = if let Caller::Sandbox { task, .. } = caller { task.clone() } else { task };
        let spec = RunSpec { inputs, author, approve_in_advance, traceparent, counts_for, ..RunSpec::default() };
        let start = Start { selection, starter: caller.as_starter(project), base, holders, priority, spec };
        let Some(mut run) = self.insert_outermost_run(project, start, &request_id).await? else {
            // A repeat of the request, at another control plane, was quicker.
            let run = self.db.run_of_request(project, &request_id).await?.ok_or_else(|| no_run(&request_id))?;
            return self.plane.view_of(&mut self.db, run).await;
        };
        self.admit_run(project, &run.pinned.spec.sponsors).await?;
        if !caps.is_empty() {
            let caps: Vec<_> = caps.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
            self.set_caps(&run, &caps).await?;
        }
        let in_advance = if approve_in_advance { ", with its approvals given in advance" } else { "" };
        self.record(caller, project, Act::RunStarted, &run.row.id, &format!("{}{in_advance}", run.row.sop)).await?;
        self.apply(&mut run, caller.principal(), Event::Started).await?;
        Ok(run.into())
    }

    /// One that no caller waits for, and so begins a trace of its own. `occasion` is unique to it.
    pub(crate) async fn insert_own_run(
        &mut self,
        project: &str,
        mut start: Start,
        occasion: &str,
    ) -> Result<LockedRun> {
        let trigger = start.starter.triggers.last().map(String::as_str);
        start.spec.traceparent = baton_trace::handed_on(&debug_span!("run", project, trigger), "");
        let run = self.insert_outermost_run(project, start, occasion).await?;
        run.ok_or_else(|| Error::Refused("it has made a run already".into()))
    }

    /// `None` if the request has made a run before.
    pub(crate) async fn insert_outermost_run(
        &mut self,
        project: &str,
        Start { selection, starter, base, holders, priority, mut spec }: Start,
        request_id: &str,
    ) -> Result<Option<LockedRun>> {
        let (id, sop_digest) = (ids::short()?, selection.pin(self, project, &mut spec).await?);
        let spec = RunSpec {
            network: selection.network(&mut self.db, &starter, project).await?,
            author: author_or(spec.author, &starter.name),
            base: base.workspace,
            extras: base.extras,
            origin: base.origin,
            homes: base.homes,
            roots: base.roots,
            starter_role: starter.role,
            sponsors: starter.sponsors,
            permissions: starter.permissions,
            triggers: starter.triggers,
            consenter: starter.consenter,
            ..spec
        };
        let procedure = selection.procedure;
        let row = Run {
            family: id.clone(),
            id,
            project: project.to_owned(),
            sop: procedure.sop.name.clone(),
            sop_digest,
            started_by: starter.name,
            priority,
            create_time: self.now,
            ..Run::default()
        };
        let ledger = Ledger::new(procedure.sop.budget.or(Budget::DEFAULT));
        let Some(run) = self.insert_run(row, Pinned { procedure, spec }, &ledger, request_id).await? else {
            return Ok(None);
        };
        for holder in holders {
            self.db.insert_hold(project, &run.row.id, &holder).await?;
        }
        if let Some(task) = &run.pinned.spec.counts_for {
            self.db.insert_task_run(project, task, &run.row.id).await?;
        }
        Ok(Some(run))
    }

    /// `None` if the request has made a run before.
    pub(crate) async fn insert_run(
        &mut self,
        row: Run,
        pinned: Pinned,
        ledger: &Ledger,
        request_id: &str,
    ) -> Result<Option<LockedRun>> {
        if !self.db.insert_run(&row, &pinned.spec, request_id).await? {
            return Ok(None);
        }
        self.db.put_ledger(&row.project, &row.id, ledger).await?;
        let pinned = self.plane.pins.insert(&row.id, pinned);
        for (key, state) in pinned.engine(&row).initial_nodes().collect::<Vec<_>>() {
            self.db.put_node(&row, key, &state).await?;
        }
        Ok(Some(LockedRun { row, pinned }))
    }
}

pub(crate) fn checked_inputs(sop: &Sop, given: &Object) -> Result<Object> {
    let inputs = sop.resolve_inputs(given)?;
    if inputs.values().map(|value| value.to_string().len()).sum::<usize>() > MAX_INPUT_BYTES {
        return Err(Error::Invalid("a run's inputs may hold 1 MiB together: commit larger ones as files".into()));
    }
    Ok(inputs)
}

pub(crate) fn owner(project: &str, person: &str) -> Owner {
    Owner { project: project.to_owned(), person: person.to_owned() }
}

fn author_or(given: Author, user: &str) -> Author {
    let or = |text: String, fallback: String| if text.trim().is_empty() { fallback } else { text };
    Author { name: or(given.name, user.to_owned()), email: or(given.email, format!("{user}@baton.invalid")) }
}
