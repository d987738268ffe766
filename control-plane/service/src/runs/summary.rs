//! What a run's log shows of an event.

use std::collections::BTreeMap;

use baton_engine::{Ballot, Decision, Event, NodeKey, NodeState, Nodes, Procedure, RunStatus};
use baton_store::events::Summary;

use crate::NodeChange;

/// `before` has the nodes that the event has read, and `after` those that it has changed.
pub(super) fn summary_of(
    event: &Event,
    procedure: &Procedure,
    status: RunStatus,
    before: &Nodes,
    after: &BTreeMap<NodeKey, NodeState>,
) -> Summary {
    let mut changes = Vec::new();
    for (&node, state) in after {
        let id = &procedure.name(node);
        let change = visible_part(id, state);
        if before.get(&node).is_none_or(|earlier| visible_part(id, earlier) != change) {
            changes.push(change);
        }
    }
    let (act, words) = act_of(event, procedure);
    let act = if words.is_empty() { act } else { format!("{act}: {words}") };
    Summary { status, changes, act }
}

/// What a person or a runner did with this event, to follow their name, and what they wrote with it.
pub(super) fn act_of(event: &Event, procedure: &Procedure) -> (String, String) {
    match event {
        Event::Started => ("started the run".to_owned(), String::new()),
        Event::Paused => ("paused the run".to_owned(), String::new()),
        Event::Resumed { raised } if raised.is_empty() => ("resumed the run".to_owned(), String::new()),
        Event::Resumed { raised } => (format!("resumed the run: {}", raised.join(", ")), String::new()),
        Event::Cancelled => ("cancelled the run".to_owned(), String::new()),
        Event::Signalled { name, .. } => (format!("sent the signal `{name}`"), String::new()),
        Event::Retried { node: None, reason } => ("retried the run".to_owned(), reason.clone()),
        Event::Retried { node: Some(node), reason } => (format!("retried `{}`", procedure.name(*node)), reason.clone()),
        Event::Answered { node, text, .. } => (format!("answered `{}`", procedure.name(*node)), text.clone()),
        Event::Moved { column, reason, overrides: false } => (format!("moved the card to {column}"), reason.clone()),
        Event::Moved { column, reason, .. } => (format!("moved the card to {column}, past its gates"), reason.clone()),
        Event::HandedOver { node, .. } => {
            (format!("changed the files of `{}` by hand", procedure.name(*node)), String::new())
        }
        Event::Landed(landing) => (format!("saw that {} was merged", landing.url), String::new()),
        Event::TaskChanged(_) => ("changed the task's criteria or subtasks".to_owned(), String::new()),
        Event::Checkpointed { ticket, .. } => {
            (format!("saved a checkpoint of `{}`", procedure.name(ticket.node)), String::new())
        }
        Event::Decided(Ballot { node, opinion, .. }) => {
            let verb = if opinion.decision == Decision::Pass { "approved" } else { "rejected" };
            (format!("{verb} `{}`", procedure.name(*node)), opinion.reason.clone())
        }
        _ => Default::default(),
    }
}

fn visible_part(id: &str, state: &NodeState) -> NodeChange {
    NodeChange {
        id: id.to_owned(),
        status: state.status,
        reason: state.reason.clone(),
        attempts: state.attempts,
        spend: state.spend,
        question: state.open_question(),
    }
}
