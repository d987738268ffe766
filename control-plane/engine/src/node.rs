//! The record of one node, or of one instance.

use std::ops::Range;
use std::time::Duration;

use baton_sop::{Panel, Voter};
use serde::{Deserialize, Serialize};

use crate::placement::Pick;
use crate::{
    Artifact, Checkpoint, Conversation, Gate, Handover, NodeKey, NodeStatus, Purpose, Question, Reply, Returned,
    Snapshot, Spend, Wait, Workspace,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeState {
    pub status: NodeStatus,
    pub reason: String,
    /// How many attempts runners have accepted, in all rounds.
    pub attempts: u32,
    pub spend: Spend,
    /// The number of the latest ticket.
    pub ticket: u32,
    /// The runs that it has called, oldest first.
    pub child_runs: Vec<String>,
    pub round: Round,
    /// What the latest ticket is for, until it is answered.
    pub(crate) wait: Option<Wait>,
    /// The count of the run's tally that it is in.
    pub(crate) counted_as: NodeStatus,
    pub(crate) needs_left: u32,
    /// How often this node has sent work back.
    pub(crate) send_backs: u32,
    /// The length of its longest list in any round. So many instances have a record.
    pub(crate) instances: u32,
    pub(crate) lock: Option<Lock>,
    /// Those of a merge's target branches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) merge_locks: Vec<Lock>,
    /// The requests for changes that it has sent work back for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) heard_objections: Vec<String>,
    /// What its agent ran on last.
    pub(crate) pick: Option<Box<Pick>>,
}

/// What a node forgets when a new round begins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// What the node starts from, once that is merged.
    pub input: Option<Workspace>,
    /// What it made, once it has succeeded.
    pub result: Option<Snapshot>,
    /// An instance's `item`.
    pub item: Option<serde_json::Value>,
    /// Set once its needs have let it start.
    pub(crate) given: Option<Handover>,
    /// Set once its dependents were told of its end. An approval that has opened again is waiting, and still settled.
    pub(crate) settled: Option<Settled>,
    /// Those of its last attempt, whatever the outcome.
    pub(crate) artifacts: Vec<Artifact>,
    /// Files of `input` that hold conflict markers.
    pub(crate) conflicts: Vec<String>,
    /// Files in which a merge or a delivery met a conflict that the node cannot resolve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<String>,
    /// As the role of its latest attempt says.
    pub(crate) must_execute: bool,
    pub(crate) failures: u32,
    pub(crate) losses: u32,
    pub(crate) fan: Option<Fan>,
    /// For a `join` that may go on early: its needs that a new round has reset, until one of them has ended.
    pub(crate) renewed_needs: Vec<NodeKey>,
    /// The later instances that start from this one.
    pub(crate) followers: Vec<NodeKey>,
    /// Set on the target of a send-back, until it has passed again.
    pub(crate) rework: Option<Rework>,
    /// What such a target had made before.
    pub(crate) previous: Option<Snapshot>,
    /// Set on a node whose send-back changed nothing: the reason that it gave.
    pub(crate) unheeded: Option<String>,
    /// What an attempt had done that did not end by itself.
    pub(crate) checkpoint: Option<Checkpoint>,
    /// What its agent has asked, and was told.
    pub(crate) replies: Vec<Reply>,
    /// What its child run gave, until that is merged.
    pub(crate) returned: Option<Returned>,
    /// Its rejection, if it had nowhere to send the work.
    pub(crate) rejection: Option<Rejection>,
    /// All that people have passed at this node, or that its script has passed again for a merge.
    pub(crate) approved: Vec<Workspace>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_consent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) merging: Option<Box<Merging>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recheck: Option<Box<Recheck>>,
}

impl Round {
    pub(crate) fn is_unwatched(&self) -> bool {
        self.merging.as_ref().is_some_and(|merging| merging.unwatched)
    }
}

/// How far a merge has got that could not be made at once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Merging {
    /// Its input with what others have pushed.
    pub merged: Option<Workspace>,
    /// How often they did.
    pub moves: u32,
    /// How often the forge has not merged it since.
    pub refusals: u32,
    /// The pauses after all refusals, added up.
    pub refused_for: Duration,
    /// Set from when it has taken in a push to its pull request until that has met what a wait before it asked for.
    pub unwatched: bool,
}

/// Set on a script that has passed, while it runs again on a merge's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recheck {
    pub delivery: NodeKey,
    pub own_input: Workspace,
    pub log_tail: String,
}

impl NodeState {
    /// The question that the node waits to have answered.
    pub fn question(&self) -> Option<&str> {
        match &self.wait {
            Some(Wait::Person(question)) => Some(&question.text),
            _ => None,
        }
    }

    /// Whether it asks because it could not pass by itself, and not for an approval.
    pub fn asks_for_help(&self) -> bool {
        matches!(self.wait, Some(Wait::Person(Question { purpose: Purpose::Overrule { .. }, .. })))
    }

