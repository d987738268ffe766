//! The state machine of a run.
//!
//! [`Run::apply`] is given only some of the run's nodes. When it needs others it halts and names
//! them, and the caller loads them and applies the same event again. So a transition reads what it
//! affects, however large the run, and still does no I/O.

mod assign;
mod call;
mod choose;
mod conclude;
mod consent;
mod decide;
mod deliver;
mod fan;
mod finish;
mod forge;
mod hand_over;
mod interrupt;
mod join;
mod jump;
mod land;
mod lock;
mod merge;
mod plan;
mod recheck;
mod retry;
mod round;
mod send_back;
mod settle;
mod start;
mod steer;
mod step;
mod task;
mod wait;
mod waive;
mod watch;

use std::collections::{BTreeMap, HashMap};

use baton_sop::TaskFacts;

use self::step::Step;
use crate::{
    ChildRun, Ending, Entry, Event, ForgeRequest, Homes, Inheritance, Job, News, NodeKey, NodeState, NodeStatus,
    Object, Procedure, Resumption, RunState, RunStatus, Ticket, Timestamp, Verdict, Workspace, distinct,
};

/// The nodes that the caller has loaded.
pub type Nodes = HashMap<NodeKey, NodeState>;

static NO_HOMES: Homes = Homes::new();

/// What never changes in a run.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    pub id: &'a str,
    pub project: &'a str,
    pub procedure: &'a Procedure,
    pub inputs: &'a Object,
    pub base: &'a Workspace,
    pub homes: &'a Homes,
    /// Set if another run called it.
    pub inheritance: Option<&'a Inheritance>,
    /// As it was at the start.
    pub task: Option<&'a TaskFacts>,
    /// Work that its first nodes start from, merged with the base.
    pub to_merge: &'a [Workspace],
    /// What its first nodes start from, in place of the base.
    pub resumes: Option<&'a Resumption>,
    /// The user who is asked before any of its nodes acts outside.
    pub consenter: Option<&'a str>,
    pub is_by_maintainer: bool,
}

/// All that one event changes. The caller commits it whole or not at all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Transition {
    pub run: RunState,
    pub nodes: BTreeMap<NodeKey, NodeState>,
    pub verdicts: Vec<Verdict>,
    pub effects: Vec<Effect>,
    /// The nodes that work was sent back to.
    pub sent_back: Vec<NodeKey>,
    /// For an event that ends a job, what its report meant.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Queue a job. `attempt` is its number if it is the node's own work, and not a merge.
    Dispatch {
        ticket: Ticket,
        attempt: Option<u32>,
        job: Job,
    },
    /// Withdraw a job, or stop it if it runs.
    Stop {
        ticket: Ticket,
        reason: String,
    },
    /// Send [`Event::TimeCame`] at this time.
    Wake {
        ticket: Ticket,
        at: Timestamp,
    },
    /// Send [`Event::LockGranted`] when it is this ticket's turn.
    Lock {
        ticket: Ticket,
        name: String,
    },
    /// Free the lock, or leave its queue.
    Unlock {
        ticket: Ticket,
    },
    /// Start a run, and send its news as [`Event::ChildMoved`].
    Call {
        ticket: Ticket,
        child: Box<ChildRun>,
    },
    TellChild {
        ticket: Ticket,
        event: Event,
    },
    TellCaller(News),
    /// Send [`Event::ForgeReplied`] for as long as the ticket is open.
    AskForge {
        ticket: Ticket,
        request: ForgeRequest,
    },
}

/// Why an event made no transition.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    /// Load these nodes, which are in order, and apply the event again.
    Unloaded(Vec<NodeKey>),
    /// The event answers a ticket that is no longer open, or asks for what is so already.
    Stale,
    Refused(Refusal),
}

