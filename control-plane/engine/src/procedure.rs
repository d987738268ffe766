//! An SOP with the roles that it may use, and what each node reads of the others.

use std::collections::{BTreeMap, BTreeSet};

use baton_sop::{NodeKind, NodeReads, Project, Role, Sop, Template};

use crate::NodeIndex;

/// How many ancestors, beyond a node's needs, get a ref in its checkout. The bound keeps a node
/// in a long chain as cheap as one in a short chain.
const NEAREST_ANCESTORS: usize = 64;

/// The definitions that a run pinned when it started.
#[derive(Debug)]
pub struct Procedure {
    pub sop: Sop,
    pub roles: BTreeMap<String, Role>,
    pub project: Project,
    has_artifacts: bool,
}

impl Procedure {
    pub fn new(sop: Sop, roles: BTreeMap<String, Role>, project: Project) -> Self {
        let has_artifacts = (0..sop.nodes.len()).any(|node| declares_artifacts(&sop, node));
        Self { sop, roles, project, has_artifacts }
    }

    pub fn is_approval(&self, node: NodeIndex) -> bool {
        matches!(self.sop.node(node).kind, NodeKind::Approval { .. })
    }

    /// The approvals upstream with no other approval between them and the node.
    pub(crate) fn nearest_approvals(&self, node: NodeIndex) -> Vec<NodeIndex> {
        let reachable = self.sop.graph.ancestors_through(node, |ancestor| !self.is_approval(ancestor));
        reachable.filter(|&ancestor| self.is_approval(ancestor)).collect()
    }

    pub(crate) fn ancestors_with_artifacts(&self, node: NodeIndex) -> Vec<NodeIndex> {
        if !self.has_artifacts {
            return Vec::new();
        }
        self.sop.graph.ancestors(node).filter(|&ancestor| declares_artifacts(&self.sop, ancestor)).collect()
    }

    /// The ancestors whose commits and artifacts a node's sandbox shows.
    pub(crate) fn visible_ancestors(&self, node: NodeIndex) -> BTreeSet<NodeIndex> {
        let graph = &self.sop.graph;
        let nearest = graph.ancestors(node).take(graph.needs(node).len() + NEAREST_ANCESTORS);
        nearest.chain(self.ancestors_with_artifacts(node)).collect()
    }

    /// The nodes that these templates read. `visible` are those that they may.
    pub(crate) fn read_by<'a>(
        &self,
        templates: impl IntoIterator<Item = &'a Template>,
        visible: impl Iterator<Item = NodeIndex>,
    ) -> BTreeSet<NodeIndex> {
        let mut nodes = BTreeSet::new();
        for template in templates {
            match template.node_reads() {
                NodeReads::Named(ids) => nodes.extend(ids.into_iter().filter_map(|id| self.sop.index_of(id))),
                NodeReads::Any => return visible.collect(),
            }
        }
        nodes
    }

    pub(crate) fn read_by_node(&self, node: NodeIndex) -> BTreeSet<NodeIndex> {
        self.read_by(self.sop.node(node).templates(), self.sop.graph.ancestors(node))
    }

    /// Every node whose state goes into starting this one.
    pub(crate) fn needed_to_start(&self, node: NodeIndex) -> BTreeSet<NodeIndex> {
        let mut nodes = self.read_by_node(node);
        nodes.extend(self.sop.graph.needs(node));
        match self.sop.node(node).kind {
            NodeKind::Run { .. } | NodeKind::Agent { .. } => nodes.extend(self.visible_ancestors(node)),
            NodeKind::Deliver(_) => nodes.extend(self.nearest_approvals(node)),
            NodeKind::Approval { .. } => {}
        }
        nodes
    }
}

fn declares_artifacts(sop: &Sop, node: NodeIndex) -> bool {
    sop.node(node).process().is_some_and(|process| !process.artifacts.is_empty())
}