    pub fn open_question(&self) -> Option<OpenQuestion> {
        let Some(Wait::Person(question)) = &self.wait else { return None };
        let kind = match question.purpose {
            Purpose::Approve | Purpose::ApproveAgain { .. } | Purpose::Deliver => QuestionKind::Approval,
            Purpose::Reply => QuestionKind::Answer,
            Purpose::Overrule { .. } => QuestionKind::Help,
            Purpose::Consent => QuestionKind::Consent,
        };
        Some(OpenQuestion { number: self.ticket, text: self.question()?.to_owned(), kind })
    }

    /// Those who have approved, while they are too few.
    pub fn votes(&self) -> &[Voter] {
        match &self.wait {
            Some(Wait::Person(question)) => &question.votes,
            _ => &[],
        }
    }

    /// Whether it waits for this person in particular, and not for just any member.
    pub fn calls_on(&self, voter: &Voter, is_owner: bool) -> bool {
        let Some(Wait::Person(Question { panels, votes, .. })) = &self.wait else { return false };
        let has_a_say = |panel: &Panel| panel.counts(voter) && (is_owner || *panel != Panel::default());
        panels.iter().any(has_a_say) && votes.iter().all(|earlier| earlier.name != voter.name)
    }

    /// Whether its agent asks.
    pub fn asks_for_reply(&self) -> bool {
        matches!(self.wait, Some(Wait::Person(Question { purpose: Purpose::Reply, .. })))
    }

    /// The signal that it waits for.
    pub fn signal(&self) -> Option<&str> {
        match &self.wait {
            Some(Wait::Signal(name)) => Some(name),
            _ => None,
        }
    }

    /// Whether it still waits for the forge's reply to this ticket.
    pub fn awaits_forge(&self, ticket: u32) -> bool {
        self.ticket == ticket && matches!(self.wait, Some(Wait::Forge { .. } | Wait::PullRequest { .. }))
    }

    /// The length of a `for_each` node's list, once that is known.
    pub fn instance_count(&self) -> Option<u32> {
        self.round.fan.as_ref().map(|fan| fan.count)
    }

    /// The files that the node asks about, or hands on, or else was given.
    pub fn work(&self) -> &[Workspace] {
        let Round { input, settled, checkpoint, .. } = &self.round;
        let kept = checkpoint.as_ref().and_then(|checkpoint| checkpoint.workspace.as_ref());
        match (&self.wait, settled) {
            (Some(Wait::Person(Question { purpose: Purpose::Overrule { result: Some(result) }, .. })), _) => {
                std::slice::from_ref(&result.workspace)
            }
            (None, Some(settled)) if settled.standing == Standing::Succeeded => &settled.handover.workspaces,
            _ => kept.map_or(input.as_slice(), std::slice::from_ref),
        }
    }

    /// For a node that asks because the files have changed: those that were approved last.
    pub fn approved_before(&self) -> Option<&Workspace> {
        let Some(Wait::Person(Question { purpose, .. })) = &self.wait else { return None };
        let mut gates = self.round.given.iter().flat_map(|given| &given.gates);
        match purpose {
            Purpose::ApproveAgain { .. } => self.round.approved.last(),
            Purpose::Deliver => {
                gates.find_map(|gate| if let Gate::Foreign { approved, .. } = gate { approved.last() } else { None })
            }
            _ => None,
        }
    }

    pub(crate) fn standing(&self) -> Option<Standing> {
        self.round.settled.as_ref().map(|settled| settled.standing)
    }

    pub(crate) fn conversation(&self) -> Option<&Conversation> {
        let interrupted = self.round.checkpoint.as_ref().and_then(|checkpoint| checkpoint.conversation.as_ref());
        interrupted.or(self.round.previous.as_ref().and_then(|previous| previous.conversation.as_ref()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settled {
    pub standing: Standing,
    pub handover: Handover,
}

/// What a node's end counts as for those that need it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Succeeded,
    /// It was not wanted, and is left out of joins.
    Omitted,
    /// It failed, or lies behind a failure.
    Broken,
}

/// The progress of a `for_each` node's instances.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fan {
    pub count: u32,
    /// The positions that wait for their turn, last first.
    pub unstarted: Vec<Range<u32>>,
    pub ended: u32,
    pub succeeded: u32,
    /// After a send-back: whether any instance has made something else than before.
    pub has_changed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lock {
    pub name: String,
    /// That with which it was asked for.
    pub ticket: u32,
    pub is_held: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub(crate) reason: String,
    /// Findings and output, as paragraphs.
    pub(crate) details: String,
    pub(crate) judged: Workspace,
    /// Files of `judged` that hold conflict markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) conflicts: Vec<String>,
}

impl Rejection {
    pub fn bare(reason: impl Into<String>, judged: Workspace) -> Self {
        Self { reason: reason.into(), details: String::new(), judged, conflicts: Vec::new() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rework {
    pub feedback: String,
    /// The files to start from, if not those of its needs.
    pub start: Option<Workspace>,
    /// Files of `start` that hold conflict markers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<String>,
    /// A person's retry has none.
    pub critic: Option<Critic>,
}

/// The node that sent the work back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Critic {
    pub node: NodeKey,
    pub reason: String,
}

/// What a node asks a person, as they see it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenQuestion {
    /// That of its ticket.
    pub number: u32,
    pub text: String,
    pub kind: QuestionKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    Approval,
    Answer,
    Help,
    Consent,
}
