//! Checks what nodes and templates say about each other, once the graph is known.

use indexmap::{IndexMap, IndexSet};

use super::node::Draft;
use crate::diagnostic::{Diagnostic, Problems};
use crate::{Graph, Input, NodeIndex, NodeKind, Scope, Template, names};

pub(super) struct References<'a> {
    pub ids: &'a IndexSet<&'a str>,
    pub inputs: &'a IndexMap<String, Option<Input>>,
    pub drafts: &'a [Draft],
    pub graph: &'a Graph,
    pub problems: &'a Problems,
}

impl References<'_> {
    pub fn check_nodes(&self) {
        if let Some(cycle) = self.graph.cycle() {
            self.report_cycle(&cycle);
        }
        for (index, draft) in self.drafts.iter().enumerate() {
            let Some(node) = &draft.node else { continue };
            self.check_send_back(index, draft);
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
        self.graph.ancestors(later).any(|ancestor| ancestor == earlier)
    }

    /// `reader` is the template's node. The SOP's outputs have none, and see every node.
    pub fn check_template(&self, template: &Template, reader: Option<NodeIndex>) {
        for path in template.paths() {
            if let Some((message, remedy)) = self.fault_in(&path, reader) {
                self.problems.add(Diagnostic::error(template.span, message, remedy));
            }
        }
    }

    fn fault_in(&self, path: &[&str], reader: Option<NodeIndex>) -> Option<(String, String)> {
        let unknown = |depth: usize, known: &[&str]| {
            let message = format!("templates know no `{}`", path[..=depth].join("."));
            (!known.contains(&path[depth])).then(|| (message, names::suggest(path[depth], known.iter().copied())))
        };
        match *path {
            ["inputs", _, ..] => unknown(1, &self.inputs.keys().map(String::as_str).collect::<Vec<_>>()),
            ["run", _, ..] => unknown(1, &Scope::RUN_FIELDS),
            ["project", _, ..] => unknown(1, &Scope::PROJECT_FIELDS),
            ["nodes", id] => self.fault_in_node(id, reader),
            ["nodes", id, _, ..] => self.fault_in_node(id, reader).or_else(|| unknown(2, &Scope::NODE_FIELDS)),
            _ => unknown(0, &["inputs", "nodes", "run", "project"]),
        }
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
