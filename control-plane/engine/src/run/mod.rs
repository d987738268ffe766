//! The state machine of a run.
//!
//! [`Run::apply`] is given only some of the run's nodes. When it needs others it halts and names
//! them, and the caller loads them and applies the same event again. So a transition reads what it
//! affects, however large the run, and still does no I/O.

mod decide;
mod deliver;
mod finish;
mod plan;
mod send_back;
mod start;
mod step;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::step::Step;
use crate::{
    Ending, Entry, Event, Job, NodeIndex, NodeState, NodeStatus, Object, Procedure, RunState, RunStatus, Ticket,
    Timestamp, Verdict, Workspace,
};

/// The nodes that the caller has loaded.
pub type Nodes = HashMap<NodeIndex, NodeState>;

/// What never changes in a run.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    pub id: &'a str,
    pub project: &'a str,
    pub procedure: &'a Procedure,
    pub inputs: &'a Object,
    pub base: &'a Workspace,
}

/// All that one event changes. The caller commits it whole or not at all.
#[derive(Debug, Clone, PartialEq)]
pub struct Transition {
    pub run: RunState,
    pub nodes: BTreeMap<NodeIndex, NodeState>,
    pub verdicts: Vec<Verdict>,
    pub effects: Vec<Effect>,
    /// For an event that ends a job, what its report meant.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Queue a job. `attempt` is its number if it is the node's own work, and not a merge before it.
    Dispatch { ticket: Ticket, attempt: Option<u32>, job: Job },
    /// Withdraw a job, or stop it if it runs.
    Stop { ticket: Ticket, reason: String },
    /// Send [`Event::TimeCame`] at this time.
    Wake { ticket: Ticket, at: Timestamp },
}

/// Why an event made no transition.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    /// Load these nodes, and apply the event again.
    Unloaded(Vec<NodeIndex>),
    /// The event answers a ticket that is no longer open.
    Stale,
    Refused(Refusal),
}

/// Why a person's request cannot be met.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the run has already ended: its status is {0}")]
    Ended(RunStatus),
    #[error("`{node}` does not wait for a decision: its status is {status}")]
    NotAsking { node: String, status: NodeStatus },
    #[error("`{node}` has moved on since it asked that: look at the change again, then decide")]
    QuestionChanged { node: String },
    #[error("a rejection needs a reason, which is the feedback for the next try")]
    NoReason,
}

impl Run<'_> {
    /// Every node as it is before [`Event::Started`], in the SOP's order.
    pub fn initial_nodes(&self) -> impl Iterator<Item = NodeState> {
        let sop = &self.procedure.sop;
        let needs = |node| sop.graph.needs(node).len() as u32;
        (0..sop.nodes.len()).map(move |node| NodeState { needs_left: needs(node), ..NodeState::default() })
    }

    pub fn apply(&self, state: &RunState, nodes: &Nodes, entry: &Entry) -> Result<Transition, Halt> {
        let mut step = Step::new(*self, state, nodes, entry);
        match &entry.event {
            Event::Started => step.start_run()?,
            Event::Unplaced { ticket, reason } => step.note_unplaced(*ticket, reason)?,
            Event::JobAccepted { ticket } => step.accept_job(*ticket)?,
            Event::JobEnded { ticket, report } => step.end_job(*ticket, report)?,
            Event::TimeCame { ticket } => step.time_came(*ticket)?,
            Event::Decided { node, question, decision, reason } => step.decide(*node, *question, *decision, reason)?,
            Event::Spent { node, spend } => step.spend(*node, *spend)?,
            Event::Cancelled => step.cancel_run()?,
        }
        step.start_ready_nodes()?;
        step.conclude()
    }

    /// The distinct workspaces at the front of the run, whose merge is its work so far.
    /// `nodes` are all of its nodes, in order.
    pub fn frontier(&self, nodes: &[NodeState]) -> Vec<Workspace> {
        let graph = &self.procedure.sop.graph;
        let is_front = |node: NodeIndex| graph.dependents(node).iter().all(|&next| nodes[next].work().is_none());
        let fronts = nodes.iter().enumerate().filter(|(node, _)| is_front(*node));
        distinct(fronts.filter_map(|(_, state)| state.work()))
    }
}

fn distinct<'a>(workspaces: impl Iterator<Item = &'a Workspace>) -> Vec<Workspace> {
    let mut seen = HashSet::new();
    workspaces.filter(|workspace| seen.insert(*workspace)).cloned().collect()
}

/// Up to a few names, for a sentence.
fn listed(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown = names[..names.len().min(SHOWN)].join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