/// Why a person's request cannot be met.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("the run has already ended: its status is {0}")]
    Ended(RunStatus),
    #[error("`{node}` asks nothing of a person: its status is {status}, and `baton status` says why")]
    NotAsking { node: String, status: NodeStatus },
    #[error("`{node}` has called a run, and what waits is decided there: see `baton status {run}`")]
    InChild { node: String, run: String },
    #[error("`{0}` has instances: name one, such as `{0}[0]`")]
    HasInstances(String),
    #[error("`{node}` has moved on since it asked that: look at the change again, then decide")]
    QuestionChanged { node: String },
    #[error("`{node}` asks a question, and needs no decision: baton answer {run} {node} \"…\"")]
    WantsReply { run: String, node: String },
    #[error("`{0}` waits for a decision, and has asked nothing: use `baton approve` or `baton reject`")]
    WantsDecision(String),
    #[error("the answer is empty")]
    NoReply,
    #[error("a rejection needs a reason, which is the feedback for the next try")]
    NoReason,
    #[error("only a person can decide this")]
    NotAPerson,
    #[error("{user} cannot decide `{node}`: it needs {needs}")]
    NotAnApprover { node: String, user: String, needs: String },
    #[error("you have approved `{0}` already: it waits for others")]
    ApprovedAlready(String),
    #[error("`{node}` cannot send the work back to `{to}`: name a node that comes before it and is no delivery")]
    NoWayBack { node: String, to: String },
    #[error("no node of this run waits for a signal `{name}`: {suggestion}")]
    UnknownSignal { name: String, suggestion: String },
    #[error("the run already keeps {0} signals that no node has waited for")]
    TooManySignals(usize),
    #[error("no node has failed: name the one to run again")]
    NothingToRetry,
    #[error("`{node}` has not had its turn ({why}): retry a node before it")]
    NotReached { node: String, why: String },
    #[error("this run has ended, and its caller has gone on without it: retry the node that called it")]
    EndedChild,
    #[error("the run takes changes only while it is paused or has failed: baton pause {0}")]
    NotStopped(String),
    #[error("`{0}` has other files by now than the shell was given: open another shell on it")]
    OtherFiles(String),
    #[error("the task's SOP has no column `{column}`: {suggestion}")]
    NoColumn { column: String, suggestion: String },
    #[error("the card is in {0} already")]
    InColumnAlready(String),
    #[error("moving a card back, or past a gate, needs a reason: pass `--reason`")]
    UnexplainedMove,
    #[error("nothing has run in {0} that could take the work back")]
    NothingInColumn(String),
    #[error("`{0}` has no verdict on the present work: wait for it or give it, or have a maintainer pass `--override`")]
    NoVerdict(String),
    #[error("`{0}` has not finished: wait for it, or have a maintainer pass `--override`")]
    Unfinished(String),
    #[error("only a delivery lies between, and the card moves on once that has been made")]
    OnlyDeliveries,
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<'a> Run<'a> {
    /// One that nothing has called, and that has no task.
    pub fn alone(
        id: &'a str,
        project: &'a str,
        procedure: &'a Procedure,
        inputs: &'a Object,
        base: &'a Workspace,
    ) -> Self {
        Self {
            id,
            project,
            procedure,
            inputs,
            base,
            homes: &NO_HOMES,
            inheritance: None,
            task: None,
            to_merge: &[],
            resumes: None,
            consenter: None,
            is_by_maintainer: false,
        }
    }

    /// Every node as it is before [`Event::Started`], in the SOP's order.
    pub fn initial_nodes(&self) -> impl Iterator<Item = (NodeKey, NodeState)> {
        let needs = |key| self.procedure.needs(key).count() as u32;
        self.procedure.keys().map(move |key| (key, NodeState { needs_left: needs(key), ..NodeState::default() }))
    }

    pub fn apply(&self, state: &RunState, nodes: &Nodes, entry: &Entry) -> Result<Transition, Halt> {
        let mut step = Step::new(*self, state, nodes, entry);
        match &entry.event {
            Event::Started => step.start_run()?,
            Event::JobAccepted { ticket, pick } => step.accept_job(*ticket, pick.clone())?,
            Event::Checkpointed { ticket, checkpoint } => step.keep_checkpoint(*ticket, checkpoint)?,
            Event::JobEnded { ticket, report } => step.end_job(*ticket, report)?,
            Event::TimeCame { ticket } => step.time_came(*ticket)?,
            Event::LockGranted { ticket } => step.take_lock(*ticket)?,
            Event::OutOfBudget { ticket, reason, until } => step.wait_for_budget(*ticket, reason, *until)?,
            Event::ChildMoved { ticket, run, sequence, news } => step.hear_child(*ticket, run, *sequence, news)?,
            Event::ForgeReplied { ticket, reply } => step.hear_forge(*ticket, reply)?,
            Event::Landed(landing) => step.land(landing)?,
            Event::Decided(answer) => step.decide(answer)?,
            Event::Answered { node, question, text } => step.reply(*node, *question, text.trim())?,
            Event::Signalled { name, request } => step.signal(name, request.as_ref())?,
            Event::Spent { node, spend } => step.spend(*node, *spend)?,
            Event::Paused => step.pause()?,
            Event::Resumed { .. } => step.resume()?,
            Event::Retried { node, reason } => step.retry_nodes(*node, reason.trim())?,
            Event::HandedOver { node, before, after } => step.hand_over(*node, before, after)?,
            Event::Moved { column, reason, overrides } => step.jump(column, reason.trim(), *overrides)?,
            Event::TaskChanged(change) => step.change_task(change)?,
            Event::Cancelled | Event::Withdrawn => step.cancel_run()?,
        }
        step.start_ready_nodes()?;
        step.conclude(state.status)
    }

    /// The distinct workspaces at the front of the run, whose merge is its work so far.
    /// `nodes` are all of its nodes and instances.
    pub fn frontier(&self, nodes: &BTreeMap<NodeKey, NodeState>) -> Vec<Workspace> {
        let with_instances = |key: NodeKey| nodes.range(key..NodeKey::from(key.index() + 1));
        let work_of = |key| with_instances(key).flat_map(|(_, state)| state.work());
        // Backwards, so that a node that was skipped passes on what is known of those after it.
        let mut is_overtaken = vec![false; self.procedure.sop.nodes.len()];
        for index in self.procedure.sop.graph.order().into_iter().rev() {
            let is_ahead = |next: NodeKey| is_overtaken[next.index()] || work_of(next).next().is_some();
            is_overtaken[index] = self.procedure.dependents(index.into()).any(is_ahead);
        }
        distinct(self.procedure.keys().filter(|key| !is_overtaken[key.index()]).flat_map(work_of))
    }

    /// With as much as it has done, however it has ended. `nodes` are as for [`Self::frontier`].
    pub fn resumption(&self, nodes: &BTreeMap<NodeKey, NodeState>) -> Resumption {
        let Resumption { workspaces, conversation } = self.resumes.cloned().unwrap_or_default();
        let first = nodes.get(&NodeKey::FIRST);
        let finished = first.and_then(|state| state.round.result.as_ref()?.conversation.as_ref());
        Resumption {
            workspaces: Some(self.frontier(nodes)).filter(|work| !work.is_empty()).unwrap_or(workspaces),
            conversation: finished.or(first.and_then(NodeState::conversation)).cloned().or(conversation),
        }
    }
}

/// Up to a few names, for a sentence.
pub(crate) fn listed(names: &[String]) -> String {
    const SHOWN: usize = 10;
    let shown = names[..names.len().min(SHOWN)].join(", ");
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
