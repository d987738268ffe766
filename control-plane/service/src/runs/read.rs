//! Reading runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use baton_engine::{Artifact, NodeKey, NodeState, Verdict};
use baton_sop::{Node, Sop, names};
use baton_store::Reader;
use baton_store::specs::RunSpec;

use super::pins::Pinned;
use super::{LockedRun, no_run, run_named};
use crate::access::{Action, Right, project_or_default};
use crate::fleet::{self, Delay};
use crate::retention::check_snapshots;
use crate::{Caller, ControlPlane, Delivery, Error, NodeAttempt, Page, PageRequest, Result, Run};

/// A run as it was at one moment.
pub struct RunView {
    pub row: Run,
    pub(crate) pinned: Arc<Pinned>,
}

pub struct NodeView {
    pub key: NodeKey,
    pub state: NodeState,
    pub attempts: Vec<NodeAttempt>,
    pub verdicts: Vec<Verdict>,
}

impl RunView {
    pub fn spec(&self) -> &RunSpec {
        &self.pinned.spec
    }

    pub fn node(&self, key: NodeKey) -> &Node {
        self.pinned.procedure.node(key)
    }

    pub fn sop(&self) -> &Sop {
        &self.pinned.procedure.sop
    }

    pub fn name(&self, key: NodeKey) -> String {
        self.pinned.procedure.name(key)
    }
}

impl From<LockedRun> for RunView {
    fn from(LockedRun { row, pinned }: LockedRun) -> Self {
        Self { row, pinned }
    }
}

impl ControlPlane {
    /// The run, if it exists and the caller may read it.
    pub(crate) async fn readable_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        let view = {
            let mut db = self.store.read().await?;
            let row = db.run(id).await?.filter(|run| !run.is_keeper()).ok_or_else(|| no_run(id))?;
            self.view_of(&mut db, row).await?
        };
        caller.authorize(Action::In(&view.row.project, Right::ReadRuns))?;
        let is_own = match caller {
            Caller::Sandbox { family, .. } => *family == view.row.family,
            _ => view.row.started_by == caller.name(),
        };
        if let Some(turn) = view.spec().turn.as_ref().filter(|_| !is_own) {
            // A fork has the turns that it began with.
            let chats = self.store.read().await?.chats_with_run(&view.row.family).await?;
            if !chats.iter().any(|chat| caller.may_read(chat)) {
                self.readable_chat(caller, &turn.chat).await?;
            }
        }
        Ok(view)
    }

    /// The run, if the caller has this right in its project.
    pub(crate) async fn run_for(&self, caller: &Caller, id: &str, right: Right) -> Result<RunView> {
        let view = self.readable_run(caller, id).await?;
        caller.authorize(Action::In(&view.row.project, right)).map(|()| view)
    }

    pub(crate) async fn steerable_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        let view = self.run_for(caller, id, Right::StartRuns).await?;
        if view.row.started_by != caller.name() {
            caller.authorize(Action::In(&view.row.project, Right::SteerAnyRun))?;
        }
        Ok(view)
    }

    /// That of a node, or of an instance that the run has made.
    pub(crate) async fn key_of(&self, view: &RunView, name: &str) -> Result<NodeKey> {
        let procedure = &view.pinned.procedure;
        let missing = |remedy: String| Error::NotFound(format!("the run has no node `{name}`: {remedy}"));
        let key = procedure
            .key_of(name)
            .ok_or_else(|| missing(names::suggest(name, procedure.sop.nodes.keys().map(String::as_str))))?;
        if key.position().is_some() && self.store.read().await?.node(&view.row.id, key).await?.is_none() {
            return Err(missing(format!("`baton status {}` lists the instances", view.row.id)));
        }
        Ok(key)
    }

    pub(crate) async fn view_of(&self, db: &mut Reader, row: Run) -> Result<RunView> {
        Ok(RunView { pinned: self.pins.of(db, &row).await?, row })
    }

    pub async fn run(
        &self,
        caller: &Caller,
        id: &str,
        page: PageRequest,
    ) -> Result<(RunView, Vec<Delivery>, Page<NodeView>)> {
        let mut view = self.readable_run(caller, id).await?;
        let last = match page.token.as_str() {
            "" => None,
            token => Some(view.pinned.procedure.key_of(token).ok_or_else(|| page.bad_token())?),
        };

        // Read again, so that the run and its nodes are from one moment.
        let mut db = self.store.read().await?;
        view.row = run_named(&mut db, id).await?;
        let view_of = |(key, state)| (key, NodeView { key, state, attempts: Vec::new(), verdicts: Vec::new() });
        let mut nodes: BTreeMap<_, _> =
            db.nodes_after(id, last, page.limit() + 1).await?.into_iter().map(view_of).collect();
        let keys =
            nodes.keys().next().copied().unwrap_or_default()..=nodes.keys().next_back().copied().unwrap_or_default();
        for found in db.node_attempts(id, keys.clone()).await? {
            if let Some(node) = found.attempt.ticket().and_then(|ticket| nodes.get_mut(&ticket.node)) {
                node.attempts.push(found);
            }
        }
        for Delay { node, reason, .. } in
            fleet::delays(&mut db, id, keys.clone(), nodes.len(), self.store.now()).await?
        {
            if let Some(node) = nodes.get_mut(&node) {
                node.state.reason = reason;
            }
        }
        for verdict in db.verdicts(id, keys).await? {
            if let Some(node) = nodes.get_mut(&verdict.node) {
                node.verdicts.push(verdict);
            }
        }
        let nodes = page.cut(nodes.into_values().collect(), |node| view.name(node.key));
        Ok((view, db.deliveries(id).await?, nodes))
    }

    pub async fn runs(&self, caller: &Caller, project: &str, sop: &str, page: PageRequest) -> Result<Page<Run>> {
        let project = project_or_default(project);
        caller.authorize(Action::In(project, Right::ReadRuns))?;
        let mut db = self.store.read().await?;
        let last = match page.token.as_str() {
            "" => None,
            token => Some(db.run(token).await?.ok_or_else(|| page.bad_token())?),
        };
        let runs = db.runs_before(project, sop, last.as_ref(), page.limit() + 1).await?;
        Ok(page.cut(runs, |run| run.id.clone()))
    }

    /// An artifact of the node's latest attempt that has ended, and the project that has its blob.
    pub async fn artifact(&self, caller: &Caller, run: &str, node: &str, name: &str) -> Result<(Artifact, String)> {
        let view = self.readable_run(caller, run).await?;
        check_snapshots(&view.row)?;
        let key = self.key_of(&view, node).await?;
        let declared: Vec<_> = view.node(key).process().iter().flat_map(|process| process.artifacts.keys()).collect();
        if !declared.iter().any(|declared| *declared == name) {
            let suggestion = names::suggest(name, declared.into_iter().map(String::as_str));
            return Err(Error::NotFound(format!("`{node}` has no artifact `{name}`: {suggestion}")));
        }
        let attempts = self.store.read().await?.node_attempts(run, key..=key).await?;
        let Some(latest) = attempts.into_iter().rev().find_map(|found| found.attempt.result) else {
            return Err(Error::NotFound(format!("no attempt of `{node}` has ended yet")));
        };
        match latest.artifacts.into_iter().find(|artifact| artifact.name == name) {
            Some(artifact) => Ok((artifact, view.row.project)),
            None => {
                Err(Error::NotFound(format!("the last attempt of `{node}` left no `{name}`: {}", latest.ending.reason)))
            }
        }
    }
}
