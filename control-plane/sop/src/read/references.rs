//! Checks what nodes and templates say about each other, once the graph is known.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::node::Draft;
use crate::diagnostic::{Diagnostic, Problems};
use crate::{Declared, Graph, Node, NodeIndex, NodeKind, Origin, Scope, TaskFacts, Template, names};

/// A node that is read from further away than this has its descendants listed, once.
const NEARBY_ANCESTORS: usize = 32;

pub(super) struct References<'a> {
    ids: &'a IndexSet<&'a str>,
    inputs: Vec<&'a str>,
    drafts: &'a [Draft],
    graph: &'a Graph,
    problems: &'a Problems,
    descendants: RefCell<HashMap<NodeIndex, HashSet<NodeIndex>>>,
}

impl<'a> References<'a> {
    pub fn new(
        ids: &'a IndexSet<&'a str>,
        inputs: &'a IndexMap<String, Declared>,
        drafts: &'a [Draft],
        graph: &'a Graph,
        problems: &'a Problems,
    ) -> Self {
        let inputs = inputs.keys().map(String::as_str).collect();
        Self { ids, inputs, drafts, graph, problems, descendants: RefCell::default() }
    }

    pub fn check_nodes(&self) {
        if let Some(cycle) = self.graph.cycle() {
            self.report_cycle(&cycle);
        }
        for (index, draft) in self.drafts.iter().enumerate() {
            let Some(node) = &draft.node else { continue };
            self.check_send_back(index, draft);
            if let Some(Origin::Named(name)) = &node.flow.from {
                self.problems.keep(self.check_origin(name, index));
            }
            for template in node.templates() {
                self.check_template(template, Some(index));
            }
        }
    }

