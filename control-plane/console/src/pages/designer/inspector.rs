//! An SOP's graph, and the controls that change one of its nodes.

use axum::http::StatusCode;
use baton_proto::v1::Mistake;
use baton_sop::{Edit, EditError, Kind, Outline, OutlinedNode};
use maud::{Markup, html};
use serde::Deserialize;

use crate::problem::{Problem, Result};
use crate::view::forms::lines;
use crate::view::graph::{self, Flow, Vertex};

/// Of the chosen node. A control's `data-` attributes are its fields.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Change {
    Look,
    /// A node after it.
    Add {
        kind: String,
    },
    Remove,
    Rename {
        value: String,
    },
    Need {
        other: String,
        value: Switch,
    },
    SendBack {
        value: String,
    },
    Set {
        key: String,
        #[serde(deserialize_with = "lines")]
        value: String,
    },
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Switch {
    True,
    False,
}

impl Change {
    /// Returns the new text, and the node to choose in it.
    pub fn apply(self, text: String, id: String) -> Result<(String, String)> {
        // A text that is no YAML yet can still be looked at.
        let outline = || Outline::of(text.as_bytes()).ok_or(EditError::NotYaml);
        let mut chosen = id.clone();
        let given = |value: String| Some(value).filter(|value| !value.is_empty());
        let edit = match self {
            Self::Look => return Ok((text, id)),
            Self::Remove => Edit::Remove { id },
            Self::Add { kind } => {
                let kind = kind.parse().map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "there is no such kind"))?;
                let outline = outline()?;
                chosen = free_name(&outline, kind);
                let before = outline.node(&id).or(outline.nodes.first().filter(|_| outline.nodes.len() == 1));
                Edit::Add { id: chosen.clone(), kind, needs: Vec::from_iter(before.map(|node| node.id.clone())) }
            }
            Self::Rename { value } => {
                chosen = value.trim().to_owned();
                Edit::Rename { id, to: chosen.clone() }
            }
            Self::Need { other, value } => {
                let mut needs = outline()?.node(&id).map(|node| node.needs.clone()).unwrap_or_default();
                needs.retain(|need| *need != other);
                needs.extend((value == Switch::True).then_some(other));
                Edit::SetNeeds { id, needs }
            }
            Self::SendBack { value } => Edit::SendBack { id, to: given(value) },
            // Without it, the node would be of no kind.
            Self::Set { key, value } if key.parse::<Kind>().is_ok() => Edit::SetText { id, key, text: Some(value) },
            Self::Set { key, value } => Edit::SetText { id, key, text: given(value) },
        };
        Ok((edit.apply(&text)?, chosen))
    }
}

fn free_name(outline: &Outline, kind: Kind) -> String {
    let numbered = (2..).map(|number| format!("{}_{number}", kind.key()));
    [kind.key().to_owned()].into_iter().chain(numbered).find(|name| outline.node(name).is_none()).unwrap_or_default()
}

pub fn of(outline: &Outline, chosen: &str, mistakes: &[Mistake]) -> Markup {
    let at_fault = |mistake: &Mistake| outline.nodes.iter().rfind(|node| node.line <= mistake.line as usize);
    let faulty: Vec<_> = mistakes.iter().filter(|mistake| !mistake.warning).filter_map(at_fault).collect();
    let vertices: Vec<_> =
        outline.nodes.iter().map(|node| vertex(node, node.id == chosen, faulty.contains(&node))).collect();
    html! {
        #drawing data-region { (graph::draw(&vertices, Flow::Downward)) }
        .buttons role="group" aria-label="Add a node" {
            span.muted { "Add" }
            @for kind in Kind::ALL { button data-action="add" data-kind=(kind.key()) { (kind.key()) } }
        }
        #inspector data-region {
            @match outline.node(chosen) {
                Some(node) => (controls(outline, node)),
                None => p.muted { "Choose a node to change it, or to add one after it. Drag from one node to another to connect them." },
            }
        }
    }
}

fn vertex(node: &OutlinedNode, is_chosen: bool, is_faulty: bool) -> Vertex<'_> {
    let caption = match node.kind {
        Some(kind @ (Kind::Run | Kind::Approval)) => kind.key().to_owned(),
        Some(kind) => [kind.key(), node.texts.get(kind.key()).map_or("", String::as_str)].join(" "),
        None => "of no kind".to_owned(),
    };
    Vertex {
        id: &node.id,
        needs: &node.needs,
        sends_back_to: node.sends_back_to.as_deref().unwrap_or_default(),
        link: "#inspector".to_owned(),
        state: if is_faulty { "problem" } else { "pending" }.to_owned(),
        caption,
        line: Some(node.line),
        is_chosen,
    }
}

fn controls(outline: &Outline, node: &OutlinedNode) -> Markup {
    let others = || outline.nodes.iter().map(|other| &other.id).filter(|other| **other != node.id);
    html! {
        .panel data-of=(node.id) {
            .pair {
                label { "Name" input #key-id type="text" data-action="rename" value=(node.id); }
                (text_field(node, "column", "Column on the board", 1))
            }
            @match node.kind {
                Some(Kind::Run) => (text_field(node, "run", "Script", 4)),
                Some(Kind::Agent) => { (text_field(node, "agent", "Role", 1)) (text_field(node, "prompt", "Prompt", 4)) },
                Some(Kind::Approval) => (text_field(node, "approval", "Question", 2)),
                Some(Kind::Wait) => (text_field(node, "wait", "How long", 1)),
                Some(Kind::Call) => (text_field(node, "call", "SOP", 1)),
                Some(Kind::Deliver) => (text_field(node, "deliver", "As a branch, a pull_request or a merge", 1)),
                None => {},
            }
            fieldset {
                legend { "Needs" }
                @for other in others() {
                    label.check {
                        input id={ "need-" (other) } type="checkbox" data-action="need" data-other=(other)
                            checked[node.needs.contains(other)];
                        (other)
                    }
                }
            }
            .pair {
                label {
                    "Sends work back to"
                    select #key-on_reject data-action="send_back" {
                        option value="" { "No node" }
                        @for other in others() { option selected[node.sends_back_to.as_ref() == Some(other)] { (other) } }
                    }
                }
                (text_field(node, "if", "Only if", 1))
            }
            button data-action="remove" { "Remove the node" }
        }
    }
}

fn text_field(node: &OutlinedNode, key: &str, label: &str, rows: usize) -> Markup {
    let (id, value) = (format!("key-{key}"), node.texts.get(key).map_or("", String::as_str));
    html! {
        label {
            (label)
            @if node.collections.iter().any(|other| other == key) {
                input type="text" value="It has several keys: change them in the text" disabled;
            } @else if rows == 1 && !value.contains('\n') {
                input id=(id) type="text" data-action="set" data-key=(key) value=(value);
            } @else {
                textarea id=(id) rows=(rows) spellcheck="false" data-action="set" data-key=(key) { "\n" (value) }
            }
        }
    }
}
