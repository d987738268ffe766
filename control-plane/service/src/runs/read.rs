//! Reading runs.

use std::sync::Arc;

use baton_engine::{Artifact, NodeIndex, NodeState, Verdict};
use baton_sop::{Node, names};
use baton_store::Reader;

use super::pins::Pinned;
use super::{LockedRun, no_run};
use crate::access::{Action, project_or_default};
use crate::{Caller, ControlPlane, Delivery, Error, NodeAttempt, Page, PageRequest, Result, Run, RunSpec};

/// A run as it was at one moment.
pub struct RunView {
    pub row: Run,
    pub(crate) pinned: Arc<Pinned>,
}

pub struct NodeView {
    pub index: NodeIndex,
    pub state: NodeState,
    pub attempts: Vec<NodeAttempt>,
    pub verdicts: Vec<Verdict>,
}

impl RunView {
    pub fn spec(&self) -> &RunSpec {
        &self.pinned.spec
    }

    pub fn node(&self, index: NodeIndex) -> &Node {
        self.pinned.procedure.sop.node(index)
    }
}

impl From<LockedRun> for RunView {
    fn from(LockedRun { row, pinned }: LockedRun) -> Self {
        Self { row, pinned }
    }
}

impl ControlPlane {
    /// The run, if it exists and the caller may use its project.
    pub(crate) async fn readable_run(&self, caller: &Caller, id: &str) -> Result<RunView> {
        let view = {
            let mut db = self.store.read().await?;
            let row = db.run(id).await?.ok_or_else(|| no_run(id))?;
            self.view_of(&mut db, row).await?
        };
        self.authorize(caller, Action::UseProject(&view.row.project)).await?;
        Ok(view)
    }

    pub(super) async fn view_of(&self, db: &mut Reader, row: Run) -> Result<RunView> {
        Ok(RunView { pinned: self.pins.of(db, &row).await?, row })
    }

    pub async fn run(
        &self,
        caller: &Caller,
        id: &str,
        page: PageRequest,
    ) -> Result<(RunView, Vec<Delivery>, Page<NodeView>)> {
        let mut view = self.readable_run(caller, id).await?;
        let start = match page.token.as_str() {
            "" => 0,
            token => view.pinned.procedure.sop.index_of(token).ok_or_else(|| page.bad_token())? + 1,
        };
        let range = start..start + page.limit() + 1;

        // Read again, so that the run and its nodes are from one moment.
        let mut db = self.store.read().await?;
        view.row = db.run(id).await?.ok_or_else(|| no_run(id))?;
        let states = db.nodes(id, range.clone()).await?;
        let view_of = |(index, state)| NodeView { index, state, attempts: Vec::new(), verdicts: Vec::new() };
        let mut nodes: Vec<_> = range.clone().zip(states).map(view_of).collect();
        for found in db.node_attempts(id, range.clone()).await? {
            if let Some(ticket) = found.attempt.ticket() {
                nodes[ticket.node - start].attempts.push(found);
            }
        }
        for verdict in db.verdicts(id, range).await? {
            nodes[verdict.node - start].verdicts.push(verdict);
        }
        let nodes = page.cut(nodes, |node| view.node(node.index).id.clone());
        Ok((view, db.deliveries(id).await?, nodes))
    }

    pub async fn runs(&self, caller: &Caller, project: &str, page: PageRequest) -> Result<Page<Run>> {
        let project = project_or_default(project);
        self.authorize(caller, Action::UseProject(project)).await?;
        let mut db = self.store.read().await?;
        let last = match page.token.as_str() {
            "" => None,
            token => Some(db.run(token).await?.ok_or_else(|| page.bad_token())?),
        };
        let runs = db.runs_before(project, last.as_ref(), page.limit() + 1).await?;
        Ok(page.cut(runs, |run| run.id.clone()))
    }

    /// An artifact of the node's latest attempt that has ended, and the project that has its blob.
    pub async fn artifact(&self, caller: &Caller, run: &str, node: &str, name: &str) -> Result<(Artifact, String)> {
        let view = self.readable_run(caller, run).await?;
        let index = view.pinned.index_of(node)?;
        let declared: Vec<_> = view.node(index).process().iter().flat_map(|process| process.artifacts.keys()).collect();
        if !declared.iter().any(|declared| *declared == name) {
            let suggestion = names::suggest(name, declared.into_iter().map(String::as_str));
            return Err(Error::NotFound(format!("`{node}` has no artifact `{name}`: {suggestion}")));
        }
        let attempts = self.store.read().await?.node_attempts(run, index..index + 1).await?;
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