    fn report_cycle(&self, cycle: &[NodeIndex]) {
        let names: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|&node| format!("`{}`", self.ids[node])).collect();
        let message = format!("the nodes go round in a circle: {}", names.join(" needs "));
        let remedy = "remove one of these needs; to repeat work, use `on_reject`";
        let closing = self.drafts[cycle[cycle.len() - 1]].needs.iter().find(|link| link.to == cycle[0]);
        self.problems.add(Diagnostic::error(closing.map(|link| link.span).unwrap_or_default(), message, remedy));
    }

    fn check_send_back(&self, index: NodeIndex, draft: &Draft) {
        let Some(link) = draft.sends_back else { return };
        let (id, target) = (self.ids[index], self.ids[link.to]);
        let target_kind = self.drafts[link.to].node.as_ref().map(|node| &node.kind);
        if !self.comes_before(link.to, index) {
            let message = format!("`{id}` cannot send work back to `{target}`, which does not come before it");
            let remedy = format!("name a node that `{id}` needs, directly or through others");
            self.problems.add(Diagnostic::error(link.span, message, remedy));
        } else if let Some(NodeKind::Deliver(_)) = target_kind {
            let message = format!("`{target}` is a delivery, which cannot mend anything");
            self.problems.add(Diagnostic::error(link.span, message, "name the node that makes the change"));
        }
    }

    fn comes_before(&self, earlier: NodeIndex, later: NodeIndex) -> bool {
        const REMEMBERED: usize = 64;
        if self.graph.ancestors(later).take(NEARBY_ANCESTORS).any(|ancestor| ancestor == earlier) {
            return true;
        }
        let mut known = self.descendants.borrow_mut();
        if known.len() >= REMEMBERED && !known.contains_key(&earlier) {
            return self.graph.comes_before(earlier, later);
        }
        known.entry(earlier).or_insert_with(|| self.graph.descendants([earlier]).collect()).contains(&later)
    }

    fn node(&self, index: NodeIndex) -> Option<&Node> {
        self.drafts[index].node.as_ref()
    }

    fn check_origin(&self, name: &str, reader: NodeIndex) -> Result<(), Diagnostic> {
        let (id, instance) = names::split_instance(name);
        let Some(origin) = self.ids.get_index_of(id) else { return Ok(()) };
        let span = self.drafts[reader].from_span;
        if instance.is_some() && self.node(origin).is_some_and(|node| node.flow.for_each.is_none()) {
            return Err(Diagnostic::error(span, format!("`{id}` has no instances"), format!("write `from: {id}`")));
        }
        if !self.comes_before(origin, reader) {
            let message = format!("`{}` cannot start from `{name}`, which does not come before it", self.ids[reader]);
            return Err(Diagnostic::error(span, message, "name `base`, or a node that it needs"));
        }
        Ok(())
    }

    /// `reader` is the template's node. The SOP's outputs have none, and see every node.
    pub fn check_template(&self, template: &Template, reader: Option<NodeIndex>) {
        let for_each = reader.and_then(|reader| self.node(reader)?.flow.for_each.as_ref());
        let is_in_instance = for_each.is_some_and(|for_each| !std::ptr::eq(&for_each.list, template));
        for path in template.paths() {
            if let Some((message, remedy)) = self.fault_in(&path, reader, is_in_instance) {
                self.problems.add(Diagnostic::error(template.span, message, remedy));
            }
        }
    }

    fn fault_in(&self, path: &[&str], reader: Option<NodeIndex>, is_in_instance: bool) -> Option<(String, String)> {
        let unknown = |depth: usize, known: &[&str]| {
            let message = format!("templates know no `{}`", path[..=depth].join("."));
            (!known.contains(&path[depth])).then(|| (message, names::suggest(path[depth], known.iter().copied())))
        };
        match *path {
            ["inputs", _, ..] => unknown(1, &self.inputs),
            ["run", _, ..] => unknown(1, &Scope::RUN_FIELDS),
            ["project", _, ..] => unknown(1, &Scope::PROJECT_FIELDS),
            ["task", _, ..] => unknown(1, &TaskFacts::FIELDS),
            ["nodes", id] => self.fault_in_node(id, reader),
            ["nodes", id, "outputs", name, ..] => {
                self.fault_in_node(id, reader).or_else(|| self.fault_in_output(id, name))
            }
            ["nodes", id, _, ..] => self.fault_in_node(id, reader).or_else(|| unknown(2, &Scope::NODE_FIELDS)),
            ["item" | "index", ..] if is_in_instance => None,
            [name @ ("item" | "index"), ..] => {
                Some((format!("there is no `{name}` here"), "only the instances of a `for_each` node have one".into()))
            }
            [Origin::BASE] => None,
            _ => unknown(0, &Scope::NAMES),
        }
    }

    fn fault_in_output(&self, id: &str, name: &str) -> Option<(String, String)> {
        let node = self.node(self.ids.get_index_of(id)?)?;
        if node.flow.for_each.is_some() {
            let remedy =
                format!("write `nodes.{id}.outputs[0].{name}`, or `nodes.{id}.outputs | map(attribute='{name}')`");
            return Some((format!("`{id}` has `for_each`, so its outputs are a list"), remedy));
        }
        let is_undeclared = !node.outputs.is_empty() && !node.outputs.contains_key(name);
        let declared = node.outputs.keys().map(String::as_str);
        is_undeclared.then(|| (format!("`{id}` declares no output `{name}`"), names::suggest(name, declared)))
    }

    fn fault_in_node(&self, id: &str, reader: Option<NodeIndex>) -> Option<(String, String)> {
        let Some(read) = self.ids.get_index_of(id) else {
            let hyphenated = self.ids.iter().find(|known| known.starts_with(&format!("{id}-")));
            let remedy = match hyphenated {
                Some(known) => format!("a template reads `-` as minus: write `nodes['{known}']`"),
                None => names::suggest(id, self.ids.iter().copied()),
            };
            return Some((format!("there is no node `{id}`"), remedy));
        };
        let reader = reader.filter(|&reader| !self.comes_before(read, reader))?;
        let message = format!("`{}` reads `nodes.{id}`, which does not come before it", self.ids[reader]);
        Some((message, format!("add `{id}` to its `needs`")))
    }
}
